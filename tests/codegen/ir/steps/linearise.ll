; Only a divergent branch leaves lanes waiting. A uniform branch stays one, even under a mask.
; STEPS: normalise linearise
define void @f(ptr %p, i1 %uniform) {
entry:
  %id = call i64 @anyspv.id.0()
  %at = getelementptr i8, ptr %p, i64 %id
  %own = load i8, ptr %at
  %divergent = icmp eq i8 %own, 0
  br i1 %uniform, label %test, label %done
test:
  br i1 %divergent, label %yes, label %no
yes:
  store i8 1, ptr %at
  br label %join
no:
  store i8 2, ptr %at
  br label %join
join:
  br label %done
done:
  ret void
}

; CHECK: entry: ; all lanes
; CHECK: test: ; all lanes
; CHECK: yes: ; masked; others wait at no
; CHECK: no: ; masked; others wait at join
; CHECK: join: ; all lanes
; CHECK: done: ; all lanes
