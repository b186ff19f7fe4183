; The virtual GPU's threads (see halflow_compiler/backend/threads.py). This file and races.ll are one module.
;
; Each thread is a fiber. One subgroup runs until all its lanes are at a barrier or have ended, and then the next.

; stack pointer, state, mark, needed lanes, data, bytes, combine, fences
%Fiber = type { ptr, i64, i64, i64, ptr, i64, ptr, i64 }

@site = internal global i64 0
@thread_id = internal global ptr null
@count_x = internal global i32 0
@count_y = internal global i32 0
@lanes = internal global i64 0
@are_staggered = internal global i64 0
@workgroup = internal global [3 x i64] zeroinitializer  ; its number, then the grid's x and y

; A state is 0 for new, 1 for ready, 2 at an exchange, 3 at a barrier, and 4 for ended.
@fibers = internal global [1024 x %Fiber] zeroinitializer
@thread = internal global i64 0
@scheduler = internal global ptr null
@body = internal global ptr null
@closure = internal global ptr null
@stacks = internal global [1024 x ptr] zeroinitializer
@stacks_in_use = internal global i64 0
@exchanged = internal global { [8 x i64], [65536 x i8] } zeroinitializer, align 64

declare void @halflow.report(i64, ptr)
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @munmap(ptr, i64)
declare i32 @mprotect(ptr, i64, i32)
declare ptr @memcpy(ptr, ptr, i64)
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.cttz.i64(i64, i1)

; ---- A dispatch

define void @halflow.gpu.start(i64 %site, ptr %thread_id, i64 %x, i64 %y, i64 %lanes, i64 %grain, i64 %staggered, i64 %in_step) {
  call void @start_watching(i64 %grain, i64 %in_step)
  store i64 %site, ptr @site
  store ptr %thread_id, ptr @thread_id
  %short_x = trunc i64 %x to i32
  %short_y = trunc i64 %y to i32
  store i32 %short_x, ptr @count_x
  store i32 %short_y, ptr @count_y
  store i64 %lanes, ptr @lanes
  store i64 %staggered, ptr @are_staggered
  call void @become(i64 0)
  ret void
}

define void @halflow.gpu.enter(i64 %number, i64 %x, i64 %y) {
  call void @begin_workgroup()
  store i64 %number, ptr @workgroup
  store i64 %x, ptr getelementptr (i64, ptr @workgroup, i64 1)
  store i64 %y, ptr getelementptr (i64, ptr @workgroup, i64 2)
  ret void
}

define void @halflow.gpu.finish() {
  call void @meet(i64 3)
  call void @forget_memories(i1 true)
  ret void
}

define internal void @report(i64 %event, i64 %mark, i64 %other, i64 %workgroup, i64 %memory, i64 %offset) noinline cold {
  %words = alloca { [6 x i64], [3 x i64] }
  %with_event = insertvalue [6 x i64] poison, i64 %event, 0
  %with_mark = insertvalue [6 x i64] %with_event, i64 %mark, 1
  %with_other = insertvalue [6 x i64] %with_mark, i64 %other, 2
  %with_workgroup = insertvalue [6 x i64] %with_other, i64 %workgroup, 3
  %with_memory = insertvalue [6 x i64] %with_workgroup, i64 %memory, 4
  %with_offset = insertvalue [6 x i64] %with_memory, i64 %offset, 5
  store [6 x i64] %with_offset, ptr %words
  %rest = getelementptr i64, ptr %words, i64 6
  call ptr @memcpy(ptr %rest, ptr @workgroup, i64 24)
  %site = load i64, ptr @site
  call void @halflow.report(i64 %site, ptr %words)
  ret void
}

; Zeros, which take no memory until they are touched. Null if there is no room.
define internal ptr @map(i64 %bytes) {
  %mapped = call ptr @mmap(ptr null, i64 %bytes, i32 3, i32 147490, i32 -1, i64 0)  ; private, no reserve, stack
  %failed = icmp eq ptr %mapped, inttoptr (i64 -1 to ptr)
  %block = select i1 %failed, ptr null, ptr %mapped
  ret ptr %block
}

; ---- Threads

; Keeps this stack in its first argument, and goes on with the second.
define internal void @switch(ptr, ptr) naked noinline {
  call void asm sideeffect "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi)", ""()
  call void asm sideeffect "mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret", ""()
  unreachable
}

define internal ptr @field(i64 %thread, i64 %field) alwaysinline {
  %fiber = getelementptr %Fiber, ptr @fibers, i64 %thread
  %address = getelementptr i64, ptr %fiber, i64 %field
  ret ptr %address
}

define internal i64 @get(i64 %thread, i64 %field) alwaysinline {
  %address = call ptr @field(i64 %thread, i64 %field)
  %word = load i64, ptr %address
  ret i64 %word
}

define internal void @set(i64 %thread, i64 %field, i64 %word) alwaysinline {
  %address = call ptr @field(i64 %thread, i64 %field)
  store i64 %word, ptr %address
  ret void
}

define internal void @become(i64 %thread) {
  store i64 %thread, ptr @thread
  %number = trunc i64 %thread to i32
  %count_x = load i32, ptr @count_x
  %count_y = load i32, ptr @count_y
  %x = urem i32 %number, %count_x
  %row = udiv i32 %number, %count_x
  %y = urem i32 %row, %count_y
  %z = udiv i32 %row, %count_y
  %with_x = insertelement <3 x i32> poison, i32 %x, i32 0
  %with_y = insertelement <3 x i32> %with_x, i32 %y, i32 1
  %with_z = insertelement <3 x i32> %with_y, i32 %z, i32 2
  %id = zext <3 x i32> %with_z to <3 x i64>
  %target = load ptr, ptr @thread_id
  store <3 x i64> %id, ptr %target, align 8
  ret void
}

define internal void @wait(i64 %state, i64 %place) {
  %thread = load i64, ptr @thread
  %high = shl i64 %place, 12
  %mark = or i64 %high, %thread
  call void @set(i64 %thread, i64 1, i64 %state)
  call void @set(i64 %thread, i64 2, i64 %mark)
  %own = call ptr @field(i64 %thread, i64 0)
  %scheduler = load ptr, ptr @scheduler
  call void @switch(ptr %own, ptr %scheduler)
  ret void
}

define internal void @live() {
  %body = load ptr, ptr @body
  %closure = load ptr, ptr @closure
  call void %body(ptr %closure)
  call void @wait(i64 4, i64 -1)
  unreachable
}

define void @halflow.gpu.barrier(i64 %place, i64 %fences) {
  %thread = load i64, ptr @thread
  call void @set(i64 %thread, i64 7, i64 %fences)
  call void @wait(i64 3, i64 %place)
  ret void
}

define ptr @halflow.gpu.exchange(i64 %place, i64 %needed, i64 %data, i64 %bytes, i64 %combine) {
  %thread = load i64, ptr @thread
  call void @set(i64 %thread, i64 3, i64 %needed)
  call void @set(i64 %thread, i64 4, i64 %data)
  call void @set(i64 %thread, i64 5, i64 %bytes)
  call void @set(i64 %thread, i64 6, i64 %combine)
  call void @wait(i64 2, i64 %place)
  ret ptr getelementptr (i8, ptr @exchanged, i64 64)
}

; The next free stack, set up so that a switch to it returns into @live. Stacks are kept for later runs.
define internal ptr @fresh_stack() {
entry:
  %number = load i64, ptr @stacks_in_use
  %slot = getelementptr ptr, ptr @stacks, i64 %number
  %kept = load ptr, ptr %slot
  %is_missing = icmp eq ptr %kept, null
  br i1 %is_missing, label %make, label %lay_out
make:
  %made = call ptr @map(i64 8388608)
  %failed = icmp eq ptr %made, null
  br i1 %failed, label %refuse, label %guard
refuse:
  call void @report(i64 6, i64 0, i64 0, i64 0, i64 0, i64 0)
  unreachable
guard:
  call i32 @mprotect(ptr %made, i64 1114112, i32 0)  ; wider than the largest allocation on a stack
  store ptr %made, ptr %slot
  br label %lay_out
lay_out:
  %bottom = phi ptr [ %kept, %entry ], [ %made, %guard ]
  %skew = mul i64 %number, -320  ; so that the stacks do not all fall into one set of the cache
  %height = add i64 %skew, 8388608
  %top = getelementptr i8, ptr %bottom, i64 %height
  %returns = getelementptr i64, ptr %top, i64 -2
  store [2 x ptr] [ptr @live, ptr null], ptr %returns
  %registers = getelementptr i64, ptr %top, i64 -8
  ret ptr %registers
}

; Lets a thread run until it waits. One that ends without ever waiting leaves its stack to the next.
define internal void @resume(i64 %thread) {
entry:
  %state = call i64 @get(i64 %thread, i64 1)
  switch i64 %state, label %done [ i64 0, label %begin  i64 1, label %go_on ]
begin:
  %fresh = call ptr @fresh_stack()
  call void @become(i64 %thread)
  call void @switch(ptr @scheduler, ptr %fresh)
  %after = call i64 @get(i64 %thread, i64 1)
  %waits = icmp ne i64 %after, 4
  %taken = zext i1 %waits to i64
  %before = load i64, ptr @stacks_in_use
  %in_use = add i64 %before, %taken
  store i64 %in_use, ptr @stacks_in_use
  br label %done
go_on:
  %slot = call ptr @field(i64 %thread, i64 0)
  %stack = load ptr, ptr %slot
  call void @become(i64 %thread)
  call void @switch(ptr @scheduler, ptr %stack)
  br label %done
done:
  ret void
}

define internal i1 @is_at_one_place(i64 %thread, i64 %other) alwaysinline {
  %mark = call i64 @get(i64 %thread, i64 2)
  %other_mark = call i64 @get(i64 %other, i64 2)
  %difference = xor i64 %mark, %other_mark
  %is_same = icmp ult i64 %difference, 4096
  ret i1 %is_same
}

; The lanes that wait where the leader does, and those that they need and lack.
define internal { i64, i64 } @company(i64 %first, i64 %count, i64 %leader) {
entry:
  br label %look
look:
  %lane = phi i64 [ 0, %entry ], [ %next, %look ]
  %came = phi i64 [ 0, %entry ], [ %all_came, %look ]
  %needed = phi i64 [ 0, %entry ], [ %all_needed, %look ]
  %thread = add i64 %first, %lane
  %is_here = call i1 @is_at_one_place(i64 %thread, i64 %leader)
  %here = sext i1 %is_here to i64
  %bit = shl i64 1, %lane
  %own_bit = and i64 %bit, %here
  %all_came = or i64 %came, %own_bit
  %needs = call i64 @get(i64 %thread, i64 3)
  %own_needs = and i64 %needs, %here
  %all_needed = or i64 %needed, %own_needs
  %next = add i64 %lane, 1
  %is_last = icmp eq i64 %next, %count
  br i1 %is_last, label %done, label %look
done:
  %spare = sub i64 64, %count
  %existing = lshr i64 -1, %spare
  %absent = xor i64 %all_came, %existing
  %lacking = and i64 %all_needed, %absent
  %with_came = insertvalue { i64, i64 } poison, i64 %all_came, 0
  %both = insertvalue { i64, i64 } %with_came, i64 %lacking, 1
  ret { i64, i64 } %both
}

; Of a subgroup whose lanes all wait, the leader of those that go on next: the earliest in the text that lack no lane.
; Negative if none is at an exchange.
define internal i64 @choose_leader(i64 %first, i64 %count) {
entry:
  br label %look
look:
  %lane = phi i64 [ 0, %entry ], [ %next, %step ]
  %seen = phi i64 [ 0, %entry ], [ %all_seen, %step ]
  %best = phi i64 [ -1, %entry ], [ %new_best, %step ]  ; a mark, with a high bit if it lacks a lane
  %thread = add i64 %first, %lane
  %state = call i64 @get(i64 %thread, i64 1)
  %waits = icmp eq i64 %state, 2
  %from_lane = lshr i64 %seen, %lane
  %is_seen = trunc i64 %from_lane to i1
  %is_leader = icmp ugt i1 %waits, %is_seen
  br i1 %is_leader, label %weigh, label %step
weigh:
  %company = call { i64, i64 } @company(i64 %first, i64 %count, i64 %thread)
  %came = extractvalue { i64, i64 } %company, 0
  %lacking = extractvalue { i64, i64 } %company, 1
  %with_these = or i64 %seen, %came
  %lacks = icmp ne i64 %lacking, 0
  %penalty = select i1 %lacks, i64 4294967296, i64 0
  %mark = call i64 @get(i64 %thread, i64 2)
  %rank = or i64 %mark, %penalty
  %better = call i64 @llvm.umin.i64(i64 %best, i64 %rank)
  br label %step
step:
  %all_seen = phi i64 [ %seen, %look ], [ %with_these, %weigh ]
  %new_best = phi i64 [ %best, %look ], [ %better, %weigh ]
  %next = add i64 %lane, 1
  %is_last = icmp eq i64 %next, %count
  br i1 %is_last, label %done, label %look
done:
  %leader = and i64 %new_best, -9223372036854773761  ; the sign and the thread
  ret i64 %leader
}

; Gathers the data of the lanes that wait with the leader, and makes them ready.
define internal void @trade(i64 %first, i64 %count, i64 %leader) {
entry:
  %company = call { i64, i64 } @company(i64 %first, i64 %count, i64 %leader)
  %came = extractvalue { i64, i64 } %company, 0
  %lacking = extractvalue { i64, i64 } %company, 1
  %bytes = call i64 @get(i64 %leader, i64 5)
  store i64 %came, ptr getelementptr (i8, ptr @exchanged, i64 56)
  %lacks = icmp ne i64 %lacking, 0
  br i1 %lacks, label %diverge, label %gather
diverge:
  %missing_lane = call i64 @llvm.cttz.i64(i64 %lacking, i1 true)
  %missing = add i64 %first, %missing_lane
  call void @report_divergence(i64 3, i64 %leader, i64 %missing)
  unreachable
gather:
  %rest = phi i64 [ %came, %entry ], [ %later, %gather ]
  %lane = call i64 @llvm.cttz.i64(i64 %rest, i1 true)
  %thread = add i64 %first, %lane
  %offset = mul i64 %lane, %bytes
  %target = getelementptr i8, ptr getelementptr (i8, ptr @exchanged, i64 64), i64 %offset
  %data_slot = call ptr @field(i64 %thread, i64 4)
  %data = load ptr, ptr %data_slot
  call ptr @memcpy(ptr %target, ptr %data, i64 %bytes)
  call void @set(i64 %thread, i64 1, i64 1)
  %below = sub i64 %rest, 1
  %later = and i64 %rest, %below
  %is_last = icmp eq i64 %later, 0
  br i1 %is_last, label %gathered, label %gather
gathered:
  %combine_slot = call ptr @field(i64 %leader, i64 6)
  %combine = load ptr, ptr %combine_slot
  %is_plain = icmp eq ptr %combine, null
  br i1 %is_plain, label %done, label %work
work:
  call void %combine(ptr getelementptr (i8, ptr @exchanged, i64 64))
  br label %done
done:
  ret void
}

define internal void @report_divergence(i64 %event, i64 %thread, i64 %other) {
  %mark = call i64 @get(i64 %thread, i64 2)
  %other_mark = call i64 @get(i64 %other, i64 2)
  call void @report(i64 %event, i64 %mark, i64 %other_mark, i64 0, i64 0, i64 0)
  ret void
}

define internal void @run_subgroup(i64 %first, i64 %count) {
entry:
  %end = add i64 %first, %count
  br label %turn
turn:
  %thread = phi i64 [ %first, %entry ], [ %next, %turn ], [ %first, %trade ]
  call void @resume(i64 %thread)
  %next = add i64 %thread, 1
  %is_last = icmp eq i64 %next, %end
  br i1 %is_last, label %choose, label %turn
choose:
  %leader = call i64 @choose_leader(i64 %first, i64 %count)
  %is_over = icmp slt i64 %leader, 0
  br i1 %is_over, label %done, label %trade
trade:
  call void @trade(i64 %first, i64 %count, i64 %leader)
  br label %turn
done:
  ret void
}

; Once every thread is at a barrier or has ended: whether they go on.
define internal i1 @pass_barrier(i64 %threads) {
entry:
  %lanes = load i64, ptr @lanes
  %staggered = load i64, ptr @are_staggered
  %first_state = call i64 @get(i64 0, i64 1)
  %goes_on = icmp eq i64 %first_state, 3
  br label %look
look:
  %thread = phi i64 [ 0, %entry ], [ %next, %step ]
  %state = call i64 @get(i64 %thread, i64 1)
  %lane = urem i64 %thread, %lanes
  %first_lane = sub i64 %thread, %lane
  %alike = mul i64 %first_lane, %staggered
  %is_there = call i1 @is_at_one_place(i64 %thread, i64 %alike)
  %is_in_step = icmp eq i64 %state, %first_state
  %is_fine = and i1 %is_there, %is_in_step
  br i1 %is_fine, label %step, label %diverge
diverge:
  %other = select i1 %is_there, i64 0, i64 %alike
  %waiting = select i1 %goes_on, i64 %other, i64 %thread
  %absent = select i1 %goes_on, i64 %thread, i64 %other
  call void @report_divergence(i64 2, i64 %waiting, i64 %absent)
  unreachable
step:
  call void @set(i64 %thread, i64 1, i64 1)
  %next = add i64 %thread, 1
  %is_last = icmp eq i64 %next, %threads
  br i1 %is_last, label %done, label %look
done:
  %asked = call i64 @get(i64 0, i64 7)
  %fences = select i1 %goes_on, i64 %asked, i64 3
  call void @meet(i64 %fences)
  ret i1 %goes_on
}

define void @halflow.gpu.run(ptr %body, ptr %closure, i64 %threads) {
entry:
  store ptr %body, ptr @body
  store ptr %closure, ptr @closure
  store i64 0, ptr @stacks_in_use
  %lanes = load i64, ptr @lanes
  call void @meet(i64 3)
  br label %clear
clear:
  %thread = phi i64 [ 0, %entry ], [ %next_thread, %clear ]
  call void @set(i64 %thread, i64 1, i64 0)
  %next_thread = add i64 %thread, 1
  %is_clear = icmp eq i64 %next_thread, %threads
  br i1 %is_clear, label %subgroup, label %clear
subgroup:
  %first = phi i64 [ 0, %clear ], [ %next, %subgroup ], [ 0, %barrier ]
  %left = sub i64 %threads, %first
  %count = call i64 @llvm.umin.i64(i64 %left, i64 %lanes)
  call void @run_subgroup(i64 %first, i64 %count)
  %next = add i64 %first, %count
  %is_last = icmp eq i64 %next, %threads
  br i1 %is_last, label %barrier, label %subgroup
barrier:
  %goes_on = call i1 @pass_barrier(i64 %threads)
  br i1 %goes_on, label %subgroup, label %done
done:
  call void @become(i64 0)
  ret void
}
