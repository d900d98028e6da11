"""Seeded ways to damage a sample."""

# Signs and fragments that mean something to one parser or another.
FRAGMENTS = [
    *(sign.encode() for sign in "\n\r\t\0 <>\"'\\=?;:,.@()[]{}-_*+/&#%|!0aé\u0301\u200b\u202e谢ﬃ\U0001f642İ"),
    *(b"\r\n", b"\n\n", b"\n ", b"\n>", b"\n--", b"\xff", b"\xed\xa0\x80", b"=?utf-8?q?", b"=?x?b?", b"?=", b"=3D", b"*0*="),
    *(b"\nContent-Type: multipart/mixed; boundary=b\n\n--b\n", b"\nContent-Type: message/rfc822\n\n", b"\n--b--\n"),
    *(b"\nContent-Transfer-Encoding: base64\n", b"; charset=utf-16", b"; format=flowed", b"\nFrom: ", b"\nDate: 31 Feb 99999"),
    *(b"<table><tr><td colspan=999>", b"<blockquote>", b"</b>", b"<a href='http://x'>", b"<!--", b"<s>", b"<li>", b"&#xD800;"),
    *(b"data:image/png;base64,", b"<pre>", b"<think>", b"</think>", b"[Used tools: ", b"Calling x with input: ", b"\\ud800"),
    *(b"null", b"1e999", b"9" * 30, b'{"type":', b'"content":[', b"-----Original Message-----", b"+49 170 ", b"\xe2\x80\x9c"),
]  # fmt: skip


def damaged(dice, samples, longest):
    """One of the samples after a few blows. Some of those repeat a piece until it has up to `longest` bytes."""
    data = dice.choice(samples)
    for _ in range(dice.choice([1, 1, 2, 4, 10])):
        start = dice.randint(0, len(data))
        end = start + dice.choice([0, 0, 1, 5, 50])
        data = data[:start] + _piece(dice, data[start:end], dice.choice(samples), longest) + data[end:]
    return data[:longest]


def _piece(dice, was, other_sample, longest):
    fragments = b"".join(dice.choices(FRAGMENTS, k=dice.randint(1, 3)))
    start = dice.randint(0, len(other_sample))
    piece = dice.choice([b"", was, fragments, fragments, dice.randbytes(3), other_sample[start : start + 200]])
    size = dice.choice([0] * 12 + [1000, 1000, longest // 10, longest])
    return piece * max(1, size // max(1, len(piece)))
