"""Giving a graph another input size by changing numbers in its bytes, which takes no parsing."""

import struct
from collections.abc import Iterable, Sequence

_INT32 = struct.Struct("<i")


def resized_content(
    content: bytes, lengths: Iterable[Sequence[int]], before: Sequence[int], after: Sequence[int]
) -> bytes:
    """`before` and `after` are the input's rows and columns.

    Each length is the offset of an int32, and the powers of the two to which it is proportional.
    """
    changed = bytearray(content)
    for offset, *powers in lengths:
        (value,) = _INT32.unpack_from(content, offset)
        for old, new, power in zip(before, after, powers, strict=True):
            value *= (new / old) ** power
        _INT32.pack_into(changed, offset, round(value))
    return bytes(changed)
