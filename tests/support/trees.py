"""A parsed file as plain data, for comparing two parses."""

from halflow_parser.ir.tree import UNDEFINED


def _value(value):
    return None if value is UNDEFINED else (value.name, value.location.span)


def _definition(value):
    uses = sorted(use.location.span for use in value.uses)
    return _value(value), value.type, value.index, uses, value.shadows and _value(value.shadows)


def _block(block):
    assert all(op.block is block and op.parent is block.region.op for op in block.ops)
    return block.label, block.start, block.end, [_definition(value) for value in block.arguments], len(block.ops)


def describe(op):
    """Everything about one op but the ops inside it."""
    return {
        "name": (op.name, op.location.span, op.extent.span, op.understood, op.symbol),
        "results": [_definition(value) for value in op.results],
        "uses": [(use.name, use.location.span, use.type, _value(use.value), use.is_early) for use in op.uses],
        "groups": {name: [use.start for use in uses] for name, uses in op.groups.items()},
        "attributes": {name: repr(value) for name, value in op.attributes.items()},
        "spans": op.attribute_spans,
        "notes": op.notes,
        "successors": [(it.label, it.start, it.end, it.block and it.block.start) for it in op.successors],
        "regions": [(it.name, it.start, it.end, [_block(block) for block in it.blocks]) for it in op.regions],
    }


def describe_file(source):
    return [describe(op) for document in source.documents for op in document.walk()]
