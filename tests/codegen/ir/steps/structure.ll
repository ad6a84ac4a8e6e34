; For Vulkan, a graph becomes nested statements, and no block is copied.
; STEPS: normalise structure
define void @f(ptr %p, i1 %a, i1 %b) {
entry:
  br label %loop
loop:
  br i1 %a, label %work, label %done
work:
  br i1 %b, label %write, label %latch
write:
  store i8 1, ptr %p
  br label %latch
latch:
  br label %loop
done:
  ret void
}

; CHECK: Block entry
; CHECK: Loop
; CHECK-NEXT: Block loop
; CHECK-NEXT: If loop
; CHECK: Else
; CHECK: Break
; CHECK-NEXT: Block work
; CHECK-NEXT: If work
; CHECK-NEXT: Block write
; CHECK: Block latch
; CHECK-NOT: Guard
; CHECK: Block done
