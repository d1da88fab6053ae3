import pytest

from backbeat.rules.masking import Masker
from backbeat_workers.log_buffer import TAIL_BYTES, LogBuffer


def stored(pieces, secrets=(), limit=10**6):
    masker, log = Masker(), bytearray()
    masker.add(secrets)

    def store(start, chunk):
        assert start == len(log)
        log.extend(chunk)

    buffer = LogBuffer(masker, 0, limit, store)
    for piece in pieces:
        buffer.write(piece)
        buffer.flush()
    buffer.wrap_up()
    buffer.flush()
    return bytes(log)


@pytest.mark.parametrize("cut", range(1, 22))
def test_a_secret_is_masked_wherever_the_pipe_cuts_it(cut):
    text = b"the key is s3cr3t, s3c"
    assert stored([text[:cut], text[cut:]], ["s3cr3t"]) == b"the key is ***, s3c"


def test_a_secret_is_masked_in_its_escaped_forms_too():
    assert stored([repr({"p": "a\\b\nc"}).encode()], ["a\\b\nc"]) == b"{'p': '***'}"


def test_past_its_limit_a_log_keeps_its_beginning_and_its_end():
    log = stored([b"first\n", *[b"x" * 50_000] * 10, b"last\n"], limit=1000)
    assert log.startswith(b"first\nxxx") and log.endswith(b"xxxlast\n")
    assert f"[{500_011 - 1000 - TAIL_BYTES:,} bytes are left out".encode() in log
