"""The half-precision conversions that LLVM calls where a processor has no instruction. Python's process lacks them."""

# Each conversion lets the floating-point unit do the rounding, by scaling or by adding a large power of two.
CONVERSIONS = """
define hidden float @__extendhfsf2(half %value) noinline nounwind {
  %narrow = bitcast half %value to i16
  %raw = zext i16 %narrow to i32
  %magnitude = and i32 %raw, 32767
  %moved = shl i32 %magnitude, 13
  %tiny = bitcast i32 %moved to float
  %scaled = fmul float %tiny, 0x46F0000000000000
  %finite = bitcast float %scaled to i32
  %special = or i32 %moved, 2139095040
  %is_finite = icmp ult i32 %magnitude, 31744
  %unsigned = select i1 %is_finite, i32 %finite, i32 %special
  %sign_bit = lshr i32 %raw, 15
  %sign = shl i32 %sign_bit, 31
  %bits = or i32 %unsigned, %sign
  %result = bitcast i32 %bits to float
  ret float %result
}

define hidden half @__truncdfhf2(double %value) noinline nounwind {
  %raw = bitcast double %value to i64
  %whole = and i64 %raw, 9223372036854775807
  %magnitude = call i64 @llvm.umin(i64 %whole, i64 4679240012837945344) ; 65536 and above become infinity
  %field = lshr i64 %magnitude, 52
  %exponent = call i64 @llvm.umax(i64 %field, i64 1009) ; that of the least normal half
  %lever_field = add i64 %exponent, 42
  %lever_bits = shl i64 %lever_field, 52
  %lever = bitcast i64 %lever_bits to double
  %positive = bitcast i64 %magnitude to double
  %sum = fadd double %positive, %lever
  %sum_bits = bitcast double %sum to i64
  %significand = sub i64 %sum_bits, %lever_bits
  %biased = sub i64 %exponent, 1009
  %placed = shl i64 %biased, 10
  %number = add i64 %placed, %significand
  %is_nan = icmp ugt i64 %whole, 9218868437227405312
  %unsigned = select i1 %is_nan, i64 32256, i64 %number
  %sign_bit = lshr i64 %raw, 63
  %sign = shl i64 %sign_bit, 15
  %wide = or i64 %unsigned, %sign
  %bits = trunc i64 %wide to i16
  %result = bitcast i16 %bits to half
  ret half %result
}

define hidden half @__truncsfhf2(float %value) noinline nounwind optnone {
  %wide = fpext float %value to double
  %result = call half @__truncdfhf2(double %wide)
  ret half %result
}
"""
