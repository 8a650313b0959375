"""Selector tables through a cluster's HBase ports, against those of one directory."""

from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import harness
from cluster_rig import Cluster
from test_hbase_selectors import (
    DAYS,
    as_chunked,
    by_pair,
    connected,
    decode_chunks,
    load,
    load_shop,
    refusal,
    scan_as_java,
    visit_shop,
)

N_SHARDS = 6
VIEWS = [
    ("t.records", None, b"d:era"),
    ("t", b"id=", b"stats:min(era)"),
    ("t", b"{} by (id)", b"stats:min(era)"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, seed, idl1, idl2):
    """The same loads in a directory and in a cluster, whose c4 has no shards."""
    folder = tmp_path_factory.mktemp("selectors")
    live = load_shop(harness.Cli("--data", folder / "alone"), seed, "--shards", N_SHARDS)
    with ExitStack() as stack:
        alone = stack.enter_context(harness.Server(folder / "alone"))
        cluster = stack.enter_context(Cluster(folder, nodes=3, shards=N_SHARDS))
        cluster.add(role="coordinator").wait_until_healthy()
        load_shop(cluster["n2"].cli, seed)
        servers = {"alone": alone, "n1": cluster["n1"], "c4": cluster["c4"]}
        shops = {
            name: stack.enter_context(visit_shop(server, live, idl1, idl2))
            for name, server in servers.items()
        }
        yield SimpleNamespace(cluster=cluster, shops=shops, live=live)


def agreed(site, read):
    """What read(shop) gives in one directory, and through both kinds of member."""
    expected = read(site.shops["alone"])
    assert expected
    for name in ("n1", "c4"):
        assert read(site.shops[name]) == expected, name
    return expected


def test_every_member_lists_the_views(site):
    assert agreed(site, lambda shop: shop.happy.tables()) == [b"shop", b"shop.records"]


def test_stats_of_pairs_and_selectors(site):
    keys = [
        b"brand=Dell", "brand=東京".encode(), b"size=007", b"tags=a|b", b"brand=Replaced", b"{}",
        b'{brand=["HP",null], size>=10}', b'{brand=~"D.*", tags!="t1"}', b"{size=null, new=true}",
        b'{seen="2025-01-02"}', b'{} by (brand, new)["HP", null]',
    ]  # fmt: skip
    metrics = [b"stats:median(price)", b"stats:count_distinct(tags)", b"stats:max(seen)"]
    for columns in ([b"stats"], metrics):
        assert len(agreed(site, lambda shop, c=columns: shop.pairs.rows(keys, c))) == len(keys)


@pytest.mark.parametrize("groups", [b"{size>0} by (brand, tags)", b"{} by (hour(seen), id)"])
def test_groups(site, groups):
    rows = agreed(site, lambda shop: list(shop.pairs.scan(row_prefix=groups)))
    stop = groups + b"\xff"
    assert agreed(site, lambda shop: scan_as_java(shop, b"shop", groups, stop)) == rows


@pytest.mark.parametrize("reverse", [False, True])
def test_scans_of_pairs(site, reverse):
    rows = agreed(site, lambda shop: list(shop.pairs.scan(columns=[b"stats"], reverse=reverse)))
    assert sorted(key for key, _ in rows) == list(by_pair(site.live))
    bounds = sorted([b"id=3", b"size=5"], reverse=reverse)
    agreed(site, lambda shop: list(shop.pairs.scan(*bounds, columns=[b"stats"], reverse=reverse)))


def test_index_and_data(site):
    """A chunk's name and order are the store's own, so the records are compared."""
    pairs = {k: v for k, v in by_pair(site.live).items() if k.startswith((b"brand=", b"new="))}

    def read(shop):
        rows = shop.pairs.rows([*pairs, b"{}"], [b"index", b"data"])
        return {key: decode_chunks(row, shop.description["data_layout"]) for key, row in rows}

    assert agreed(site, read) == {k: as_chunked(v) for k, v in (pairs | {b"{}": site.live}).items()}


@pytest.mark.parametrize("reverse", [False, True])
def test_scans_of_records(site, reverse):
    rows = agreed(site, lambda shop: list(shop.records.scan(batch_size=70, reverse=reverse)))
    assert len(rows) == len(site.live)
    bounds = sorted([f"{DAYS[0]}/4".encode(), f"{DAYS[2]}/1".encode()], reverse=reverse)
    agreed(site, lambda shop: scan_as_java(shop, b"shop.records", *bounds, reverse=reverse))
    only_hp = "SingleColumnValueFilter('d', 'brand', =, 'binary:HP', true, true)"
    agreed(site, lambda shop: list(shop.records.scan(filter=only_hp, reverse=reverse)))


def test_gets_of_records(site):
    keys = [f"{day}{n}".encode() for day in (f"{DAYS[1]}/", "") for n in (*range(-60, 20), "x")]
    assert len(agreed(site, lambda shop: shop.records.rows(keys))) < len(keys)


@pytest.mark.parametrize("key", [b"{brand>5}", b"{colour=1}", b"size=x", b'{brand=~"("}'])
def test_a_bad_selector_gets_the_same_advice(site, key):
    for family in (b"stats", b"index"):
        agreed(site, lambda shop, f=family: refusal(shop.pairs.row, key, [f]))


def test_a_row_of_several_batches(site):
    n_records = 70_000
    lines = "id,all,n\n" + "".join(f"{n},yes,{-n}\n" for n in range(n_records))
    cli = site.cluster["n1"].cli
    cli.run("load", "wide", "-", "--key=id", "--role=n=measure", stdin=lines)
    row = site.shops["c4"].happy.table("wide").row(b"all=yes")
    layout = cli.json("describe", "wide")["data_layout"]
    assert decode_chunks(row, layout) == [("", n, -n) for n in range(n_records)]
    cli.run("drop", "wide")
    assert b"wide" not in site.shops["c4"].happy.tables()


def test_scanners_outlast_loads_and_a_node(site):
    """It kills nodes, so it comes last."""
    cluster, n_records = site.cluster, 600

    def publish(era):
        load(cluster["n1"].cli, "t", [{"id": n, "era": era} for n in range(n_records)], "--key=id")

    def scan(happy, view, prefix, column):
        rows = happy.table(view).scan(row_prefix=prefix, columns=[column], batch_size=10)
        return (row[column] for _, row in rows)

    def read(scans, count):
        return [Counter(next(each) for _ in range(count)) for each in scans]

    with connected(cluster["c4"]) as happy:
        publish("old")
        begun = [scan(happy, *view) for view in VIEWS]
        assert read(begun, 10) == [{b"old": 10}] * len(VIEWS)
        for n in range(10):  # more versions than the table keeps
            publish(f"new{n}")
        assert read(begun, 90) == [{b"old": 90}] * len(VIEWS)

        cluster["n2"].kill()
        cluster.wait_until_down(cluster["n2"])
        publish("last")
        assert [Counter(rest) for rest in begun] == [{b"old": n_records - 100}] * len(VIEWS)
        for view in VIEWS:
            assert Counter(scan(happy, *view)) == {b"last": n_records}

        cluster["n3"].kill()
        with pytest.raises(Exception, match="no replica of shard"):
            list(scan(happy, *VIEWS[0]))
