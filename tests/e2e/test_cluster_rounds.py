"""Queries that a cluster answers in rounds: the answers of one directory, in few bytes."""

import json
import random
import re
from types import SimpleNamespace

import pytest

import harness
from cluster_rig import Cluster, wait_for

N_RECORDS = 100_000
N_SHARDS = 8
LAYOUT = [
    "--key=id", "--type=price=decimal(2)", "--type=weight=double", "--type=seen=timestamp",
    "--timezone=Europe/Oslo", *(f"--role={name}=measure" for name in ("price", "loss", "weight")),
]  # fmt: skip
TRAFFIC = re.compile(
    r"cluster: nodes (?P<nodes>\d+), levels (?P<levels>\d+), rounds (?P<rounds>\d+), "
    r"retries (?P<retries>\d+), bytes between members (?P<bytes>\d+)"
)
SCAN_CALL = b"\0\0\0\4scan"


def top(metrics, group_by, order_by="", **fields):
    lists = {"metrics": metrics, "group_by": group_by, "order_by": order_by}
    return {"selector": "sales", "limit": 10} | {k: v.split() for k, v in lists.items()} | fields


QUERIES = {
    "skewed": top("count sum(price)", "seller"),
    "even": top("sum(price)", "buyer"),
    "ties": top("count", "buyer", limit=40),
    "offset": top("sum(price)", "seller", offset=95),
    "past-the-end": top("count", "region", offset=10),
    "no-rows": top("count", "seller", limit=0),
    "least-positive": top("sum(price)", "seller", "sum(price)"),
    "least-count": top("count", "buyer", "count"),
    "greatest-negative": top("sum(loss)", "seller"),
    "least-negative": top("sum(loss)", "seller", "sum(loss)"),
    "mostly-null": top("max(weight) sum(weight) count(weight)", "seller"),
    "nulls-last": top("min(weight)", "seller", "min(weight)", selector="sales{id<4000}", limit=99),
    "average": top("avg(price) count", "buyer"),
    "two-metrics": top("count", "buyer", "-count sum(price) -buyer"),
    "key-then-metric": top("sum(price)", "region seller", "-region -sum(price)"),
    "by-key": top("count median(price)", "seller", "-seller"),
    "by-table-key": top("sum(price)", "id"),
    "multi-valued": top("count sum(price) count_distinct(tags)", "tags"),
    "by-period": top("sum(price)", "hour(seen)"),
    "by-distinct": top("count_distinct(buyer) count_distinct(tags)", "seller"),
    "by-median": top("median(price) quantile(loss,0.9)", "region"),
    "by-spread": top("stddev(price) count_distinct(seller)", "buyer"),
    "heavy-states": top("count count_distinct(buyer) median(price) median(weight)", "seller"),
    "totals": top("count_distinct(seller) quantile(price,0.999) approx_count_distinct(id)", ""),
    "no-total": top("count", "seller", no_total=True),
    "no-match": top("count median(price)", "seller", selector='sales{seller="nobody"}'),
    "facets": top("sum(price)", "", selector="sales{region=1}", facets=["region", "buyer", "tags"]),
    "many-rounds": top(
        "sum(price) count_distinct(seller) median(loss)", "buyer", facets=["region", "seller"]
    ),
    "records": top(
        "count", "", records={"order_by": ["-weight", "seller"], "limit": 30, "offset": 5}
    ),
}


def random_sale(rng, number):
    def skewed(n_distinct):
        return int(n_distinct ** rng.random())

    return {
        "id": number,
        "region": number % 3 or None,
        "seller": f"seller-{skewed(10**7)}" if number % 50 else None,
        "buyer": rng.randrange(8000),
        "tags": [f"t{skewed(30000)}" for _ in range(rng.randrange(3))] or None,
        "seen": f"2025-{rng.randint(1, 12):02}-{skewed(28):02}T{rng.randrange(24):02}:30:00Z",
        "price": rng.randint(1, 999_999) / 100,
        "loss": -rng.randint(1, 10**6),
        "weight": rng.randint(-(10**6), 10**6) / 4 if rng.random() < 0.02 else None,
    }


def answer_of(server, request):
    """Returns what must be the same everywhere, and a cluster's traffic."""
    reply = server.query(**request, explain=True, no_cache=True)
    line = TRAFFIC.search(reply.pop("plan"))
    del reply["stats"]
    return reply, line and SimpleNamespace(**{k: int(n) for k, n in line.groupdict().items()})


@pytest.fixture(scope="module")
def site(tmp_path_factory, seed):
    """Four nodes in a tree, one of them behind a proxy, and a coordinator that has no shards."""
    folder = tmp_path_factory.mktemp("rounds")
    rng = random.Random(seed)
    path = folder / "sales.jsonl"
    path.write_text("".join(json.dumps(random_sale(rng, n)) + "\n" for n in range(N_RECORDS)))
    harness.Cli("--data", folder / "alone").run("load", "sales", path, *LAYOUT)
    with harness.Server(folder / "alone") as alone:
        expected = {name: answer_of(alone, request)[0] for name, request in QUERIES.items()}
    with Cluster(folder, nodes=0, shards=N_SHARDS, fan_out=2) as cluster:
        for _ in range(3):
            cluster.add()
        _, proxy = cluster.add_behind_proxy()
        coordinator = cluster.add(role="coordinator")
        cluster.settle()
        coordinator.cli.run("load", "sales", path, *LAYOUT)
        yield SimpleNamespace(
            cluster=cluster, coordinator=coordinator, proxy=proxy, expected=expected
        )


@pytest.mark.parametrize("name", QUERIES)
def test_the_answer_is_that_of_one_directory(site, name):
    for member in (site.coordinator, site.cluster["n1"]):
        assert answer_of(member, QUERIES[name])[0] == site.expected[name], member


def bytes_for(site, request):
    """A call that is overtaken adds its bytes, so the query is repeated until none is."""

    def without_retries():
        traffic = answer_of(site.coordinator, request)[1]
        return traffic.retries == 0 and traffic.bytes

    return wait_for(without_retries, "a query without retries")


def test_a_top_ten_sends_few_of_the_groups(site):
    request = QUERIES["skewed"]
    assert site.expected["skewed"]["total"] > 40_000
    n_for_all = bytes_for(site, request | {"limit": N_RECORDS})
    assert bytes_for(site, request | {"no_total": True}) < n_for_all / 20
    assert bytes_for(site, QUERIES["least-positive"] | {"no_total": True}) < n_for_all / 10
    # To be counted, the other groups send their keys alone.
    assert bytes_for(site, request) < n_for_all / 3


def test_a_quantile_sends_few_of_the_values(site):
    assert bytes_for(site, top("median(loss)", "")) < N_RECORDS


def test_other_replicas_may_answer_the_later_rounds(site):
    name, scans = "many-rounds", []

    def pass_one_scan(piece, send):
        if SCAN_CALL in piece:
            scans.append(piece)
        if len(scans) > 1:
            raise ConnectionResetError
        send()

    def is_answered_by_others():
        scans.clear()
        answer, traffic = answer_of(site.coordinator, QUERIES[name])
        assert answer == site.expected[name]
        assert traffic.rounds > 2
        return len(scans) > 1 and traffic.retries > 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site.proxy, "inspect", pass_one_scan)
        wait_for(is_answered_by_others, "the node behind the proxy to be asked twice")
