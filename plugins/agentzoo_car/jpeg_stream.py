"""Finding whole JPEGs in a stream of them, back to back."""

START, END = b"\xff\xd8\xff", b"\xff\xd9"
SCAN, FRAME_HEADERS = 0xDA, (0xC0, 0xC1, 0xC2)
#: Far above a camera's frames. Larger ones are dropped.
MAX_BYTES, MAX_SIDE = 4 << 20, 4096
_MORE, _CORRUPT = 0, -1


class JpegStream:
    def __init__(self) -> None:
        self.buffer = bytearray()

    def feed(self, data: bytes) -> bytes | None:
        """The newest picture that these bytes complete. Anything else is skipped, up to the next picture's start."""
        buffer, newest = self.buffer, None
        buffer += data
        while (start := buffer.find(START)) >= 0:
            del buffer[:start]
            length = self._length()
            if length == _MORE and len(buffer) <= MAX_BYTES:
                return newest
            if length > 0:
                newest = bytes(buffer[:length])
            del buffer[: max(length, 1)]
        del buffer[: 1 - len(START)]
        return newest

    def _length(self) -> int:
        """Headers are stepped over by their lengths, because one may hold a thumbnail with an end marker of its own."""
        buffer, place, kind = self.buffer, 2, 0
        while kind != SCAN:
            header = buffer[place : place + 9]
            if len(header) < 9:
                return _MORE
            kind, length = header[1], int.from_bytes(header[2:4])
            sides = int.from_bytes(header[5:7]), int.from_bytes(header[7:9])
            if header[0] != 0xFF or kind in (START[1], END[1]) or kind in FRAME_HEADERS and max(sides) > MAX_SIDE:
                return _CORRUPT
            place += 1 if kind == 0xFF else 2 + length
        end = buffer.find(END, place)
        if buffer.find(START, place, end if end >= 0 else None) >= 0:  # the next picture cuts this one short
            return _CORRUPT
        return end + len(END) if end >= 0 else _MORE
