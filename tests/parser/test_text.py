"""What is known about a text stays true through its edits."""

from hypothesis import given
from hypothesis import strategies as st

from halflow_parser.incremental.source import SourceFile
from halflow_parser.text import editable as texts
from halflow_parser.text.editable import Text

WORDS = st.text("ab", max_size=12)


@given(WORDS, st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4), WORDS), max_size=6))
def test_offsets_follow_edits(start, edits):
    text = Text(start)
    for at, length, new in [(0, 0, ""), *edits]:
        at = min(at, len(text.text))
        text.replace(at, min(at + length, len(text.text)), new)
        for word in ("a", "aba"):
            assert text.offsets_of(word) == [n for n in range(len(text.text)) if text.text.startswith(word, n)]


def test_a_word_is_found_across_the_steps_of_a_search(monkeypatch):
    monkeypatch.setattr(texts, "_SEARCH_STEP", 4)
    assert list(texts.search("..word.word.wor", "word", 0, 15)) == [2, 7]


def test_weights_do_not_keep_an_old_text_alive():
    digits = "0x" + "00" * 60_000
    constant = f'util.global @w = dense<"{digits}"> : tensor<60000xi8>\n'
    file = SourceFile(f'{constant}util.global @x : i32\n{{-# dialect_resources: {{ builtin: {{ b: "0x01" }} }} #-}}')
    for at, new, expected in [(0, "// a\n", digits), (len(constant) + 5, "\n", digits), (40, "11", None)]:
        file.edit(at, at, new)
        (document,) = file.documents
        weights, blob = document.children[0].attributes["initial_value"].spelling, document.resources["b"]
        assert weights.text is blob.text is file.text
        assert str(weights) == f'"{expected or digits[:11] + "11" + digits[11:]}"' and str(blob) == "0x01"
