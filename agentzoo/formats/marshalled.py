"""A Lambda's stored function, as plain data.

`marshal.loads` is no use here: it reads only its own Python's code, and is not safe on a stranger's bytes.
"""

import io
import struct
from typing import Any, NamedTuple

_REMEMBERED = 0x80
_SINGLETONS = {"N": None, "T": True, "F": False, ".": ...}
#: The format of each type's value, or of its length.
_NUMBERS = {"i": "<i", "I": "<q", "g": "<d"}
_STRINGS = {"s": "<I", "t": "<I", "u": "<I", "a": "<I", "A": "<I", "z": "B", "Z": "B"}
_TUPLES = {"(": "<I", ")": "B"}


class Code(NamedTuple):
    #: Whether Python 3.11 or later wrote it.
    has_caches: bool
    parameters: tuple[str, ...]
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    variables: tuple[str, ...]
    #: The variables of its closure.
    free: tuple[str, ...]


def read_code(data: bytes) -> Code:
    """The code object of any CPython from 2.7 on. Raises ValueError if it holds more than simple constants."""
    # The header is 4 numbers in Python 2, 6 in 3.8 to 3.10, and otherwise 5. The instructions follow it.
    start = next((at for at in (17, 21, 25) if data[at : at + 1] in (b"s", b"\xf3", b"t")), None)
    if start is None or data[0] & ~_REMEMBERED != ord("c"):
        raise ValueError("its code is not stored")
    reader = _Reader(data[start:], data[0] & _REMEMBERED)
    try:
        instructions, constants, names, variables, more = (reader.value() for _ in range(5))
    except (struct.error, IndexError, RecursionError) as error:
        raise ValueError("its code is damaged") from error
    has_caches = isinstance(more, str)  # then it gives each variable's kind
    free = tuple(name for name, kind in zip(variables, more, strict=True) if ord(kind) & 0x80) if has_caches else more
    return Code(has_caches, variables[: data[1]], instructions.encode("latin-1"), constants, names, variables, free)


class _Reader:
    def __init__(self, data: bytes, code_is_remembered: int):
        self._stream = io.BytesIO(data)
        self._remembered: list[Any] = [None] if code_is_remembered else []
        self._interned: list[str] = []

    def _number(self, layout: str) -> Any:
        return struct.unpack(layout, self._stream.read(struct.calcsize(layout)))[0]

    def value(self) -> Any:
        tag, place = self._number("B"), len(self._remembered)
        if tag & _REMEMBERED:
            self._remembered.append(None)
        value = self._of_type(chr(tag & ~_REMEMBERED))
        if tag & _REMEMBERED:
            self._remembered[place] = value
        return value

    def _of_type(self, kind: str) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in _NUMBERS:
            return self._number(_NUMBERS[kind])
        if kind in _STRINGS:
            text = self._stream.read(self._number(_STRINGS[kind])).decode("latin-1")
            self._interned += [text] * (kind == "t")
            return text
        if kind in _TUPLES:
            return tuple(self.value() for _ in range(self._number(_TUPLES[kind])))
        if kind == ":":
            return slice(self.value(), self.value(), self.value())
        if kind in "rR":
            return (self._remembered if kind == "r" else self._interned)[self._number("<I")]
        raise ValueError("it holds a function of its own, or an unusual constant")
