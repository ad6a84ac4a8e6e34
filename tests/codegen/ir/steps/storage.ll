; Local memory lies in the scratch. A private array is interleaved, so that one index across lanes is one vector.
; STEPS: storage
@tile = external addrspace(3) global [256 x i8], align 4
define void @f(i64 %k) {
entry:
  %private = alloca [10 x i32], align 4
  %at = getelementptr i8, ptr %private, i64 %k
  %value = load i32, ptr %at, align 4
  store i32 %value, ptr addrspace(3) @tile, align 4
  ret void
}

; CHECK: Storage(local_bytes=384, item_bytes=40,
; CHECK: [[SCRATCH:%[0-9]+]] = primitive scratch
; CHECK: [[ITEM:%[0-9]+]] = primitive item i64
; CHECK-NEXT: mul i64 [[ITEM]], 4
; CHECK: [[TILE:%[0-9]+]] = ptradd ptr [[SCRATCH]], 128
; CHECK: store align 4 [[TILE]],
