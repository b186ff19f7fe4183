from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types

from halflow_lsp.documents.positions import Encoding
from halflow_parser.text.lines import LineIndex


@settings(derandomize=True, deadline=None)
@given(st.text("aé€😀\ud83d\n\f\u2028", max_size=20), st.sampled_from(Encoding))
def test_every_offset_survives_the_round_trip(text, encoding):
    lines = LineIndex(text)
    offsets = range(len(text) + 1)
    assert [
        encoding.offset(lines, types.Position(*encoding.line_and_column(lines, offset))) for offset in offsets
    ] == list(offsets)


def test_a_column_inside_a_character_means_its_start():
    lines = LineIndex("a😀b")
    assert [Encoding.UTF16.offset(lines, types.Position(0, column)) for column in range(6)] == [0, 1, 1, 2, 3, 3]
    assert [Encoding.UTF8.offset(lines, types.Position(0, column)) for column in range(8)] == [0, 1, 1, 1, 1, 2, 3, 3]
