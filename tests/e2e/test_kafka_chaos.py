"""Writers and readers at every member, while each node and the broker are killed and frozen.

No acknowledged write may be lost or doubled, every key's history must be linearizable, and the
replicas must end identical. PROMSEL_CHAOS=N runs N more rounds, with more faults in random order.
"""

import os
import time
from functools import partial
from random import Random

import pytest

from write_traffic import steady_writes

N_MORE_ROUNDS = int(os.environ.get("PROMSEL_CHAOS", "0"))
FOLDING_OFTEN = ("--write-memory", "128KiB")


def kill(cluster, traffic, member):
    member.kill()
    traffic.await_answers(cluster.up)
    member.restart()


def kill_and_restart_at_once(cluster, traffic, member):
    member.restart()


def wipe(cluster, traffic, member):
    member.wipe()
    member.restart()


def stop(cluster, traffic, member):
    member.stop()
    traffic.await_answers(cluster.up)
    member.restart()


def freeze_briefly(cluster, traffic, member):
    with member.frozen():
        time.sleep(0.3)


def freeze_past_the_lease(cluster, traffic, member):
    """It wakes to requests that have since been sent again and applied, and with old data."""
    with member.frozen():
        cluster.wait_until_down(member)
        traffic.await_answers(cluster.up)


def kill_broker(cluster, traffic, kafka):
    kafka.restart()


def freeze_broker(cluster, traffic, kafka):
    """Until writes have been given up, which land when the broker wakes."""
    with kafka.frozen():
        traffic.await_failures()


def kill_everything(cluster, traffic, kafka):
    members = cluster.up
    for process in (*members, kafka):
        process.kill()
    for process in (*members, kafka):
        process.restart()


def run_faults(cluster, idl2, faults, seed):
    with steady_writes(cluster.up, idl2, seed) as traffic:
        traffic.await_answers(cluster.up)
        for fault in faults:
            print(f"{traffic.now():.4f}", fault.func.__name__, fault.keywords.get("member", ""))
            fault(cluster, traffic)
            traffic.retire_a_key()
            cluster.settle()
            traffic.await_answers(cluster.up)

    assert all(member.segment_files() for member in cluster.up), "no writes were folded"
    status = cluster.admin("status", "--verify", "--format", "json").json()
    assert status["identical"]
    for shard in status["shard_map"]:
        assert [entry["digest"] for entry in shard["digests"]] == [
            shard["digests"][0]["digest"]
        ] * 2


def faults_of_members(cluster, *kinds):
    return [partial(kind, member=member) for kind in kinds for member in cluster.up]


def test_each_node_and_the_broker_are_killed_and_frozen(kafka, make_cluster, idl2, seed):
    cluster = make_cluster(nodes=3, replicas=2, kafka=kafka.address, args=FOLDING_OFTEN)
    faults = faults_of_members(cluster, kill, freeze_past_the_lease)
    faults += [partial(kill_broker, kafka=kafka), partial(freeze_broker, kafka=kafka)]
    run_faults(cluster, idl2, [*faults, partial(wipe, member=cluster["n2"])], seed)


if N_MORE_ROUNDS:

    @pytest.mark.parametrize("turn", range(N_MORE_ROUNDS))
    def test_every_fault_in_any_order(kafka, make_cluster, idl2, seed, turn):
        rng = Random(f"kafka chaos {seed} {turn}")
        cluster = make_cluster(
            nodes=3, replicas=2, shards=rng.randint(3, 9), kafka=kafka.address, args=FOLDING_OFTEN
        )
        kinds = [kill, kill_and_restart_at_once, wipe, stop, freeze_briefly, freeze_past_the_lease]
        faults = faults_of_members(cluster, *kinds)
        faults += [partial(f, kafka=kafka) for f in (kill_broker, freeze_broker, kill_everything)]
        run_faults(cluster, idl2, rng.sample(faults, len(faults)), rng.random())
