"""Where online writes meet a table's past: purges, rollbacks, repeated loads and changing types."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness

ORDERS = "id,status,x\n1,pending,1\n2,pending,2\n3,done,3\n"


class Table:
    """The table t of a server of its own."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.cli = harness.Cli("--server", server.address)

    def load(self, text, *options):
        path = self.folder / "input.csv"
        path.write_text(text)
        return self.cli.json("load", "t", path, *options)

    def post(self, path, body, method="POST"):
        reply = self.server.http(method, path, body)
        assert reply.status == 200, reply.body
        return reply.json()

    def write(self, **lists):
        return self.post("/v1/tables/t/records", lists)

    def alter(self, **parts):
        return self.post("/v1/tables/t", parts, "PATCH")

    def purge(self, selector):
        report = self.post("/v1/delete", {"selector": selector, "purge": True})
        return report["deleted"], report["purged"], report["spared"]

    def records(self, *columns, **fields):
        wanted = {"columns": ["id", *columns], "order_by": ["id"], "limit": 10_000}
        return self.server.query(table="t", records=wanted, **fields)["records"]["rows"]


@pytest.fixture
def t(tmp_path):
    with harness.Server(tmp_path / "data") as server:
        yield Table(server, tmp_path)


def test_a_purge_leaves_whole_what_no_longer_matches(t):
    t.load(ORDERS, "--key=id")
    t.alter(add=[{"name": "consent", "type": "boolean"}])
    t.write(update=[{"id": 1, "consent": True}, {"id": 2, "consent": True}])
    assert t.purge("t{consent=null}") == (1, 1, 2)
    assert t.records(as_of="1") == [[1], [2]]
    t.cli.run("rollback", "t")
    assert t.records("consent") == [[1, True], [2, True]]


def test_a_purge_reads_old_writes_in_their_own_types(t):
    t.load(ORDERS, "--key=id")
    for x in (9 * 10**18, 1):
        t.write(update=[{"id": 1, "x": x}])
        t.cli.run("compact", "t")
    t.alter(widen={"x": "decimal(4)"})
    assert t.purge("t{id=2}") == (1, 1, 0)


def test_a_purge_leaves_no_key_in_any_file(t):
    # The first and last keys of each file are logged in clear, and so are recent writes.
    t.load("mail,id\nAAA-secret,1\nmiddle,2\nzzz-secret,3\n", "--key=mail", "--role=id=attribute")
    t.write(upsert=[{"mail": "new-secret", "id": 4}])

    def holders():
        files = [path for path in (t.folder / "data").rglob("*") if path.is_file()]
        return [path for path in files if b"-secret" in path.read_bytes()]

    assert holders()
    assert t.purge('t{mail=~".*secret"}') == (3, 3, 0)
    assert holders() == []


def test_a_rollback_keeps_a_column_whose_name_is_taken_again(t):
    t.load(ORDERS, "--key=id")
    t.alter(rename={"status": "old"}, add=[{"name": "status", "type": "integer"}])
    t.write(update=[{"id": 1, "status": 42}])
    t.cli.run("rollback", "t")
    assert t.records("status", "status_2")[0] == [1, "pending", 42]


def test_a_rollback_keeps_the_type_that_writes_have_used(t):
    t.load("id,note\n1,\n2,\n", "--key=id")
    t.alter(widen={"note": "text"})
    t.write(update=[{"id": 1, "note": "hi"}])
    t.cli.run("rollback", "t")
    t.write(update=[{"id": 2, "note": "ho"}])
    assert t.records("note") == [[1, "hi"], [2, "ho"]]


def test_a_load_id_outlasts_the_emptying_of_a_partition(t):
    days = "d,id\n2025-01-01,1\n2025-01-02,2\n"
    t.load(days, "--key=id", "--partition-by=d", "--load-id=L1")
    t.write(delete=[{"d": "2025-01-01", "id": 1}])
    assert t.load(days, "--load-id=L1")["unchanged"]
    assert t.records() == [[2]]


@pytest.mark.parametrize("key", [[], ["--key=id"]])
def test_a_repeated_append_is_known_after_compaction(t, key):
    more = "id,status,x\n" + "".join(f"{n},new,{n}\n" for n in range(4, 20))
    t.load(ORDERS, *key)
    t.load(more, "--append")
    t.cli.run("compact", "t")
    assert t.load(more, "--append")["unchanged"]
    assert len(t.records()) == 19


def test_a_load_is_repeated_once_a_write_has_changed_its_merged_records(t):
    t.load(ORDERS, "--key=id")
    t.write(insert=[{"id": n} for n in range(4, 20)])
    t.cli.run("compact", "t")
    t.write(delete=[{"id": n} for n in range(3, 19)])
    assert not t.load(ORDERS)["unchanged"]
    assert t.records() == [[1], [2], [3]]


def test_updates_are_limited_by_the_records_that_they_make(t):
    t.load("id,body,n\n1,a,0\n", "--key=id")
    t.write(update=[{"id": 1, "body": "x" * 30_000}])
    many = {"update": [{"id": 1, "n": n} for n in range(1, 20_000)]}
    reply = t.server.http("POST", "/v1/tables/t/records", many)
    assert (
        "none of this write was applied; send smaller batches" in reply.json()["error"]["message"]
    )
    assert t.write(update=many["update"][:100])["updated"] == 100
    assert t.records("n") == [[1, 100]]


def test_a_write_and_a_widening_that_cannot_hold_it_never_both_succeed(t):
    t.load(ORDERS, "--key=id")
    large, go = 10**17, threading.Barrier(2)

    def status(*request):
        go.wait()
        return t.server.http(*request).status

    with ThreadPoolExecutor() as pool:
        for n in range(12):
            name = f"c{n}"
            t.alter(add=[{"name": name, "type": "integer"}])
            t.write(update=[{"id": 2, name: 1}])
            widening = pool.submit(status, "PATCH", "/v1/tables/t", {"widen": {name: "decimal(9)"}})
            # A longer batch lands later in the widening.
            edits = [{"id": 3, "x": 3}] * (n * 300) + [{"id": 1, name: large}]
            is_written = status("POST", "/v1/tables/t/records", {"update": edits}) == 200
            assert is_written != (widening.result() == 200)
            assert t.records(name)[0] == [1, large if is_written else None]


def test_writers_wait_for_folds_when_memory_is_short(tmp_path):
    with harness.Server(tmp_path / "data", "--write-memory=64KiB") as server:
        t = Table(server, tmp_path)
        t.load(ORDERS, "--key=id")
        before = server.http("GET", "/v1/tables").json()["tables"][0]["bytes"]
        for n in range(6):
            t.write(upsert=[{"id": 1000 * n + i, "x": i} for i in range(10, 1000)])
        # Each batch overfills its shards, so all but the last are in segments.
        assert server.http("GET", "/v1/tables").json()["tables"][0]["bytes"] > 2 * before
        assert len(t.records()) == 3 + 6 * 990
