"""Thrift as bytes, for the tests that send what no client would, or stand between two programs."""

import http.client
import io
import socket
import socketserver
import struct
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Self

from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TApplicationException, TMessageType
from thrift.transport.TTransport import TFileObjectTransport, TMemoryBuffer

import harness

PROTOCOLS = {"binary": TBinaryProtocol, "compact": TCompactProtocol}
VARIANTS = [(t, p) for t in ("buffered", "framed", "http") for p in PROTOCOLS]


def encode(protocol: str, method: str, body: Any, sequence: int = 0) -> bytes:
    """A call whose arguments are the generated struct `body`, or its bytes."""
    memory = TMemoryBuffer()
    writer = PROTOCOLS[protocol](memory)
    writer.writeMessageBegin(method, TMessageType.CALL, sequence)
    if isinstance(body, bytes):
        memory.write(body)
    else:
        body.write(writer)
    return bytes(memory.getvalue())


def enclose(transport: str, message: bytes, claimed_length: int | None = None) -> bytes:
    length = len(message) if claimed_length is None else claimed_length
    if transport == "framed":
        return struct.pack(">I", length) + message
    if transport == "http":
        return b"POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n" % length + message
    return message


def decode(idl: SimpleNamespace, protocol: str, stream: Any) -> tuple[str, int, Any]:
    """The next message: its method, its sequence number, and its generated struct."""
    reader = PROTOCOLS[protocol](TFileObjectTransport(stream), string_length_limit=None)
    method, kind, sequence = reader.readMessageBegin()
    suffix = "args" if kind == TMessageType.CALL else "result"
    is_refusal = kind == TMessageType.EXCEPTION
    body = TApplicationException() if is_refusal else getattr(idl.service, f"{method}_{suffix}")()
    body.read(reader)
    return method, sequence, body


def read_frame(stream: io.BufferedIOBase) -> bytes:
    """Empty at the end of the stream."""
    return stream.read(int.from_bytes(stream.read(4)))


class Connection:
    """A client that sends and receives separately, and as the test pleases."""

    def __init__(self, idl: SimpleNamespace, port: int, transport: str, protocol: str) -> None:
        self.idl, self.transport, self.protocol = idl, transport, protocol
        self.socket = socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def request(self, method: str, *args: Any, sequence: int = 0) -> bytes:
        body = getattr(self.idl.service, f"{method}_args")(*args)
        return enclose(self.transport, encode(self.protocol, method, body, sequence))

    def send(self, method: str, *args: Any, sequence: int = 0) -> None:
        self.socket.sendall(self.request(method, *args, sequence=sequence))

    def send_message(self, message: bytes) -> None:
        self.socket.sendall(enclose(self.transport, message))

    def receive(self) -> tuple[int, Any]:
        """The next reply's sequence number, and its result or TApplicationException."""
        source: Any = self.stream
        if self.transport == "framed":
            source = io.BytesIO(read_frame(self.stream))
        elif self.transport == "http":
            assert self.stream.readline() == b"HTTP/1.1 200 OK\r\n"
            length = int(http.client.parse_headers(self.stream)["Content-Length"])
            source = io.BytesIO(self.stream.read(length))
        return decode(self.idl, self.protocol, source)[1:]

    def call(self, method: str, *args: Any) -> Any:
        self.send(method, *args)
        return self.receive()[1]

    def finish(self) -> bytes:
        """Ends the sending, and returns all that comes before the server closes."""
        self.socket.shutdown(socket.SHUT_WR)
        return self.stream.read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stream.close()
        self.socket.close()


class Relay(socketserver.ThreadingTCPServer):
    """Passes the command line's calls on to a server, and keeps them in `calls`.

    It hangs up in place of each reply for which loses_reply(method, request) is true.
    """

    def __init__(
        self,
        idl: SimpleNamespace,
        server: harness.Server,
        loses_reply: Callable[[str, bytes], bool] = lambda method, request: False,
    ) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.idl, self.target, self.loses_reply = idl, server.thrift_port, loses_reply
        self.calls: list[tuple[str, Any]] = []
        self.cli = harness.Cli("--server", f"127.0.0.1:{self.server_address[1]}")
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with (
            request.makefile("rb") as client,
            Connection(self.idl, self.target, "framed", "binary") as server,
        ):
            while message := read_frame(client):
                method, _, arguments = decode(self.idl, "binary", io.BytesIO(message))
                self.calls.append((method, arguments))
                server.send_message(message)
                reply = read_frame(server.stream)
                if self.loses_reply(method, message):
                    return
                request.sendall(enclose("framed", reply))

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
