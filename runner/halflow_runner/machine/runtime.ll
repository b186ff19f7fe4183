; What generated code calls (see backend/native.py): memory, a thread pool, and a way out of a fault.
; It is LLVM IR so that running needs no C compiler. Constants are those of Linux on x86-64.
;
; Native code always runs under @protect. A signal, or a report that must not return, fills @stop and jumps back there.
; While Python runs, the thread has no landing, so that a jump never skips a Python frame.

; cursor (workgroup, site of the C call), landing, pthread, next pool thread
%Thread = type { i64, i64, ptr, i64, ptr }
; site, kernel, nanoseconds, count, last grid
%Dispatch = type { i64, ptr, i64, i64, [3 x i64] }
; cause, signal code, address, page fault flags, instruction, stack pointer, cursor, frame count, frames
%Stop = type { i64, i64, i64, i64, i64, i64, [2 x i64], i64, [32 x ptr] }
; body, closure, end, chunk
%Job = type { ptr, ptr, i64, i64 }

; Shared with Python.
@stop = global %Stop zeroinitializer
@threads = global i64 1
@bytes_left = global i64 0
@dispatches = global ptr null
@running = global ptr null
@on_dispatch = global ptr null
@on_report = global ptr null
@returned = global i64 0
@expired = global i64 0
@junk = global ptr null
@junk_sites = global [2 x i64] zeroinitializer  ; the first that gets junk, and the end; the others get zeros
@is_littered = global i64 0
@relocations = global ptr null  ; pairs of a site and its memory, up to a site of 0

@zeros = internal constant [4096 x i8] zeroinitializer, align 64
@ieee_mode = internal constant i32 8064  ; values of MXCSR
@flushing_mode = internal constant i32 40896
@key = internal global i32 0
@main = internal global ptr null
@pool = internal global ptr null
@pool_size = internal global i64 0
@job = internal global %Job zeroinitializer, align 64
@is_open = internal global i32 0
@is_busy = internal global i32 0
@next = internal global i64 0, align 64
@helpers = internal global i32 0, align 64
@generation = internal global i32 0, align 64
@sleepers = internal global i32 0

declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare i32 @sigaltstack(ptr, ptr)
declare ptr @signal(i32, ptr)
declare i32 @raise(i32)
declare i32 @backtrace(ptr, i32)
declare i32 @pthread_key_create(ptr, ptr)
declare i32 @pthread_setspecific(i32, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_kill(i64, i32)
declare i32 @sched_yield()
declare i32 @fegetenv(ptr)
declare i32 @fesetenv(ptr)
declare ptr @memcpy(ptr, ptr, i64)
declare void @llvm.x86.sse.ldmxcsr(ptr)
declare void @llvm.x86.sse.stmxcsr(ptr)
declare i32 @usleep(i32)
declare i32 @clock_gettime(i32, ptr)
declare i64 @syscall(i64, ...)
declare void @llvm.x86.sse2.pause()
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)

; ---- Threads and stopping

define void @start() {
  call i32 @pthread_key_create(ptr @key, ptr null)
  %thread = call ptr @calloc(i64 1, i64 128)
  store ptr %thread, ptr @main
  call void @adopt(ptr %thread)
  ret void
}

; A stack of its own lets the signal handler run after an overflow.
define internal void @adopt(ptr %thread) {
  %key = load i32, ptr @key
  call i32 @pthread_setspecific(i32 %key, ptr %thread)
  %stack = call ptr @malloc(i64 131072)
  %description = alloca { ptr, i64, i64 }
  %fields = insertvalue { ptr, i64, i64 } { ptr null, i64 0, i64 131072 }, ptr %stack, 0
  store { ptr, i64, i64 } %fields, ptr %description
  call i32 @sigaltstack(ptr %description, ptr null)
  ret void
}

define internal ptr @this_thread() {
  %key = load i32, ptr @key
  %thread = call ptr @pthread_getspecific(i32 %key)
  ret ptr %thread
}

; Gives the landing that the thread had.
define internal ptr @swap_landing(ptr %landing) {
  %thread = call ptr @this_thread()
  %slot = getelementptr %Thread, ptr %thread, i32 0, i32 2
  %old = atomicrmw volatile xchg ptr %slot, ptr %landing monotonic
  ret ptr %old
}

define void @protect(ptr %function, i64 %a, i64 %b, i64 %c, i64 %d) noinline optnone {
  %landing = alloca [32 x i64], align 16
  %floats = alloca [8 x i64]
  call i32 @fegetenv(ptr %floats)
  call void @llvm.x86.sse.ldmxcsr(ptr @flushing_mode)
  %outer = call ptr @swap_landing(ptr null)
  %jumped = call i32 @_setjmp(ptr %landing)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %run, label %done
run:
  call ptr @swap_landing(ptr %landing)
  %result = call i64 %function(i64 %a, i64 %b, i64 %c, i64 %d)
  store i64 %result, ptr @returned
  br label %done
done:
  call i32 @fesetenv(ptr %floats)
  call ptr @swap_landing(ptr %outer)
  ret void
}

; Only the first thread to stop may describe the stop.
define internal i1 @claim_stop(i64 %cause) {
  %exchange = cmpxchg ptr @stop, i64 0, i64 %cause seq_cst seq_cst
  %is_first = extractvalue { i64, i1 } %exchange, 1
  br i1 %is_first, label %describe, label %done
describe:
  %thread = call ptr @this_thread()
  %cursor = load [2 x i64], ptr %thread
  store [2 x i64] %cursor, ptr getelementptr (%Stop, ptr @stop, i32 0, i32 6)
  br label %done
done:
  ret i1 %is_first
}

define internal i1 @has_stopped() {
  %cause = load atomic i64, ptr @stop seq_cst, align 8
  %stopped = icmp ne i64 %cause, 0
  ret i1 %stopped
}

define internal void @unwind() noreturn {
  %thread = call ptr @this_thread()
  %call_site = getelementptr %Thread, ptr %thread, i32 0, i32 1
  store i64 0, ptr %call_site
  %landing = call ptr @swap_landing(ptr null)
  call void @_longjmp(ptr %landing, i32 1)
  unreachable
}

define void @on_signal(i32 %number, ptr %information, ptr %context) {
  %thread = call ptr @this_thread()
  %is_foreign = icmp eq ptr %thread, null
  br i1 %is_foreign, label %unprotected, label %known
known:
  %slot = getelementptr %Thread, ptr %thread, i32 0, i32 2
  %landing = load volatile ptr, ptr %slot
  %is_protected = icmp ne ptr %landing, null
  br i1 %is_protected, label %protected, label %unprotected
unprotected:
  %is_alarm = icmp eq i32 %number, 14
  br i1 %is_alarm, label %alarm, label %die
alarm:
  %main = load ptr, ptr @main
  %is_main = icmp eq ptr %thread, %main
  %flag = zext i1 %is_main to i64
  atomicrmw or ptr @expired, i64 %flag seq_cst
  ret void
die:
  call ptr @signal(i32 %number, ptr null)
  call i32 @raise(i32 %number)
  ret void
protected:
  %cause = zext i32 %number to i64
  %is_first = call i1 @claim_stop(i64 %cause)
  br i1 %is_first, label %describe, label %leave
describe:
  call void @keep(i64 1, ptr %information, i64 8)   ; si_code
  call void @keep(i64 2, ptr %information, i64 16)  ; si_addr
  call void @keep(i64 3, ptr %context, i64 192)     ; REG_ERR
  call void @keep(i64 4, ptr %context, i64 168)     ; REG_RIP
  call void @keep(i64 5, ptr %context, i64 160)     ; REG_RSP
  ; On a damaged stack this faults again, and that signal leaves in its place.
  %count = call i32 @backtrace(ptr getelementptr (%Stop, ptr @stop, i32 0, i32 8), i32 32)
  store i32 %count, ptr getelementptr (%Stop, ptr @stop, i32 0, i32 7)
  br label %leave
leave:
  call void @unwind()
  unreachable
}

define internal void @keep(i64 %field, ptr %source, i64 %offset) {
  %from = getelementptr i8, ptr %source, i64 %offset
  %word = load i64, ptr %from
  %to = getelementptr i64, ptr @stop, i64 %field
  store volatile i64 %word, ptr %to
  ret void
}

; A callback answers nonzero to stop the run.
define internal void @call_python(ptr %callback, i64 %site, ptr %words) {
  %landing = call ptr @swap_landing(ptr null)
  %thread = call ptr @this_thread()
  %mode = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %mode)
  call void @llvm.x86.sse.ldmxcsr(ptr @ieee_mode)
  %answer = call i64 %callback(i64 %site, ptr %words, ptr %thread)
  call void @llvm.x86.sse.ldmxcsr(ptr %mode)
  call ptr @swap_landing(ptr %landing)
  %goes_on = icmp eq i64 %answer, 0
  br i1 %goes_on, label %done, label %stop
stop:
  call i1 @claim_stop(i64 -1)
  call void @unwind()
  unreachable
done:
  ret void
}

define void @halflow.report(i64 %site, ptr %words) {
  %callback = load ptr, ptr @on_report
  call void @call_python(ptr %callback, i64 %site, ptr %words)
  ret void
}

; ---- Memory. Before each block stand its size and what malloc gave. Python tells malloc to keep what is freed.

define ptr @try_allocate(i64 %bytes) {
  %left = load i64, ptr @bytes_left
  %fits = icmp ule i64 %bytes, %left
  br i1 %fits, label %ask, label %refuse
ask:
  %padded = add i64 %bytes, 80
  %raw = call ptr @malloc(i64 %padded)
  %is_missing = icmp eq ptr %raw, null
  br i1 %is_missing, label %refuse, label %align
align:
  %rest = sub i64 %left, %bytes
  store i64 %rest, ptr @bytes_left
  %start = ptrtoint ptr %raw to i64
  %last = add i64 %start, 79
  %aligned = and i64 %last, -64
  %block = inttoptr i64 %aligned to ptr
  %is_large = icmp uge i64 %bytes, 2097152
  br i1 %is_large, label %advise, label %label
advise:
  %page = and i64 %start, -4096
  %first_page = inttoptr i64 %page to ptr
  call i32 @madvise(ptr %first_page, i64 %bytes, i32 14)  ; MADV_HUGEPAGE
  br label %label
label:
  %raw_slot = getelementptr i64, ptr %block, i64 -1
  %size_slot = getelementptr i64, ptr %block, i64 -2
  store ptr %raw, ptr %raw_slot
  store i64 %bytes, ptr %size_slot
  ret ptr %block
refuse:
  ret ptr null
}

define ptr @halflow.allocate(i64 %bytes) {
  ; The time limit must not interrupt malloc.
  %landing = call ptr @swap_landing(ptr null)
  %block = call ptr @try_allocate(i64 %bytes)
  call ptr @swap_landing(ptr %landing)
  %is_missing = icmp eq ptr %block, null
  br i1 %is_missing, label %refuse, label %done
refuse:
  call i1 @claim_stop(i64 -2)
  store i64 %bytes, ptr getelementptr (%Stop, ptr @stop, i32 0, i32 2)
  call void @unwind()
  unreachable
done:
  ret ptr %block
}

define void @halflow.release(ptr %block) {
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %done, label %release
release:
  %raw_slot = getelementptr i64, ptr %block, i64 -1
  %size_slot = getelementptr i64, ptr %block, i64 -2
  %raw = load ptr, ptr %raw_slot
  %bytes = load i64, ptr %size_slot
  atomicrmw add ptr @bytes_left, i64 %bytes monotonic
  %landing = call ptr @swap_landing(ptr null)
  call void @free(ptr %raw)
  call ptr @swap_landing(ptr %landing)
  br label %done
done:
  ret void
}

; ---- What the guards put in place of undefined memory, tiles and subspans

define ptr @halflow.junk(i64 %site) {
  store atomic i64 1, ptr @is_littered monotonic, align 8
  %first = load i64, ptr @junk_sites
  %end = load i64, ptr getelementptr (i64, ptr @junk_sites, i64 1)
  %is_late = icmp sge i64 %site, %first
  %is_early = icmp slt i64 %site, %end
  %is_chosen = and i1 %is_late, %is_early
  %junk = load ptr, ptr @junk
  %page = select i1 %is_chosen, ptr %junk, ptr @zeros
  ret ptr %page
}

define void @halflow.litter(i64 %site, ptr %memory, i64 %bytes) {
entry:
  %page = call ptr @halflow.junk(i64 %site)
  br label %copy
copy:
  %done = phi i64 [ 0, %entry ], [ %next, %copy ]
  %left = sub i64 %bytes, %done
  %count = call i64 @llvm.umin.i64(i64 %left, i64 4096)
  %target = getelementptr i8, ptr %memory, i64 %done
  call ptr @memcpy(ptr %target, ptr %page, i64 %count)
  %next = add i64 %done, %count
  %is_short = icmp ult i64 %next, %bytes
  br i1 %is_short, label %copy, label %return
return:
  ret void
}

define ptr @halflow.relocate(i64 %site, ptr %slot) {
entry:
  %table = load ptr, ptr @relocations
  %is_off = icmp eq ptr %table, null
  br i1 %is_off, label %own, label %search
search:
  %row = phi ptr [ %table, %entry ], [ %next_row, %other ]
  %row_site = load i64, ptr %row
  %is_found = icmp eq i64 %row_site, %site
  br i1 %is_found, label %found, label %other
other:
  %next_row = getelementptr i64, ptr %row, i64 2
  %is_last = icmp eq i64 %row_site, 0
  br i1 %is_last, label %own, label %search
found:
  %field = getelementptr i64, ptr %row, i64 1
  %memory = load ptr, ptr %field
  ret ptr %memory
own:
  ret ptr %slot
}

; ---- Dispatches

define internal i64 @nanoseconds() {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 1, ptr %time)
  %parts = load [2 x i64], ptr %time
  %seconds = extractvalue [2 x i64] %parts, 0
  %fraction = extractvalue [2 x i64] %parts, 1
  %whole = mul i64 %seconds, 1000000000
  %sum = add i64 %whole, %fraction
  ret i64 %sum
}

define void @halflow.dispatch(i64 %site, ptr %launch) {
entry:
  %table = load ptr, ptr @dispatches
  br label %search
search:
  %row = phi ptr [ %table, %entry ], [ %next_row, %search ]
  %next_row = getelementptr %Dispatch, ptr %row, i64 1
  %row_site = load i64, ptr %row
  %is_found = icmp eq i64 %row_site, %site
  br i1 %is_found, label %found, label %search
found:
  store ptr %row, ptr @running
  %grid = load [3 x i64], ptr %launch
  %grid_slot = getelementptr %Dispatch, ptr %row, i32 0, i32 4
  store [3 x i64] %grid, ptr %grid_slot
  %count_slot = getelementptr %Dispatch, ptr %row, i32 0, i32 3
  atomicrmw add ptr %count_slot, i64 1 monotonic
  %callback = load ptr, ptr @on_dispatch
  %is_guarded = icmp ne ptr %callback, null
  br i1 %is_guarded, label %guarded, label %direct
guarded:
  call void @call_python(ptr %callback, i64 %site, ptr %launch)
  br label %done
direct:
  %x = extractvalue [3 x i64] %grid, 0
  %y = extractvalue [3 x i64] %grid, 1
  %z = extractvalue [3 x i64] %grid, 2
  %xy = mul i64 %x, %y
  %workgroups = mul i64 %xy, %z
  call void @run_workgroups(ptr %launch, i64 0, i64 %workgroups, i64 1)
  br label %done
done:
  store ptr null, ptr @running
  call void @llvm.x86.sse.ldmxcsr(ptr @flushing_mode)  ; C may have changed it
  ret void
}

; Runs a range of the running dispatch and adds up its time.
define void @run_workgroups(ptr %launch, i64 %first, i64 %end, i64 %may_share) {
  %row = load ptr, ptr @running
  %kernel_slot = getelementptr %Dispatch, ptr %row, i32 0, i32 1
  %kernel = load ptr, ptr %kernel_slot
  %before = call i64 @nanoseconds()
  %is_shared = icmp ne i64 %may_share, 0
  call void @cover(ptr %kernel, ptr %launch, i64 %first, i64 %end, i64 16, i1 %is_shared)
  %after = call i64 @nanoseconds()
  %elapsed = sub i64 %after, %before
  %time_slot = getelementptr %Dispatch, ptr %row, i32 0, i32 2
  atomicrmw add ptr %time_slot, i64 %elapsed monotonic
  ret void
}

; Runs the first workgroups of the running dispatch one by one, from the last to the first.
define void @run_backwards(ptr %launch, i64 %count) {
entry:
  %row = load ptr, ptr @running
  %kernel_slot = getelementptr %Dispatch, ptr %row, i32 0, i32 1
  %kernel = load ptr, ptr %kernel_slot
  %thread = call ptr @this_thread()
  br label %run
run:
  %end = phi i64 [ %count, %entry ], [ %first, %run ]
  %first = sub i64 %end, 1
  call void %kernel(ptr %launch, i64 %first, i64 %end, ptr %thread)
  %is_more = icmp sgt i64 %first, 0
  br i1 %is_more, label %run, label %done
done:
  ret void
}

; ---- The pool. The caller works too and never waits for a thread to wake, so sharing a small job costs little.

define void @halflow.parallel(ptr %body, ptr %closure, i64 %count, i64 %work) {
  %is_worth_it = icmp sge i64 %work, 50000
  call void @cover(ptr %body, ptr %closure, i64 0, i64 %count, i64 4, i1 %is_worth_it)
  ret void
}

define internal void @cover(ptr %body, ptr %closure, i64 %first, i64 %end, i64 %parts_each, i1 %may_share) {
  %count = sub i64 %end, %first
  %threads = load i64, ptr @threads
  %busy = load volatile i32, ptr @is_busy
  %has_threads = icmp sgt i64 %threads, 1
  %has_parts = icmp sgt i64 %count, 1
  %is_idle = icmp eq i32 %busy, 0
  %is_possible = and i1 %has_threads, %is_idle
  %is_useful = and i1 %has_parts, %may_share
  %is_shared = and i1 %is_possible, %is_useful
  br i1 %is_shared, label %share, label %alone
alone:
  %is_empty = icmp sle i64 %count, 0
  br i1 %is_empty, label %done, label %call
call:
  %thread = call ptr @this_thread()
  call void %body(ptr %closure, i64 %first, i64 %end, ptr %thread)
  br label %done
share:
  %landing = call ptr @swap_landing(ptr null)
  %parts = mul i64 %threads, %parts_each
  %share_size = udiv i64 %count, %parts
  %chunk = call i64 @llvm.umax.i64(i64 %share_size, i64 1)
  store ptr %body, ptr @job
  store ptr %closure, ptr getelementptr (%Job, ptr @job, i32 0, i32 1)
  store i64 %end, ptr getelementptr (%Job, ptr @job, i32 0, i32 2)
  store i64 %chunk, ptr getelementptr (%Job, ptr @job, i32 0, i32 3)
  store i64 %first, ptr @next
  call void @open_job()
  call void @protect(ptr @take_chunks, i64 0, i64 0, i64 0, i64 0)
  call void @close_job()
  call ptr @swap_landing(ptr %landing)
  %stopped = call i1 @has_stopped()
  br i1 %stopped, label %stop, label %done
stop:
  call void @unwind()
  unreachable
done:
  ret void
}

define internal i64 @take_chunks() {
entry:
  %job = load %Job, ptr @job
  %body = extractvalue %Job %job, 0
  %closure = extractvalue %Job %job, 1
  %end = extractvalue %Job %job, 2
  %chunk = extractvalue %Job %job, 3
  %thread = call ptr @this_thread()
  br label %take
take:
  %first = atomicrmw add ptr @next, i64 %chunk monotonic
  %is_past = icmp sge i64 %first, %end
  %stopped = call i1 @has_stopped()
  %is_over = or i1 %is_past, %stopped
  br i1 %is_over, label %done, label %work
work:
  %full = add i64 %first, %chunk
  %last = call i64 @llvm.umin.i64(i64 %full, i64 %end)
  call void %body(ptr %closure, i64 %first, i64 %last, ptr %thread)
  br label %take
done:
  ret i64 0
}

define internal void @open_job() {
entry:
  store volatile i32 1, ptr @is_busy
  store atomic i32 1, ptr @is_open seq_cst, align 4
  atomicrmw add ptr @generation, i32 1 seq_cst
  %threads = load i64, ptr @threads
  %wanted = sub i64 %threads, 1
  br label %count
count:
  %size = load i64, ptr @pool_size
  %is_short = icmp slt i64 %size, %wanted
  br i1 %is_short, label %grow, label %wake
grow:
  %thread = call ptr @calloc(i64 1, i64 128)
  %handle = getelementptr %Thread, ptr %thread, i32 0, i32 3
  %error = call i32 @pthread_create(ptr %handle, ptr null, ptr @help, ptr %thread)
  %grown = add i64 %size, 1
  store i64 %grown, ptr @pool_size
  %is_started = icmp eq i32 %error, 0
  br i1 %is_started, label %enlist, label %count
enlist:
  %others = load ptr, ptr @pool
  %link = getelementptr %Thread, ptr %thread, i32 0, i32 4
  store ptr %others, ptr %link
  store ptr %thread, ptr @pool
  br label %count
wake:
  %sleepers = load atomic i32, ptr @sleepers seq_cst, align 4
  %is_quiet = icmp eq i32 %sleepers, 0
  br i1 %is_quiet, label %done, label %ring
ring:
  call i64 (i64, ...) @syscall(i64 202, ptr @generation, i64 129, i64 %wanted)  ; FUTEX_WAKE_PRIVATE
  br label %done
done:
  ret void
}

; Waits for the helpers, and interrupts them once the run has stopped or its time is up.
define internal void @close_job() {
entry:
  store atomic i32 0, ptr @is_open seq_cst, align 4
  br label %wait
wait:
  %helpers = load atomic i32, ptr @helpers seq_cst, align 4
  %is_alone = icmp eq i32 %helpers, 0
  br i1 %is_alone, label %done, label %rest
rest:
  call i32 @sched_yield()
  %alarms = atomicrmw xchg ptr @expired, i64 0 seq_cst
  %is_late = icmp ne i64 %alarms, 0
  %stopped = call i1 @has_stopped()
  %is_over = or i1 %is_late, %stopped
  %pool = load ptr, ptr @pool
  br i1 %is_over, label %interrupt, label %wait
interrupt:
  %thread = phi ptr [ %pool, %rest ], [ %other, %interrupt ]
  %handle_slot = getelementptr %Thread, ptr %thread, i32 0, i32 3
  %handle = load i64, ptr %handle_slot
  call i32 @pthread_kill(i64 %handle, i32 14)
  %link = getelementptr %Thread, ptr %thread, i32 0, i32 4
  %other = load ptr, ptr %link
  %is_last = icmp eq ptr %other, null
  br i1 %is_last, label %pause, label %interrupt
pause:
  call i32 @usleep(i32 2000)  ; handlers nest, so a storm of signals would overflow their stack
  br label %wait
done:
  store volatile i32 0, ptr @is_busy
  ret void
}

define internal ptr @help(ptr %thread) {
entry:
  call void @adopt(ptr %thread)
  br label %look
look:
  %seen = load atomic i32, ptr @generation seq_cst, align 4
  %earlier = atomicrmw add ptr @helpers, i32 1 seq_cst
  %open = load atomic i32, ptr @is_open seq_cst, align 4
  %is_open = icmp ne i32 %open, 0
  %threads = load i32, ptr @threads
  %with_me = add i32 %earlier, 2
  %has_room = icmp sle i32 %with_me, %threads
  %may_join = and i1 %is_open, %has_room
  br i1 %may_join, label %join, label %leave
join:
  ; Part of one workgroup stands where that workgroup does. A kernel sets its own cursor.
  %main = load ptr, ptr @main
  %workgroup = load volatile i64, ptr %main
  %cursor = insertvalue [2 x i64] zeroinitializer, i64 %workgroup, 0
  store [2 x i64] %cursor, ptr %thread
  call void @protect(ptr @take_chunks, i64 0, i64 0, i64 0, i64 0)
  br label %leave
leave:
  atomicrmw sub ptr @helpers, i32 1 seq_cst
  call void @await_job(i32 %seen)
  br label %look
}

; Spins first: the next dispatch of a model follows within microseconds.
define internal void @await_job(i32 %seen) {
entry:
  %start = call i64 @nanoseconds()
  br label %poll
poll:
  %generation = load atomic i32, ptr @generation seq_cst, align 4
  %is_new = icmp ne i32 %generation, %seen
  br i1 %is_new, label %done, label %spin
spin:
  call void @llvm.x86.sse2.pause()
  %now = call i64 @nanoseconds()
  %waited = sub i64 %now, %start
  %is_tired = icmp sgt i64 %waited, 300000
  br i1 %is_tired, label %sleep, label %poll
sleep:
  atomicrmw add ptr @sleepers, i32 1 seq_cst
  call i64 (i64, ...) @syscall(i64 202, ptr @generation, i64 128, i32 %seen, ptr null)  ; FUTEX_WAIT_PRIVATE
  atomicrmw sub ptr @sleepers, i32 1 seq_cst
  br label %poll
done:
  ret void
}
