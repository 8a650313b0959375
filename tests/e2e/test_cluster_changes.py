"""A change is published to a whole cluster or not at all, whoever races it, dies or is away."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cluster_rig import PATIENCE_S, Cluster, wait_for
from cluster_traffic import DAYS, Ledger


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Three nodes, and a coordinator whose calls to etcd pass a proxy."""
    with Cluster(tmp_path_factory.mktemp("changes")) as cluster:
        yield cluster, *cluster.add_with_etcd_proxy(role="coordinator")


@pytest.fixture
def cluster(shared):
    cluster = shared[0]
    for member in cluster.members.values():
        if not member.is_running:
            member.restart()
    cluster.settle()
    return cluster


@pytest.fixture
def ledger(cluster, seed):
    """Of a table that is the test's own, and has one version."""
    ledger = Ledger(seed, table=f"t{cluster.status()['generation']}")
    ledger.load(cluster["n1"])
    return ledger


def test_no_member_answers_from_before_a_change_that_has_returned(cluster, ledger):
    for turn in range(12):
        ledger.apply(ledger.plan_any_change(), cluster.up[turn % 4])
        for member in cluster.up:
            answer = ledger.ask(member)
            ledger.check(answer)
            assert (answer.reply["version"], answer.is_unconfirmed) == (ledger.latest, False)


def test_of_loads_that_race_for_a_partition_one_wins_whole(cluster, ledger):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            loads = [ledger.plan_load(DAYS[:1]) for _ in cluster.up]
            outcomes = pool.map(lambda load, member: load.run(member.cli), loads, cluster.up)
            by_version = dict(zip((o.json()["version"] for o in outcomes), loads, strict=True))
            assert sorted(by_version) == [ledger.latest + n for n in (1, 2, 3, 4)]
            for version in sorted(by_version):
                ledger.record(by_version[version], version)
            ledger.verify(*cluster.up)


def test_loads_that_race_for_different_partitions_all_count(cluster, ledger):
    loads = [ledger.plan_load([day]) for day in DAYS]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda load, member: load.run(member.cli), loads, cluster.up))
    sales = [s for day, load in zip(DAYS, loads, strict=True) for s in load.sales if s.day == day]
    ledger.record(replace(loads[0], sales=sales), 5)
    for member in cluster.up:
        ledger.check(ledger.ask(member))


class Commit:
    """Stops the next request to etcd that moves a table's pointer, until it is let go."""

    def __init__(self, proxy, table):
        self.key = base64.b64encode(f"/promsel/state/registry/table/{table}".encode())
        self.is_caught, self.is_decided, self.is_over = (threading.Event() for _ in range(3))
        self.goes_on = False
        proxy.inspect = self.inspect

    def inspect(self, piece, send):
        if self.key not in piece or self.is_caught.is_set():
            send()
            return
        self.is_caught.set()
        if self.is_decided.wait(PATIENCE_S) and self.goes_on:
            send()
        self.is_over.set()

    def catch(self):
        assert self.is_caught.wait(PATIENCE_S)

    def release(self, goes_on):
        self.goes_on = goes_on
        self.is_decided.set()
        assert self.is_over.wait(PATIENCE_S)


def version_of(member, ledger):
    return member.query(ledger.table)["version"]


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_coordinator_is_killed_as_it_publishes(shared, cluster, ledger, is_committed):
    _, coordinator, proxy = shared
    commit, load = Commit(proxy, ledger.table), ledger.plan_load()
    with ThreadPoolExecutor(1) as pool:
        loader = pool.submit(load.run, coordinator.cli, code=None)
        commit.catch()
        coordinator.freeze()
        commit.release(goes_on=is_committed)
        if is_committed:
            wait_for(lambda: all(version_of(m, ledger) == 2 for m in cluster.up), "the version")
            ledger.record(load, 2)
        coordinator.kill()
        ledger.verify(*cluster.up)

        # A scheduler would run it again, and it must not wait for ever for the dead one's lock.
        repeat = load.run(cluster["n2"].cli).json()
        assert (repeat["version"], repeat["unchanged"]) == (2, is_committed)
        ledger.record(load, 2)
        coordinator.restart()
        assert loader.result().returncode in (0, 75)
    ledger.verify(*cluster.up)


def test_the_commit_of_a_frozen_coordinator_cannot_undo_a_later_one(shared, cluster, ledger):
    _, coordinator, proxy = shared
    commit, overtaken = Commit(proxy, ledger.table), ledger.plan_load(DAYS[:1])
    with ThreadPoolExecutor(1) as pool:
        loader = pool.submit(overtaken.run, coordinator.cli, code=None)
        commit.catch()
        with coordinator.frozen():
            ledger.load(cluster["n1"], days=DAYS[1:])
            commit.release(goes_on=True)
            ledger.verify(*cluster.up)
        outcome = loader.result()

    assert outcome.returncode in (0, 75), outcome.stderr
    if outcome.returncode == 75:
        assert version_of(cluster["n1"], ledger) == 2
        outcome = overtaken.run(coordinator.cli)
    first_day = [sale for sale in overtaken.sales if sale.day == DAYS[0]]
    others = [sale for sale in ledger.versions[2] if sale.day != DAYS[0]]
    assert outcome.json()["version"] == 3
    ledger.record(replace(overtaken, sales=first_day + others), 3)
    ledger.verify(*cluster.up)


def test_without_etcd_queries_are_marked_and_changes_refused(cluster, ledger):
    ledger.load(cluster["n2"])
    load = ledger.plan_load()
    cluster.etcd.kill()
    for member in cluster.up:
        wait_for(lambda m=member: ledger.ask(m).is_unconfirmed, f"{member} to mark its answers")
        assert member.is_healthy()
    ledger.verify(*cluster.up)
    assert "out of touch with etcd" in cluster["n1"].cli.run("query", ledger.table).stderr
    for command in ("query", "describe", "history"):
        assert "by its last catalog" in cluster["n1"].cli.run(command, "unheard", code=75).stderr

    changes = [load.arguments, ["rollback", ledger.table], ["drop", ledger.table]]
    changes += [["drop", ledger.table, "--partition", DAYS[0]]]
    with ThreadPoolExecutor(4) as pool:
        refusals = pool.map(
            lambda change, m: m.cli.run(*change, stdin=load.stdin, code=75), changes, cluster.up
        )
        assert all("etcd" in refusal.stderr for refusal in refusals)

    cluster["n3"].kill()
    ledger.verify(*cluster.up)

    cluster.etcd.start()
    cluster["n3"].restart()
    cluster.settle()
    for member in cluster.up:
        wait_for(lambda m=member: not ledger.ask(m).is_unconfirmed, f"{member} to be confirmed")
    assert version_of(cluster["n1"], ledger) == 2
    ledger.apply(load, cluster["n3"])
    ledger.verify(*cluster.up)


def test_a_large_manifest_is_kept_in_pages(cluster):
    n_parts, n_each = 5000, 16
    rows = (f"{part * n_each + i},p{part},{i}\n" for part in range(n_parts) for i in range(n_each))
    options = ["--key=id", "--partition-by=part"]
    cluster["n1"].cli.run("load", "wide", "-", *options, stdin="id,part,n\n" + "".join(rows))
    assert cluster.etcd.keys("/promsel/pages/")

    cluster["n2"].cli.run("drop", "wide", "--partition", "p7")
    cluster["n3"].stop()
    cluster["n3"].restart()
    for member in cluster.up:
        assert member.query("wide{n>0}")["rows"] == [[(n_parts - 1) * (n_each - 1)]]
        assert member.query('wide{part="p7"}', as_of=1)["rows"] == [[n_each]]

    cluster["n2"].cli.run("drop", "wide")
    wait_for(lambda: not cluster.etcd.keys("/promsel/pages/"), "the pages to be freed")
