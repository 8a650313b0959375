"""The HBase ports as applications use them: happybase, unmodified, and where HBase itself hurts."""

import re
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import happybase
import pytest

import harness
from hbase_checks import declared, refusal
from thrift_wire import Connection

MIB = 1 << 20


@pytest.fixture
def table(happy):
    """Rows a to e."""
    happy.create_table("t", {"f": {}})
    table = happy.table("t")
    with table.batch() as batch:
        for row in "abcde":
            batch.put(row, {"f:x": row})
    return table


def keys(rows):
    return b"".join(key for key, _ in rows).decode()


@pytest.mark.parametrize("transport", ["buffered", "framed"])
@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_happybase(server, transport, protocol):
    with closing(
        happybase.Connection("127.0.0.1", server.hbase_port, transport=transport, protocol=protocol)
    ) as happy:
        happy.create_table("t", {"f": {"max_versions": 2}, "g": None})
        table = happy.table("t")
        assert table.families()[b"f"]["max_versions"] == 2
        for n in range(3):
            table.put(b"\0\xff", {"f:x": str(n), "g:y": "größer".encode()}, timestamp=n, wal=n != 1)
        assert table.cells(b"\0\xff", "f:x", include_timestamp=True) == [(b"2", 2), (b"1", 1)]
        assert table.row(b"\0\xff", ["g"]) == {b"g:y": "größer".encode()}
        assert [table.counter_inc("n", "f:n", 5), table.counter_dec("n", "f:n")] == [5, 4]
        table.counter_set("n", "f:n", 0)
        assert table.counter_get("n", "f:n") == 0
        table.delete(b"\0\xff")
        with table.batch(batch_size=70) as batch:
            for n in range(200):
                batch.put(f"r{n:03}", {"f:x": str(n % 2)})
        odd = table.scan(row_prefix=b"r", filter="ValueFilter(=, 'binary:1')", batch_size=30)
        assert list(odd) == [(b"r%03d" % n, {b"f:x": b"1"}) for n in range(1, 200, 2)]
        assert keys(table.rows([b"\0\xff", "r007"])) == "r007"
        happy.delete_table("t", disable=True)
        assert happy.tables() == []


def test_a_row_of_ten_thousand_columns(table):
    wide = {b"f:%05d" % n: b"%d" % n for n in range(10_000)}
    table.put("wide", wide)
    assert table.row("wide") == table.row("wide", list(wide)) == wide
    parts = [part for _, part in table.scan("wide", scan_batching=999, sorted_columns=True)]
    assert len(parts) == 11
    assert [item for part in parts for item in part.items()] == list(wide.items())


def test_the_row_at_or_before_a_key(happy, table):
    found = [happy.client.getRowOrBefore(b"t", key, b"f") for key in (b"0", b"c", b"cz")]
    assert [[cell.value for cell in cells] for cells in found] == [[], [b"c"], [b"c"]]


def test_reversed_scans(table):
    assert keys(table.scan(reverse=True, limit=1)) == "e"
    assert keys(table.scan("d", "b", reverse=True)) == "dc"


def test_a_lower_case_keyword_is_pointed_at(thrift1, idl1):
    scan = idl1.ttypes.TScan(filterString=b"KeyOnlyFilter() and PrefixFilter('a')")
    with refusal("and PrefixFilter"):
        thrift1.scannerOpenWithScan(b"t", scan, None)


def test_a_put_always_survives_the_delete_before_it(idl1, server, table):
    """The calls are pipelined, so that many share a millisecond."""
    mutation = idl1.ttypes.Mutation
    with Connection(idl1, server.hbase_port, "buffered", "binary") as connection:
        delete, put, get = (
            connection.request("mutateRow", b"t", b"a", [mutation(True, b"f", None, False)]),
            connection.request("mutateRow", b"t", b"a", [mutation(False, b"f:x", b"back", False)]),
            connection.request("get", b"t", b"a", b"f:x"),
        )
        for _ in range(100):
            connection.socket.sendall((delete + put + get) * 100)
            replies = [connection.receive()[1] for _ in range(300)]
            assert [[cell.value for cell in r.success] for r in replies[2::3]] == [[b"back"]] * 100


def test_large_batches_and_cells(idl1, server, table):
    types = idl1.ttypes

    def batch(row, n_bytes):
        return types.BatchMutation(row, [types.Mutation(column=b"f:x", value=row[-1:] * n_bytes)])

    with harness.thrift_client(idl1, server.hbase_port, "framed") as client:
        client.mutateRows(b"t", [batch(b"m%d" % n, MIB // 20 + 1) for n in range(100)], None)
        assert sum(len(row[b"f:x"]) for _, row in table.scan(row_prefix=b"m")) > 5 * MIB
        client.mutateRows(b"t", [batch(b"z9", 9 * MIB)], None)
        with declared(types.IllegalArgument, "KeyValue size too large"):
            client.mutateRows(b"t", [batch(b"z9", 17 * MIB)], None)
        assert client.get(b"t", b"z9", b"f:x", None)[0].value == b"9" * (9 * MIB)


def test_a_crowd_of_idle_and_stalled_connections(idl1, server, table):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with ExitStack() as stack:
        crowd = [
            stack.enter_context(Connection(idl1, server.hbase_port, "buffered", "binary"))
            for _ in range(1100)
        ]
        request = crowd[0].request("getTableNames")
        for connection in crowd[::2]:
            connection.socket.sendall(request[:9])
        with harness.thrift_client(idl1, server.hbase_port) as newcomer:
            assert newcomer.get(b"t", b"a", b"f:x", None)[0].value == b"a"
        for n, connection in enumerate(crowd):
            connection.socket.sendall(request if n % 2 else request[9:])
            assert connection.receive()[1].success == [b"t"]


def resident_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) << 10


def test_abandoned_scanners_lapse_and_free_their_memory(idl1, serve):
    server = serve("--scanner-lease", "2s")
    with Connection(idl1, server.hbase_port, "framed", "binary") as connection:
        connection.call("createTable", b"t", [idl1.ttypes.ColumnDescriptor(b"f")])
        request = connection.request("scannerOpen", b"t", b"k" * 1000)
        before = resident_bytes(server)
        kept, first = (connection.call("scannerOpen", b"t").success for _ in range(2))
        connection.socket.sendall(request)
        reply_length = 4 + int.from_bytes(connection.stream.peek(4)[:4])
        connection.stream.read(reply_length)
        peak = 0
        for _ in range(200):
            connection.socket.sendall(request * 500)
            connection.stream.read(reply_length * 500)
            assert connection.call("scannerGet", kept).success == []
            peak = max(peak, resident_bytes(server) - before)
        assert peak > 2 * MIB
        # A sanitizer holds on to what is freed.
        gives_back = "libasan" not in Path(f"/proc/{server.process.pid}/maps").read_text()
        lapsed = time.monotonic() + 3
        while time.monotonic() < lapsed or (
            gives_back and resident_bytes(server) - before > peak / 4
        ):
            assert time.monotonic() < lapsed + harness.TIMEOUT_S
            assert connection.call("scannerGet", kept).success == []
            time.sleep(0.05)
        assert "idle for over 2 s" in connection.call("scannerGet", first).ia.message


def test_a_scanner_is_shared_by_connections_but_not_by_restarts(idl1, server, serve, table):
    with table.batch() as batch:
        for n in range(2000):
            batch.put(f"r{n:04}", {"f:x": ""})

    def drain(scanner):
        with harness.thrift_client(idl1, server.hbase_port) as client:
            return [
                r.row for rows in iter(lambda: client.scannerGetList(scanner, 7), []) for r in rows
            ]

    scanner = table.connection.client.scannerOpenWithPrefix(b"t", b"r", None, None)
    with ThreadPoolExecutor(4) as pool:
        rows = [row for share in pool.map(drain, [scanner] * 4) for row in share]
    assert sorted(rows) == [b"r%04d" % n for n in range(2000)]
    server.stop()
    with harness.thrift_client(idl1, serve().hbase_port) as client:
        assert scanner not in [client.scannerOpen(b"t", b"", None, None) for _ in range(50)]
        with declared(idl1.ttypes.IllegalArgument, "scanner ID is invalid"):
            client.scannerGet(scanner)
