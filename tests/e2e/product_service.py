"""A product service on loopback, for views to call. It notes every call."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

import harness

TITLES = {"1": "Kettle", "2": "Teapot", "3": "Mug", "4": "Tray", "5": "Spoon"}


@dataclass
class Call:
    url: str  # as it was sent
    headers: Message
    port: int  # the caller's

    @property
    def ids(self) -> list[str]:
        listed = self.url.partition("ids=")[2].partition("&")[0]
        return [unquote(key) for key in listed.split(",")]


def product(key: str) -> Any:
    return {"id": key, "title": TITLES[key], "images": [{"url": f"/{key}.jpg"}]}


def catalog(call: Call) -> tuple[int, Any]:
    """/v2/products?ids=1,2 and /v2/products/1."""
    if "ids=" in call.url:
        return 200, {"data": {"items": [product(key) for key in call.ids if key in TITLES]}}
    key = call.url.rpartition("/")[2]
    return (200, product(key)) if key in TITLES else (404, {})


class ProductService(ThreadingHTTPServer):
    """`answer` gives a call's status and body, which is sent as JSON unless it is bytes."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.answer: Callable[[Call], tuple[int, Any]] = catalog
        self.reply_headers: dict[str, str] = {}
        self.calls: list[Call] = []
        self.is_flowing = threading.Event()
        self.is_flowing.set()
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Takes calls, and answers none until the block ends."""
        self.is_flowing.clear()
        try:
            yield
        finally:
            self.is_flowing.set()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ProductService

    def handle(self) -> None:
        with suppress(ConnectionError):  # a caller may give up
            super().handle()

    def do_GET(self) -> None:
        call = Call(self.path, self.headers, self.client_address[1])
        self.server.calls.append(call)
        self.server.is_flowing.wait(harness.TIMEOUT_S)
        status, body = self.server.answer(call)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **self.server.reply_headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object, **named: object) -> None:
        pass
