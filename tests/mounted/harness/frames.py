"""The protocol's frames, taken apart without the product's own code."""

import socket

HEADER_BYTES = 12
VARINT, FIXED_64, BYTES = 0, 1, 2


def read_frame(connection: socket.socket) -> bytes:
    """With its header. Empty once the peer has hung up."""
    frame = b""
    while missing := HEADER_BYTES + int.from_bytes(frame[:4], "little") - len(frame):
        if not (more := connection.recv(missing)):
            return b""
        frame += more
    return frame


def fields(message: bytes) -> list[tuple[int, bytes]]:
    """A protobuf message's fields, each as its number and its value's bytes."""
    found = []
    while message:
        tag, message = _take_varint(message)
        number, rest = _take_varint(message)
        if tag & 7 == BYTES:
            message = rest
        size = {VARINT: len(message) - len(rest), FIXED_64: 8, BYTES: number}[tag & 7]
        found.append((tag >> 3, message[:size]))
        message = message[size:]
    return found


def _take_varint(data: bytes) -> tuple[int, bytes]:
    size = next((at for at, byte in enumerate(data) if byte < 0x80), 0) + 1
    return sum((byte & 0x7F) << 7 * at for at, byte in enumerate(data[:size])), data[size:]
