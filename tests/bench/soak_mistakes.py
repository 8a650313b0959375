"""The soak's careless client. Its requests must be refused, and must change nothing."""

import json
import socket
import struct
from collections import deque
from collections.abc import Callable, Mapping

from thrift.Thrift import TApplicationException

import harness
import thrift_wire
from cluster_traffic import DAYS
from soak_clients import Client, Site

N_STALLED = 20
HUGE_BYTES = 1 << 30


def post(path: str, body: bytes, claimed_length: int | None = None) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    return f"{head}Content-Length: {claimed_length or len(body)}\r\n\r\n".encode() + body


class CarelessClient(Client):
    pause_s = 0.05

    def __init__(self, site: Site, table: str, seed: str) -> None:
        self.table = table
        self.stalled: deque[socket.socket] = deque()
        super().__init__(site, seed)

    def steps(self) -> Mapping[Callable[[], None], float]:
        return {
            self.bad_json: 15, self.bad_http_request: 20, self.bad_thrift_query: 10,
            self.bad_hbase_call: 10, self.bad_load: 1, self.abandon_load: 1, self.oversize: 10,
            self.garbage: 10, self.half_send: 10, self.hang_up: 10, self.churn: 3,
        }  # fmt: skip

    def dial(self, port: int) -> socket.socket:
        return socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S)

    def thrift_ports(self) -> list[int]:
        server = self.site.server
        return [server.thrift_port, server.hbase_port, server.hbase2_port]

    def any_port(self) -> int:
        return self.rng.choice([self.site.server.http_port, *self.thrift_ports()])

    def unique_word(self) -> str:
        """Never the same, in case the server keeps what it is asked."""
        return "x" + self.rng.randbytes(16).hex()

    def good_request(self) -> tuple[int, bytes]:
        """A port, and a query with a long answer."""
        server, idl = self.site.server, self.site.selector
        selector = f"{self.table}{{amount>={self.rng.randrange(1000)}}}"
        if self.rng.random() < 0.5:
            body = json.dumps({"selector": selector, "group_by": ["day", "id"]}).encode()
            return server.http_port, post("/v1/query", body)
        transport, protocol = self.rng.choice(thrift_wire.VARIANTS)
        arguments = idl.service.query_args(idl.ttypes.Query(selector, group_by=["day", "id"]))
        call = thrift_wire.encode(protocol, "query", arguments)
        return server.thrift_port, thrift_wire.enclose(transport, call)

    def bad_json(self) -> None:
        body = json.dumps({"selector": self.table + "{}", "metrics": ["count"]})
        reply = self.site.server.http("POST", "/v1/query", body[: self.rng.randrange(len(body))])
        assert reply.status == 400, reply

    def bad_http_request(self) -> None:
        table, word = self.table, self.unique_word()
        good = {"day": DAYS[0], "id": 0, "amount": 0}
        status, path, body = self.rng.choice([
            (400, "/v1/query", {"selector": f"{table}{{{word}=1}}"}),
            (400, "/v1/query", {"selector": f'{table}{{brand=~"({word}"}}'}),
            (400, "/v1/query", {"table": table, word: 1}),
            (400, "/v1/sql", {"sql": f"SELECT {word}(amount) FROM {table}"}),
            (400, "/v1/sql", {"sql": f"SELECT '{word} FROM {table}"}),
            (400, f"/v1/tables/{table}/records", {"upsert": [good, good | {"amount": word}]}),
            (404, "/v1/batch", {"queries": [{"table": table}, {"table": word}]}),
            (404, f"/{word}", {}),
        ])  # fmt: skip
        reply = self.send("POST", path, body)
        assert reply.status == status, f"{path} {body} got {reply}"

    def refused(
        self, exception: type[Exception], call: Callable[..., object], *args: object
    ) -> str:
        try:
            answer = call(*args)
        except exception as error:
            return repr(error)
        raise AssertionError(f"{call.__name__}{args} was answered with {answer}")

    def bad_thrift_query(self) -> None:
        types, word = self.site.selector.ttypes, self.unique_word()
        query = types.Query(table=self.table, metrics=["count", f"sum({word})"])
        assert word in self.refused(types.SelectorError, self.selector.query, query)

    def bad_hbase_call(self) -> None:
        types, word = self.site.hbase2.ttypes, self.unique_word().encode()
        self.refused(types.TIOError, self.hbase2.get, word, types.TGet(word))
        scan = types.TScan(filterString=b"PrefixFilter('a') AND " + word)
        self.refused(TApplicationException, self.hbase2.openScanner, self.table.encode(), scan)

    def bad_load(self) -> None:
        text = f"day,id,brand,seller,amount\n{DAYS[0]},1,b0,s0,1\nnever,2,b0,s0,2\n"
        self.site.server.cli.run("load", self.table, "-", "--append", stdin=text, code=1)

    def abandon_load(self) -> None:
        self.selector.begin_load(self.table)

    def reply_to(self, port: int, request: bytes) -> bytes:
        """All that comes before the server closes the connection."""
        with self.dial(port) as connection, connection.makefile("rb") as stream:
            try:
                connection.sendall(request)
                connection.shutdown(socket.SHUT_WR)
                return stream.read()
            except TimeoutError:
                raise
            except OSError:  # it was closed with some of the request unread
                return b""

    def oversize(self) -> None:
        reply = self.reply_to(self.site.server.http_port, post("/v1/query", b"", HUGE_BYTES))
        assert reply.startswith(b"HTTP/1.1 413"), reply
        call = thrift_wire.encode("binary", "ping", b"\x0b\x00\x01" + HUGE_BYTES.to_bytes(4))
        reply = self.reply_to(self.rng.choice(self.thrift_ports()), call)
        assert reply.startswith(b"\x80\x01\x00\x03"), f"no exception came, but {reply!r}"

    def garbage(self) -> None:
        reply = self.reply_to(self.any_port(), self.rng.randbytes(self.rng.randrange(1, 2000)))
        assert not reply.startswith(b"HTTP/1.1 2"), reply

    def half_send(self) -> None:
        """It stays silent until enough others have stalled after it."""
        port, request = self.good_request()
        self.stalled.append(self.dial(port))
        self.stalled[-1].sendall(request[: self.rng.randrange(len(request))])
        if len(self.stalled) > N_STALLED:
            self.stalled.popleft().close()

    def hang_up(self) -> None:
        """Before or within the reply, politely or with a reset."""
        port, request = self.good_request()
        with self.dial(port) as connection:
            linger = struct.pack("ii", self.rng.random() < 0.5, 0)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            connection.sendall(request)
            if self.rng.random() < 0.5:
                assert connection.recv(1), "a good request got no reply"

    def churn(self) -> None:
        for _ in range(30):
            self.dial(self.any_port()).close()
