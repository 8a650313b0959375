"""The cache of each segment's partial results. `explain` gets past the cache of responses."""

import re
from bisect import bisect_right
from collections import defaultdict
from random import Random

import pytest

from cluster_rig import Cluster

N_SHARDS = 2
PANEL = {
    "selector": 't{color=["red","blue"],price>=10}',
    "metrics": ["count", "sum(amount)"],
    "facets": [{"column": "price", "interval": 100}, "*"],
    "records": {"order_by": ["-amount"], "limit": 5},
}
LOAD = ["--key=id", "--partition-by=day", "--role=price=measure", "--role=amount=measure"]


@pytest.fixture
def load_day(write):
    def load(server, day, *options, seed=0):
        rng = Random(f"{day} {seed}")
        lines = [
            f"{number},2025-11-{day:02},{rng.choice(['red', 'blue', 'green'])},"
            f"b{rng.randrange(20)},{rng.randrange(1000)},{rng.randrange(10**6)}\n"
            for number in rng.sample(range(600), 400)
        ]
        path = write("t.csv", "id,day,color,brand,price,amount\n" + "".join(lines))
        server.cli.run("load", "t", path, *LOAD, *options)

    return load


def ask(server, **changes):
    """Returns how many segments were scanned, and how many came from the cache."""
    request = {**PANEL, **changes, "explain": True}
    reply, fresh = server.query(**request), server.query(**request, no_cache=True)
    for part in ("rows", "facets", "records"):
        assert reply.get(part) == fresh.get(part)
    assert ", 0 from the cache" in fresh["plan"]
    ways = r"(\d+) by a narrow pair, (\d+) by bitmaps, (\d+) from the cache"
    probed, masked, cached = map(int, re.search(ways, reply["plan"]).groups())
    return probed + masked, cached


def check_changes(server, load_day):
    for day in (1, 2, 3):
        load_day(server, day)
    assert ask(server) == (3 * N_SHARDS, 0)
    assert ask(server) == (0, 3 * N_SHARDS)
    load_day(server, 4)
    assert ask(server) == (N_SHARDS, 3 * N_SHARDS)
    load_day(server, 2, seed=1)
    assert ask(server) == (N_SHARDS, 3 * N_SHARDS)
    load_day(server, 1, "--append", seed=1)  # the old segments lose records, and new ones come
    assert ask(server) == (2 * N_SHARDS, 3 * N_SHARDS)
    server.cli.run("rollback", "t")
    assert ask(server) == (0, 4 * N_SHARDS)
    server.cli.run("drop", "t", "--partition", "2025-11-03")
    assert ask(server) == (0, 3 * N_SHARDS)
    assert ask(server, as_of="2") == (0, 2 * N_SHARDS)


def test_only_what_a_change_touches_is_scanned_again(serve, load_day):
    check_changes(serve("--shards", N_SHARDS), load_day)


def test_nodes_keep_partial_results(tmp_path, load_day):
    with Cluster(tmp_path, 2, ("--result-cache", "16MiB"), shards=N_SHARDS, replicas=1) as cluster:
        check_changes(cluster.up[0], load_day)


def test_queries_share_them_only_if_their_scans_are_the_same(serve, load_day):
    server = serve("--shards", N_SHARDS)
    load_day(server, 1)
    ask(server)
    ranges = {"column": "price", "interval": 100}
    for same in [
        {"selector": 't{price>9,color=["blue","red"]}'},
        {"metrics": ["avg(amount)"], "facet_limit": 3, "order_by": ["count"]},
        {"facets": [{**ranges, "name": "band"}, {"column": "*", "search": "b1"}]},
        {"records": {"order_by": ["-amount"], "limit": 2, "offset": 3, "columns": ["id"]}},
    ]:
        assert ask(server, **same) == (0, N_SHARDS), same
    color = {"column": "color", "op": "=", "values": ["red", "blue"]}
    for other in [
        {"selector": 't{color=["red","blue"],price>10}'},
        {"selector": 't{color=["red","blue"],amount>=10}'},
        {"selector": 't{color!=["red","blue"],price>=10}'},
        {"selector": 't{color=["red","green"],price>=10}'},
        {"selector": 't{color=~"r.*",price>=10}'},
        {"selector": 't{color=~"b.*",price>=10}'},
        {"selector": "t{price>=10}", "scope": [color]},
        {"metrics": ["sum(price)"]},
        {"metrics": ["max(amount)"]},
        {"group_by": ["day"]},
        {"group_by": ["year(day)"]},
        {"facets": [{**ranges, "interval": 200}, "*"]},
        {"facets": [{"column": "price", "edges": [100]}, "*"]},
        {"facets": [{"column": "price", "edges": [200]}, "*"]},
        {"facets": [{**ranges, "missing": True}, "*"]},
        {"records": {"order_by": ["amount"], "limit": 5}},
        {"records": {"order_by": ["-amount"], "limit": 6}},
        {"records": None},
    ]:
        assert ask(server, **other) == (N_SHARDS, 0), other


def test_a_page_finds_records_in_segments_that_an_earlier_one_skipped(serve, load_day):
    server = serve("--shards", 1, "--threads", 1)  # a second thread would skip nothing
    for day in (1, 2):
        load_day(server, day)
    assert ask(server, records={"limit": 5}) == (2, 0)
    assert ask(server, records={"limit": 5}) == (0, 2)
    server.cli.run("drop", "t", "--partition", "2025-11-01")
    assert ask(server, records={"limit": 5}) == (1, 0)


def test_nothing_is_kept_without_a_budget(serve, load_day):
    server = serve("--shards", N_SHARDS, "--result-cache=0")
    load_day(server, 1)
    assert ask(server) == ask(server) == (N_SHARDS, 0)


@pytest.mark.parametrize("role", ["measure", "attribute"])
def test_ranges_over_many_codes(server, write, role):
    """Enough values for ranges to be cut from codes, with and without a dictionary."""
    rng = Random(role)
    pool = [rng.randint(-5000, 70_000) for _ in range(1500)]
    records = [
        (rng.choice("abc"), rng.choice([*pool[:9], None] if n % 2 else pool)) for n in range(20_000)
    ]
    lines = (f"{kind},{'' if size is None else size}\n" for kind, size in records)
    server.cli.run(
        "load", "t", write("t.csv", "kind,size\n" + "".join(lines)), f"--role=size={role}"
    )
    edges = sorted({-9000, *pool[:5], pool[0] + 1, max(pool), 90_000})
    ways = [({"edges": edges}, lambda size: edges[bisect_right(edges, size) - 1])]
    ways += [({"interval": n}, lambda size, n=n: size // n * n) for n in (500, 7001, 10**6)]
    for way, start_of in ways:
        sizes = defaultdict(list)
        for kind, size in records:
            if kind != "a":
                sizes[None if size is None else start_of(size)].append(size)
        facets = [{"column": "size", "missing": True, **way}, {"column": "kind", "name": "k"}]
        scope = [{"column": "kind", "op": "!=", "values": ["a"]}]
        for metrics in [["count"], ["count"], ["count", "max(size)"], ["count", "median(size)"]]:
            reply = server.query("t", scope=scope, facets=facets, metrics=metrics, explain=True)
            counts = {start: n for start, _, n, *_ in reply["facets"]["size"]["rows"] if n > 0}
            assert counts == {start: len(values) for start, values in sizes.items()}, way
