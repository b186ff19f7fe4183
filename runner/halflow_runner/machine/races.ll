; The virtual GPU's detector of races. This file and threads.ll are one module.
;
; Time is counted in epochs, which barriers end. For each unit of shared memory the detector keeps the last write and two
; reads, with their threads and epochs. Two accesses race if no barrier lies between them, whichever came first.
; Atomic writes, and writes of one value, do not race with each other, but each may race with a later access. So a write
; that the next does not make obsolete moves to the unit's `Rivals`.

; start, bytes, is workgroup memory, records (the writes, two rows of reads, then the rivals), units
%Memory = type { i64, i64, i64, ptr, i64 }
; A stamp is the epoch, then 32 bits of a mark: the place, 1 bit for an atomic access, and 11 for the thread.
; stamp, workgroup (its top bit, in the last write: the unit has rivals), value
%Record = type { i64, i32, i32 }
; a plain write, an atomic write, and the lanes of the last writer's subgroup that stored its value with it
%Rivals = type { %Record, %Record, i64 }

@grain = internal global i64 0
@lanes_keep_step = internal global i64 0
@memories = internal global [256 x %Memory] zeroinitializer
@memory_count = internal global i64 0
@epoch = internal global i64 0
@barrier_epochs = internal global [2 x i64] zeroinitializer  ; the first since a fence of workgroup memory, and of global
@workgroup_epoch = internal global i64 0
@handover_epoch = internal global i64 0  ; what other workgroups did before it is in order with the rest
@has_raced = internal global i1 false
@unwritten = internal global [3 x i64] zeroinitializer  ; the mark, memory and offset of a read that found no write
@unwritten_state = internal global i64 0  ; 1 once there is one, 2 once it is reported

; ---- Time

define internal void @start_watching(i64 %grain, i64 %in_step) {
  call void @forget_memories(i1 false)  ; of a run that ended in a fault
  store i64 %grain, ptr @grain
  store i64 %in_step, ptr @lanes_keep_step
  store i64 0, ptr @epoch
  store i64 0, ptr @handover_epoch
  store i1 false, ptr @has_raced
  store i64 0, ptr @unwritten_state
  ret void
}

define internal void @begin_workgroup() {
  call void @meet(i64 3)
  %epoch = load i64, ptr @epoch
  store i64 %epoch, ptr @workgroup_epoch
  ret void
}

define void @halflow.gpu.order() {
  %last = load i64, ptr @epoch
  %epoch = add i64 %last, 1
  store i64 %epoch, ptr @epoch
  ret void
}

define void @halflow.gpu.hand_over(i64 %place) {
entry:
  %last = load i64, ptr @handover_epoch
  %is_first = icmp eq i64 %last, 0
  br i1 %is_first, label %tell, label %order
tell:
  %mark = shl i64 %place, 12
  call void @report(i64 7, i64 %mark, i64 0, i64 0, i64 0, i64 0)
  br label %order
order:
  call void @meet(i64 3)
  %epoch = load i64, ptr @epoch
  store i64 %epoch, ptr @handover_epoch
  ret void
}

; The whole workgroup meets. A read that found no write is told only now, since a later write makes it a race.
define internal void @meet(i64 %fences) {
  call void @halflow.gpu.order()
  %epoch = load i64, ptr @epoch
  %bits = trunc i64 %fences to i2
  %is_fenced = bitcast i2 %bits to <2 x i1>
  %in_first = insertelement <2 x i64> poison, i64 %epoch, i32 0
  %in_both = insertelement <2 x i64> %in_first, i64 %epoch, i32 1
  %before = load <2 x i64>, ptr @barrier_epochs, align 8
  %after = select <2 x i1> %is_fenced, <2 x i64> %in_both, <2 x i64> %before
  store <2 x i64> %after, ptr @barrier_epochs, align 8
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

; ---- Memories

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
  %size = mul i64 %units, 88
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
  %size = mul i64 %units, 88
  call i32 @munmap(ptr %records, i64 %size)  ; which refuses an empty range
  br label %look
done:
  ret void
}

; ---- Records

; Whether nothing orders a recorded access before the one that has this stamp.
define internal i1 @is_unordered(ptr %record, i64 %stamp, i1 %is_global) alwaysinline {
entry:
  %earlier = load i64, ptr %record
  %epoch = lshr i64 %earlier, 32
  %handover_epoch = load i64, ptr @handover_epoch
  %exists = icmp ne i64 %earlier, 0
  %counts = icmp uge i64 %epoch, %handover_epoch
  %may_race = and i1 %exists, %counts
  br i1 %may_race, label %place, label %no
place:
  %workgroup = call i64 @workgroup_of(ptr %record)
  %own_workgroup = load i64, ptr @workgroup
  %is_foreign = icmp ne i64 %workgroup, %own_workgroup
  br i1 %is_foreign, label %foreign, label %time
foreign:
  ret i1 %is_global
time:
  %kind = zext i1 %is_global to i64
  %barrier_slot = getelementptr i64, ptr @barrier_epochs, i64 %kind
  %barrier_epoch = load i64, ptr %barrier_slot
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
no:
  ret i1 false
}

define internal i1 @is_atomic(i64 %stamp) alwaysinline {
  %bit = and i64 %stamp, 2048
  %is_set = icmp ne i64 %bit, 0
  ret i1 %is_set
}

define internal i1 @is_plain(ptr %record) alwaysinline {
  %stamp = load i64, ptr %record
  %exists = icmp ne i64 %stamp, 0
  %is_atomic = call i1 @is_atomic(i64 %stamp)
  %is_plain = icmp ugt i1 %exists, %is_atomic
  ret i1 %is_plain
}

define internal i1 @clashes(ptr %record, i64 %stamp, i1 %is_global) alwaysinline {
  %is_unordered = call i1 @is_unordered(ptr %record, i64 %stamp, i1 %is_global)
  %earlier = load i64, ptr %record
  %both = and i64 %earlier, %stamp
  %are_atomic = call i1 @is_atomic(i64 %both)
  %clashes = icmp ugt i1 %is_unordered, %are_atomic
  ret i1 %clashes
}

define internal i32 @value_of(ptr %record) alwaysinline {
  %slot = getelementptr %Record, ptr %record, i32 0, i32 2
  %value = load i32, ptr %slot
  ret i32 %value
}

; Whether a recorded access and this one are both plain, and have one value.
define internal i1 @agrees(ptr %record, i64 %stamp, i32 %value) alwaysinline {
  %earlier_value = call i32 @value_of(ptr %record)
  %is_same = icmp eq i32 %earlier_value, %value
  %is_plain = call i1 @is_plain(ptr %record)
  %is_atomic = call i1 @is_atomic(i64 %stamp)
  %are_plain = icmp ugt i1 %is_plain, %is_atomic
  %agrees = and i1 %is_same, %are_plain
  ret i1 %agrees
}

define internal i32 @flagged_workgroup(ptr %record) alwaysinline {
  %slot = getelementptr %Record, ptr %record, i32 0, i32 1
  %flagged = load i32, ptr %slot
  ret i32 %flagged
}

define internal i64 @workgroup_of(ptr %record) alwaysinline {
  %flagged = call i32 @flagged_workgroup(ptr %record)
  %short = and i32 %flagged, 2147483647
  %workgroup = zext i32 %short to i64
  ret i64 %workgroup
}

define internal i1 @has_rivals(ptr %write) alwaysinline {
  %flagged = call i32 @flagged_workgroup(ptr %write)
  %is_set = icmp slt i32 %flagged, 0
  ret i1 %is_set
}

define internal void @keep(ptr %record, i64 %stamp, i1 %has_rivals, i32 %value) alwaysinline {
  %workgroup = load i32, ptr @workgroup
  %flag = select i1 %has_rivals, i32 -2147483648, i32 0
  %flagged = or i32 %workgroup, %flag
  %with_stamp = insertvalue %Record poison, i64 %stamp, 0
  %with_workgroup = insertvalue %Record %with_stamp, i32 %flagged, 1
  %whole = insertvalue %Record %with_workgroup, i32 %value, 2
  store %Record %whole, ptr %record
  ret void
}

; The runner may let the run go on, and then hears of no further race in this dispatch.
define internal void @race_if(i1 %races, ptr %record, i64 %stamp, i64 %memory, i64 %offset) alwaysinline {
  br i1 %races, label %count, label %done
count:
  %is_known = load i1, ptr @has_raced
  store i1 true, ptr @has_raced
  br i1 %is_known, label %done, label %race
race:
  %earlier = load i64, ptr %record
  %mark = and i64 %stamp, 4294967295
  %other = and i64 %earlier, 4294967295
  %workgroup = call i64 @workgroup_of(ptr %record)
  call void @report(i64 0, i64 %mark, i64 %other, i64 %workgroup, i64 %memory, i64 %offset)
  br label %done
done:
  ret void
}

; ---- Rivals

define internal i64 @lane_bit(i64 %stamp) alwaysinline {
  %lanes = load i64, ptr @lanes
  %last = sub i64 %lanes, 1
  %lane = and i64 %stamp, %last
  %bit = shl i64 1, %lane
  ret i64 %bit
}

; The lanes of this subgroup that have stored the unit's value in this epoch.
define internal i64 @agreed_lanes(ptr %write, ptr %rivals, i64 %stamp) {
  %earlier = load i64, ptr %write
  %distance = xor i64 %earlier, %stamp
  %apart = and i64 %distance, -4294963201  ; the epoch, the bit of atomics, and the thread
  %lanes = load i64, ptr @lanes
  %is_own_subgroup = icmp ult i64 %apart, %lanes
  %slot = getelementptr %Rivals, ptr %rivals, i32 0, i32 2
  %others = load i64, ptr %slot
  %last = call i64 @lane_bit(i64 %earlier)
  %all = or i64 %others, %last
  %agreed = select i1 %is_own_subgroup, i64 %all, i64 0
  ret i64 %agreed
}

; Whether a later access could be safe from this write, and still race with the plain one that it replaces.
define internal i1 @is_outlived(ptr %write, i64 %stamp, i32 %value, i1 %is_global) alwaysinline {
  %earlier = load i64, ptr %write
  %epoch = lshr i64 %earlier, 32
  %barrier_epoch = load i64, ptr @barrier_epochs
  %is_recent = icmp uge i64 %epoch, %barrier_epoch
  %is_open = or i1 %is_recent, %is_global
  %is_plain = call i1 @is_plain(ptr %write)
  %agrees = call i1 @agrees(ptr %write, i64 %stamp, i32 %value)
  %differs = icmp ugt i1 %is_plain, %agrees
  %is_outlived = and i1 %is_open, %differs
  ret i1 %is_outlived
}

; `value` is the one that this access stores, or that it is sure to read.
define internal void @check_rivals(ptr %rivals, i64 %stamp, i32 %value, i1 %is_global, i64 %memory, i64 %offset) {
  %plain_clashes = call i1 @clashes(ptr %rivals, i64 %stamp, i1 %is_global)
  %agrees = call i1 @agrees(ptr %rivals, i64 %stamp, i32 %value)
  %plain_races = icmp ugt i1 %plain_clashes, %agrees
  call void @race_if(i1 %plain_races, ptr %rivals, i64 %stamp, i64 %memory, i64 %offset)
  %atomic = getelementptr %Record, ptr %rivals, i64 1
  %atomic_races = call i1 @clashes(ptr %atomic, i64 %stamp, i1 %is_global)
  call void @race_if(i1 %atomic_races, ptr %atomic, i64 %stamp, i64 %memory, i64 %offset)
  ret void
}

; A lane that has itself stored the value may read it, whoever else stores it too.
define internal void @read_among_rivals(ptr %write, ptr %rivals, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset) noinline {
  %agreed = call i64 @agreed_lanes(ptr %write, ptr %rivals, i64 %stamp)
  %bit = call i64 @lane_bit(i64 %stamp)
  %own = and i64 %agreed, %bit
  %is_bystander = icmp eq i64 %own, 0
  %clashes = call i1 @clashes(ptr %write, i64 %stamp, i1 %is_global)
  %races = and i1 %clashes, %is_bystander
  call void @race_if(i1 %races, ptr %write, i64 %stamp, i64 %memory, i64 %offset)
  %value = call i32 @value_of(ptr %write)
  call void @check_rivals(ptr %rivals, i64 %stamp, i32 %value, i1 %is_global, i64 %memory, i64 %offset)
  ret void
}

; Checks a write against the earlier ones, and moves the last to the rivals. Gives whether another thread stores this value.
define internal i1 @write_among_rivals(ptr %write, ptr %rivals, i64 %stamp, i32 %value, i1 %is_global, i64 %memory, i64 %offset) noinline {
entry:
  %clashes = call i1 @clashes(ptr %write, i64 %stamp, i1 %is_global)
  %agrees = call i1 @agrees(ptr %write, i64 %stamp, i32 %value)
  %races = icmp ugt i1 %clashes, %agrees
  call void @race_if(i1 %races, ptr %write, i64 %stamp, i64 %memory, i64 %offset)
  call void @check_rivals(ptr %rivals, i64 %stamp, i32 %value, i1 %is_global, i64 %memory, i64 %offset)
  %agreed = call i64 @agreed_lanes(ptr %write, ptr %rivals, i64 %stamp)
  %still_agreed = select i1 %agrees, i64 %agreed, i64 0
  %lanes_slot = getelementptr %Rivals, ptr %rivals, i32 0, i32 2
  store i64 %still_agreed, ptr %lanes_slot
  %earlier = load i64, ptr %write
  %was_atomic = call i1 @is_atomic(i64 %earlier)
  %kind = zext i1 %was_atomic to i64
  %rival = getelementptr %Record, ptr %rivals, i64 %kind
  ; Threads run in order, so an older rival is from further away, and races with more.
  %is_further = call i1 @is_unordered(ptr %rival, i64 %stamp, i1 %is_global)
  %is_obsolete = icmp ugt i1 %agrees, %clashes
  %stays = or i1 %is_further, %is_obsolete
  br i1 %stays, label %done, label %move
move:
  %record = load %Record, ptr %write
  store %Record %record, ptr %rival
  br label %done
done:
  %has_company = call i1 @clashes(ptr %rivals, i64 %stamp, i1 %is_global)
  ret i1 %has_company
}

; ---- Accesses

define internal void @read_unit(ptr %write, ptr %read, ptr %other_read, ptr %rivals, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset, i64 %address) alwaysinline {
entry:
  %has_rivals = call i1 @has_rivals(ptr %write)
  br i1 %has_rivals, label %many, label %one
many:
  call void @read_among_rivals(ptr %write, ptr %rivals, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset)
  br label %age
one:
  %races = call i1 @clashes(ptr %write, i64 %stamp, i1 %is_global)
  call void @race_if(i1 %races, ptr %write, i64 %stamp, i64 %memory, i64 %offset)
  br label %age
age:
  %write_stamp = load i64, ptr %write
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
  ; The thread's own write, if it is of this epoch and kind, races with all that the read would.
  %distance = xor i64 %write_stamp, %stamp
  %apart = and i64 %distance, -4294963201
  %is_covered = icmp eq i64 %apart, 0
  br i1 %is_covered, label %done, label %choose
choose:
  ; With the reads of two threads on record, any writer finds one that is not its own. A plain read races with more
  ; than an atomic one, and does not give way to it.
  %is_atomic = call i1 @is_atomic(i64 %stamp)
  %has_company = call i1 @is_unordered(ptr %read, i64 %stamp, i1 %is_global)
  %first_is_plain = call i1 @is_plain(ptr %read)
  %first_is_stronger = and i1 %is_atomic, %first_is_plain
  %first_stays = or i1 %has_company, %first_is_stronger
  %record = select i1 %first_stays, ptr %other_read, ptr %read
  %is_plain = call i1 @is_plain(ptr %record)
  %stays = and i1 %is_atomic, %is_plain
  br i1 %stays, label %done, label %keep
keep:
  %value = call i32 @unit_at(i64 %address)
  call void @keep(ptr %record, i64 %stamp, i1 false, i32 %value)
  br label %done
done:
  ret void
}

; A read is safe from a write of the value that it got, if that write only repeats another thread's.
define internal void @check_read(ptr %read, i64 %stamp, i32 %value, i1 %is_repeated, i1 %is_global, i64 %memory, i64 %offset) alwaysinline {
  %clashes = call i1 @clashes(ptr %read, i64 %stamp, i1 %is_global)
  %agrees = call i1 @agrees(ptr %read, i64 %stamp, i32 %value)
  %is_safe = and i1 %is_repeated, %agrees
  %races = icmp ugt i1 %clashes, %is_safe
  call void @race_if(i1 %races, ptr %read, i64 %stamp, i64 %memory, i64 %offset)
  ret void
}

define internal void @write_unit(ptr %write, ptr %read, ptr %other_read, ptr %rivals, i64 %stamp, i1 %is_global, i64 %memory, i64 %offset, i64 %address) alwaysinline {
entry:
  %value = call i32 @unit_at(i64 %address)
  %had_rivals = call i1 @has_rivals(ptr %write)
  %is_unordered = call i1 @is_unordered(ptr %write, i64 %stamp, i1 %is_global)
  %is_outlived = call i1 @is_outlived(ptr %write, i64 %stamp, i32 %value, i1 %is_global)
  %last_matters = or i1 %is_unordered, %is_outlived
  %has_rivals = or i1 %had_rivals, %last_matters
  br i1 %has_rivals, label %many, label %reads
many:
  %has_company = call i1 @write_among_rivals(ptr %write, ptr %rivals, i64 %stamp, i32 %value, i1 %is_global, i64 %memory, i64 %offset)
  br label %reads
reads:
  %is_repeated = phi i1 [ false, %entry ], [ %has_company, %many ]
  call void @check_read(ptr %read, i64 %stamp, i32 %value, i1 %is_repeated, i1 %is_global, i64 %memory, i64 %offset)
  call void @check_read(ptr %other_read, i64 %stamp, i32 %value, i1 %is_repeated, i1 %is_global, i64 %memory, i64 %offset)
  call void @keep(ptr %write, i64 %stamp, i1 %has_rivals, i32 %value)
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
  %all_rivals = getelementptr [3 x %Record], ptr %records, i64 %units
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
  %rivals = getelementptr %Rivals, ptr %all_rivals, i64 %unit
  call void %visit(ptr %write, ptr %read, ptr %other_read, ptr %rivals, i64 %stamp, i1 %is_global, i64 %number, i64 %unit_offset, i64 %unit_address)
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
