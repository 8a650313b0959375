"""A disk that is full or failing, and flipped bytes: errors, recovery, and `promsel verify`."""

import base64
import errno
import json
import shutil
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from random import Random

import happybase
import pytest
from Hbase_thrift import IOError as HbaseError

import harness
from cluster_rig import wait_for
from fuse import Fuse

LAYOUT = ("--key", "id", "--partition-by", "day")
SQL = "SELECT day, shop, count(*), sum(amount), sum(id), sum(items.n) FROM t GROUP BY day, shop"


def sales(day, ids=range(40), amount=1):
    records = (
        {"day": day, "id": i, "shop": f"s{i % 3}", "amount": i * amount, "items": [{"n": i}, {}]}
        for i in ids
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def load(cli, text, *args, table="t", **options):
    return cli.run("load", table, "-", *LAYOUT, *args, stdin=text, **options)


def upsert(server, number):
    record = {"day": 1, "id": number, "shop": "online", "amount": number}
    return server.http("POST", "/v1/tables/t/records", {"upsert": [record]})


@contextmanager
def hbase(server):
    port, timeout_ms = server.hbase_port, harness.TIMEOUT_S * 1000
    with closing(happybase.Connection("127.0.0.1", port, timeout_ms)) as connection:
        yield connection


def problems(cli, *args):
    outcome = cli.run("verify", *args, "--format=json", code=None)
    found = outcome.json()["problems"]
    assert outcome.returncode == (1 if found else 0), outcome
    return found


def flip(path, at, bits=1):
    with path.open("r+b") as file:
        file.seek(at)
        (byte,) = file.read(1)
        file.seek(at)
        file.write(bytes([byte ^ bits]))


class Changes:
    """Makes every kind of change, and knows which must be there and which may be."""

    def __init__(self, server):
        self.server, self.serial = server, 1000
        self.acknowledged, self.doubted, self.n_failed = set(), set(), 0

    def note(self, key, has_worked, message):
        if has_worked:
            self.acknowledged.add(key)
            return
        self.n_failed += 1
        assert "No space left" in message or "Input/output error" in message or "space" in message
        if "may have been applied" in message or "may yet take effect" in message:
            self.doubted.add(key)

    def make(self):
        n = self.serial = self.serial + 1
        outcome = load(self.server.cli, sales(n, [n]), code=None)
        self.note(("load", n), outcome.returncode == 0, outcome.stderr)
        reply = upsert(self.server, n)
        self.note(("write", n), reply.status == 200, reply.body.decode())
        try:
            with hbase(self.server) as connection:
                connection.table("p").put(b"%d" % n, {b"f:a": b"v"})
            self.note(("put", n), True, "")
        except HbaseError as failure:
            self.note(("put", n), False, str(failure))
        self.n_failed += self.server.http("POST", "/v1/tables/t/compact").status != 200

    def check(self):
        rows = self.server.query("t{id>1000}", group_by=["day", "id"], no_cache=True)["rows"]
        found = {("write" if day == 1 else "load", n) for day, n, *_ in rows}
        with hbase(self.server) as connection:
            found |= {("put", int(key)) for key, _ in connection.table("p").scan()}
        assert self.acknowledged <= found <= self.acknowledged | self.doubted


@pytest.fixture
def fuse(tmp_path):
    return Fuse(tmp_path)


def prepare(server):
    load(server.cli, sales(1))
    assert upsert(server, 500).status == 200
    with hbase(server) as connection:
        connection.create_table("p", {"f": {}})


@pytest.mark.parametrize(("call", "code"), [("write", errno.ENOSPC), ("sync", errno.EIO)])
def test_changes_fail_cleanly_and_resume_without_a_restart(serve, fuse, data_dir, call, code):
    server = serve("--shards", 1, env=fuse.env)
    prepare(server)
    changes = Changes(server)
    for part in (data_dir, "/cells-", "/shard-000/MANIFEST", "/catalog/0", ".log", ".sst"):
        with fuse.failing(call, code, part):
            changes.n_failed = 0
            changes.make()
            changes.check()
            assert changes.n_failed > 0, part
        changes.n_failed = 0
        changes.make()
        assert changes.n_failed == 0, part
        changes.check()
    with fuse.failing(call, code, "/shard-000/MANIFEST"):
        changes.make()
        server.kill()
    changes.server = serve()
    changes.check()
    assert problems(changes.server.cli) == []


def test_a_start_on_a_full_disk_is_a_clear_error(fuse, data_dir):
    cli = harness.Cli("--data", data_dir, fuse.env)
    load(cli, sales(1))
    with fuse.failing("write", errno.ENOSPC, data_dir):
        assert "No space left" in load(cli, sales(2), code=1).stderr
        assert cli.rows("t{}") == [[40]]
    load(cli, sales(2))


def test_reads_go_on_while_databases_are_opened_again(serve, fuse, data_dir):
    server = serve("--shards", 1, env=fuse.env)
    prepare(server)
    changes, is_done = Changes(server), False

    def read():
        with hbase(server) as connection:
            while not is_done:
                assert connection.table("p").row(b"absent") == {}
                assert server.query("t{id<=500, day=1}", no_cache=True)["rows"] == [[41]]

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            for _ in range(3):
                with fuse.failing("write", errno.EIO, data_dir):
                    changes.make()
                wait_for(lambda: upsert(server, 500).status == 200, "writes to resume")
        finally:
            is_done = True
        reading.result()
    changes.check()


@pytest.mark.parametrize("part", [".sst", "/cells-000/MANIFEST"])
def test_a_purge_that_leaves_traces_says_so(serve, fuse, data_dir, part):
    server = serve("--shards", 1, env=fuse.env)
    prepare(server)
    secret = {"day": 1, "id": 7, "shop": "a very private shop"}
    assert server.http("POST", "/v1/tables/t/records", {"upsert": [secret]}).status == 200
    with fuse.failing("write", errno.ENOSPC, part):
        assert server.cli.run("delete", "t{id=7}", "--purge", code=None).returncode != 0
    server.cli.run("delete", "t{id=7}", "--purge")
    server.stop()
    assert not [path for path in data_dir.glob("*/*.*") if b"very private" in path.read_bytes()]


def fill(server):
    """Leaves segments, masks, and cells and a journal both in files and in logs."""
    prepare(server)
    load(server.cli, sales(2))
    load(server.cli, sales(2, range(5), amount=7), "--append")
    with hbase(server) as connection:
        for number in range(20):
            connection.table("p").put(b"%d" % number, {b"f:a": b"v%d" % number, b"f:b": b"w"})
            assert upsert(server, 600 + number).status == 200
            if number == 10:
                server.cli.run("delete", "t{id=39}", "--purge")


def kind_of(path):
    folder = path.parent.name.partition("-")[0]
    return (folder, path.suffix or path.name.partition("-")[0])


def answers(data):
    """What the selector table and the plain one hold; None for one that gives an error."""
    outcome = harness.Cli("--data", data).run("sql", SQL, "--format=csv", code=None)
    records = sorted(outcome.stdout.splitlines()) if outcome.returncode == 0 else None
    try:
        server = harness.Server(data)
    except AssertionError as failure:
        assert "promsel: " in str(failure)
        assert "Assertion" not in str(failure), "it must refuse to start, and not abort"
        return records, None
    with server, hbase(server) as connection, suppress(HbaseError):
        return records, list(connection.table("p").scan())
    return records, None


def test_a_flipped_byte_is_reported_or_harmless(serve, data_dir, tmp_path, seed, rounds):
    server = serve("--shards", 1)
    fill(server)
    server.kill()
    copy = tmp_path / "copy"
    right = answers(shutil.copytree(data_dir, copy))
    assert None not in right
    kinds = {}
    for path in sorted(data_dir.rglob("*")):
        if path.is_file() and path.stat().st_size > 0 and not path.name.startswith("LOG"):
            kinds.setdefault(kind_of(path), []).append(path)
    random, reported = Random(seed), Counter()
    for kind, paths in kinds.items():
        for _ in range(rounds * (4 if kind[1] in (".sst", ".log", "MANIFEST") else 1)):
            shutil.rmtree(copy)
            shutil.copytree(data_dir, copy)
            path = copy / random.choice(paths).relative_to(data_dir)
            place = (path, random.randrange(path.stat().st_size), 1 << random.randrange(8))
            flip(*place)
            found = problems(harness.Cli("--data", copy))
            reported[kind] += bool(found)
            for got, wanted in zip(answers(copy), right, strict=True):
                assert got == wanted or (got is None and found), place
    assert all(reported[folder, ".sst"] for folder in ("shard", "catalog", "cells")), reported
    assert reported["cells", ".log"]


def last_record(path):
    content, at = path.read_bytes(), 0
    while (end := at + 7 + struct.unpack_from("<H", content, at + 4)[0]) < len(content):
        at = end
    return at


def test_damage_that_looks_like_an_earlier_state_is_refused(serve, cli, data_dir):
    server = serve("--shards", 1)
    fill(server)
    server.kill()
    (log,), (manifest,) = data_dir.glob("cells-*/*.log"), data_dir.glob("catalog/MANIFEST*")
    marker = data_dir / "FORMAT"
    places = [(marker, marker.read_text().index("=5") + 1, 4)]
    for path in (log, manifest):
        places += [(path, last_record(path) + 5, 0x40), (path, last_record(path) + 6, 4)]
    for place in places:
        flip(*place)
        assert problems(cli), place
        cli.run("sql", SQL, code=1)
        flip(*place)
    assert problems(cli) == []


@pytest.mark.parametrize("at", [10, -1])
def test_verify_reads_past_caches_and_its_remedy_works(serve, data_dir, at):
    server = serve("--shards", 1)
    load(server.cli, sales(1), table="other")
    load(server.cli, sales(1))
    older = set(data_dir.glob("shard-*/*.sst"))
    load(server.cli, sales(2))
    right = sorted(server.cli.json("sql", SQL)["rows"])
    victim = max(set(data_dir.glob("shard-*/*.sst")) - older)
    flip(victim, at % victim.stat().st_size)
    (problem,) = problems(server.cli)
    assert [problem[key] for key in ("node", "table", "versions", "partitions", "file")] == [
        None, "t", [2], ["2"], str(victim),
    ]  # fmt: skip
    assert "roll back to version 1" in problem["remedy"]
    assert problem["remedy"] in server.cli.run("verify", "t", code=1).stdout
    assert len(server.cli.run("verify", "--format=csv", code=1).stdout.splitlines()) == 2
    assert problems(server.cli, "other") == []
    assert "unknown table" in server.cli.run("verify", "absent", code=1).stderr
    server.stop()

    cli = harness.Cli("--data", data_dir)
    load(cli, sales(2), "--load-id", "again")
    assert sorted(cli.json("sql", SQL)["rows"]) == right
    assert [p["remedy"].startswith("only the past") for p in problems(cli)] == [True]


def test_verify_names_the_plain_table_with_damaged_cells(serve, data_dir):
    server = serve("--shards", 1)
    with hbase(server) as connection:
        connection.create_table("p", {"f": {}})
        for number in range(50):
            connection.table("p").put(b"%d" % number, {b"f:a": Random(number).randbytes(1000)})
    server.stop()
    server = serve()
    (path,) = data_dir.glob("cells-*/*.sst")
    flip(path, path.stat().st_size // 2)
    for args in ((), ("p",)):
        assert [(p["table"], p["remedy"]) for p in problems(server.cli, *args)] == [
            ("p", "restore a backup")
        ]


def test_verify_finds_nothing_in_a_sound_segment_of_several_blocks(cli):
    random = Random(1)
    rows = (
        f"{i},s{random.randrange(3000)},{i % 2},{'a|b|a' if i % 7 else ''},"
        f"{i if i % 97 == 0 else ''},"
        f"{random.randrange(10**12) if i % 5 else ''},{random.random():e}\n"
        for i in range(70_000)
    )
    text = "id,shop,odd,tags,rare,amount,share\n" + "".join(rows)
    cli.run("load", "t", "-", "--shards=1", "--key=id", "--multi=tags", stdin=text)
    assert cli.json("verify") == {"nodes": 1, "segments": 1, "entries": 0, "problems": []}


def test_a_cluster_is_checked_whole_and_refuses_a_newer_format(make_cluster):
    cluster = make_cluster(nodes=2, shards=1, replicas=2)
    first, second = cluster.up
    load(first.cli, sales(1))
    assert first.cli.json("verify") == {"nodes": 2, "segments": 2, "entries": 0, "problems": []}
    for member in (first, second):
        flip(member.segment_files()[0], 10)
        (problem,) = problems(first.cli)
        assert (problem["node"], problem["versions"]) == (member.name, [1])
        wait_for(lambda m=member: "has been copied anew" in m.log(), "the file to be mended")
    assert problems(first.cli) == []
    second.kill()
    (problem,) = problems(first.cli)
    assert (problem["node"], "was not checked" in problem["problem"]) == ("n2", True)

    first.stop()
    key = base64.b64encode(b"/promsel/state/registry/format").decode()
    (entry,) = cluster.etcd.post("/v3/kv/range", {"key": key})["kvs"]
    assert base64.b64decode(entry["value"]) == struct.pack("<I", 5)
    newer = base64.b64encode(struct.pack("<I", 6)).decode()
    cluster.etcd.post("/v3/kv/put", {"key": key, "value": newer})
    with pytest.raises(AssertionError, match="have format 6, and this release reads up to 5"):
        first.restart()
