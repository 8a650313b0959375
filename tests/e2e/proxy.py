"""A TCP proxy on loopback that counts what passes, and can delay it or hold it back."""

import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


class Proxy(socketserver.ThreadingTCPServer):
    """Passes connections to `port` on to the port `target`.

    Each piece that a client sends goes to inspect(piece, send), which may call send() when it
    likes, or not at all. Each piece of a reply waits for `delay_s`.
    """

    request_queue_size = 1024

    def __init__(self, target: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target, self.port = target, self.server_address[1]
        self.inspect: Callable[[bytes, Callable[[], None]], object] = lambda piece, send: send()
        self.delay_s = 0.0
        self.n_connections = self.n_bytes = 0
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._is_flowing = threading.Event()
        self._is_flowing.set()
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Lets nothing through, either way, until the block ends: a network that has parted."""
        self._is_flowing.clear()
        try:
            yield
        finally:
            self._is_flowing.set()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            with self._lock:
                self.n_connections += 1
                self._sockets |= {request, server}
            replies = threading.Thread(target=self._pump, args=[server, request, self._delay])
            replies.start()
            self._pump(request, server, lambda piece, send: self.inspect(piece, send))
            replies.join()
            with self._lock:
                self._sockets -= {request, server}

    def _delay(self, piece: bytes, send: Callable[[], None]) -> None:
        start = time.monotonic()
        while time.monotonic() < start + self.delay_s:
            time.sleep(0.01)
        send()

    def _pump(
        self,
        source: socket.socket,
        sink: socket.socket,
        forward: Callable[[bytes, Callable[[], None]], object],
    ) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while piece := source.recv(1 << 20):
                with self._lock:
                    self.n_bytes += len(piece)
                self._is_flowing.wait()
                forward(piece, lambda: sink.sendall(piece))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def server_close(self) -> None:
        self.shutdown()
        self.delay_s = 0
        with self._lock:
            for end in self._sockets:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
        super().server_close()
