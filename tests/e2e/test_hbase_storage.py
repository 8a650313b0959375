"""What plain tables promise about the disk: acknowledged writes stay, and space comes back."""

import errno
import shutil
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random

import happybase
import pytest
from thrift.transport.TTransport import TTransportException

import harness
from fuse import Fuse

TABLE = b"t"
N_WRITERS = 6


class Client:
    """A thrift2 client of one table."""

    def __init__(self, idl, calls):
        self.types, self.calls = idl.ttypes, calls
        self.name = self.types.TTableName(qualifier=TABLE)

    def create(self, attributes=None, **settings):
        families = [self.types.TColumnFamilyDescriptor(name, **settings) for name in (b"f", b"g")]
        self.calls.createTable(self.types.TTableDescriptor(self.name, families, attributes), None)

    def put(self, rows, family=b"f", **fields):
        """`rows` maps keys to values; each goes into two columns."""
        cell = self.types.TColumnValue
        self.calls.putMultiple(
            TABLE,
            [
                self.types.TPut(key, [cell(family, q, value) for q in (b"a", b"b")], **fields)
                for key, value in rows.items()
            ],
        )

    def add(self, row, amount):
        column = self.types.TColumnIncrement(b"g", b"n", amount)
        result = self.calls.increment(TABLE, self.types.TIncrement(row, [column]))
        return struct.unpack(">q", result.columnValues[0].value)[0]

    def rows(self, family=b"f", **fields):
        scan = self.types.TScan(columns=[self.types.TColumn(family)], **fields)
        results = self.calls.getScannerResults(TABLE, scan, 1 << 30)
        return {result.row: [cell.value for cell in result.columnValues] for result in results}


@pytest.fixture
def connect(idl2):
    @contextmanager
    def open_client(server):
        with harness.thrift_client(idl2, server.hbase2_port) as calls:
            yield Client(idl2, calls)

    return open_client


@pytest.fixture
def client(connect, server):
    with connect(server) as opened:
        yield opened


def await_true(condition):
    deadline = time.monotonic() + harness.TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cell_bytes(data_dir):
    total = 0
    for path in data_dir.glob("cells-*/*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.suffix in (".sst", ".log") else 0
    return total


def compact(server, major=False):
    connection = happybase.Connection("127.0.0.1", server.hbase_port)
    connection.compact_table(TABLE, major)
    connection.close()


def noise(n_rows, seed=1):
    """Rows that do not compress: 2,000 bytes each, once they are put."""
    rng = Random(seed)
    return {b"%06d" % i: rng.randbytes(1000) for i in range(n_rows)}


class Writer:
    """Puts batches, deletes some rows again, and counts, until the server is gone."""

    def __init__(self, number):
        self.prefix, self.n_rounds = b"%d/" % number, 0
        self.present, self.absent, self.totals = {}, set(), []
        self.n_added = self.n_in_doubt = 0

    def run(self, client, progress):
        with suppress(TTransportException, ConnectionError):
            while True:
                self.n_rounds += 1
                rows = {self.prefix + b"%d/%d" % (self.n_rounds, i): b"v%d" % i for i in range(5)}
                client.put(rows)
                self.present |= rows
                doomed, _ = self.present.popitem()
                client.calls.deleteSingle(TABLE, client.types.TDelete(doomed))
                self.absent.add(doomed)
                self.n_in_doubt += 1
                self.totals.append(client.add(b"counter", 1))
                self.n_in_doubt -= 1
                progress.release()


def test_kill_under_concurrent_writers_loses_nothing(serve, connect, seed):
    rng, writers = Random(seed), [Writer(i) for i in range(N_WRITERS)]
    server = serve("--shards", 3)
    with connect(server) as client:
        client.create()

    def write(writer, server, progress):
        with suppress(TTransportException), connect(server) as client:
            writer.run(client, progress)

    counted = 0
    for _ in range(6):
        progress = threading.Semaphore(0)
        with ThreadPoolExecutor(N_WRITERS) as pool:
            running = [pool.submit(write, writer, server, progress) for writer in writers]
            for _ in range(rng.randrange(20, 150)):
                assert progress.acquire(timeout=harness.TIMEOUT_S)
            server.kill()
        for future in running:
            future.result()
        server = serve()
        with connect(server) as client:
            stored, total = client.rows(), client.add(b"counter", 0)
        assert all(len(values) == 2 for values in stored.values()), "a row is half there"
        for writer in writers:
            assert all(stored.get(key) == [value] * 2 for key, value in writer.present.items())
            assert not writer.absent & stored.keys()
        # Each acknowledged increment saw a total of its own. Any other total belongs to one of the
        # calls that the kill cut short, and there is at most one of those for each writer.
        totals = [total for writer in writers for total in writer.totals]
        assert len(set(totals)) == len(totals)
        assert all(counted < each <= total for each in totals)
        assert total - counted <= len(totals) + sum(writer.n_in_doubt for writer in writers)
        counted = total
        for writer in writers:
            writer.totals, writer.n_in_doubt = [], 0


@pytest.mark.parametrize(
    ("table_setting", "durability", "is_synced"),
    [
        (None, None, True),
        (None, "SYNC_WAL", True),
        (None, "FSYNC_WAL", True),
        (None, "ASYNC_WAL", False),
        (None, "SKIP_WAL", False),
        (b"ASYNC_WAL", "USE_DEFAULT", False),
        (b"ASYNC_WAL", "FSYNC_WAL", True),
    ],
)
def test_a_write_is_synced_before_it_is_acknowledged(
    serve, connect, tmp_path, table_setting, durability, is_synced
):
    fuse = Fuse(tmp_path)
    server = serve(env=fuse.env)
    with connect(server) as client:
        client.create({b"DURABILITY": table_setting} if table_setting else None)
        fields = {"durability": getattr(client.types.TDurability, durability or "", None)}
        # One step is left: the sync or, without one, the reply.
        fuse.path.write_bytes(bytes(1))
        if is_synced:
            with pytest.raises(TTransportException):
                client.put({b"r": b"v"}, **fields)
        else:
            client.put({b"r": b"v"}, **fields)
    server.kill()
    with connect(serve()) as client:
        assert client.rows() == {b"r": [b"v", b"v"]}


def test_killing_the_first_create_at_each_step(serve, connect, tmp_path, data_dir):
    fuse, outcomes = Fuse(tmp_path), set()
    for n_steps in range(0, 1000, 2):
        shutil.rmtree(data_dir, ignore_errors=True)
        server, succeeded = serve("--shards", 1, env=fuse.env), False
        fuse.path.write_bytes(bytes(n_steps))
        with suppress(TTransportException), connect(server) as client:
            client.create()
            succeeded = True
        server.kill()
        fuse.path.unlink()
        with harness.Server(data_dir) as server, connect(server) as client:
            exists = client.calls.tableExists(client.name)
            outcomes.add((succeeded, exists))
            if not exists:
                client.create()
            assert client.add(b"r", 7) == 7
        if succeeded:
            break
    assert {(False, False), (True, True)} <= outcomes
    assert (True, False) not in outcomes


def overwrite(client):
    for seed in range(3):
        client.put(noise(1000, seed), timestamp=seed + 1)
    client.put(dict.fromkeys(noise(1000), b""))


def delete_rows(client):
    client.put(noise(3000))
    client.calls.deleteMultiple(TABLE, [client.types.TDelete(key) for key in noise(3000)])


def expire_by_family(client):
    client.put(noise(3000), timestamp=5)


def expire_by_cell(client):
    client.put(noise(3000), attributes={b"_ttl": struct.pack(">q", 1)})
    await_true(lambda: not client.rows())


def drop_family(client):
    client.put(noise(3000))
    client.calls.deleteColumnFamily(client.name, b"f")
    client.calls.addColumnFamily(client.name, client.types.TColumnFamilyDescriptor(b"f"))


@pytest.mark.parametrize(
    "waste", [overwrite, delete_rows, expire_by_family, expire_by_cell, drop_family]
)
def test_compaction_gives_space_back(server, client, data_dir, waste):
    client.create(**({"timeToLive": 3600} if waste is expire_by_family else {}))
    client.put({b"kept": b"v"}, b"g")
    waste(client)
    assert cell_bytes(data_dir) > 5_000_000
    visible = client.rows()
    compact(server, major=True)
    await_true(lambda: cell_bytes(data_dir) < 100_000)
    assert client.rows() == visible
    assert client.rows(b"g") == {b"kept": [b"v", b"v"]}


def test_compaction_that_rocksdb_overtakes_gives_space_back(serve, connect, tmp_path, data_dir):
    server = serve(env=Fuse(tmp_path).env | {"SLOW_READER": "upkeep"})
    with connect(server) as client:
        client.create()
        delete_rows(client)
    compact(server, major=True)
    await_true(lambda: cell_bytes(data_dir) < 100_000)


@pytest.mark.parametrize("truncates", [False, True])
def test_a_dropped_table_gives_space_back_unasked(client, data_dir, truncates):
    client.create()
    client.put(noise(3000))
    assert cell_bytes(data_dir) > 5_000_000
    client.calls.disableTable(client.name)
    if truncates:
        client.calls.truncateTable(client.name, False)
    else:
        client.calls.deleteTable(client.name)
        client.create()
    client.put({b"new": b"v"})
    await_true(lambda: cell_bytes(data_dir) < 100_000)
    assert client.rows() == {b"new": [b"v", b"v"]}


def test_surplus_versions_go_unasked_once_much_is_written(client, data_dir):
    client.create()
    rng = Random(1)
    for timestamp in range(1, 66):
        value = rng.randbytes(1 << 20)
        client.put({b"r": value}, timestamp=timestamp)
    await_true(lambda: cell_bytes(data_dir) < 10 << 20)
    assert client.rows() == {b"r": [value, value]}


def test_a_large_table_gets_regions_that_scan_to_all_of_it(server, client):
    client.create({b"MAX_FILESIZE": b"%d" % (2 << 20)})
    rows = noise(5000)
    client.put(rows)
    compact(server)
    await_true(lambda: len(client.calls.getAllRegionLocations(TABLE)) > 1)
    regions = [place.regionInfo for place in client.calls.getAllRegionLocations(TABLE)]
    parts = [client.rows(startRow=each.startKey, stopRow=each.endKey) for each in regions]
    assert [key for part in parts for key in part] == sorted(rows)
    assert all(400 < len(part) < 1200 for part in parts)


def damage_middle(paths):
    path = max(paths, key=lambda each: each.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_a_damaged_log_stops_the_start_until_its_loss_is_accepted(
    serve, connect, cli, write, data_dir
):
    server, rows = serve("--shards", 1), noise(100)
    with connect(server) as client:
        client.create()
        for key, value in rows.items():
            client.put({key: value})
    server.stop()
    damage_middle(data_dir.glob("cells-*/*.log"))
    assert "--damaged-log truncate" in cli.run("load", "s", write("s.csv", "a\n1\n"), code=1).stderr
    serve("--damaged-log", "truncate").stop()
    with connect(serve()) as client:
        kept = list(client.rows())
    assert 30 < len(kept) < 70
    assert kept == list(rows)[: len(kept)]


@pytest.mark.parametrize("has_rows", [False, True])
def test_a_full_disk_fails_writes_and_nothing_else(serve, connect, tmp_path, data_dir, has_rows):
    fuse = Fuse(tmp_path)
    server = serve("--shards", 1, env=fuse.env)
    with connect(server) as client:
        client.create()
        if has_rows:
            client.put({b"before": b"v"})
        stored = client.rows()
        with fuse.failing("write", errno.ENOSPC, data_dir):
            for _ in range(2):
                with pytest.raises(client.types.TIOError, match="No space left"):
                    client.put({b"during": b"v"})
                with pytest.raises(client.types.TIOError, match="No space left"):
                    client.calls.disableTable(client.name)
                assert client.rows() == stored
        assert client.add(b"after", 1) == 1
    server.stop()
    with connect(serve()) as client:
        assert client.rows() == stored
        assert client.add(b"after", 1) == 2


def test_a_write_that_its_row_key_makes_huge_is_refused(client):
    client.create()
    cells = [client.types.TColumnValue(b"f", b"%d" % i, b"") for i in range(9000)]
    with pytest.raises(client.types.TIOError, match="one call can write 256 MiB"):
        client.calls.put(TABLE, client.types.TPut(b"k" * 32000, cells))
    assert client.rows() == {}


def test_a_counter_that_is_a_little_ahead_of_the_clock_runs_no_further(client):
    client.create()
    ahead = int(time.time() * 1000) + 55_000
    cell = client.types.TColumnValue(b"g", b"n", bytes(8), ahead)
    client.calls.put(TABLE, client.types.TPut(b"r", [cell]))
    assert [client.add(b"r", 1) for _ in range(50)] == list(range(1, 51))
    (stored,) = client.calls.get(TABLE, client.types.TGet(b"r")).columnValues
    assert stored.timestamp == ahead + 1


def test_stopping_ends_a_scan_that_would_take_hours(server, client):
    client.create()
    client.put({b"%d" % i: b"a" * 22 + b"!" for i in range(50_000)})
    scan = client.types.TScan(filterString=b"ValueFilter(=, 'regexstring:^(a+)+$')")
    client.calls.send_getScannerResults(TABLE, scan, 1)
    time.sleep(0.2)
    server.stop()
    with pytest.raises((client.types.TIOError, TTransportException)):
        client.calls.recv_getScannerResults()


def test_a_damaged_file_is_an_error_and_never_a_shorter_scan(serve, connect, data_dir):
    server = serve()
    with connect(server) as client:
        client.create()
        client.put(noise(1000))
    server.stop()
    serve().stop()  # opening moves the log into files
    damage_middle(data_dir.glob("cells-*/*.sst"))
    with connect(serve()) as client:
        for is_reversed in (False, True):
            with pytest.raises(client.types.TIOError, match="Corruption"):
                client.rows(reversed=is_reversed)


def test_both_kinds_of_table_share_one_set_of_names(server, client, write, data_dir):
    path, types = write("s.csv", "a\n1\n"), client.types
    server.cli.run("load", "s", path)
    assert "format=1" in (data_dir / "FORMAT").read_text()
    for name in (b"s", b"s.records"):
        client.name = types.TTableName(qualifier=name)
        with pytest.raises(types.TIOError, match=r"TableExistsException.*selector table"):
            client.create()
    for name in (b"p", b"q.records"):
        client.name = types.TTableName(qualifier=name)
        client.create()
    assert "format=2" in (data_dir / "FORMAT").read_text()
    assert '"p" is a plain HBase table' in server.cli.run("load", "p", path, code=1).stderr
    assert '"q.records" is a plain' in server.cli.run("load", "q", path, code=1).stderr
    beside = harness.Cli("--data", data_dir)
    assert "plain HBase table" in beside.run("query", "p", code=1).stderr
    assert beside.rows("s") == [[1]]
    for cli in (beside, server.cli):
        listing = cli.run("tables", "--format", "json")
        assert [table["name"] for table in listing.json()["tables"]] == ["s"]
        assert listing.stderr.endswith("plain tables: p, q.records\n")
