"""Just enough of the protocol to play a peer that misbehaves."""

import contextlib
import ctypes
import socket
import struct
import threading
from collections.abc import Callable

from .cluster import LOOPBACK, endpoint
from .files import KIB
from .node import Node
from .waiting import PATIENCE_S

HEADER = struct.Struct("<IQ")
# Of protocol version 1, from a node named "fake".
HELLO = b"\x0a\x0a\x08\x01\x10\x01\x1a\x04fake"

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes, _xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64


def framed(message: bytes) -> bytes:
    return HEADER.pack(len(message), _xxh3(message, len(message))) + message


def connect(node: Node, origin: str = LOOPBACK) -> socket.socket:
    return socket.create_connection(endpoint(node.listen), PATIENCE_S, (origin, 0))


def read_to_end(connection: socket.socket) -> bytes:
    said = b""
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(64 * KIB):
            said += more
    return said


class Relay:
    """Stands before a source, and gives its replicas whatever `change` makes of each piece that it sends.

    A piece is a message if `by_message`, and its checksum is then made to fit.
    """

    def __init__(self, source: Node, change: Callable[[bytes], bytes], by_message: bool) -> None:
        self._source, self._change, self._by_message = source, change, by_message
        self._server = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                replica = self._server.accept()[0]
                threading.Thread(target=self._downstream, args=[replica], daemon=True).start()

    def _downstream(self, replica: socket.socket) -> None:
        with (replica, contextlib.suppress(OSError), connect(self._source) as source,
              source.makefile("rb") as said):
            threading.Thread(target=self._upstream, args=[replica, source], daemon=True).start()
            while not self._by_message and (piece := source.recv(64 * KIB)):
                replica.sendall(self._change(piece))
            while len(header := said.read(HEADER.size)) == HEADER.size:
                replica.sendall(framed(self._change(said.read(HEADER.unpack(header)[0]))))
            replica.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _upstream(replica: socket.socket, source: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := replica.recv(64 * KIB):
                source.sendall(piece)
        with contextlib.suppress(OSError):
            source.shutdown(socket.SHUT_RDWR)
