"""Steady queries and changes, while each part of a cluster in turn is killed, frozen or cut off.

Every shard keeps a live replica, so no query may fail. PROMSEL_CHAOS=N runs N more rounds, each
with another seed and a larger cluster or a deeper tree.
"""

import os
import time
from copy import deepcopy
from dataclasses import replace
from functools import partial
from random import Random

import pytest

from cluster_traffic import QUESTIONS, Ledger, steady_traffic

N_MORE_ROUNDS = int(os.environ.get("PROMSEL_CHAOS", "0"))


def kill(traffic, member):
    with traffic.sparing(member):
        member.kill()
        traffic.await_change()
    member.restart()
    traffic.await_answers()


def kill_and_restart_at_once(traffic, member):
    """Whatever it is doing, and before its lease has ended."""
    member.restart()


def wipe(traffic, member):
    member.wipe()
    member.restart()


def stop(traffic, member):
    member.stop()
    traffic.await_change()
    member.restart()


def freeze_briefly(traffic, member):
    with member.frozen():
        time.sleep(0.3)


def freeze_past_the_lease(traffic, member):
    with traffic.sparing(member), member.frozen():
        traffic.cluster.wait_until_down(member)
        traffic.await_change()
        # These wait in its socket, and meet it as it wakes with an old catalog.
        waiting = [traffic.pool.submit(traffic.ledger.ask, member, q) for q in QUESTIONS]
        traffic.await_answers()
    traffic.answers += [answer.result() for answer in waiting]


def restart_etcd(traffic):
    traffic.cluster.etcd.kill()
    traffic.await_answers()
    traffic.cluster.etcd.start()


def freeze_etcd(traffic):
    start = len(traffic.answers)

    def are_all_marked():
        marked = {answer.member for answer in traffic.answers[start:] if answer.is_unconfirmed}
        return marked == set(traffic.cluster.members)

    with traffic.cluster.etcd.frozen():
        traffic.wait(are_all_marked, "every member's answers to be marked")


def cut_off_from_etcd(traffic, member, proxy):
    """It is then the one member with an old catalog, and the others free what that names."""
    with traffic.sparing(member), proxy.holding():
        traffic.await_change()
        assert traffic.ledger.ask(member).is_unconfirmed


def run_faults(cluster, faults, seed):
    ledger = Ledger(seed)
    with steady_traffic(cluster, ledger) as traffic:
        for fault in Random(seed).sample(faults, len(faults)):
            print(time.strftime("%T"), fault.func.__name__, fault.keywords.get("member", ""))
            fault(traffic)
            cluster.settle()
            traffic.await_change()
    ledger.verify(*cluster.up)


def faults_of_members(cluster, *kinds):
    return [partial(kind, member=member) for kind in kinds for member in cluster.up]


def test_each_node_is_killed_frozen_and_restarted(make_cluster, seed):
    cluster = make_cluster(nodes=3, replicas=2)
    faults = faults_of_members(cluster, kill, freeze_briefly, freeze_past_the_lease)
    faults += [partial(stop, member=cluster["n1"]), partial(wipe, member=cluster["n2"])]
    faults += [partial(kill_and_restart_at_once, member=cluster["n3"])]
    run_faults(cluster, faults, seed)


def test_etcd_is_restarted_frozen_and_cut_off(make_cluster, seed):
    cluster = make_cluster(nodes=2, replicas=2)
    member, proxy = cluster.add_with_etcd_proxy()
    cluster.settle()
    faults = [partial(restart_etcd), partial(freeze_etcd)]
    run_faults(cluster, [*faults, partial(cut_off_from_etcd, member=member, proxy=proxy)], seed)


if N_MORE_ROUNDS:

    @pytest.mark.parametrize("turn", range(N_MORE_ROUNDS))
    def test_every_fault_in_any_order(make_cluster, seed, turn):
        rng = Random(f"chaos {seed} {turn}")
        shape = {"shards": rng.randint(5, 12), "replicas": rng.randint(2, 3)}
        cluster = make_cluster(nodes=rng.randint(2, 5), fan_out=rng.choice([2, 16]), **shape)
        member, proxy = cluster.add_with_etcd_proxy()
        cluster.settle()
        kinds = [kill, kill_and_restart_at_once, wipe, stop, freeze_briefly, freeze_past_the_lease]
        faults = faults_of_members(cluster, *kinds)
        faults += [partial(restart_etcd), partial(freeze_etcd)] * 2
        faults += [partial(cut_off_from_etcd, member=member, proxy=proxy)]
        run_faults(cluster, faults, rng.random())


def test_the_checker_can_fail(make_cluster):
    cluster = make_cluster(nodes=2, replicas=1)
    ledger, member = Ledger(), cluster["n1"]
    ledger.load(member)
    old = {question: ledger.ask(member, question) for question in QUESTIONS}
    ledger.load(member)

    for answer in old.values():
        ledger.check(answer)
        with pytest.raises(AssertionError, match="a stale answer"):
            ledger.check(replace(answer, floor=2))
        with pytest.raises(AssertionError, match="a wrong answer"):
            ledger.check(replace(answer, reply={**answer.reply, "version": 2}))
    short = deepcopy(old["groups"])
    short.reply["rows"][-1][2] -= 1
    with pytest.raises(AssertionError, match="a wrong answer"):
        ledger.check(short)

    failure = pytest.raises(AssertionError, match="a query failed")
    with failure, steady_traffic(cluster, ledger) as traffic:
        cluster["n2"].stop()
        traffic.await_answers()
        cluster["n2"].restart()
