; A pointer's origins pass through arithmetic, selects and integers. One from memory may lead anywhere.
; STEPS: origins
define void @f(ptr %a, ptr %b, i1 %c) {
entry:
  %inside = getelementptr i8, ptr %a, i64 4
  %either = select i1 %c, ptr %inside, ptr %b
  %found = load ptr, ptr %either
  %number = ptrtoint ptr %b to i64
  store i64 %number, ptr %found
  ret void
}

; CHECK: %inside = {{.*}} ; %a
; CHECK: %either = {{.*}} ; %a %b
; CHECK: %found = {{.*}} ; elsewhere
; CHECK: %number = {{.*}} ; %b
