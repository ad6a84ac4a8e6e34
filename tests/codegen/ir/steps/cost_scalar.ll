; Loops of uneven length over gathered data, as in a sparse product, are faster one work-item at a time.
; STEPS: normalise cost target=avx2
define void @f(ptr %starts, ptr %columns, ptr %x) {
entry:
  %id = call i64 @anyspv.id.0()
  %row = getelementptr i64, ptr %starts, i64 %id
  %bounds = load <2 x i64>, ptr %row, align 8
  %start = extractelement <2 x i64> %bounds, i32 0
  %end = extractelement <2 x i64> %bounds, i32 1
  br label %loop
loop:
  %i = phi i64 [%start, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%total, %loop]
  %at = getelementptr i64, ptr %columns, i64 %i
  %column = load i64, ptr %at
  %from = getelementptr i64, ptr %x, i64 %column
  %value = load i64, ptr %from
  %total = add i64 %sum, %value
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %end
  br i1 %more, label %loop, label %done
done:
  store i64 %total, ptr %row
  ret void
}

; CHECK: width=1, rows=1) {{.+}}
