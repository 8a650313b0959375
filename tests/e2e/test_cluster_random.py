"""The random queries and changes, held to DuckDB as on one machine, through any coordinator."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from cluster_rig import Cluster
from cluster_traffic import QUESTIONS, Ledger
from oracle import Oracle, check
from test_random_changes import Model
from test_random_queries import case  # noqa: F401 - a fixture


@pytest.fixture(scope="module")
def replicated(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("replicated"), nodes=3, shards=7, replicas=2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Each node has the only copy of a shard, so every one of them must take part."""
    folder = tmp_path_factory.mktemp("tree")
    with Cluster(folder, nodes=9, shards=9, replicas=1, fan_out=3) as cluster:
        cluster.add(role="coordinator").wait_until_healthy()
        yield cluster


@pytest.fixture(params=["replicated", "tree"])
def cluster(request):
    cluster = request.getfixturevalue(request.param)
    yield cluster
    cluster.up[0].cli.run("drop", "t", code=None)


class AnyMember:
    """Stands for a server, and is another member each time that it is used."""

    def __init__(self, cluster, seed):
        self.cluster, self.rng = cluster, Random(seed)

    def __getattr__(self, name):
        return getattr(self.rng.choice(self.cluster.up), name)


def test_answers_agree_with_duckdb(case, cluster, seed):  # noqa: F811
    server = AnyMember(cluster, seed)
    case.load(server.cli)
    for request, expected in case.answers:
        check(request, server.query(**request), expected)


def test_every_kept_version_agrees_with_duckdb(cluster, seed, rounds, tmp_path):
    with Oracle.connect() as database:
        model = Model(Random(f"cluster {seed}"), AnyMember(cluster, seed), database, tmp_path)
        model.take_every_step(rounds)
        for version in model.kept():
            model.verify(3, as_of=version)


def test_the_tree_is_three_levels_deep(tree):
    Ledger(table="deep").load(tree["n1"])
    for member in tree.up:
        plan = member.cli.run("query", "deep{amount>5}", "--by", "brand", "--explain")
        assert re.search(r"cluster: nodes 9, levels 3", plan.stdout + plan.stderr), plan


def test_more_clients_than_workers_do_not_deadlock_the_tree(tree):
    """Every member coordinates, merges for others and scans, all at once."""
    ledger = Ledger(table="crowded")
    ledger.load(tree["n1"])
    calls = [(member, q) for _ in range(10) for q in QUESTIONS for member in tree.up]
    start = threading.Event()

    def ask(call):
        start.wait()
        return ledger.ask(*call)

    with ThreadPoolExecutor(len(calls)) as pool:
        answers = [pool.submit(ask, call) for call in calls]
        # They queue up before a frozen leaf, so that every worker is taken when it resumes. That
        # is brief on any machine, or the leaf would count as lost.
        with tree["n9"].frozen():
            start.set()
            time.sleep(0.3)
        for answer in answers:
            ledger.check(answer.result())
