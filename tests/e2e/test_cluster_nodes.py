"""Nodes that come, go, lose their files or lag, and what queries make of them."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import harness
from cluster_rig import Cluster, reserve_port, wait_for
from cluster_traffic import QUESTIONS, Ledger, steady_traffic
from thrift_wire import Relay


@pytest.fixture
def ledger(seed):
    return Ledger(seed)


def assert_only_assigned_shards_keep_files(cluster):
    for node in cluster.settle()["nodes"]:
        member = cluster[node["name"]]

        def are_others_empty(member=member, assigned=node["assigned"]):
            return {int(f.parent.name[-3:]) for f in member.segment_files()} == set(assigned)

        if member.is_running:
            wait_for(are_others_empty, f"{member} to have the files of just {node['assigned']}")


def test_a_wiped_directory_refills(make_cluster, ledger):
    cluster = make_cluster(nodes=2, replicas=2)
    ledger.load(cluster["n1"])
    ledger.load(cluster["n2"], append=True)
    for wiped, source in [cluster.up, cluster.up[::-1]]:
        wiped.wipe()
        wiped.restart()
        wiped.wait_until_healthy()
        source.stop()
        ledger.verify(wiped)
        source.restart()
        cluster.settle()


def test_a_returning_node_is_healthy_only_once_it_has_caught_up(make_cluster, ledger):
    cluster = make_cluster(nodes=0, replicas=2)
    late = cluster.add()
    source, proxy = cluster.add_behind_proxy()
    cluster.settle()
    ledger.load(late)
    late.stop()
    ledger.load(source)
    ledger.load(source, append=True)

    with proxy.holding():
        late.restart()

        def has_counted_its_gaps():
            assert not late.is_healthy()
            return cluster.node("n1")["missing_files"] > 0

        wait_for(has_counted_its_gaps, "the status to show missing files")
        node = cluster.node("n1")
        assert (node["state"], node["serving"], late.is_healthy()) == ("catching-up", [], False)
    late.wait_until_healthy()
    source.kill()
    ledger.verify(late)


def test_adding_draining_and_losing_a_node_under_load(make_cluster, ledger):
    cluster = make_cluster(nodes=3, shards=8, replicas=2, repair_after="2s")
    with steady_traffic(cluster, ledger) as traffic:
        cluster.add()
        assert [len(node["serving"]) for node in cluster.settle()["nodes"]] == [4, 4, 4, 4]
        assert_only_assigned_shards_keep_files(cluster)
        traffic.await_change()

        cluster.admin("drain", "n1", "--wait")
        node = cluster.node("n1")
        assert (node["state"], node["serving"]) == ("drained", [])
        assert_only_assigned_shards_keep_files(cluster)
        traffic.await_change()
        assert traffic.failed_changes == []
        with traffic.sparing(cluster["n1"]):
            cluster["n1"].stop()
        cluster.admin("remove", "n1")
        assert cluster.node("n1") is None

        with traffic.sparing(cluster["n2"]):
            cluster["n2"].kill()
        status = cluster.settle()
        assert all(sorted(shard["serving"]) == ["n3", "n4"] for shard in status["shard_map"])
        assert status["health"] == "ok"
        traffic.await_change()
    cluster["n3"].kill()
    ledger.verify(cluster["n4"])


def test_the_only_copy_of_a_shard_moves_under_load(make_cluster, ledger):
    cluster = make_cluster(nodes=1, replicas=1)
    with steady_traffic(cluster, ledger) as traffic:
        cluster.add()
        cluster.settle()
        traffic.await_change()
        cluster.admin("drain", "n1", "--wait")
        traffic.await_change()
    assert traffic.failed_changes == []
    cluster["n1"].kill()
    ledger.verify(cluster["n2"])


def test_a_load_outlasts_the_move_of_its_shards(make_cluster, ledger, idl):
    cluster = make_cluster(nodes=1, replicas=1)
    ledger.load(cluster["n1"])
    change, moves = ledger.plan_load(append=True), []

    def move_before_publishing(method, request):
        if method == "add_segment" and not moves:
            moves.append(cluster.add())
            cluster.admin("drain", "n1", "--wait")
        return False

    with Relay(idl, cluster["n1"], move_before_publishing) as relay:
        ledger.record(change, change.run(relay.cli).json()["version"])
    cluster["n1"].stop()
    ledger.verify(*moves)


def test_the_files_of_dropped_tables_and_aborted_loads_are_freed(make_cluster, ledger, idl):
    cluster = make_cluster(args=("--load-lease", "2s"))
    coordinator = cluster.add(role="coordinator")
    ledger.load(coordinator)

    def files():
        staged = (path for m in cluster.up for path in m.data.glob("staging/**/*.*"))
        return {*staged, *(path for member in cluster.up for path in member.segment_files())}

    kept = {path for member in cluster.up for path in member.segment_files()}
    Ledger(table="dropped").load(cluster["n1"])
    assert files() > kept
    cluster["n2"].cli.run("drop", "dropped")

    change = ledger.plan_load()
    refused = coordinator.cli.run(*change.arguments, "--expect=count=1", stdin=change.stdin, code=1)
    assert "600" in refused.stderr

    def kill_the_loader(method, request):
        if method == "add_segment":
            loader.kill()
        return False

    with Relay(idl, cluster["n3"], kill_the_loader) as relay:
        loader = relay.cli.spawn(*change.arguments, stdin=subprocess.PIPE)
        loader.communicate(change.stdin.encode())
    assert loader.returncode == -9

    wait_for(lambda: files() == kept, "the files to be freed")
    ledger.verify(*cluster.up)


def damage(member):
    """Changes a byte in the first block of each of its files, which leaves them fit to open."""
    for path in member.segment_files():
        with path.open("r+b") as file:
            byte = file.read(21)[20]
            file.seek(20)
            file.write(bytes([byte ^ 0x55]))


def test_a_query_that_meets_a_damaged_file_goes_elsewhere_and_has_it_mended(make_cluster, ledger):
    cluster = make_cluster(nodes=2, replicas=2)
    ledger.load(cluster["n2"])
    cluster["n1"].stop()
    damage(cluster["n1"])
    cluster["n1"].restart()
    cluster.settle()
    ledger.verify(*cluster.up)
    wait_for(lambda: "has been copied anew" in cluster["n1"].log(), "a file to be mended")

    def needs_no_retry():
        answers = [ledger.ask(cluster["n1"], question, explain=True) for question in QUESTIONS]
        for answer in answers:
            ledger.check(answer)
        return all("retries 0," in answer.reply["plan"] for answer in answers)

    wait_for(needs_no_retry, "the others to be mended")


def test_a_mend_that_fails_is_reported_and_tried_again(make_cluster, ledger):
    cluster = make_cluster(nodes=2, shards=1, replicas=2)
    damaged, sound = cluster.up
    ledger.load(sound)
    for member in cluster.up:
        member.stop()
    damage(damaged)
    damaged.restart()
    damaged.wait_until_healthy()
    assert any(ledger.ask(damaged, question).status != 200 for question in QUESTIONS)
    cluster.wait_for_status(lambda s: "n1 has damaged files" in str(s["problems"]), "a report")
    assert cluster.node("n1")["missing_files"] == 1

    sound.restart()
    cluster.wait_for_status(lambda status: status["health"] == "ok", "the file to be mended")
    assert cluster.node("n1")["missing_files"] == 0
    sound.kill()
    ledger.verify(damaged)


def test_a_shard_that_cannot_be_opened_is_copied_again_as_advised(make_cluster, ledger, tmp_path):
    cluster = make_cluster(nodes=2, shards=1, replicas=2)
    member = cluster["n1"]
    ledger.load(member)
    member.stop()
    member.segment_files()[0].unlink()
    message = refusal(cluster, member.data)
    assert "move that folder out" in message and "load the data again" not in message
    shutil.move(member.data / "shard-000", tmp_path / "aside")
    member.restart()
    member.wait_until_healthy()
    cluster["n2"].kill()
    ledger.verify(member)


def test_a_lost_file_of_an_older_version_fails_only_reads_of_that(make_cluster, ledger):
    cluster = make_cluster(nodes=2, shards=2, replicas=2)
    away, survivor = cluster.up
    ledger.load(away)
    survivor.stop()
    ledger.load(away)
    away.stop()
    survivor.restart()
    status = cluster.wait_for_status(lambda s: "version 2 of t" in str(s["problems"]), "the loss")
    assert status["health"] == "unavailable" and not survivor.is_healthy()
    assert "version 2 of t" in survivor.log()

    ledger.load(survivor)
    survivor.wait_until_healthy()
    newcomer = cluster.add()
    assert cluster.settle()["health"] == "ok"
    for member in (survivor, newcomer):
        ledger.check(ledger.ask(member))
        ledger.check(ledger.ask(member, as_of=1))
        assert ledger.ask(member, as_of=2).reply["error"]["code"] == "unavailable"
    assert "only copy of version 2 of t" in cluster.admin("remove", "n1", code=1).stderr

    away.restart()
    cluster.wait_for_status(lambda s: s["settled"] and not s["problems"], "the files to be found")
    away.stop()
    ledger.verify(newcomer)


def test_a_damaged_file_is_not_copied(make_cluster, ledger):
    cluster = make_cluster(nodes=3, shards=2, replicas=3)
    damaged, sound, empty = cluster.up
    ledger.load(sound)
    for member in cluster.up:
        member.stop()
    damage(damaged)
    empty.wipe()
    damaged.restart()
    empty.restart()
    wait_for(lambda: re.search("checksum|damaged", empty.log() + damaged.log()), "a complaint")
    assert not empty.is_healthy()

    sound.restart()
    empty.wait_until_healthy()
    damaged.kill()
    sound.kill()
    ledger.verify(empty)


def explain(member):
    """The figures of the plan's line about the cluster, by their names."""
    outcome = member.cli.run("query", "t{amount>5}", "--by", "seller", "--explain")
    line = re.search(r"cluster: .*", outcome.stdout + outcome.stderr)[0]
    return {name: int(number) for name, number in re.findall(r"(\w+) (\d+)", line)}


def test_a_shard_without_a_replica_is_named(make_cluster, ledger):
    """And without waiting for the query's deadline, which is an hour away."""
    cluster = make_cluster(nodes=3, replicas=2, args=("--timeout", "1h"))
    ledger.load(cluster["n1"])
    survivor, *others = cluster.up
    lost = sorted(set(range(6)) - set(cluster.node("n1")["serving"]))

    def assert_named():
        answer = ledger.ask(survivor)
        assert (answer.status, answer.reply["error"]["code"]) == (503, "unavailable")
        named = re.search(r"shards? (\d+(,\d+)*)", answer.reply["error"]["message"])[1]
        assert named == ",".join(map(str, lost)), answer

    with others[0].frozen(), others[1].frozen():
        assert_named()
    cluster.settle()
    ledger.verify(survivor)

    for member in others:
        member.kill()
    assert_named()
    cluster.wait_for_status(lambda status: status["health"] == "unavailable", "the status to tell")
    assert_named()
    assert "shard" in survivor.cli.run("query", "t{amount>5}", code=75).stderr
    assert "shard" in ledger.plan_load().run(survivor.cli, code=75).stderr

    others[0].restart()
    others[0].wait_until_healthy()
    ledger.verify(*cluster.up)


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A coordinator, a proxy before each of two nodes that hold everything, and their ledger."""
    with Cluster(tmp_path_factory.mktemp("proxied"), nodes=0, replicas=2) as cluster:
        proxies = [cluster.add_behind_proxy(role="node")[1] for _ in range(2)]
        coordinator = cluster.add(role="coordinator")
        cluster.settle()
        ledger = Ledger()
        ledger.load(coordinator)
        yield coordinator, proxies, ledger


def test_connections_between_members_are_reused(proxied):
    coordinator, proxies, ledger = proxied
    n_connections = sum(proxy.n_connections for proxy in proxies)
    n_bytes = sum(proxy.n_bytes for proxy in proxies)
    for _ in range(20):
        ledger.verify(coordinator)
    assert sum(proxy.n_bytes for proxy in proxies) > n_bytes + 100 * 100
    assert sum(proxy.n_connections for proxy in proxies) < n_connections + 10


def test_nodes_send_states_and_not_records(proxied):
    coordinator, proxies, _ = proxied

    def bytes_for_totals(size):
        Ledger(table=f"t{size}").load(coordinator, size=size)
        counts = []
        for _ in range(5):
            before = sum(proxy.n_bytes for proxy in proxies)
            coordinator.query(f"t{size}{{amount>5}}", metrics=["sum(amount)"], no_cache=True)
            counts.append(sum(proxy.n_bytes for proxy in proxies) - before)
        return min(counts)

    assert 0 < bytes_for_totals(5000) < 2.5 * bytes_for_totals(50)


def test_a_slow_replica_is_overtaken(proxied):
    """Its lease is in order, and its replies would come long after the deadline."""
    coordinator, proxies, ledger = proxied
    n_retries = 0
    for proxy in proxies:
        proxy.delay_s = 3600
        n_retries += explain(coordinator)["retries"]
        for question in QUESTIONS:
            ledger.check(ledger.ask(coordinator, question, timeout_ms=20_000))
        proxy.delay_s = 0
    assert n_retries > 0


def test_a_replica_that_is_slow_and_alone_is_waited_for(proxied):
    coordinator, proxies, ledger = proxied
    for proxy in proxies:
        proxy.delay_s = 0.6
    patient, hasty = ledger.ask(coordinator), ledger.ask(coordinator, timeout_ms=100)
    for proxy in proxies:
        proxy.delay_s = 0
    ledger.check(patient)
    assert (hasty.status, hasty.reply["error"]["code"]) == (504, "timeout")


def refusal(cluster, data: Path, *flags, code=1):
    ports = [f"--{service}-port=0" for service in ("thrift", "http", "hbase", "hbase2")]
    etcd = ["--etcd", cluster.etcd.url] if cluster else []
    return harness.run("serve", *etcd, "--data", data, *ports, *flags, code=code).stderr


def test_a_name_that_is_in_use_is_refused(make_cluster, ledger, data_dir):
    cluster = make_cluster(nodes=1, replicas=1)
    ledger.load(cluster["n1"])
    assert "n1" in refusal(cluster, data_dir, "--name", "n1")
    assert cluster.settle()["health"] == "ok"
    ledger.verify(cluster["n1"])


def test_a_member_that_cannot_be_reached_keeps_its_name(make_cluster, data_dir):
    cluster = make_cluster(nodes=0, replicas=1)
    with ExitStack() as stack:
        holder = cluster.add("--advertise", f"127.0.0.1:{reserve_port(stack)}")
        assert "already running" in refusal(cluster, data_dir, "--name", holder.name)
    assert "another member" not in holder.log() and holder.is_healthy()


def test_a_node_that_returns_at_another_address_is_called_back(make_cluster):
    cluster = make_cluster(nodes=2, replicas=2)
    cluster["n2"].stop()
    with ExitStack() as stack:
        flags = ("--advertise", f"127.0.0.1:{reserve_port(stack)}")
        assert "n1 says that n2 cannot be" in refusal(cluster, cluster["n2"].data, *flags, code=75)


def test_a_directory_of_another_cluster_or_of_none_is_refused(make_cluster, ledger, cli, data_dir):
    ours, theirs = make_cluster(nodes=1, replicas=1), make_cluster(nodes=0, replicas=1)
    member = ours["n1"]
    ledger.load(member)
    member.stop()
    assert "cluster" in refusal(theirs, member.data, "--name", "n1")
    assert "cluster" in refusal(None, member.data)
    assert "cluster" in ledger.plan_load().run(harness.Cli("--data", member.data), code=1).stderr

    cli.run("load", "alone", "-", "--shards", 6, stdin="a\n1\n")
    assert "cluster" in refusal(theirs, data_dir)
    assert cli.rows("alone{a=1}") == [[1]]
    assert theirs.status()["nodes"] == []

    member.restart()
    member.wait_until_healthy()
    ledger.verify(member)
