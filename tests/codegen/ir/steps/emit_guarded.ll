; An index that may wrap is tested once for the pack. If it holds, the load is one vector; if not, a loop over lanes.
; STEPS: emit width=8
define void @f(ptr %p, ptr %out, i32 %n) {
entry:
  %id = call i64 @anyspv.id.0()
  %narrow = trunc i64 %id to i32
  %sum = add i32 %narrow, %n
  %wide = sext i32 %sum to i64
  %at = getelementptr float, ptr %p, i64 %wide
  %x = load float, ptr %at
  %to = getelementptr float, ptr %out, i64 %id
  store float %x, ptr %to
  ret void
}

; CHECK: icmp sle i32 {{.*}}, 2147483640
; CHECK: load <8 x float>, ptr {{.*}}, align 4
; CHECK: load float
; CHECK: phi <8 x float>
; CHECK: store <8 x float>
; CHECK-NOT: gather
