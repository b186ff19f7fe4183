"""What the IR means: executables, exports, layouts and dispatches, resolved once for all readers.

    layouts      read_layout(attribute), layout_of(op)       constants and bindings of a pipeline layout
    targets      read_target(attribute), devices_around(op)  what code is compiled for, and what can load it
    executables  executable_of(op), export_of(op)            variants and exports, of every kind
    functions    callee_of(call), reachable_functions(root)  the call graph and `translation_info`
    interface    interface_of(export)                        the kernel's side of each slot
    buffers      trace(value)                                where a buffer goes, and who writes it
    dispatches   dispatch_of(op), dispatches_of(export)      the host's side of each slot
    footprints   bytes_spanned(subspan)                      how much of its binding a subspan covers
    variants     choices_of(dispatch)                        which kernel this machine runs
    entry_points entry_signature(function)                   what a host function takes and returns
    lone_exports binding_types(export)                       what an export needs to run without a host
    spelling     find_spelled(location, pattern)             where a part of an attribute is written
    folding      fold(value)                                 integers that are known before the run

A *slot* is a position among the constants, or among the bindings, of a dispatch. None always means "not known".
The objects describe the present text: ask again after an edit.
"""
