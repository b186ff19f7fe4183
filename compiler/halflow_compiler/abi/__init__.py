"""The boundary to C.

    signature  signature_of(op)                      what a declaration or a ukernel op lowers to, part by part
    printing   declaration_text, header_text, ...    the same as C text
    calls      calls_to(declaration)                 who calls it, and with what
    objects    host_objects(unit), objects_for(...)  which objects the text names, for which target
    locating   locate(path, ...)                     where an object and its C source are
    building   linkable_files(references, ...)       files to link, compiled into a cache where needed
    binary     read_binary(content)                  architecture, symbols and relocations
    dwarf      read_prototypes, source_position      C prototypes and lines
    library    links_of(op), definition_of(op)       all of that for one executable, cached by file identity
    linker     loaded_files, is_unresolved           what IREE's linker takes in, and misses
    comparing  compare(signature, prototype)         where MLIR and C disagree

A *link unit* is the op whose code and objects are linked together: a variant, or an executable without variants.
"""
