; Bounds start from the range's size. They hold for idle lanes too, so an `nsw` flag proves nothing.
; STEPS: bounds size=1024
define void @f(ptr %out, i32 %n) {
entry:
  %id = call i64 @anyspv.id.0()
  %narrow = trunc i64 %id to i32
  %scaled = mul i32 %narrow, 3
  %moved = sub i32 %scaled, 5
  %unknown = add nsw i32 %moved, %n
  %masked = and i32 %unknown, 255
  store i32 %masked, ptr %out
  ret void
}

; CHECK: %id = {{.*}} ; 0 to 1023
; CHECK: %scaled = {{.*}} ; 0 to 3069
; CHECK: %moved = {{.*}} ; -5 to 3064
; CHECK: %unknown = {{.*}} ; -2147483648 to 2147483647
; CHECK: %masked = {{.*}} ; 0 to 255
