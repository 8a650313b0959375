"""Plain HBase tables in a cluster: the answers of one directory, and what a home's fate does."""

import random
import re
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import happybase
import pytest
from thrift.Thrift import TException

import harness
from cluster_rig import Cluster, wait_for
from hbase_checks import io_error
from import_rig import AWKWARD_FAMILIES, awkward_cells, in_order

T = b"t"
ROWS = [(b"%03d" % i, b"d", b"q", 1, b"v%d" % i) for i in range(60)]
FILTERS = [
    "PrefixFilter('b')",
    "PrefixFilter('ca')",
    "InclusiveStopFilter('c')",
    "PageFilter(7)",
    "RowFilter(=, 'regexstring:^.[ab]')",
    "ValueFilter(>, 'binary:3')",
    "QualifierFilter(!=, 'binary:y')",
    "FamilyFilter(=, 'binary:g')",
    "SingleColumnValueFilter('f', 'x', <, 'binary:4', true, false)",
    "SingleColumnValueExcludeFilter('g', 'y', >=, 'binary:2')",
    "DependentColumnFilter('f', 'x')",
    "ColumnPrefixFilter('y')",
    "ColumnRangeFilter('x', false, 'z', true)",
    "ColumnCountGetFilter(2)",
    "ColumnPaginationFilter(2, 1)",
    "TimestampsFilter(1, 4)",
    "FirstKeyOnlyFilter()",
    "KeyOnlyFilter()",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """For the tests that do its members no harm."""
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=2, replicas=1) as started:
        started.add(role="node")
        started.add(role="coordinator")
        started.settle()
        yield started


def homes(cluster):
    return {node["name"]: node["cells"] for node in cluster.status()["nodes"] if node["cells"]}


def copies(member):
    return sorted(int(folder.name.split("-")[1]) for folder in member.data.glob("cells-*"))


def outcome(method, *arguments):
    try:
        return method(*arguments)
    except TException as failure:
        return repr(failure)


def add_one(tables, row):
    column = tables.types.TColumnIncrement(b"d", b"n", 1)
    result = tables.client.increment(T, tables.types.TIncrement(row, [column]))
    return struct.unpack(">q", result.columnValues[0].value)[0]


def value_of(tables, row, table=T):
    return tables.client.get(table, tables.types.TGet(row)).columnValues[-1].value


def out_of_reach(tables):
    """The ROWS that cannot be got, each with its error. The rest must be right."""
    found = {row: outcome(value_of, tables, row) for row, *_ in ROWS}
    assert all(found[row] == value or "TIOError" in found[row] for row, *_, value in ROWS)
    return {row: error for row, error in found.items() if isinstance(error, str)}


class Requests:
    """Random calls on the table `name`, as a method and its arguments."""

    def __init__(self, types, name, seed):
        self.types, self.name, self.draw = types, name, random.Random(seed)

    def row(self):
        return bytes(self.draw.choices(b"abcd\xff", k=self.draw.randint(1, 3)))

    def column(self):
        return self.draw.choice([b"f", b"g"]), self.draw.choice([b"", b"x", b"y", b"z"])

    def put(self):
        cells = [
            self.types.TColumnValue(*self.column(), b"%d" % self.draw.randrange(6), timestamp)
            for timestamp in self.draw.sample(range(1, 7), self.draw.randint(1, 5))
        ]
        return self.types.TPut(self.row(), cells)

    def write(self):
        kind, types = self.draw.random(), self.types
        if kind < 0.5:
            return "putMultiple", self.name, [self.put() for _ in range(8)]
        if kind < 0.75:
            put, expected = self.put(), self.draw.choice([None, b"1", b"2"])
            return "checkAndPut", self.name, put.row, *self.column(), expected, put
        columns = [types.TColumn(*self.column(), self.draw.randint(1, 4))]
        deletes = [types.TDelete(self.row(), columns, deleteType=kind) for kind in (0, 1)]
        return "deleteMultiple", self.name, deletes

    def filter(self, depth=2):
        kind = self.draw.random()
        if depth == 0 or kind < 0.35:
            return self.draw.choice(FILTERS)
        if kind < 0.5:
            return f"({self.draw.choice(['SKIP', 'WHILE'])} {self.filter(depth - 1)})"
        operator = self.draw.choice(["AND", "AND", "OR"])
        return f"({self.filter(depth - 1)} {operator} {self.filter(depth - 1)})"

    def some_of(self, **choices):
        return {name: value for name, value in choices.items() if self.draw.random() < 0.3}

    def choice(self):
        fields = self.some_of(
            columns=[self.types.TColumn(*self.column()), self.types.TColumn(b"g")],
            timeRange=self.types.TTimeRange(2, 5),
            maxVersions=self.draw.randint(2, 4),
        )
        return fields | ({"filterString": self.filter().encode()} if self.draw.randrange(6) else {})

    def scan(self):
        bounds = self.some_of(startRow=self.row(), stopRow=self.row(), reversed=True, limit=25)
        return self.types.TScan(**bounds, **self.some_of(batchSize=2), **self.choice())

    def get(self):
        fields = self.some_of(storeLimit=2, storeOffset=1) | self.choice()
        return "get", self.name, self.types.TGet(self.row(), **fields)


def pages(client, table, scan, size):
    scanner, found = client.openScanner(table, scan), []
    while page := client.getScannerRows(scanner, size):
        found.append(page)
    client.closeScanner(scanner)
    return found


def test_random_calls_get_the_answers_of_one_directory(cluster, server, tables_at, seed):
    alone, members = tables_at(server), [tables_at(cluster[name]) for name in ("n1", "n2", "c4")]
    for tables in (alone, members[0]):
        tables.create("random", {"f": {"maxVersions": 3}, "g": {"maxVersions": 2}})
    requests = Requests(alone.types, b"random", seed)
    n_rows = 0
    for step in range(330):
        ours = members[step % 3].client
        for method, *arguments in [requests.write()] if step < 80 else [requests.get()]:
            expected = outcome(getattr(alone.client, method), *arguments)
            assert outcome(getattr(ours, method), *arguments) == expected, arguments
        if step >= 80:
            arguments = b"random", requests.scan(), requests.draw.choice([3, 20, 1000])
            expected = outcome(pages, alone.client, *arguments)
            assert outcome(pages, ours, *arguments) == expected, arguments
            n_rows += sum(map(len, expected)) if isinstance(expected, list) else 0
    assert n_rows > 1000


def test_a_change_through_one_member_shows_at_once_through_another(cluster, tables_at):
    first, second = tables_at(cluster["n1"]), tables_at(cluster["c4"])
    types, name = first.types, first.name("shop:t")
    assert first.client.getClusterId() == second.client.getClusterId()
    first.client.createNamespace(types.TNamespaceDescriptor("shop"))
    second.create("shop:t", {"d": {}}, ROWS)
    with io_error("TableExistsException"):
        first.create("shop:t", {"d": {}})
    with io_error("ConstraintException", "has 1 tables"):
        first.client.deleteNamespace("shop")
    assert "shop:t" in cluster["n2"].cli.run("tables").stderr

    first.client.addColumnFamily(name, types.TColumnFamilyDescriptor(b"e"))
    added = (b"new", b"e", b"q", 1, b"v")
    second.put("shop:t", [added])
    assert first.cells("shop:t") == [*ROWS, added]
    second.client.deleteColumnFamily(name, b"d")
    assert first.cells("shop:t") == [added]

    scanner = second.client.openScanner(b"shop:t", types.TScan())
    assert len(second.client.getScannerRows(scanner, 1)) == 1
    first.client.disableTable(name)
    with io_error("TableNotEnabledException"):
        second.cells("shop:t")
    first.client.truncateTable(name, False)
    with io_error("DoNotRetryIOException", "truncated"):
        second.client.getScannerRows(scanner, 1)
    assert second.cells("shop:t") == []
    second.client.disableTable(name)
    first.client.deleteTable(name)
    second.client.deleteNamespace("shop")
    assert "shop" not in first.client.listNamespaces()


def test_happybase(cluster):
    with ExitStack() as stack:
        first, second = (
            stack.enter_context(closing(happybase.Connection("127.0.0.1", cluster[n].hbase_port)))
            for n in ("n2", "c4")
        )
        first.create_table("happy", {"d": {}})
        one, other = first.table("happy"), second.table("happy")
        with one.batch() as batch:
            for row, *_, value in ROWS:
                batch.put(row, {b"d:q": value}, wal=False)
        assert [row for row, _ in other.scan(row_prefix=b"01", batch_size=3)] == [
            row for row, *_ in ROWS[10:20]
        ]
        assert other.rows([b"059", b"absent", b"000"]) == [
            (b"059", {b"d:q": b"v59"}),
            (b"000", {b"d:q": b"v0"}),
        ]
        assert [table.counter_inc(b"n", b"d:n", 5) for table in (one, other)] == [5, 10]

        # A marker hides older puts until a major compaction has removed it, on every home.
        with one.batch(timestamp=2**50) as batch:
            for row, *_ in ROWS:
                batch.delete(row)
        second.compact_table("happy", major=True)

        def shows_new_puts():
            with one.batch() as batch:
                for row, *_ in ROWS:
                    batch.put(row, {b"d:q": b"again"})
            return len(list(other.scan(columns=[b"d:q"]))) == len(ROWS)

        wait_for(shows_new_puts, "the markers to go")


def test_an_increment_that_fails_stops_those_after_it(cluster, idl1, tables_at):
    tables = tables_at(cluster["n1"])
    tables.create("counts", {"d": {}}, [(b"030", b"d", b"n", 1, b"text")])
    increments = [idl1.ttypes.TIncrement(b"counts", row, b"d:n", 1) for row, *_ in ROWS]
    with (
        harness.thrift_client(idl1, cluster["c4"].hbase_port) as client,
        io_error("DoNotRetryIOException", "not a long"),
    ):
        client.incrementRows(increments)
    assert [cell[0] for cell in tables.cells("counts")] == [row for row, *_ in ROWS[:31]]
    append = tables.types.TAppend(b"030", [tables.types.TColumnValue(b"d", b"n", b"s")])
    assert (
        tables_at(cluster["c4"]).client.append(b"counts", append).columnValues[0].value == b"texts"
    )


def test_a_scan_goes_on_past_full_pages(cluster, tables_at):
    tables = tables_at(cluster["c4"])
    cells = [(row, b"d", b"q", 1, row * 150_000) for row, *_ in ROWS]
    tables.create("large", {"d": {}}, cells)
    for text in (None, b"PageFilter(100)"):
        results = tables.client.getScannerResults(
            b"large", tables.types.TScan(filterString=text), 99
        )
        assert [(r.row, r.columnValues[0].value == r.row * 150_000) for r in results] == [
            (row, True) for row, *_ in ROWS
        ]


def test_import_hbase(cluster, server, tables_at, seed):
    cells = awkward_cells(seed)
    tables_at(server).create("odd", AWKWARD_FAMILIES, cells)
    result = cluster["c4"].cli.json("import-hbase", f"127.0.0.1:{server.hbase2_port}", "odd")
    assert result["cells"] == len(cells)
    assert tables_at(cluster["n1"]).cells("odd") == cells


@contextmanager
def steady_use(writers, reader):
    """Counts up the ROWS and scans them. Gives the increments of each that were acknowledged."""
    counts, is_over = dict.fromkeys((row for row, *_ in ROWS), 0), threading.Event()

    def write(tables, rows):
        while not is_over.is_set():
            for row in rows:
                counts[row] += 1
                assert add_one(tables, row) == counts[row]

    def read():
        while not is_over.is_set():
            assert [cell for cell in reader.cells("t") if cell[2] == b"q"] == ROWS

    with ThreadPoolExecutor(len(writers) + 1) as pool:
        shares = [list(counts)[i :: len(writers)] for i in range(len(writers))]
        running = [pool.submit(read), *map(pool.submit, [write] * len(writers), writers, shares)]
        try:
            yield counts
        finally:
            is_over.set()
            for each in running:
                each.result()


def test_homes_move_under_load_without_losing_a_write(make_cluster, tables_at, seed):
    cluster = make_cluster(nodes=2, shards=4, replicas=1)
    tables, draw = tables_at(cluster["n2"]), random.Random(seed)
    tables.create("t", {"d": {}}, ROWS)
    large = [(b"one row", b"d", b"%d" % i, 1, draw.randbytes(1 << 20)) for i in range(5)]
    tables.create("large", {"d": {}}, large)
    assert homes(cluster).keys() == {"n1", "n2"}

    writers = [tables_at(cluster[name]) for name in ("n1", "n2")]
    with steady_use(writers, tables_at(cluster["n2"])) as counts:
        cluster.add()
        cluster.wait_for_status(lambda _: "n3" in homes(cluster), "n3 to become a home")
        for name in ("n1", "n2"):
            cluster.admin("drain", name, "--wait")
    assert homes(cluster) == {"n3": [0, 1, 2, 3]}
    wait_for(lambda: copies(cluster["n1"]) == copies(cluster["n2"]) == [], "old copies to go")

    cluster["n1"].stop()
    cluster["n3"].restart()
    cluster["n3"].wait_until_healthy()
    found = {row: value for row, _, qualifier, _, value in tables.cells("t") if qualifier == b"n"}
    assert found == {row: struct.pack(">q", count) for row, count in counts.items()}
    assert tables.cells("large") == in_order(large)


def test_a_home_that_is_frozen_down_wiped_and_given_up(make_cluster, tables_at):
    cluster = make_cluster(nodes=2, shards=2)
    tables, home = tables_at(cluster["n1"]), cluster["n2"]
    tables.create("t", {"d": {}}, ROWS)
    [shard] = homes(cluster)["n2"]

    def assert_out_of_reach(pattern):
        errors = out_of_reach(tables)
        assert 0 < len(errors) < len(ROWS)
        for error in [*errors.values(), outcome(tables.cells, "t"), outcome(tables.put, "t", ROWS)]:
            assert re.search(f"shard {shard} .*node n2.*{pattern}", error), error
        return list(errors)

    scanner = tables.client.openScanner(T, tables.types.TScan())
    assert len(tables.client.getScannerRows(scanner, 10)) == 10
    home.kill()
    row = assert_out_of_reach("once it is running")[0]
    with io_error("IOException", "node n2", can_retry=True):
        tables.client.getScannerRows(scanner, 10)
    home.restart()
    cluster.settle()
    assert [r.row for r in tables.client.getScannerRows(scanner, 99)] == [r[0] for r in ROWS[10:]]

    assert add_one(tables, row) == 1
    with home.frozen(), io_error("DoNotRetryIOException", "may or may not have been applied"):
        add_one(tables, row)
    cluster.settle()
    assert add_one(tables, row) in (2, 3)

    home.wipe()
    home.restart()
    assert_out_of_reach("cluster remove n2 --force")
    status = cluster.wait_for_status(lambda s: "cannot open" in str(s["problems"]), "the cause")
    assert status["health"] == "degraded"
    drain = cluster.admin("drain", "n2", "--wait", code=1)
    assert f"plain tables in shard {shard}, which it cannot open" in drain.stderr
    home.stop()
    assert "plain tables" in cluster.admin("remove", "n2", code=None).stderr
    cluster.admin("remove", "n2", "--force")
    assert_out_of_reach("truncate or delete")

    tables.create("new", {"d": {}}, ROWS)
    assert tables.cells("new") == ROWS
    assert_out_of_reach("truncate or delete")
    home.restart()
    status = cluster.settle()
    assert status["health"] == "degraded" and "lost their rows" in str(status["problems"])
    tables.client.disableTable(tables.name("t"))
    tables.client.truncateTable(tables.name("t"), False)
    tables.put("t", ROWS[::2])
    assert tables.cells("t") == ROWS[::2]
    cluster.wait_for_status(lambda s: s["health"] == "ok", "the loss to be forgotten")

    for name in map(tables.name, ("t", "new")):
        tables.client.disableTable(name)
        tables.client.deleteTable(name)
    wait_for(lambda: not homes(cluster) and not copies(cluster["n1"]), "idle homes to go")


def test_without_etcd_rows_are_served_and_tables_cannot_change(make_cluster, tables_at):
    cluster = make_cluster(nodes=2, shards=2)
    first, second = tables_at(cluster["n1"]), tables_at(cluster["n2"])
    first.create("t", {"d": {}}, ROWS[:30])
    cluster.etcd.kill()
    wait_for(
        lambda: all(m.http("GET", "/v1/cluster").json().get("unconfirmed") for m in cluster.up),
        "the leases to lapse",
    )
    second.put("t", ROWS[30:])
    assert first.cells("t") == ROWS
    for name in ("unheard", "unheard.records"):
        with io_error("IOException", "last catalog", can_retry=True):
            first.cells(name)
    with io_error("IOException", "last catalog", can_retry=True):
        first.client.tableExists(first.name("unheard"))
    with io_error("IOException", "etcd", can_retry=True):
        first.create("u", {"d": {}})
    with io_error("IOException", "etcd", can_retry=True):
        second.client.disableTable(second.name("t"))
    cluster.etcd.start()
    wait_for(lambda: outcome(first.create, "u", {"d": {}}) is None, "changes to be taken again")
    assert second.cells("t") == ROWS
