"""The HTTP port as a socket: persistent connections, pipelining, limits and broken clients."""

import http.client
import json
import resource
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import TIMEOUT_S

MAX_BODY = 16 << 20
TABLES = b"GET /v1/tables HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST /v1/query HTTP/1.1\r\nHost: x\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def post(body, headers=b""):
    return POST + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Client(ExitStack):
    def __init__(self, server):
        super().__init__()
        address = ("127.0.0.1", server.http_port)
        self.socket = self.enter_context(socket.create_connection(address, TIMEOUT_S))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.enter_context(self.socket.makefile("rb"))

    def reply(self):
        """The next reply's status and JSON."""
        status = int(self.input.readline().split()[1])
        length = int(http.client.parse_headers(self.input).get("Content-Length", 0))
        return status, json.loads(self.input.read(length) or "null")

    def ask(self, request):
        self.socket.sendall(request)
        return self.reply()

    def was_closed(self):
        return self.input.read() == b""


def count_sockets(server):
    count = 0
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += descriptor.readlink().name.startswith("socket:")
    return count


def await_sockets(server, count):
    deadline = time.monotonic() + TIMEOUT_S
    while count_sockets(server) != count:
        assert time.monotonic() < deadline, f"{count_sockets(server)} sockets, not {count}"
        time.sleep(0.01)


def assert_names_field(reply, field):
    """An unknown field comes back in the error, which shows which body was read."""
    status, body = reply
    assert status == 400
    assert f'unknown field "{field}"' in body["error"]["message"]


def test_pipelined_requests_are_answered_in_order(server):
    requests = [
        post(b'{\n"first": 1}'),
        TABLES,
        CHUNKED + chunk(b'{"sec') + chunk(b'ond":\n\n1}') + chunk(b""),
        post(b'{"third": 1}') + b"\r\n",
    ]
    with Client(server) as client:
        client.socket.sendall(b"".join(requests) * 50)
        client.socket.shutdown(socket.SHUT_WR)
        for _ in range(50):
            assert_names_field(client.reply(), "first")
            assert client.reply() == (200, {"tables": []})
            assert_names_field(client.reply(), "second")
            assert_names_field(client.reply(), "third")
        assert client.was_closed()


def test_a_request_may_arrive_byte_by_byte(server):
    with Client(server) as client:
        for byte in post(b'{"slow": 1}'):
            client.socket.sendall(bytes([byte]))
            time.sleep(0.001)
        assert_names_field(client.reply(), "slow")


def test_expect_continue(server):
    body = b'{"patient": 1}'
    with Client(server) as client:
        head = post(body, b"Expect: 100-continue\r\n").removesuffix(body)
        assert client.ask(head) == (100, None)
        assert_names_field(client.ask(body), "patient")
        assert client.ask(TABLES)[0] == 200


@pytest.mark.parametrize(
    "request_bytes",
    [b"GET /healthz HTTP/1.0\r\n\r\n", TABLES.replace(b"Host", b"Connection: close\r\nHost")],
)
def test_closes_when_the_client_asks(server, request_bytes):
    with Client(server) as client:
        assert client.ask(request_bytes)[0] == 200
        assert client.was_closed()


def test_a_body_of_the_greatest_size_is_read(server):
    with Client(server) as client:
        assert_names_field(client.ask(post(b'{"big": 1}'.rjust(MAX_BODY, b"\n"))), "big")


REFUSED = {
    "declared": (POST + b"Content-Length: %d\r\n\r\n" % (MAX_BODY + 1), 413, "16 MiB"),
    "expecting": (POST + b"Expect: 100-continue\r\nContent-Length: 9999999999\r\n\r\n", 413, "MiB"),
    "sent": (post(bytes(MAX_BODY + 1)), 413, "16 MiB"),
    "chunked": (CHUNKED + chunk(bytes(1 << 20)) * 17, 413, "16 MiB"),
    "long-url": (b"GET /v1/query?selector=" + b"x" * 70_000, 431, "POST a long query"),
    "many-headers": (POST + b"A: b\r\n" * 20_000, 431, "64 KiB"),
    "endless-chunk-size": (CHUNKED + b"0" * 100_000, None, None),
    "not-http": (b"hello\r\n\r\n", 400, "well-formed"),
    "thrift": (b"\x80\x01\x00\x01\x00\x00\x00\x06tables\x00\x00\x00\x00\x00", 400, "Thrift port"),
    "no-host": (b"GET /healthz HTTP/1.1\r\n\r\n", 400, "well-formed"),
    "space-in-url": (b"GET /v1/query?selector=a b HTTP/1.1\r\nHost: x\r\n\r\n", 400, "encoded"),
    "negative-length": (POST + b"Content-Length: -5\r\n\r\n", 400, "well-formed"),
    "two-lengths": (post(b"{}", b"Content-Length: 0\r\n"), 400, "well-formed"),
    "length-and-chunks": (post(b"0\r\n\r\n", b"Transfer-Encoding: chunked\r\n"), 400, "formed"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_come_without_waiting_for_the_rest(server, name):
    request, status, advice = REFUSED[name]
    with Client(server) as client:
        client.socket.sendall(request)
        if status is not None:
            got, body = client.reply()
            assert got == status
            assert advice in body["error"]["message"]
        assert client.was_closed()
    assert server.http("GET", "/healthz").status == 200


def test_range_is_ignored(server):
    reply = server.http("GET", "/v1/tables", headers={"Range": "bytes=0-1,3-4"})
    assert (reply.status, reply.json()) == (200, {"tables": []})


def test_clients_that_leave_at_any_point_are_forgotten(server):
    before = count_sockets(server)
    request = post(b'{"selector": "t"}') + TABLES
    for length in range(len(request) + 1):
        with Client(server) as client:
            client.socket.sendall(request[:length])
    with Client(server) as client:
        assert client.ask(TABLES)[0] == 200
    await_sockets(server, before)


def test_thousands_of_connections_some_stalled(server):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        clients = [stack.enter_context(Client(server)) for _ in range(min(3000, most // 4))]
        stalled, idle = clients[:100], clients[100:]
        for client in stalled:
            client.socket.sendall(TABLES[:20])
        assert server.http("GET", "/v1/tables").status == 200
        for _ in range(2):
            for client in idle:
                client.socket.sendall(TABLES)
            assert {client.reply()[0] for client in idle} == {200}
        assert {client.ask(TABLES[20:])[0] for client in stalled} == {200}


def test_recovers_from_running_out_of_descriptors(server):
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with Client(server) as client:
        client.socket.sendall(TABLES)
        time.sleep(0.2)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
        assert client.reply()[0] == 200


def test_stops_with_clients_idle_and_halfway(server):
    with Client(server) as idle, Client(server) as in_head, Client(server) as in_body:
        in_head.socket.sendall(TABLES[:20])
        in_body.socket.sendall(post(b"{}")[:-1])
        assert idle.ask(TABLES)[0] == 200
        server.stop()
        assert idle.was_closed()
