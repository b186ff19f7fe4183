import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halflow_lsp.server import framing


def read(*bodies):
    stream = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "_CHUNK", 32)
        return list(framing.read_messages(io.BytesIO(stream)))


@given(st.lists(st.sampled_from(["0123456789abc", '"', "\\", "\n", "é", "😀", '"text":"'])).map("".join), st.booleans())
def test_a_large_message_decodes_as_a_small_one_does(text, is_ascii):
    messages = [{"a": {"text": text, "after": "é😀"}, "b": [{"text": text}]}, {"other": text}]
    assert read(*(json.dumps(message, ensure_ascii=is_ascii).encode() for message in messages)) == messages


@pytest.mark.parametrize("rest", [b"x" * 99, b"\\q" + b"x" * 99 + b'"}', b"x" * 99 + b'"]'])
def test_the_message_after_a_large_broken_one_is_read(rest):
    assert read(b'{"text": "' + rest, b"[1]") == [framing.NOT_JSON, [1]]
