; The same index, computed in both arms, is computed once after them, so that its stride can be seen.
; STEPS: sink
define void @f(ptr %out, i1 %c) {
entry:
  %id = call i64 @anyspv.id.0()
  br i1 %c, label %yes, label %no
yes:
  %a = shl nuw nsw i64 %id, 2
  br label %join
no:
  %b = shl nsw i64 %id, 2
  br label %join
join:
  %index = phi i64 [%a, %yes], [%b, %no]
  %other = phi i64 [%a, %yes], [7, %no]
  %at = getelementptr i8, ptr %out, i64 %index
  store i64 %other, ptr %at
  ret void
}

; CHECK: join:
; CHECK-NEXT: %other = phi i64 [%a, yes], [7, no]
; CHECK-NEXT: [[INDEX:%[0-9]+]] = shl nsw i64 %id, 2
; CHECK-NEXT: %at = ptradd ptr %out, [[INDEX]]
