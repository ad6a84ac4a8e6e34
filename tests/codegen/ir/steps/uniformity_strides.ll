; A value is uniform, has a stride, or varies. A stride that may break is guarded by a scalar check.
; STEPS: normalise uniformity width=8 rows=2
define void @f(ptr %p, i32 %n) {
entry:
  %x = call i64 @anyspv.id.0()
  %y = call i64 @anyspv.id.1()
  %twice = shl i32 %n, 1
  %at = getelementptr i32, ptr %p, i64 %x
  %loaded = load i32, ptr %at
  %narrow = trunc i64 %x to i32
  %sum = add i32 %narrow, %twice
  %wide = sext i32 %sum to i64
  %row = mul i64 %y, 4096
  %index = add i64 %wide, %row
  %to = getelementptr i8, ptr %p, i64 %index
  store i32 %loaded, ptr %to
  ret void
}

; CHECK: %x = {{.*}} ; stride 1
; CHECK: %y = {{.*}} ; uniform, by row
; CHECK: %twice = {{.*}} ; uniform
; CHECK: %at = {{.*}} ; stride 4
; CHECK: %loaded = {{.*}} ; varying
; CHECK: %sum = {{.*}} ; stride 1
; CHECK: %wide = {{.*}} ; stride 1, guarded, checks NO_WRAP
; CHECK: %index = {{.*}} ; stride 1, guarded, by row
