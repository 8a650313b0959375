"""Pushes a server past its limits under a cap on memory. docs/benchmarks.md has the method."""

import argparse
import http.client
import json
import os
import re
import resource
import shlex
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import harness
import report
from arguments import Parser
from processes import processor, resident_bytes
from report import say
from rig import TABLE, Rig
from thrift_wire import Connection
from workload import Dataset

MIB = 1 << 20
SMALL = f"{TABLE}{{trade_id<=1000}}"
GROUPS = f"SELECT trade_id, seller, sum(amount) FROM {TABLE} GROUP BY 1, 2"
COSTLY = " + ".join(f"length(replace(seller || trade_id, '{k}', 'xyz'))" for k in range(20))

# Sends one request, and returns whether it was refused.
Attempt = Callable[[int], bool]


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add("--cap", 1024, "the limit on the server's memory, in MiB")
    parser.add("--only", "", "a pattern that the trials' titles must match")
    return parser.parse_args()


@contextmanager
def capped(n_bytes: int, folder: Path) -> Iterator[None]:
    """Meanwhile promsel starts in a control group under this process's own."""
    membership = Path("/proc/self/cgroup").read_text()
    first_version = re.search(r":memory:(.*)", membership)
    own = f"/memory{first_version[1]}" if first_version else membership.partition("0::")[2].strip()
    group, program = Path(f"/sys/fs/cgroup{own}/promsel-{os.getpid()}"), harness.BINARY
    group.mkdir()
    try:
        limit = "memory.limit_in_bytes" if first_version else "memory.max"
        (group / limit).write_text(str(n_bytes))
        harness.BINARY = folder / "capped"
        members, command = shlex.quote(f"{group}/cgroup.procs"), shlex.quote(str(program))
        harness.BINARY.write_text(f'#!/bin/sh\necho $$ >{members} && exec {command} "$@"\n')
        harness.BINARY.chmod(0o755)
        yield
    finally:
        harness.BINARY = program
        group.rmdir()


def post(path: str, body: bytes, length: int | None = None) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(body)}\r\n\r\n"
    return head.encode() + body


@dataclass
class Trials:
    server: harness.Server
    idl: SimpleNamespace
    hbase: SimpleNamespace
    held: ExitStack  # connections that stay open until the trial ends

    def connect(self, port: int) -> socket.socket:
        return self.held.enter_context(socket.create_connection(("127.0.0.1", port), 300))

    def http(self, path: str, request: Any, reads_body: bool = True) -> bool:
        client = self.connect(self.server.http_port)
        body = request if isinstance(request, bytes) else json.dumps(request).encode()
        with suppress(ConnectionError):  # it may be refused before it is all sent
            client.sendall(post(path, body))
        reply = http.client.HTTPResponse(client)
        reply.begin()
        if reply.status == 200:
            while reads_body and reply.read(MIB):
                pass
            return False
        error = json.load(reply)["error"]
        assert error["code"] in ("limit", "unavailable", "timeout"), error
        return True

    def thrift(self, sql: str) -> bool:
        with Connection(self.idl, self.server.thrift_port, "framed", "binary") as client:
            failure = client.call("sql", sql).failure
        assert failure is None or failure.code in ("limit", "unavailable"), failure
        return failure is not None

    def stall(self, port: int, opening: bytes, n_bytes: int) -> bool:
        client = self.connect(port)
        try:
            client.sendall(opening + bytes(n_bytes))
            client.settimeout(2)
            client.recv(1)
        except TimeoutError:
            return False
        except ConnectionError:
            pass
        return True

    def scan(self, n_rows: int, **fields: bytes) -> bool:
        """Leaves its scanner open."""
        table, scan = f"{TABLE}.records".encode(), self.hbase.ttypes.TScan(**fields)
        with Connection(self.hbase, self.server.hbase_port, "framed", "binary") as client:
            opened = client.call("scannerOpenWithScan", table, scan, {})
            failure = opened.io or client.call("scannerGetList", opened.success, n_rows).io
        assert failure is None or "scanner" in failure.message, failure
        return failure is not None

    def write(self, number: int) -> bool:
        records = [{"id": number * 10**6 + i, "text": f"{i:0150}"} for i in range(50_000)]
        return self.http("/v1/tables/written/records", {"upsert": records})

    def listed(self) -> dict[str, tuple[int, Attempt]]:
        def sql(text: str, **fields: Any) -> dict[str, Any]:
            return {"sql": text, "no_cache": True, **fields}

        def groups(number: int) -> str:
            return f"{GROUPS} HAVING sum(amount) > {number}"

        page = sql(f"SELECT * FROM {TABLE} LIMIT 30000")
        slow = sql(f"SELECT sum({COSTLY}) FROM {TABLE}", timeout_ms=5000)
        backtracks = "regexp_matches(repeat('a', 40) || seller, '^(a+)+$')"
        bomb = sql(f"SELECT count(*) FROM {TABLE} WHERE {backtracks}")
        frame = (31 * MIB).to_bytes(4) + b"\x80\1\0\1"
        prefix = b"PrefixFilter('%b') AND PrefixFilter('%b')" % (b"a" * 30_000, b"b" * 30_000)
        ports = self.server.http_port, self.server.thrift_port
        return {
            "10 million groups, over HTTP": (64, lambda n: self.http("/v1/sql", sql(groups(n)))),
            "10 million groups, over Thrift": (256, lambda n: self.thrift(groups(n))),
            "Queries that outlast their 5 s": (3000, lambda _: self.http("/v1/sql", slow)),
            "A pattern that backtracks": (8, lambda _: self.http("/v1/sql", bomb)),
            "Replies of 8 MiB, never read": (40, lambda _: self.http("/v1/sql", page, False)),
            "Bodies of 17 MiB": (64, lambda _: self.http("/v1/query", bytes(17 * MIB))),
            "Bodies of 16 MiB, never finished": (
                200, lambda _: self.stall(ports[0], post("/v1/query", b"", 16 * MIB), 15 * MIB)
            ),
            "Frames of 31 MiB, never finished": (
                100, lambda _: self.stall(ports[1], frame, 30 * MIB)
            ),
            "Writes of 9 MiB": (64, self.write),
            "First scans of a table": (64, lambda _: self.scan(100)),
            "Scanners of 60 KiB, never closed": (2000, lambda _: self.scan(0, filterString=prefix)),
        }  # fmt: skip


@contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    is_done = threading.Event()

    def repeat() -> None:
        while not is_done.wait(0.01):
            action()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            is_done.set()
        running.result()


def run_trial(trials: Trials, count: int, attempt: Attempt) -> list[object]:
    server, query = trials.server, trials.idl.ttypes.Query(SMALL, no_cache=True)
    sizes, small_ms = [0], []
    with harness.thrift_client(trials.idl, server.thrift_port) as client:
        right = client.query(query).rows

        def ask() -> None:
            start = time.monotonic()
            assert client.query(query).rows == right
            small_ms.append(1000 * (time.monotonic() - start))

        start = time.monotonic()
        with (
            repeating(lambda: sizes.append(resident_bytes(server.process.pid))),
            repeating(ask),
            trials.held,
            ThreadPoolExecutor(count) as pool,
        ):
            n_refused = sum(pool.map(attempt, range(count)))
            seconds = time.monotonic() - start
            time.sleep(0.1)
    return [count, n_refused, seconds, report.mebibytes(max(sizes)), median(small_ms)]


def main() -> None:
    options = parse_options()
    rig = Rig(options.build.resolve(), options.cache.resolve())
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows = []
    with tempfile.TemporaryDirectory(dir=rig.cache) as name, ExitStack() as stack:
        folder = Path(name)
        data = shutil.copytree(rig.data(Dataset("trades", options.records)), folder / "data")
        harness.Cli("--data", data).run("load", "written", "-", "--key=id", stdin="id,text\n0,a\n")
        idls = [
            harness.generate_thrift_client(Path(tempfile.mkdtemp(dir=folder)), idl)
            for idl in ("promsel", "hbase1")
        ]
        stack.enter_context(capped(options.cap * MIB, folder))
        trials = Trials(stack.enter_context(harness.Server(data)), idls[0], idls[1], ExitStack())
        for title, (count, attempt) in trials.listed().items():
            if not re.search(options.only, title):
                continue
            rows.append([title, *run_trial(trials, count, attempt)])
            say(str(rows[-1]))
    headings = ["Trial", "Requests", "Refused", "Seconds", "Peak MiB", "Small query, median ms"]
    conditions = f"{options.records:,} records; a cap of {options.cap:,} MiB; {processor()}"
    text = f"{report.table(headings, rows)}\n*{conditions}, shared with the clients.*\n"
    print(text)
    if options.docs:
        report.fill_in(harness.ROOT / "docs" / "benchmarks.md", "overload", text)


if __name__ == "__main__":
    main()
