"""etcd goes back to a snapshot while the nodes keep their directories."""

import shutil

import harness
from cluster_rig import wait_for
from cluster_traffic import Ledger
from hbase_checks import io_error

ROWS = [(b"%03d" % i, b"d", b"q", 1, b"v%d" % i) for i in range(40)]


def back_up(cluster):
    cluster.etcd.ctl("snapshot", "save", str(cluster.folder / "snapshot"))


def restore(cluster):
    for member in cluster.up:
        member.stop()
    cluster.etcd.restore(cluster.folder / "snapshot")


def test_forgotten_files_are_not_mistaken_for_new_ones(make_cluster):
    """The next load gets the serial of one that the nodes still have."""
    cluster, ledger = make_cluster(nodes=2, replicas=2), Ledger()
    prompt, late = cluster.up
    ledger.load(prompt)
    back_up(cluster)
    ledger.plan_load().run(prompt.cli)

    restore(cluster)
    prompt.restart()
    prompt.wait_until_healthy()
    ledger.verify(prompt)
    ledger.load(prompt)
    ledger.verify(prompt)
    late.restart()
    cluster.settle()
    prompt.stop()
    ledger.verify(late)

    late.stop()
    files = late.segment_files()
    (late.data / "ERAS").write_text("damaged\n")
    ports = [f"--{service}-port=0" for service in ("thrift", "http", "hbase", "hbase2")]
    refusal = harness.run("serve", "--etcd", cluster.etcd.url, "--data", late.data, *ports, code=1)
    key = "/promsel/state/registry/cluster/eras"
    assert f"etcdctl get --print-value-only {key}" in refusal.stderr
    (late.data / "ERAS").write_text(cluster.etcd.ctl("get", "--print-value-only", key))
    late.restart()
    late.wait_until_healthy()
    assert late.segment_files() == files
    ledger.verify(late)


def test_what_has_moved_since_is_found_where_it_is(make_cluster, tables_at):
    """On a node that had none of it at the time, and on one that had not joined."""
    cluster, ledger = make_cluster(nodes=2, shards=3, replicas=1), Ledger()
    first, second = cluster.up
    cluster.admin("drain", "n2", "--wait")
    ledger.load(first)
    tables_at(first).create("p", {"d": {}}, ROWS[:20])
    back_up(cluster)
    cluster.admin("drain", "n2", "--cancel")
    cluster.add()

    def has_moved(member):
        shards = {path.parent for path in member.segment_files()}
        return len(shards) == len(list(member.data.glob("cells-*"))) == 1

    wait_for(lambda: all(map(has_moved, cluster.up)), "each node to have one shard")
    tables_at(first).put("p", ROWS[20:])

    restore(cluster)
    first.restart()
    with io_error("DoNotRetryIOException", "after a restore of etcd, start every node"):
        tables_at(first).cells("p")
    second.restart()
    cluster["n3"].restart()
    cluster.wait_for_status(lambda s: s["settled"] and s["health"] == "ok", "all to be found")
    wait_for(lambda: "home again" in second.log(), "n2 to take its rows up")
    wait_for(lambda: "home again" in cluster["n3"].log(), "n3 to take its rows up")
    ledger.verify(*cluster.up)
    assert tables_at(second).cells("p") == ROWS


def test_rows_are_found_when_their_old_home_has_been_retired(make_cluster, tables_at):
    cluster = make_cluster(nodes=1, shards=2, replicas=1)
    tables_at(cluster["n1"]).create("p", {"d": {}}, ROWS)
    back_up(cluster)
    heir = cluster.add()
    cluster.admin("drain", "n1", "--wait")
    assert tables_at(heir).cells("p") == ROWS
    restore(cluster)
    shutil.rmtree(cluster["n1"].data)
    heir.restart()
    wait_for(lambda: cluster.node("n2")["cells"] == [0, 1], "the rows to be taken up")
    assert tables_at(heir).cells("p") == ROWS


def test_plain_tables_do_not_show_one_anothers_rows(make_cluster, tables_at):
    cluster = make_cluster(nodes=2, shards=2)
    prompt, late = cluster.up
    tables = tables_at(prompt)
    for name in ("kept", "emptied"):
        tables.create(name, {"d": {}}, ROWS[:20])
    back_up(cluster)
    tables.put("kept", ROWS[20:])
    tables.create("secret", {"d": {}}, ROWS)
    tables.client.disableTable(tables.name("emptied"))
    tables.client.truncateTable(tables.name("emptied"), False)
    tables.put("emptied", ROWS)
    for member in cluster.up:
        [copy] = member.data.glob("cells-*")
        wait_for(lambda c=copy: any(c.glob("*.sst")), "the old rows to be compacted away")

    restore(cluster)
    prompt.restart()
    tables = tables_at(prompt)
    for name in ("new", "newer"):
        tables.create(name, {"d": {}})
    late.restart()
    cluster.settle()
    assert tables.cells("new") == tables.cells("newer") == []
    assert tables.cells("kept") == ROWS
    with io_error("DoNotRetryIOException", "truncate or delete it"):
        tables.cells("emptied")
    tables.client.disableTable(tables.name("emptied"))
    tables.client.truncateTable(tables.name("emptied"), False)
    for name in ("new", "emptied"):
        tables.put(name, ROWS[::2])
        assert tables.cells(name) == ROWS[::2]
