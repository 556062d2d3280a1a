"""What a GenX320 puts into its buffers, written word by word from Prophesee's format tables."""

import struct


def buffer_of(encoding, events, now_us):
    """`events` as (x, y, p, t), then the clock, the end marker, and an event that is stale."""
    words = [word for event in events for word in _event(encoding, *event)]
    words += [*_clock(encoding, now_us), _MARKERS[encoding], *_event(encoding, 7, 7, 1, now_us)]
    code = {"EVT2": "I", "EVT3": "H"}.get(encoding, "Q")
    if encoding == "EVT21ME":
        marker = _MARKERS[encoding]
        words = [w if w == marker else (w >> 32 | w << 32) % 2**64 for w in words]
    return struct.pack(f"<{len(words)}{code}", *words)


_MARKERS = {
    "EVT2": 0xE0400019,
    "EVT21": 0xE0400019_12345678,
    "EVT21ME": 0xE0400019_12345678,
    "EVT3": 0xE019,
}


def _clock(encoding, t):
    if encoding == "EVT3":
        return [0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF]
    word = 0x8 << 28 | t >> 6
    return [word if encoding == "EVT2" else word << 32]


def _event(encoding, x, y, p, t):
    if encoding == "EVT3":
        return [*_clock(encoding, t), y, 0x2000 | p << 11 | x]
    if encoding == "EVT2":
        return [*_clock(encoding, t), p << 28 | (t & 63) << 22 | x << 11 | y]
    head = p << 28 | (t & 63) << 22 | (x & ~31) << 11 | y
    return [*_clock(encoding, t), head << 32 | 1 << x % 32]
