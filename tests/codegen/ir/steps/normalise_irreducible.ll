; A cycle with two entries gets one header, which dispatches on the entry that was meant.
; STEPS: normalise
define void @f(i1 %which, i1 %again) {
entry:
  br i1 %which, label %left, label %right
left:
  br label %right
right:
  br i1 %again, label %left, label %done
done:
  ret void
}

; CHECK: [[FIRST:%[0-9]+]] = phi i32 [0, {{.*}}], [1, {{.*}}]
; CHECK-NEXT: jump [[HEADER:b[0-9]+]]
; CHECK-NEXT: [[HEADER]]:
; CHECK-NEXT: [[MEANT:%[0-9]+]] = phi i32 {{.}}[[FIRST]],
; CHECK-NEXT: [[IS_LEFT:%[0-9]+]] = icmp eq i1 [[MEANT]], 0
; CHECK-NEXT: branch [[IS_LEFT]], left, right
; CHECK: phi i32 [1, {{.*}}], [0, {{.*}}]
; CHECK-NEXT: jump [[HEADER]]
