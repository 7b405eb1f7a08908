from hypothesis import strategies as st


@st.composite
def damaged(draw, data):
    """With a few runs of bytes changed, dropped, repeated or cut off."""
    data, places = bytearray(data), draw(st.randoms(use_true_random=False))
    for _ in range(draw(st.integers(1, 3))):
        start = places.randrange(len(data) + 1)
        run = slice(start, start + places.choice([1, 1, 1, 2, 8, len(data)]))
        size = len(data[run])
        data[run] = places.choice(
            [places.randbytes(size), bytes(size), b"\xff" * size, b"9" * size, b"", 2 * data[run]]
        )
    return bytes(data)
