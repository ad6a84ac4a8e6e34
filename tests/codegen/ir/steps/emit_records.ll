; Loads of neighbouring fields become wide loads and shuffles, not gathers.
; STEPS: emit width=4
define void @f(ptr %p, ptr %out) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr <2 x float>, ptr %p, i64 %id
  %pair = load <2 x float>, ptr %at
  %sum = call float @llvm.vector.reduce.fmax(<2 x float> %pair)
  %to = getelementptr float, ptr %out, i64 %id
  store float %sum, ptr %to
  ret void
}

; CHECK-NOT: gather
; CHECK: [[LOW:%v[0-9]+]] = load <4 x float>
; CHECK: [[HIGH:%v[0-9]+]] = load <4 x float>
; CHECK-NEXT: shufflevector <4 x float> [[LOW]], <4 x float> [[HIGH]], <4 x i32> <i32 0, i32 2, i32 4, i32 6>
; CHECK-NEXT: shufflevector <4 x float> [[LOW]], <4 x float> [[HIGH]], <4 x i32> <i32 1, i32 3, i32 5, i32 7>
