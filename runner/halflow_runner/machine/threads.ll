; The virtual GPU (see halflow_compiler/backend/threads.py): threads that take turns, and a detector of races.
;
; Each thread is a fiber. One subgroup runs until all its lanes are at a barrier or have ended, and then the next.
; Time is counted in epochs, which barriers end. For each unit of shared memory the detector keeps the last write and two
; reads, with their threads and epochs. Two accesses race if no barrier lies between them, whichever came first.

; stack pointer, state, mark, needed lanes, data, bytes, combine
%Fiber = type { ptr, i64, i64, i64, ptr, i64, ptr }
; start, bytes, is workgroup memory, records (the writes, then two rows of reads), units
%Memory = type { i64, i64, i64, ptr, i64 }
; A stamp is the epoch, then 32 bits of a mark: the place, 1 bit for an atomic access, and 11 for the thread.
; stamp, workgroup (its top bit: several threads stored this value), value
%Record = type { i64, i32, i32 }

@site = internal global i64 0
@thread_id = internal global ptr null
@count_x = internal global i32 0
@count_y = internal global i32 0
@lanes = internal global i64 0
@grain = internal global i64 0
@are_staggered = internal global i64 0
@lanes_keep_step = internal global i64 0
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

@memories = internal global [256 x %Memory] zeroinitializer
@memory_count = internal global i64 0
@epoch = internal global i64 0
@barrier_epoch = internal global i64 0  ; the first since the whole workgroup last met
@workgroup_epoch = internal global i64 0
@unwritten = internal global [3 x i64] zeroinitializer  ; the mark, memory and offset of a read that found no write
@unwritten_state = internal global i64 0  ; 1 once there is one, 2 once it is reported

declare void @halflow.report(i64, ptr)
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @munmap(ptr, i64)
declare i32 @mprotect(ptr, i64, i32)
declare ptr @memcpy(ptr, ptr, i64)
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.cttz.i64(i64, i1)

; ---- A dispatch

define void @halflow.gpu.start(i64 %site, ptr %thread_id, i64 %x, i64 %y, i64 %lanes, i64 %grain, i64 %staggered, i64 %in_step) {
  call void @forget_memories(i1 false)  ; of a run that ended in a fault
  store i64 %site, ptr @site
  store ptr %thread_id, ptr @thread_id
  %short_x = trunc i64 %x to i32
  %short_y = trunc i64 %y to i32
  store i32 %short_x, ptr @count_x
  store i32 %short_y, ptr @count_y
  store i64 %lanes, ptr @lanes
  store i64 %grain, ptr @grain
  store i64 %staggered, ptr @are_staggered
  store i64 %in_step, ptr @lanes_keep_step
  store i64 0, ptr @epoch
  store i64 0, ptr @unwritten_state
  call void @become(i64 0)
  ret void
}

define void @halflow.gpu.enter(i64 %number, i64 %x, i64 %y) {
  call void @meet()
  %epoch = load i64, ptr @epoch
  store i64 %epoch, ptr @workgroup_epoch
  store i64 %number, ptr @workgroup
  store i64 %x, ptr getelementptr (i64, ptr @workgroup, i64 1)
  store i64 %y, ptr getelementptr (i64, ptr @workgroup, i64 2)
  ret void
}

define void @halflow.gpu.finish() {
  call void @meet()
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

define void @halflow.gpu.barrier(i64 %place) {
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
  call void @meet()
  ret i1 %goes_on
}

define void @halflow.gpu.run(ptr %body, ptr %closure, i64 %threads) {
entry:
  store ptr %body, ptr @body
  store ptr %closure, ptr @closure
  store i64 0, ptr @stacks_in_use
  %lanes = load i64, ptr @lanes
  call void @meet()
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

; ---- Races

define void @halflow.gpu.order() {
  %last = load i64, ptr @epoch
  %epoch = add i64 %last, 1
  store i64 %epoch, ptr @epoch
  ret void
}

; The whole workgroup meets. A read that found no write is told only now, since a later write makes it a race.
define internal void @meet() {
  call void @halflow.gpu.order()
  %epoch = load i64, ptr @epoch
  store i64 %epoch, ptr @barrier_epoch
  %state = load i64, ptr @unwritten_state
  %is_new = icmp eq i64 %state, 1
  br i1 %is_new, label %tell, label %done
tell:
  store i64 2, ptr @unwritten_state
  %read = load [3 x i64], ptr @unwritten
  %mark = extractvalue [3 x i64] %read, 0
  %memory = extractvalue [3 x i64] %read, 1
  %offset = extractvalue [3 x i64] %read, 2
  call void @report(i64 1, i64 %mark, i64 0, i64 0, i64 %memory, i64 %offset)
  br label %done
done:
  ret void
}

define void @halflow.gpu.watch(i64 %start, i64 %bytes, i64 %is_workgroup_memory) {
entry:
  %number = load i64, ptr @memory_count
  %count = add i64 %number, 1
  %slot = getelementptr %Memory, ptr @memories, i64 %number
  store %Memory zeroinitializer, ptr %slot
  store i64 %count, ptr @memory_count
  %grain = load i64, ptr @grain
  %whole_units = lshr i64 %bytes, %grain
  %units = add i64 %whole_units, 1
  %fits = icmp ule i64 %whole_units, 33554432
  br i1 %fits, label %ask, label %give_up
ask:
  %size = mul i64 %units, 48
  %records = call ptr @map(i64 %size)
  %failed = icmp eq ptr %records, null
  br i1 %failed, label %give_up, label %keep
keep:
  %with_start = insertvalue %Memory poison, i64 %start, 0
  %with_bytes = insertvalue %Memory %with_start, i64 %bytes, 1
  %with_kind = insertvalue %Memory %with_bytes, i64 %is_workgroup_memory, 2
  %with_records = insertvalue %Memory %with_kind, ptr %records, 3
  %memory = insertvalue %Memory %with_records, i64 %units, 4
  store %Memory %memory, ptr %slot
  ret void
give_up:
  call void @report(i64 4, i64 0, i64 0, i64 0, i64 %number, i64 %bytes)
  ret void
}

define internal void @forget_memories(i1 %tells_writers) {
entry:
  br label %look
look:
  %count = load i64, ptr @memory_count
  %is_empty = icmp eq i64 %count, 0
  br i1 %is_empty, label %done, label %take
take:
  %number = sub i64 %count, 1
  %slot = getelementptr %Memory, ptr @memories, i64 %number
  %memory = load %Memory, ptr %slot
  %records = extractvalue %Memory %memory, 3
  %units = extractvalue %Memory %memory, 4
  br i1 %tells_writers, label %tell, label %release
tell:
  %address = ptrtoint ptr %records to i64
  %bytes = extractvalue %Memory %memory, 1
  %grain = load i64, ptr @grain
  call void @report(i64 5, i64 %bytes, i64 %grain, i64 0, i64 %number, i64 %address)
  br label %release
release:
  store i64 %number, ptr @memory_count
  %size = mul i64 %units, 48
  call i32 @munmap(ptr %records, i64 %size)  ; which refuses an empty range
  br label %look
done:
  ret void
}

; Whether nothing orders a recorded access before the one that has this stamp.
define internal i1 @is_unordered(ptr %record, i64 %stamp, i1 %is_global) alwaysinline {
entry:
  %earlier = load i64, ptr %record
  %both = and i64 %earlier, %stamp
  %both_atomic = and i64 %both, 2048
  %is_plain = icmp eq i64 %both_atomic, 0
  %exists = icmp ne i64 %earlier, 0
  %may_race = and i1 %exists, %is_plain
  br i1 %may_race, label %place, label %no
place:
  %workgroup = call i64 @workgroup_of(ptr %record)
  %own_workgroup = load i64, ptr @workgroup
  %differs = icmp ne i64 %workgroup, %own_workgroup
  %is_foreign = and i1 %differs, %is_global
  br i1 %is_foreign, label %yes, label %time
time:
  %epoch = lshr i64 %earlier, 32
  %barrier_epoch = load i64, ptr @barrier_epoch
  %is_recent = icmp uge i64 %epoch, %barrier_epoch
  %distance = xor i64 %earlier, %stamp
  %threads_apart = and i64 %distance, 2047
  %is_other = icmp ne i64 %threads_apart, 0
  %is_suspect = and i1 %is_recent, %is_other
  br i1 %is_suspect, label %subgroup, label %no
subgroup:
  %lanes = load i64, ptr @lanes
  %is_other_subgroup = icmp uge i64 %threads_apart, %lanes
  %is_same_epoch = icmp ult i64 %distance, 4294967296
  %keep_step = load i1, ptr @lanes_keep_step
  %earlier_mark = trunc i64 %earlier to i32
  %mark = trunc i64 %stamp to i32
  %earlier_place = lshr i32 %earlier_mark, 12
  %own_place = lshr i32 %mark, 12
  %stands_before = icmp ult i32 %earlier_place, %own_place
  %follows_text = and i1 %keep_step, %stands_before
  %is_in_step = and i1 %follows_text, %is_global
  %is_loose = icmp ugt i1 %is_same_epoch, %is_in_step
  %is_unordered = or i1 %is_other_subgroup, %is_loose
  ret i1 %is_unordered
yes:
  ret i1 true
no:
  ret i1 false
}

define internal i64 @workgroup_of(ptr %record) alwaysinline {
  %slot = getelementptr %Record, ptr %record, i32 0, i32 1
  %flagged = load i32, ptr %slot
  %short = and i32 %flagged, 2147483647
  %workgroup = zext i32 %short to i64
  ret i64 %workgroup
}

define internal void @keep(ptr %record, i64 %stamp, i1 %is_agreed, i32 %value) alwaysinline {
  %workgroup = load i32, ptr @workgroup
  %flag = select i1 %is_agreed, i32 -2147483648, i32 0
  %flagged = or i32 %workgroup, %flag
  %with_stamp = insertvalue %Record poison, i64 %stamp, 0
  %with_workgroup = insertvalue %Record %with_stamp, i32 %flagged, 1
  %whole = insertvalue %Record %with_workgroup, i32 %value, 2
  store %Record %whole, ptr %record
  ret void
}

define internal void @report_race(ptr %record, i64 %stamp, i64 %memory, i64 %offset) noinline cold {
  %earlier = load i64, ptr %record
  %mark = and i64 %stamp, 4294967295
  %other = and i64 %earlier, 4294967295
  %workgroup = call i64 @workgroup_of(ptr %record)
  call void @report(i64 0, i64 %mark, i64 %other, i64 %workgroup, i64 %memory, i64 %offset)
  ret void
}

define internal void @read_unit(ptr %write, ptr %read, ptr %other_read, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset, i64 %address) alwaysinline {
entry:
  %follows_write = call i1 @is_unordered(ptr %write, i64 %stamp, i1 %is_global)
  %written = load %Record, ptr %write
  %write_stamp = extractvalue %Record %written, 0
  br i1 %follows_write, label %doubt, label %age
doubt:
  ; Lanes that all stored one value may read it, though only the last of them is on record.
  %flagged = extractvalue %Record %written, 1
  %is_agreed = icmp slt i32 %flagged, 0
  %distance = xor i64 %write_stamp, %stamp
  %apart = and i64 %distance, -4294965249  ; the epoch and the thread
  %lanes = load i64, ptr @lanes
  %is_own_subgroup = icmp ult i64 %apart, %lanes
  %is_excused = and i1 %is_agreed, %is_own_subgroup
  br i1 %is_excused, label %note, label %race
race:
  call void @report_race(ptr %write, i64 %stamp, i64 %memory, i64 %offset)
  unreachable
age:
  %epoch = lshr i64 %write_stamp, 32
  %workgroup_epoch = load i64, ptr @workgroup_epoch
  %is_written = icmp uge i64 %epoch, %workgroup_epoch
  %state = load i64, ptr @unwritten_state
  %is_known = icmp ne i64 %state, 0
  %is_defined = or i1 %is_written, %is_global
  %is_dull = or i1 %is_defined, %is_known
  br i1 %is_dull, label %note, label %unwritten
unwritten:
  %mark = and i64 %stamp, 4294967295
  store i64 1, ptr @unwritten_state
  store i64 %mark, ptr @unwritten
  store i64 %memory, ptr getelementptr (i64, ptr @unwritten, i64 1)
  store i64 %offset, ptr getelementptr (i64, ptr @unwritten, i64 2)
  br label %note
note:
  ; With the reads of two threads on record, any writer finds one that is not its own.
  %has_company = call i1 @is_unordered(ptr %read, i64 %stamp, i1 %is_global)
  %record = select i1 %has_company, ptr %other_read, ptr %read
  call void @keep(ptr %record, i64 %stamp, i1 false, i32 0)
  ret void
}

define internal void @write_unit(ptr %write, ptr %read, ptr %other_read, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset, i64 %address) alwaysinline {
entry:
  %value = call i32 @unit_at(i64 %address)
  %follows_write = call i1 @is_unordered(ptr %write, i64 %stamp, i1 %is_global)
  br i1 %follows_write, label %compare, label %reads
compare:
  %value_slot = getelementptr %Record, ptr %write, i32 0, i32 2
  %earlier_value = load i32, ptr %value_slot
  %is_same = icmp eq i32 %earlier_value, %value
  br i1 %is_same, label %note, label %race
reads:
  %follows_read = call i1 @is_unordered(ptr %read, i64 %stamp, i1 %is_global)
  br i1 %follows_read, label %race, label %other_reads
other_reads:
  %follows_other = call i1 @is_unordered(ptr %other_read, i64 %stamp, i1 %is_global)
  br i1 %follows_other, label %race, label %note
race:
  %record = phi ptr [ %write, %compare ], [ %read, %reads ], [ %other_read, %other_reads ]
  call void @report_race(ptr %record, i64 %stamp, i64 %memory, i64 %offset)
  unreachable
note:
  call void @keep(ptr %write, i64 %stamp, i1 %follows_write, i32 %value)
  ret void
}

define internal i32 @unit_at(i64 %address) alwaysinline {
  %pointer = inttoptr i64 %address to ptr
  %grain = load i64, ptr @grain
  switch i64 %grain, label %four [ i64 0, label %one  i64 1, label %two ]
one:
  %byte = load i8, ptr %pointer
  %wide_byte = zext i8 %byte to i32
  ret i32 %wide_byte
two:
  %short = load i16, ptr %pointer, align 1
  %wide_short = zext i16 %short to i32
  ret i32 %wide_short
four:
  %value = load i32, ptr %pointer, align 1
  ret i32 %value
}

define internal void @touch(ptr %visit, i64 %address, i64 %bytes, i64 %mark) alwaysinline {
entry:
  %count = load i64, ptr @memory_count
  br label %search
search:
  %number = phi i64 [ 0, %entry ], [ %next_number, %try ]
  %is_private = icmp eq i64 %number, %count
  br i1 %is_private, label %done, label %try
try:
  %slot = getelementptr %Memory, ptr @memories, i64 %number
  %memory = load %Memory, ptr %slot
  %start = extractvalue %Memory %memory, 0
  %size = extractvalue %Memory %memory, 1
  %offset = sub i64 %address, %start
  %is_inside = icmp ult i64 %offset, %size
  %next_number = add i64 %number, 1
  br i1 %is_inside, label %found, label %search
found:
  %kind = extractvalue %Memory %memory, 2
  %records = extractvalue %Memory %memory, 3
  %units = extractvalue %Memory %memory, 4
  %is_global = icmp eq i64 %kind, 0
  %grain = load i64, ptr @grain
  %first = lshr i64 %offset, %grain
  %wanted_end = add i64 %offset, %bytes
  %end = call i64 @llvm.umin.i64(i64 %wanted_end, i64 %size)
  %epoch = load i64, ptr @epoch
  %thread = load i64, ptr @thread
  %high = shl i64 %epoch, 32
  %low = or i64 %mark, %thread
  %stamp = or i64 %high, %low
  br label %each
each:
  %unit = phi i64 [ %first, %found ], [ %next_unit, %each ]
  %unit_offset = shl i64 %unit, %grain
  %unit_address = add i64 %start, %unit_offset
  %write = getelementptr %Record, ptr %records, i64 %unit
  %read = getelementptr %Record, ptr %write, i64 %units
  %other_read = getelementptr %Record, ptr %read, i64 %units
  call void %visit(ptr %write, ptr %read, ptr %other_read, i64 %stamp, i1 %is_global, i64 %number, i64 %unit_offset, i64 %unit_address)
  %next_unit = add i64 %unit, 1
  %next_offset = shl i64 %next_unit, %grain
  %is_last = icmp uge i64 %next_offset, %end
  br i1 %is_last, label %done, label %each
done:
  ret void
}

define void @halflow.gpu.read(i64 %address, i64 %bytes, i64 %mark) {
  call void @touch(ptr @read_unit, i64 %address, i64 %bytes, i64 %mark)
  ret void
}

define void @halflow.gpu.write(i64 %address, i64 %bytes, i64 %mark) {
  call void @touch(ptr @write_unit, i64 %address, i64 %bytes, i64 %mark)
  ret void
}
