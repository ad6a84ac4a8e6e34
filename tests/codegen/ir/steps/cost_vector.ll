; Contiguous arithmetic fills whole vectors along the first dimension.
; STEPS: normalise cost target=avx2
define void @f(ptr %p) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr float, ptr %p, i64 %id
  %x = load float, ptr %at
  %y = fmul float %x, %x
  store float %y, ptr %at
  ret void
}

; CHECK: Geometry(axes=(0, 1, 2), width={{8|16|32}}, rows=1)
