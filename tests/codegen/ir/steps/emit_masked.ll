; Under a divergent branch a contiguous store is plain if every lane is active, and otherwise masked.
; STEPS: emit width=16
define void @f(ptr %p) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr float, ptr %p, i64 %id
  %x = load float, ptr %at
  %negative = fcmp olt float %x, 0.0
  br i1 %negative, label %clear, label %done
clear:
  store float 0.0, ptr %at
  br label %done
done:
  ret void
}

; CHECK: load <16 x float>
; CHECK: fcmp olt <16 x float>
; CHECK: store <16 x float> splat (float 0x0000000000000000)
; CHECK: @llvm.masked.store(<16 x float> splat (float 0x0000000000000000)
