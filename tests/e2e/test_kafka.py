"""Writes that are replicated through Kafka: what each replica ends up with, whatever befalls it."""

import errno
import random
import shutil
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import happybase
from thrift.Thrift import TException

import harness
from cluster_rig import wait_for
from fuse import Fuse
from hbase_checks import io_error
from import_rig import in_order

T = b"t"
ROWS = [(b"%03d" % i, b"d", b"q", 1, b"v%d" % i) for i in range(40)]
MORE_ROWS = [(b"m" + row, *rest) for row, *rest in ROWS]


def add_one(tables, row, request_id=None):
    attributes = request_id and {b"promsel.request_id": request_id}
    column = tables.types.TColumnIncrement(b"d", b"n", 1)
    result = tables.client.increment(T, tables.types.TIncrement(row, [column], attributes))
    return struct.unpack(">q", result.columnValues[0].value)[0]


def eventually(method, *arguments):
    """Its result, once it no longer fails."""
    results = []

    def attempt():
        try:
            results.append(method(*arguments))
        except TException:
            return False
        return True

    wait_for(attempt, f"{method.__name__} to succeed")
    return results[0]


def create_sales(member):
    columns = [{"name": "id", "type": "integer"}, {"name": "buyer", "type": "text"}]
    return member.http("PUT", "/v1/tables/sales", {"columns": columns, "key": ["id"]})


def sell(member, ids, buyer="anyone", **fields):
    body = {"insert": [{"id": number, "buyer": buyer} for number in ids], **fields}
    return member.http("POST", "/v1/tables/sales/records", body)


def sold(member, **fields):
    wanted = {"columns": ["id"], "order_by": ["id"], "limit": 1000}
    return [
        row[0] for row in member.query(table="sales", records=wanted, **fields)["records"]["rows"]
    ]


def files_with(folder, text):
    return [path for path in folder.glob("cells-*/*") if text in path.read_bytes()]


def verify(cluster, n_replicas=2):
    status = cluster.admin("status", "--verify", "--format", "json").json()
    assert status["identical"]
    assert {len(shard["digests"]) for shard in status["shard_map"]} == {n_replicas}
    return status


def await_problem(cluster, text):
    return cluster.wait_for_status(lambda status: text in str(status["problems"]), text)


def test_replicas_agree_on_everything_that_they_apply(make_cluster, kafka, tables_at, seed):
    cluster = make_cluster(nodes=2, shards=2, kafka=kafka.address)
    first, second = clients = [tables_at(member) for member in cluster.up]
    types, draw = first.types, random.Random(seed)
    first.create("t", {"d": {"maxVersions": 2}, "brief": {"timeToLive": 1}}, ROWS)
    assert second.cells("t") == ROWS

    with ThreadPoolExecutor() as pool:
        counts = pool.map(lambda tables: [add_one(tables, b"n") for _ in range(40)], clients)
    assert sorted(count for each in counts for count in each) == list(range(1, 81))
    assert [add_one(tables, b"n", b"once") for tables in clients * 2] == [81] * 4
    claim = types.TPut(b"lock", [types.TColumnValue(b"d", b"q", b"mine")])
    assert [c.client.checkAndPut(T, b"lock", b"d", b"q", None, claim) for c in clients] == [1, 0]

    first.put("t", [(b"text", b"d", b"n", 1, b"no number")])
    with io_error("DoNotRetryIOException", "Field is not a long"):
        add_one(second, b"text")

    def write_packs():
        for _ in range(60):
            family = draw.choice([b"d", b"brief"])
            cells = [types.TColumnValue(family, b"%d" % q, b"x") for q in draw.sample(range(9), 3)]
            first.client.put(T, types.TPut(b"busy%d" % draw.randrange(2), cells))

    write_packs()
    cluster["n2"].restart()
    write_packs()
    first.client.deleteMultiple(
        T, [types.TDelete(row, [types.TColumn(b"d", b"q")], deleteType=0) for row, *_ in ROWS[:9]]
    )
    assert [cell for cell in first.cells("t") if cell in ROWS] == ROWS[9:]

    first.create("gone", {"d": {}}, ROWS)
    first.client.disableTable(first.name("gone"))
    first.client.deleteTable(first.name("gone"))
    cluster.settle()
    verify(cluster)


def test_sweeps_go_through_the_log_and_a_stray_row_is_found(
    make_cluster, kafka, tables_at, idl1, server
):
    cluster = make_cluster(nodes=2, shards=1, kafka=kafka.address)
    tables = tables_at(cluster["n1"])
    tables.create("t", {"d": {}})
    types = tables.types
    tables.client.deleteSingle(T, types.TDelete(b"r", timestamp=5))
    cell = (b"r", b"d", b"q", 1, b"hidden while the marker lasts")

    def is_shown():
        tables.put("t", [cell])
        return tables.cells("t") == [cell]

    assert not is_shown()
    with harness.thrift_client(idl1, cluster["n2"].hbase_port) as client:
        client.majorCompact(T)
    wait_for(is_shown, "the marker to go")
    assert tables_at(cluster["n2"]).cells("t") == [cell]
    verify(cluster)

    tables_at(server).create("t", {"d": {}}, ROWS)
    server.stop()
    cluster["n2"].stop()
    [copy] = cluster["n2"].data.glob("cells-*")
    shutil.rmtree(copy)
    shutil.copytree(server.data / "cells-000", copy)
    cluster["n2"].restart()
    assert not cluster.admin("status", "--verify", "--format", "json", code=1).json()["identical"]


def test_a_call_larger_than_a_record(make_cluster, kafka, tables_at, seed):
    cluster = make_cluster(nodes=2, shards=1, kafka=kafka.address)
    tables, draw = tables_at(cluster["n1"]), random.Random(seed)
    tables.create("t", {"d": {}})
    cells = [(b"r", b"d", b"%d" % i, 1, draw.randbytes(9 << 20)) for i in range(4)]
    values = [tables.types.TColumnValue(f, q, value, time) for _, f, q, time, value in cells]
    tables.client.put(T, tables.types.TPut(b"r", values))
    assert tables_at(cluster["n2"]).cells("t") == cells


def test_replicas_fail_over_refill_and_move(make_cluster, kafka, tables_at):
    cluster = make_cluster(nodes=2, shards=2, kafka=kafka.address)
    tables = tables_at(cluster.add(role="coordinator"))
    tables.create("t", {"d": {}}, ROWS)
    topic = cluster.settle()["topic"]

    with cluster["n1"].frozen():
        tables.put("t", MORE_ROWS)
        assert add_one(tables, b"n") == 1
    cluster["n2"].wipe()
    assert eventually(add_one, tables, b"n", b"second") == 2
    for shard in range(2):
        kafka.trim(topic, shard)
    cluster["n2"].restart()
    cluster.add()
    cluster.admin("drain", "n1", "--wait")
    wait_for(lambda: not list(cluster["n1"].data.glob("cells-*")), "the old copies to go")
    cluster["n1"].stop()
    cluster.admin("remove", "n1")
    assert add_one(tables, b"n", b"second") == 2
    assert tables.cells("t")[:-1] == ROWS + MORE_ROWS
    verify(cluster)


def test_a_trimmed_log_is_never_skipped(make_cluster, kafka, tables_at):
    cluster = make_cluster(nodes=2, shards=1, kafka=kafka.address)
    ahead, behind = cluster.up
    tables_at(ahead).create("t", {"d": {}}, ROWS)
    topic = cluster.settle()["topic"]
    behind.stop()
    tables_at(ahead).put("t", MORE_ROWS)
    ahead.stop()
    kafka.trim(topic, 0)

    behind.restart()
    assert await_problem(cluster, "trimmed log")["health"] == "degraded"
    tables = tables_at(behind)
    with io_error("IOException", "trimmed past", can_retry=True):
        tables.cells("t")
    assert "n1 may have writes" in cluster.admin("restart-log", code=1).stderr
    ahead.restart()
    cluster.settle()
    ahead.stop()
    assert tables.cells("t") == ROWS + MORE_ROWS


def test_a_lost_topic_is_noticed_and_restarted_from_the_furthest(make_cluster, kafka, tables_at):
    cluster = make_cluster(nodes=2, shards=1, kafka=kafka.address)
    behind, ahead = cluster.up
    tables = tables_at(ahead)
    tables.create("t", {"d": {}}, ROWS)
    topic = cluster.settle()["topic"]
    assert "nothing changed" in cluster.admin("restart-log").stdout
    behind.stop()
    tables.put("t", MORE_ROWS)
    kafka.delete(topic)
    behind.restart()
    await_problem(cluster, "n1 finds no topic")
    await_problem(cluster, "n2 finds no topic")
    with io_error("IOException", "lacks the topic", can_retry=True):
        tables.cells("t")

    with kafka.frozen():
        time.sleep(4)  # for look-ups to time out, which must not pass for a topic that is there
        assert "starts afresh" in cluster.admin("restart-log").stdout
    cluster.settle()
    assert add_one(tables, b"n") == 1
    assert tables_at(behind).cells("t")[:-1] == ROWS + MORE_ROWS

    with behind.frozen(), ahead.frozen():
        kafka.delete(topic)
        kafka.create(topic, 1)
    await_problem(cluster, "Kafka has lost or changed records")
    with io_error("IOException", "restart-log", can_retry=True):
        add_one(tables, b"n")


def test_turning_kafka_on_keeps_the_rows_and_binds_every_member(make_cluster, kafka, tables_at):
    cluster = make_cluster(nodes=2, shards=2)
    tables = tables_at(cluster["n1"])
    tables.create("t", {"d": {}}, ROWS)
    create_sales(cluster["n1"])
    assert b"--kafka" in sell(cluster["n1"], [1]).body
    assert "--kafka" in cluster.admin("status", "--verify", code=1).stderr
    assert [add_one(tables, b"n", b"first") for _ in range(2)] == [1, 1]

    cluster.add("--kafka", kafka.address, role="coordinator")
    count = 1

    def writes_until_replicated(status):
        nonlocal count
        count += 1
        assert eventually(add_one, tables, b"n", b"%d" % count) == count
        return status.get("kafka") == kafka.address and status["settled"]

    cluster.wait_for_status(writes_until_replicated, "the rows to be replicated")
    assert sell(cluster["n1"], [1]).status == 200
    verify(cluster)
    cluster["n2"].kill()
    assert sold(cluster["n1"]) == [1]
    assert add_one(tables, b"n", b"first") == 1
    assert in_order(tables.cells("t")[:-1]) == ROWS


def test_while_kafka_is_down(make_cluster, kafka, tables_at, tmp_path):
    cluster = make_cluster(nodes=2, shards=2, kafka=kafka.address)
    tables = tables_at(cluster["n1"])
    tables.create("t", {"d": {}}, ROWS)
    create_sales(cluster["n1"])
    assert sell(cluster["n1"], range(9)).status == 200
    assert sold(cluster["n2"]) == list(range(9))
    cluster.settle()
    (tmp_path / "a.csv").write_text("color,price\nred,1\n")

    with kafka.frozen():
        cluster["n2"].restart()
        cluster["n2"].wait_until_healthy()
        harness.run("load", "loaded", tmp_path / "a.csv", "--server", cluster["n2"].address)
        assert cluster["n2"].query(table="loaded", records={"limit": 9})["records"]["rows"] == [
            ["red", 1]
        ]
        await_problem(cluster, "n1 cannot read the log")
        for call in (lambda: tables.cells("t"), lambda: add_one(tables, b"n")):
            with io_error("IOException", "does not answer", can_retry=True):
                call()
        refused = cluster["n1"].http("POST", "/v1/query", {"table": "sales"})
        assert refused.status == 503 and b"Kafka" in refused.body
        assert sold(cluster["n1"], allow_stale=True) == list(range(9))
    assert eventually(add_one, tables, b"n", b"after") == 1


def test_a_purge_trims_the_log_and_reaches_a_replica_that_was_down(make_cluster, kafka):
    cluster = make_cluster(nodes=2, shards=1, kafka=kafka.address)
    staying, absent = cluster.up
    create_sales(staying)
    assert sell(staying, range(5), request_id="a").json()["inserted"] == 5
    assert sell(absent, range(5), request_id="a").json()["repeated"]
    sell(staying, [5], "Zebedee")
    assert sold(absent) == list(range(6))
    topic = cluster.settle()["topic"]
    absent.stop()
    assert files_with(absent.data, b"Zebedee")
    written = kafka.offsets(topic, 0)

    purge = staying.http(
        "POST", "/v1/delete", {"selector": 'sales{buyer="Zebedee"}', "purge": True}
    )
    assert purge.status == 200, purge.body
    assert kafka.offsets(topic, 0).start >= written.stop
    absent.restart()
    cluster.settle()
    verify(cluster)
    for member in cluster.up:
        assert sold(member) == list(range(5))
    for member in cluster.up:
        member.stop()
        assert not files_with(member.data, b"Zebedee")


def test_without_kafka_a_lost_home_is_an_error(make_cluster):
    cluster = make_cluster(nodes=2, shards=2, replicas=1)
    staying, leaving = cluster.up
    create_sales(staying)
    assert sell(staying, range(20)).status == 200
    assert sold(leaving) == list(range(20))

    def failure():
        reply = staying.http("POST", "/v1/query", {"table": "sales"})
        assert reply.status != 200
        return reply.body.decode()

    leaving.wipe()
    leaving.restart()
    assert "no longer has" in failure()
    leaving.stop()
    assert "online writes" in cluster.admin("remove", "n2", "--force").stderr
    cluster.wait_for_status(lambda status: status["nodes"][0]["cells"] == [0, 1], "a new home")
    assert "drop the table" in failure()
    harness.run("drop", "sales", "--server", staying.address)
    create_sales(staying)
    assert sell(staying, range(9)).status == 200
    assert sold(staying) == list(range(9))


def test_a_replica_whose_disk_was_full_ends_identical(make_cluster, kafka, tmp_path):
    fuse = Fuse(tmp_path)
    cluster = make_cluster(nodes=2, shards=1, replicas=2, kafka=kafka.address, env=fuse.env)
    first, second = cluster.up
    with closing(happybase.Connection("127.0.0.1", first.hbase_port)) as connection:
        connection.create_table("p", {"f": {}})
        cluster.settle()
        table = connection.table("p")
        with fuse.failing("write", errno.ENOSPC, second.data):
            table.put(b"during", {b"f:a": b"v"})
            wait_for(lambda: "No space left" in second.log(), "the replica to fail")
        table.put(b"after", {b"f:a": b"v"})
    cluster.settle()
    cluster.admin("status", "--verify")
    report = second.cli.json("verify")
    assert (report["nodes"], report["entries"] > 0) == (2, True)
