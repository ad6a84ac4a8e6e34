; Uniform values vary once lanes bring them by different edges, or from different iterations.
; STEPS: normalise uniformity
define void @f(ptr %p) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr i32, ptr %p, i64 %id
  %own = load i32, ptr %at
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %own
  br i1 %more, label %loop, label %after
after:
  store i32 %next, ptr %at
  ret void
}

; CHECK: loop: ; diverges
; CHECK-NEXT: %i = {{.*}} ; uniform
; CHECK-NEXT: %next = {{.*}} ; uniform
; CHECK-NEXT: %more = {{.*}} ; varying
; CHECK: after:
; CHECK-NEXT: phi i32 [%next, loop] ; varying
