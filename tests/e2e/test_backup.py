"""Backups, restored into other shapes and compared with the queries and scans of the original."""

import os
import shutil
import struct
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import harness
from cluster_rig import wait_for
from harness import json_lines

PINNED = Path(__file__).with_name("backup-1.txt")
SELECTOR_TABLES = ["empty", "events", "orders", "sales"]
CENTURY_MS = 100 * 365 * 86_400_000

SALES = """day,shop,id,amount,tags,ratio,note,secret
14/11/2025,Oslo,1,12.50,red|blue|red,0.1234567891234,"",hidden-1
14/11/2025,Oslo,2,-0.01,,1e300,Ærø,hidden-2
14/11/2025,Bergen,1,99999999999.99,blue|amber,,,hidden-3
15/11/2025,Oslo,1,7.00,green,-2.5e-7,gift,hidden-4
15/11/2025,Tromsø,9,1.10,green,3,purge me,hidden-5
"""
LATER_SALES = "day,shop,id,amount,tags\n16/11/2025,Oslo,1,1.125,b|a\n"
EVENTS = "at,kind\n" + "".join(f"2025-11-14T2{i % 4}:30:00Z,k{i % 3}\n" for i in range(12))
MORE_EVENTS = "at,kind\n2025-11-14T01:00:00Z,late\n"
ORDERS = [
    {"id": 1, "items": [{"sku": "B", "qty": [2, 1]}, {}, {"sku": "A"}], "to": {"city": "Oslo"}},
    {"id": 2, "items": [], "to": {}},
    {"id": 3},
]


def fill_selector_tables(cli):
    """Each has had loads, and two have writes that are not yet folded."""
    cli.run(
        "load", "sales", "-", "--partition-by", "day", "--key", "shop,id", "--multi", "tags",
        "--date-format", "%d/%m/%Y", "--cluster-by", "shop", stdin=SALES,
    )  # fmt: skip
    cli.run("load", "sales", "-", stdin=LATER_SALES)
    cli.run("alter", "sales", "--drop", "secret", "--rename", "note=remark", "--retention", "3d")
    cli.run("delete", 'sales{remark="purge me"}', "--purge")
    change = {"day": "14/11/2025", "shop": "Oslo", "id": 2, "tags": ["z", "y"]}
    cli.run("write", "sales", "-", "--mode", "update", stdin=json_lines([change]))
    cli.run("load", "events", "-", "--partition-by", "at", "--timezone", "+02:00", stdin=EVENTS)
    cli.run("load", "events", "-", "--append", "--load-id", "late", stdin=MORE_EVENTS)
    cli.run("write", "events", "-", stdin="at,kind\n2025-11-20T00:00:00Z,written\n")
    cli.run("load", "orders", "-", "--key", "id", stdin=json_lines(ORDERS))
    cli.run("create", "empty", "id=integer", "name=text", "--key", "id", "--keep-versions", 3)


def fill_plain_tables(client, types):
    def put(row, *cells, **fields):
        return types.TPut(row, [types.TColumnValue(*cell) for cell in cells], **fields)

    client.createNamespace(types.TNamespaceDescriptor("shop", {"owner": "ann"}))
    client.createNamespace(types.TNamespaceDescriptor("unused"))
    families = [
        types.TColumnFamilyDescriptor(b"f", maxVersions=3, configuration={"a": "b"}),
        types.TColumnFamilyDescriptor(b"g", timeToLive=60, minVersions=1, maxVersions=2),
    ]
    carts = types.TTableDescriptor(types.TTableName(b"shop", b"carts"), families, {b"k": b"\0"})
    client.createTable(carts, [b"m"])
    cells = [(b"f", b"x", b"v%d" % time, time) for time in (10, 20, 30)]
    cells += [(b"f", b"", b"", 5), (b"g", b"expired", b"kept", 7), (b"g", b"expired", b"gone", 6)]
    client.putMultiple(b"shop:carts", [put(row, *cells) for row in (b"\0\xff", b"a", b"n", b"z")])
    client.deleteSingle(b"shop:carts", types.TDelete(b"n"))
    ttl = {b"_ttl": struct.pack(">q", 3 * CENTURY_MS)}
    client.put(b"shop:carts", put(b"a", (b"f", b"hits", struct.pack(">q", 41), 9), attributes=ttl))

    frozen = types.TTableDescriptor(types.TTableName(b"default", b"frozen"), families[:1])
    client.createTable(frozen, None)
    client.put(b"frozen", put(b"r", (b"f", b"q", b"v", 1)))
    frozen.attributes = {b"READONLY": b"true"}
    client.modifyTable(frozen)
    client.disableTable(frozen.tableName)


def selector_contents(cli, numbered=True):
    contents = {}
    for table in SELECTOR_TABLES:
        description = cli.json("describe", table)
        for varying in ("version", "time", "bytes"):
            del description[varying]
        numbers = numbered and table == "events"
        contents[table] = (
            description,
            cli.json("records", table)["rows"],
            numbers and cli.json("sql", f"SELECT _record, * FROM {table} ORDER BY 1")["rows"],
        )
    contents["pairs"] = cli.rows('sales{tags="blue"}', "--by", "shop", "--metric", "sum(amount)")
    return contents


@pytest.fixture(scope="module")
def hbase(idl2):
    return lambda server: harness.thrift_client(idl2, server.hbase2_port)


@pytest.fixture(scope="module")
def contents(idl2, hbase):
    """All that can be read of the sample tables on a server."""
    types = idl2.ttypes

    def read(server, numbered=True):
        everything = types.TScan(maxVersions=9)
        frozen = types.TTableName(b"default", b"frozen")
        with hbase(server) as client:
            assert client.isTableDisabled(frozen)
            client.enableTable(frozen)
            scans = [
                client.getScannerResults(t, everything, 99) for t in (b"shop:carts", b"frozen")
            ]
            client.disableTable(frozen)
            names = [types.TTableName(b"shop", b"carts"), frozen]
            return {
                **selector_contents(server.cli, numbered),
                "scans": scans,
                "spaces": client.listNamespaceDescriptors(),
                "descriptors": client.getTableDescriptors(names),
                "names": client.getTableNamesByPattern(".*", True),
                "regions": [
                    region.regionInfo.startKey
                    for region in client.getAllRegionLocations(b"shop:carts")
                ],
            }

    return read


@pytest.fixture(scope="module")
def original(tmp_path_factory, idl2, hbase):
    with harness.Server(tmp_path_factory.mktemp("original") / "data") as server:
        fill_selector_tables(server.cli)
        with hbase(server) as client:
            fill_plain_tables(client, idl2.ttypes)
        yield server


@pytest.fixture(scope="module")
def expected(original, contents):
    return contents(original)


@pytest.fixture(scope="module")
def backup(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backups") / "sample"
    outcome = original.cli.run("backup", folder, "--format", "json")
    assert [row[:4] for row in outcome.json()["rows"]] == [
        ["empty", "selector", 0, None],
        ["events", "selector", 14, None],
        ["orders", "selector", 3, None],
        ["sales", "selector", 5, None],
        ["frozen", "plain", None, 1],
        ["shop:carts", "plain", None, 19],
    ]
    assert "backed up sales: 5 records" in outcome.stderr
    return folder


def names(cli):
    return [table["name"] for table in cli.json("tables")["tables"]]


def blocks(path):
    """The unpacked blocks of a backup's file, read as docs/backup.md says."""
    rest = path.read_bytes()
    while rest:
        (length,) = struct.unpack_from("<I", rest)
        packed, rest = rest[4 : 4 + length], rest[4 + length :]
        yield subprocess.run(["zstd", "-d"], input=packed, capture_output=True, check=True).stdout


def test_a_directory_in_use_restores_to_other_shards(original, expected, contents, cli, serve):
    harness.Cli("--data", original.data).run("backup", "copy")
    cli.run("restore", "copy", "--shards", 5)
    assert contents(serve()) == expected


def test_one_node_to_a_cluster_and_back(backup, expected, contents, make_cluster, server):
    first, second = make_cluster(nodes=2, shards=3, replicas=1).up
    first.cli.run("restore", backup)
    assert contents(second) == expected
    first.cli.run("write", "events", "-", stdin="at,kind\n2025-11-21T00:00:00Z,in the cluster\n")
    second.cli.run("backup", "copy")
    server.cli.run("restore", "copy")
    assert server.cli.rows("events") == [[15]]
    assert contents(server) == contents(first)


def test_format_1_is_still_read(expected, contents, write, server):
    """backup-1.txt is the sample's backup, as `echo "= $file"; xxd -p $file` for each file."""
    for part in PINNED.read_text().split("= ")[1:]:
        name, digits = part.split("\n", 1)
        write(f"pinned/{name}", bytes.fromhex(digits))
    server.cli.run("restore", "pinned")
    unnumbered = {table: (*expected[table][:2], False) for table in SELECTOR_TABLES}
    assert contents(server, numbered=False) == {**expected, **unnumbered}


def test_nothing_that_was_purged_dropped_or_deleted_is_in_it(backup):
    stored = b"".join(b"".join(blocks(path)) for path in backup.glob("0*"))
    assert b"gift" in stored
    assert not any(gone in stored for gone in (b"purge me", b"hidden-", b"\1\0\0\0n\1\0\0\0f"))
    assert struct.pack("<qq", 9, 3 * CENTURY_MS) in stored


def test_loads_and_writes_go_on_as_before(backup, server, idl2, thrift2):
    cli = server.cli
    cli.run("create", "older", "kind=text")
    cli.run("write", "older", "-", stdin="kind\ntakes the first record numbers\n")
    cli.run("restore", backup)
    assert [change["action"] for change in cli.json("history", "sales")["history"]] == ["restore"]

    cli.run("load", "events", "-", "--append", stdin="at,kind\n2025-11-14T02:00:00Z,new\n")
    late = cli.json("load", "events", "-", "--append", "--load-id", "late", stdin=MORE_EVENTS)
    assert late["unchanged"]
    cli.run("write", "events", "-", stdin=EVENTS)
    numbers = [row[0] for row in cli.json("sql", "SELECT _record FROM events")["rows"]]
    assert len(set(numbers)) == len(numbers) == 27
    restored = sorted(numbers)[:14]
    cli.run("write", "events", "-", "--mode", "delete", stdin=numbered_events(cli, restored))
    assert cli.rows("events") == [[13]]

    assert cli.json("load", "sales", "-", stdin=LATER_SALES)["unchanged"]
    again = "day,shop,id,note,tags\n14/11/2025,Bergen,1,again,p|q\n"
    assert cli.json("load", "sales", "-", "--append", stdin=again)["removed"] == 1
    assert cli.rows('sales{remark="again", tags="q"}') == [[1]]
    cli.run(
        "write",
        "orders",
        "-",
        stdin=json_lines([{"id": i, "to": {"city": "X"}} for i in (1, 2, 3)]),
    )
    assert cli.rows("orders", "--by", "to.city") == [["X", 3]]

    types = idl2.ttypes
    hit = types.TIncrement(b"a", [types.TColumnIncrement(b"f", b"hits")])
    assert thrift2.increment(b"shop:carts", hit).columnValues[0].value == struct.pack(">q", 42)


def numbered_events(cli, numbers):
    rows = cli.json("sql", 'SELECT _record, "at" FROM events')["rows"]
    return json_lines({"_record": number, "at": at} for number, at in rows if number in numbers)


def test_new_record_numbers_never_meet_restored_ones(serve, tmp_path):
    """Both servers give their first written records numbers from the same serial."""
    source, target = serve(), serve(data=tmp_path / "target")
    for server, table in ((source, "t"), (target, "older")):
        server.cli.run("create", table, "kind=text")
        server.cli.run("write", table, "-", stdin="kind\na\n")
    source.cli.run("write", "t", "-", stdin="kind\nb\n")
    source.cli.run("backup", "copy")
    target.cli.run("restore", "copy")
    target.cli.run("write", "t", "-", stdin="kind\nc\n")
    assert target.cli.rows("t", "--by", "kind") == [["a", 1], ["b", 1], ["c", 1]]


def test_a_load_is_known_again_after_a_later_one(cli, tmp_path):
    cli.run("load", "t", "-", "--append", stdin="kind\na\n")
    cli.run("backup", "copy")
    target = harness.Cli("--data", tmp_path / "target")
    target.run("restore", "copy")
    target.run("load", "t", "-", "--append", stdin="kind\nb\n")
    assert target.json("load", "t", "-", "--append", stdin="kind\na\n")["unchanged"]


@contextmanager
def repeating(action):
    """Calls action(1), action(2) and so on meanwhile. Yields the numbers that have returned."""
    done, stop = [], threading.Event()

    def repeat():
        while not stop.is_set():
            action(len(done) + 1)
            done.append(len(done) + 1)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        wait_for(lambda: done, "the first call")
        yield done
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


def test_a_backup_beside_writes_loads_and_compactions(
    server, thrift2, idl2, hbase, serve, tmp_path
):
    types = idl2.ttypes
    rows = "".join(f"{i},0,{'pad' * 30}{i}\n" for i in range(70_000))
    server.cli.run("load", "t", "-", "--key", "id", stdin="id,n,pad\n" + rows)
    family = types.TColumnFamilyDescriptor(b"f")
    thrift2.createTable(types.TTableDescriptor(types.TTableName(b"", b"p"), [family]), None)

    def write(n):
        edits = {"upsert": [{"id": -n, "n": n}], "update": [{"id": 69_999, "n": n}]}
        assert server.http("POST", "/v1/tables/t/records", edits).status == 200
        cells = [types.TColumnValue(b"f", name, b"%d" % n) for name in (b"a", b"b")]
        thrift2.putMultiple(b"p", [types.TPut(row, cells) for row in (b"last", b"%d" % n)])

    def load(n):
        batch = "".join(f"{n * 100_000 + i},-1\n" for i in range(10))
        server.cli.run("load", "t", "-", "--append", stdin="id,n\n" + batch)
        server.cli.run("compact", "t")

    with repeating(write) as written, repeating(load) as loaded:
        n_written, n_loaded = len(written), len(loaded)
        server.cli.run("backup", "copy")
    target = serve(data=tmp_path / "target")
    target.cli.run("restore", "copy")

    assert target.cli.rows("t{id>=0, id<70000}", "--metric", "count_distinct(pad)") == [[70_000]]
    assert target.cli.rows(f"t{{id<0, id>=-{n_written}}}") == [[n_written]]
    assert target.cli.rows("t{id=69999}", "--metric", "sum(n)")[0][0] >= n_written
    ((n_appended,),) = target.cli.rows("t{n=-1}")
    assert n_appended % 10 == 0
    assert n_appended >= 10 * n_loaded
    ((n_records, n_ids),) = target.cli.rows(
        "t", "--metric", "count", "--metric", "count_distinct(id)"
    )
    assert n_records == n_ids
    with hbase(target) as client:
        found = client.getScannerResults(b"p", types.TScan(), 1_000_000)
    assert {b"%d" % n for n in range(1, n_written + 1)} < {row.row for row in found}
    assert all(row.columnValues[0].value == row.columnValues[1].value for row in found)


def test_wide_rows_and_the_ttl_of_a_cell(server, thrift2, idl2, hbase, serve, tmp_path):
    types = idl2.ttypes
    families = [types.TColumnFamilyDescriptor(name, maxVersions=9) for name in (b"f", b"g")]
    thrift2.createTable(types.TTableDescriptor(types.TTableName(b"", b"p"), families), None)
    for family, qualifier in ((b"f", b"a"), (b"g", b"a"), (b"g", b"b"), (b"g", b"c")):
        cells = [
            types.TColumnValue(family, qualifier, bytes([t]) * (3 << 20), t) for t in (1, 2, 3)
        ]
        thrift2.put(b"p", types.TPut(b"wide", cells))
    ttl = {b"_ttl": struct.pack(">q", 1500)}
    thrift2.put(b"p", types.TPut(b"brief", [types.TColumnValue(b"f", b"", b"v")], attributes=ttl))
    ((*_, n_cells, _),) = server.cli.json("backup", "copy")["rows"]
    assert n_cells in (12, 13)
    target = serve(data=tmp_path / "target")
    target.cli.run("restore", "copy")
    with hbase(target) as client:
        wide = types.TGet(b"wide", maxVersions=9)
        is_same = client.get(b"p", wide) == thrift2.get(b"p", wide)
        assert is_same
        wait_for(lambda: not client.exists(b"p", types.TGet(b"brief")), "the cell's expiry")


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def replace(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("pattern", "spoil", "message"),
    [
        ("*.plain", lambda path: flip(path, -5), "does not match its checksum"),
        ("*.selector", lambda path: flip(path, 3), "does not match its checksum"),
        ("*.selector", lambda path: os.truncate(path, 40), "it has 40 bytes, and should have"),
        ("*.namespace", Path.unlink, "No such file"),
        ("MANIFEST", Path.unlink, "unfinished backup"),
        ("MANIFEST", lambda path: os.truncate(path, 300), "MANIFEST is damaged"),
        ("MANIFEST", lambda path: replace(path, "=sales", "=tales"), "MANIFEST is damaged"),
        ("MANIFEST", lambda path: replace(path, "format=1", "format=2"), "has backup format 2"),
    ],
)
def test_damage_is_found_before_anything_is_restored(
    backup, cli, data_dir, pattern, spoil, message
):
    copy = shutil.copytree(backup, Path("copy"))
    spoil(max(copy.glob(pattern)))
    assert message in cli.run("restore", copy, code=1).stderr
    assert not data_dir.exists()


def test_nothing_is_overwritten(original, backup, cli, data_dir):
    assert "is not empty" in original.cli.run("backup", backup, code=1).stderr
    assert "sound" in cli.run("restore", backup, "--dry-run").stderr
    assert not data_dir.exists()
    cli.run("create", "sales", "id=integer")
    cli.run("create", "frozen", "id=integer")
    assert "exist: sales, frozen;" in cli.run("restore", backup, code=1).stderr
    assert names(cli) == ["frozen", "sales"]
    cli.run("restore", backup, "--table", "orders")
    assert "from this backup: orders" in cli.run("restore", backup, "--table=orders", code=1).stderr


def test_some_tables(original, backup, cli):
    assert '"sales"' in original.cli.run("backup", "copy", "--table", "sale", code=1).stderr
    assert not Path("copy").exists()
    original.cli.run("backup", "copy", "--table", "orders", "--table", "shop:carts")
    assert 'no table "sales"' in cli.run("restore", "copy", "--table", "sales", code=1).stderr
    restored = cli.run("restore", "copy", "--format", "csv").stdout.splitlines()
    assert [line.split(",")[0] for line in restored] == ["table", "orders", "shop:carts"]
    original.cli.run("restore", backup, "--shards", 3, code=2)


def test_a_killed_restore_is_repeated(backup, expected, contents, server, serve):
    """It is killed just after its fourth table, and so most often within a plain one."""
    with server.cli.spawn("restore", backup, stderr=subprocess.PIPE) as restore:
        next(line for line in restore.stderr if b"restored sales" in line)
        time.sleep(0.005)
        server.kill()
        restore.kill()
    server = serve()
    server.cli.run("drop", "orders")
    assert "left as they are: empty, events, sales" in server.cli.run("restore", backup).stderr
    assert contents(server) == expected
