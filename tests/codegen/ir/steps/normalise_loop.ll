; A loop gains a preheader and one latch, and its value leaves through a phi (LCSSA).
; STEPS: normalise
define void @f(ptr %out, i32 %n, i1 %skip) {
entry:
  br i1 %skip, label %never, label %loop
never:
  ret void
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %after
after:
  store i32 %next, ptr %out
  ret void
}

; CHECK: branch %skip, never, [[PREHEADER:b[0-9]+]]
; CHECK: [[PREHEADER]]:
; CHECK-NEXT: jump loop
; CHECK: branch %more, [[LATCH:b[0-9]+]], after
; CHECK-NEXT: [[LATCH]]:
; CHECK-NEXT: jump loop
; CHECK-NEXT: after:
; CHECK-NEXT: [[LAST:%[0-9]+]] = phi i32 [%next, loop]
; CHECK-NEXT: store align 4 %out, [[LAST]]
; CHECK: return
; CHECK-NOT: return
