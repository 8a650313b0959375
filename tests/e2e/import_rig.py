"""For the tests of import-hbase: tables to copy, a way to compare them, and a faulty network."""

import random
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, Self

Cell = tuple[bytes, bytes, bytes, int, bytes]  # row, family, qualifier, timestamp, value


class Tables:
    """The tables behind an open thrift2 client."""

    def __init__(self, idl2: SimpleNamespace, client: Any) -> None:
        self.types = idl2.ttypes
        self.client = client

    def name(self, table: str) -> Any:
        space, _, qualifier = table.encode().rpartition(b":")
        return self.types.TTableName(space or b"default", qualifier)

    def create(
        self,
        table: str,
        families: Mapping[str, Mapping[str, Any]],
        cells: Iterable[Cell] = (),
        splits: list[bytes] | None = None,
        **fields: Any,
    ) -> None:
        columns = [self.types.TColumnFamilyDescriptor(f.encode(), **s) for f, s in families.items()]
        descriptor = self.types.TTableDescriptor(self.name(table), columns, **fields)
        self.client.createTable(descriptor, splits)
        self.put(table, cells)

    def put(self, table: str, cells: Iterable[Cell]) -> None:
        puts, n_bytes = [], 0
        for row, family, qualifier, timestamp, value in cells:
            cell = self.types.TColumnValue(family, qualifier, value, timestamp)
            puts.append(self.types.TPut(row, [cell]))
            n_bytes += len(value) + 200
            if n_bytes > 1 << 20:
                self.client.putMultiple(table.encode(), puts)
                puts, n_bytes = [], 0
        if puts:
            self.client.putMultiple(table.encode(), puts)

    def cells(self, table: str) -> list[Cell]:
        """Every visible version, in HBase's order."""
        scan = self.types.TScan(maxVersions=2**31 - 1, batchSize=50)
        scanner = self.client.openScanner(table.encode(), scan)
        found: list[Cell] = []
        while results := self.client.getScannerRows(scanner, 100):
            found += [
                (result.row, c.family, c.qualifier, c.timestamp, c.value)
                for result in results
                for c in result.columnValues
            ]
        self.client.closeScanner(scanner)
        return found

    def describe(self, table: str) -> Any:
        return self.client.getTableDescriptor(self.name(table))

    def splits(self, table: str) -> list[bytes]:
        regions = self.client.getAllRegionLocations(table.encode())
        return sorted(r.regionInfo.startKey for r in regions if r.regionInfo.startKey)


def assert_same_settings(copy: Any, source: Any) -> None:
    """Of two descriptors. Creating a table spells out defaults as attributes, as HBase does."""
    for ours, theirs in [(copy, source), *zip(copy.columns, source.columns, strict=True)]:
        assert ours.attributes.items() >= theirs.attributes.items()
        others = vars(ours).keys() - {"attributes", "columns"}
        assert {k: getattr(ours, k) for k in others} == {k: getattr(theirs, k) for k in others}


def in_order(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: (*cell[:3], -cell[3]))


AWKWARD_FAMILIES: dict[str, dict[str, Any]] = {
    "one": {"maxVersions": 1, "inMemory": True},
    "few": {"maxVersions": 3, "compressionType": 1, "bloomnFilterType": 2},
    "many": {"maxVersions": 1000, "blockCacheEnabled": False},
}


def awkward_cells(seed: int) -> list[Cell]:
    """Odd keys, a wide row and a deep column, all within what AWKWARD_FAMILIES keep."""
    draw = random.Random(seed)
    rows = [b"\0", b"a", b"a\0", b"a\0\0", b"a b\t\n", b"\\x41", "é".encode(), b"\xff" * 3000]
    rows += [b"r" + draw.randbytes(6) for _ in range(60)]
    cells = [
        (row, family, qualifier, timestamp, draw.randbytes(draw.choice([0, 1, 8, 300])))
        for row in rows
        for family, most in ((b"one", 1), (b"few", draw.choice([1, 3])))
        for qualifier in draw.sample([b"", b"q", b"q:r", b"\0", b"\x80\xff"], draw.randint(1, 4))
        for timestamp in draw.sample([0, 1, 5, 2**41, 2**62], draw.randint(1, most))
    ]
    cells += [(b"wide", b"one", b"%d" % i, 7, b"%d" % i) for i in range(1500)]
    cells += [(b"wide", b"few", b"%d" % i, t, b"v") for i in range(150) for t in (1, 2)]
    cells += [(b"deep", b"many", b"q", t, b"%d" % t) for t in range(350)]
    return in_order(cells)


class Proxy:
    """Relays a loopback port of its own to `port`, with whichever faults are set."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.edit_request: Callable[[bytes], bytes] = lambda data: data
        self.cut_every: int | None = None  # bytes of a connection, in either direction
        self.cut_reply_with: bytes | None = None  # the first that has these bytes, and all of it
        self.stall_after: int | None = None  # bytes in all
        self.stalled = threading.Event()
        self.n_bytes = self.n_cuts = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept)
        self._acceptor.start()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.socket()
                self._sockets += [client, server]
                server.connect_ex(("127.0.0.1", self.port))  # if it fails, so does the relay
                for ends in ((client, server, True), (server, client, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket, is_request: bool) -> None:
        n_relayed = 0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                n_relayed += len(data)
                self.n_bytes += len(data)
                if self.stall_after is not None and self.n_bytes > self.stall_after:
                    self.stalled.set()
                    return
                if self.cut_every is not None and n_relayed > self.cut_every:
                    self.n_cuts += 1
                    break
                if not is_request and self.cut_reply_with and self.cut_reply_with in data:
                    self.cut_reply_with = None
                    break
                sink.sendall(self.edit_request(data) if is_request else data)
        self._hang_up([source, sink])

    @staticmethod
    def _hang_up(sockets: Iterable[socket.socket]) -> None:
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def switch(self, port: int) -> None:
        """Ends a stall as a restart would: connections break, and new ones go to `port`."""
        self.port, self.stall_after = port, None
        self._hang_up(list(self._sockets))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hang_up([self._listener])
        self._acceptor.join()
        self._hang_up(self._sockets)
        for each in [self._listener, *self._sockets]:
            each.close()
