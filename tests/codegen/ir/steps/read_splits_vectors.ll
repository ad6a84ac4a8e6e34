; A vector becomes its lanes, an address becomes additions of bytes, and a switch becomes a chain of branches.
; STEPS: read
define void @f(ptr %p, i32 %k) {
entry:
  %at = getelementptr { i8, <2 x float> }, ptr %p, i64 1, i32 1
  %v = load <2 x float>, ptr %at, align 8
  %w = fmul <2 x float> %v, <float 2.0, float 1.0>
  switch i32 %k, label %done [ i32 1, label %write  i32 5, label %write ]
write:
  store <2 x float> %w, ptr %p, align 8
  br label %done
done:
  ret void
}

; CHECK: %at = ptradd ptr %p, 24
; CHECK-NEXT: [[X:%[0-9]+]] = load align 8 float %at
; CHECK-NEXT: ptradd ptr %p, 28
; CHECK-NEXT: [[Y:%[0-9]+]] = load align 4 float
; CHECK-NEXT: fmul float [[X]], 0x40000000
; CHECK-NEXT: fmul float [[Y]], 0x3f800000
; CHECK-NEXT: icmp eq i1 %k, 1
; CHECK-NEXT: icmp eq i1 %k, 5
; CHECK-NEXT: [[EITHER:%[0-9]+]] = or i1
; CHECK-NEXT: branch [[EITHER]], write,
