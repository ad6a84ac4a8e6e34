; The native half of the thread pool; see threads.py. Times are nanoseconds.
;
; The caller opens a job and works on it. A helper counts itself busy *before* it looks whether the job is open,
; and the caller closes the job *before* it looks whether any is busy. So the caller never waits for one to wake.

@next = internal global i64 0, align 128
@invitations = internal global i64 0, align 128
@busy = internal global i64 0, align 128
@open = internal global i64 0, align 128
@sleepers = internal global i64 0
@clock = internal global i32 0
@threads = internal global i64 1
@function = internal global ptr null
@launch = internal global ptr null
@scratch = internal global ptr null
@scratch_size = internal global i64 0
@stack_size = internal global i64 0
@started = internal global i64 0
@total = internal global i64 0
@mutex = internal global [128 x i8] zeroinitializer, align 128
@signal = internal global [128 x i8] zeroinitializer, align 128

declare i32 @clock_gettime(i32, ptr)
declare i32 @sched_yield()
declare i32 @usleep(i32)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)

define internal i64 @now() noinline nounwind {
  %time = alloca { i64, i64 }
  %clock = load i32, ptr @clock
  call i32 @clock_gettime(i32 %clock, ptr %time)
  %both = load { i64, i64 }, ptr %time
  %seconds = extractvalue { i64, i64 } %both, 0
  %fraction = extractvalue { i64, i64 } %both, 1
  %whole = mul i64 %seconds, 1000000000
  %result = add i64 %whole, %fraction
  ret i64 %result
}

define internal i64 @time_taken() nounwind {
  %now = call i64 @now()
  %started = load i64, ptr @started
  %took = sub i64 %now, %started
  %nonzero = or i64 %took, 1
  ret i64 %nonzero
}

define void @pool_reset(i32 %clock, i64 %threads) nounwind {
  store i32 %clock, ptr @clock
  store i64 %threads, ptr @threads
  store i64 0, ptr @busy
  store i64 0, ptr @open
  store i64 0, ptr @sleepers
  call i32 @pthread_mutex_init(ptr @mutex, ptr null)
  call i32 @pthread_cond_init(ptr @signal, ptr null)
  ret void
}

define internal void @invite() noinline nounwind {
  atomicrmw add ptr @invitations, i64 1 seq_cst
  %sleepers = load atomic i64, ptr @sleepers seq_cst, align 8
  %none = icmp eq i64 %sleepers, 0
  br i1 %none, label %done, label %wake
wake:
  call i32 @pthread_mutex_lock(ptr @mutex)
  call i32 @pthread_mutex_unlock(ptr @mutex)
  call i32 @pthread_cond_broadcast(ptr @signal)
  br label %done
done:
  ret void
}

; Call a kernel with the stack pointer at the start of its scratch. Optimisation would drop the second restore, and
; the variable of unknown size makes LLVM reach this frame by the frame pointer.
define internal void @on_own_stack(ptr %function, ptr %launch, ptr %scratch, i64 %first, i64 %end) noinline optnone nounwind {
  %none = sub i64 %first, %first
  %unsized = alloca i8, i64 %none
  %old = call ptr @llvm.stacksave()
  call void @llvm.stackrestore(ptr %scratch)
  call void %function(ptr %launch, ptr %scratch, i64 %first, i64 %end)
  call void @llvm.stackrestore(ptr %old)
  store volatile [0 x i8] zeroinitializer, ptr %unsized
  ret void
}

; Take batches of units until none is left (giving 1) or the deadline passes (giving 0).
; A batch grows until it takes 50 microseconds, and shrinks near the end so that threads finish together.
define internal i1 @work(i64 %seat, i64 %start, i64 %deadline) noinline nounwind {
entry:
  %function = load ptr, ptr @function
  %launch = load ptr, ptr @launch
  %total = load i64, ptr @total
  %threads = load i64, ptr @threads
  %shares = shl i64 %threads, 1
  %all_scratch = load ptr, ptr @scratch
  %size = load i64, ptr @scratch_size
  %own = mul i64 %seat, %size
  %stack = getelementptr i8, ptr %all_scratch, i64 %own
  %stack_size = load i64, ptr @stack_size
  %scratch = getelementptr i8, ptr %stack, i64 %stack_size
  br label %take
take:
  %batch = phi i64 [ 1, %entry ], [ %next_batch, %run ]
  %before = phi i64 [ %start, %entry ], [ %after, %run ]
  %first = atomicrmw add ptr @next, i64 %batch monotonic
  %exhausted = icmp uge i64 %first, %total
  br i1 %exhausted, label %done, label %run
run:
  %wanted = add i64 %first, %batch
  %end = call i64 @llvm.umin(i64 %wanted, i64 %total)
  call void @on_own_stack(ptr %function, ptr %launch, ptr %scratch, i64 %first, i64 %end)
  %after = call i64 @now()
  %took = sub i64 %after, %before
  %quick = icmp ult i64 %took, 50000
  %slow = icmp ugt i64 %took, 200000
  %grow = zext i1 %quick to i64
  %shrink = zext i1 %slow to i64
  %grown = shl i64 %batch, %grow
  %sized = lshr i64 %grown, %shrink
  %left = sub i64 %total, %end
  %share = udiv i64 %left, %shares
  %fair = call i64 @llvm.umin(i64 %sized, i64 %share)
  %next_batch = call i64 @llvm.umax(i64 %fair, i64 1)
  %late = icmp ugt i64 %after, %deadline
  br i1 %late, label %done, label %take
done:
  ret i1 %exhausted
}

; A helper's whole life. After a job it stays awake for 200 microseconds, in case another follows.
define void @pool_serve(i64 %seat) nounwind {
entry:
  br label %look
look:
  %seen = load atomic i64, ptr @invitations seq_cst, align 8
  atomicrmw add ptr @busy, i64 1 seq_cst
  %open = load atomic i64, ptr @open seq_cst, align 8
  %closed = icmp eq i64 %open, 0
  br i1 %closed, label %rest, label %help
help:
  %start = call i64 @now()
  call i1 @work(i64 %seat, i64 %start, i64 -1)
  br label %rest
rest:
  atomicrmw sub ptr @busy, i64 1 seq_cst
  %idle_since = call i64 @now()
  br label %poll
poll:
  %count = load atomic i64, ptr @invitations seq_cst, align 8
  %invited = icmp ne i64 %count, %seen
  br i1 %invited, label %look, label %yield
yield:
  call i32 @sched_yield()
  %time = call i64 @now()
  %idle = sub i64 %time, %idle_since
  %tired = icmp ugt i64 %idle, 200000
  br i1 %tired, label %lie_down, label %poll
lie_down:
  call i32 @pthread_mutex_lock(ptr @mutex)
  atomicrmw add ptr @sleepers, i64 1 seq_cst
  br label %check
check:
  %latest = load atomic i64, ptr @invitations seq_cst, align 8
  %woken = icmp ne i64 %latest, %seen
  br i1 %woken, label %get_up, label %sleep
sleep:
  call i32 @pthread_cond_wait(ptr @signal, ptr @mutex)
  br label %check
get_up:
  atomicrmw sub ptr @sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr @mutex)
  br label %look
}

; Go on with the job for about 20 milliseconds. Gives the time it took, or 0 while any thread is still at it.
define i64 @pool_continue() noinline nounwind {
entry:
  %start = call i64 @now()
  %deadline = add i64 %start, 20000000
  %exhausted = call i1 @work(i64 0, i64 %start, i64 %deadline)
  br i1 %exhausted, label %close, label %unfinished
close:
  store atomic i64 0, ptr @open seq_cst, align 8
  %closed_at = call i64 @now()
  br label %poll
poll:
  %busy = load atomic i64, ptr @busy seq_cst, align 8
  %alone = icmp eq i64 %busy, 0
  br i1 %alone, label %finished, label %wait
wait:
  %time = call i64 @now()
  %waited = sub i64 %time, %closed_at
  %long = icmp ugt i64 %waited, 1000000
  br i1 %long, label %doze, label %yield
yield:
  call i32 @sched_yield()
  br label %poll
doze:
  call i32 @usleep(i32 50)
  %late = icmp ugt i64 %time, %deadline
  br i1 %late, label %unfinished, label %poll
finished:
  %took = call i64 @time_taken()
  ret i64 %took
unfinished:
  ret i64 0
}

define void @pool_use(ptr %scratch) nounwind {
  store ptr %scratch, ptr @scratch
  ret void
}

; Open a job and go on with it. Helpers are invited only if it outlasts `patience`.
; A job is a function, the bytes for each thread, a number of units, and how many of those bytes are stack.
; The launch words follow.
define i64 @pool_start(ptr %job, i64 %patience) nounwind {
entry:
  %head = load { ptr, i64, i64, i64 }, ptr %job
  %function = extractvalue { ptr, i64, i64, i64 } %head, 0
  %size = extractvalue { ptr, i64, i64, i64 } %head, 1
  %total = extractvalue { ptr, i64, i64, i64 } %head, 2
  %stack_size = extractvalue { ptr, i64, i64, i64 } %head, 3
  %launch = getelementptr i64, ptr %job, i64 4
  %start = call i64 @now()
  store i64 %start, ptr @started
  store ptr %function, ptr @function
  store ptr %launch, ptr @launch
  store i64 %size, ptr @scratch_size
  store i64 %stack_size, ptr @stack_size
  store i64 %total, ptr @total
  store atomic i64 0, ptr @next monotonic, align 8
  %patient = icmp ne i64 %patience, 0
  br i1 %patient, label %alone, label %together
alone:
  %deadline = add i64 %start, %patience
  %exhausted = call i1 @work(i64 0, i64 %start, i64 %deadline)
  br i1 %exhausted, label %finished, label %together
together:
  store atomic i64 1, ptr @open seq_cst, align 8
  call void @invite()
  %result = call i64 @pool_continue()
  ret i64 %result
finished:
  %took = call i64 @time_taken()
  ret i64 %took
}

; Hand out no more units.
define void @pool_cancel() nounwind {
  %total = load i64, ptr @total
  store atomic i64 %total, ptr @next seq_cst, align 8
  ret void
}
