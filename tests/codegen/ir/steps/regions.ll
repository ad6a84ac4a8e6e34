; Over a barrier, an address is recomputed and a loaded value is saved and restored.
; STEPS: normalise regions
define void @f(ptr %p) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr i8, ptr %p, i64 %id
  %own = load i8, ptr %at
  call void @anyspv.barrier()
  store i8 %own, ptr %at
  ret void
}

; CHECK: region 0
; CHECK: [[OWN:%[0-9]+]] = load
; CHECK-NEXT: save %own [[OWN]]
; CHECK-NOT: save
; CHECK: leave 1
; CHECK: region 1
; CHECK: primitive id.0
; CHECK-NEXT: [[AT:%[0-9]+]] = ptradd ptr %p
; CHECK-NEXT: [[KEPT:%[0-9]+]] = restore %own i8
; CHECK: store align 1 [[AT]], [[KEPT]]
; CHECK: leave -1
