"""Builds a large protobuf message in its wire format, from parts that are encoded already.

As objects, a reply with millions of links takes several times the memory, and encoding it in one
call would hold up the event loop for seconds. Protobuf defines the concatenation of two encoded
messages as their merger, so only the frame around a nested field is written here.
"""

import io
from collections import deque
from collections.abc import Iterable

from dragoman.base.allocator import return_freed_memory

_LENGTH_DELIMITED = 2  # the wire type of strings and messages
_TRIM_BYTES = 16 << 20


class Encoded:
    """The bytes of one message or string, kept in parts so that nesting it copies none."""

    def __init__(self, parts: Iterable[bytes] = ()) -> None:
        self._parts = deque(parts)
        self.size = sum(map(len, self._parts))

    def add(self, part: bytes) -> None:
        self._parts.append(part)
        self.size += len(part)

    def add_field(self, number: int, content: "Encoded") -> None:
        """Moves a nested message or a string in, and leaves `content` empty."""
        self.add(_varint(number << 3 | _LENGTH_DELIMITED) + _varint(content.size))
        self.merge(content)

    def merge(self, other: "Encoded") -> None:
        """Moves the fields of a message of the same type in, and leaves `other` empty."""
        self._parts += other._parts
        self.size += other.size
        other._parts.clear()
        other.size = 0

    def SerializeToString(self) -> bytes:
        """Named as a message's method is. It gives up each part as it goes, and so works once."""
        whole, freed = io.BytesIO(), 0
        while self._parts:
            freed += whole.write(self._parts.popleft())
            if freed > _TRIM_BYTES:
                return_freed_memory()  # it is of no use for the whole, or for gRPC's copy
                freed = 0
        return whole.getvalue()


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first, with the top bit set in all but the last."""
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )
