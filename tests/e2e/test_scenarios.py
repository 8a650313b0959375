"""Small tables whose answers are known, each aimed at a mistake that sharded engines make."""

from decimal import Decimal

import pytest


@pytest.fixture
def load(cli, write):
    """load(header, lines, *options) loads table t on three shards, keyed by line number."""

    def load_lines(header, lines, *options):
        rows = "".join(f"{number},{line}\n" for number, line in enumerate(lines))
        path = write("t.csv", f"id,{header}\n{rows}")
        cli.run("load", "t", path, "--key", "id", "--shards", 3, *options)

    return load_lines


def test_the_top_group_need_not_lead_on_any_shard(cli, load):
    rivals = [f"rival {number},26" for number in range(60)]
    load("brand,amount", rivals + ["X,1"] * 27)
    assert cli.rows("t", "--by", "brand", "--metric", "sum(amount)", "--limit", 1) == [["X", 27]]


def test_the_top_group_need_not_lead_in_any_partition(cli, load):
    lines = [line for part in "abc" for line in (f"{part},only {part},10", f"{part},X,9")]
    load("part,brand,amount", lines, "--partition-by", "part")
    assert cli.rows("t", "--by", "brand", "--metric", "sum(amount)", "--limit", 1) == [["X", 27]]


def test_a_facet_ignores_its_own_ticks(cli, load):
    load("colour,size", ["red,S", "red,M", "blue,S", "green,M"])
    reply = cli.json("query", 't{colour="red", size="S"}', "--facet", "colour", "--facet", "size")
    assert reply["rows"] == [[1]]
    assert reply["facets"]["colour"]["rows"] == [["blue", 1], ["red", 1]]
    assert reply["facets"]["size"]["rows"] == [["M", 1], ["S", 1]]


@pytest.mark.parametrize(
    ("amounts", "total"),
    [
        (["0.10"] * 10, "1.00"),
        ([2**53, 1], "9007199254740993"),
        ([2**63 - 1] * 1000, str(1000 * (2**63 - 1))),
        ([-(2**63)] * 1000, str(1000 * -(2**63))),
        (["92233720368547758.07"] * 1000, "92233720368547758070.00"),
    ],
)
def test_sums_keep_every_digit(cli, load, amounts, total):
    load(
        "half,amount",
        [f"{'ab'[i % 2]},{a}" for i, a in enumerate(amounts)],
        "--role=amount=measure",
    )
    for selector in ("t", "t{id>=0}", 't{half=["a","b"]}'):
        assert str(cli.rows(selector, "--metric", "sum(amount)")[0][0]) == total


def test_variance_does_not_cancel(cli, load):
    """Among thirty sets of three, some lie on three shards."""
    load("trial,amount", [f"t{trial:02},{10**9 + i}" for trial in range(30) for i in (1, 2, 3)])
    rows = cli.rows("t", "--by", "trial", "--metric", "variance(amount)")
    assert rows == [[f"t{trial:02}", 1] for trial in range(30)]
    one = cli.rows("t{id=0}", "--metric", "variance(amount)", "--metric", "var_pop(amount)")
    assert one == [[None, 0]]


def test_a_missing_value_matches_only_null(cli, load):
    load("bluetooth,amount", ["yes,10", "no,0", ","])
    assert cli.rows('t{bluetooth!="yes"}') == [[1]]
    assert cli.rows("t{bluetooth=null}") == [[1]]
    assert cli.rows("t", "--metric", "avg(amount)") == [[Decimal(5)]]


def test_a_record_counts_once_for_each_distinct_tag(cli, load):
    load("tag,amount", ["a|b,10", "b|b,5"], "--multi", "tag=|")
    assert cli.rows('t{tag="b"}', "--metric", "count", "--metric", "sum(amount)") == [[2, 15]]
    assert cli.rows('t{tag="a"}', "--by", "tag", "--metric", "sum(amount)") == [
        ["a", 10],
        ["b", 10],
    ]


@pytest.mark.parametrize("spelling", ["{}", "buyer {}"])
def test_a_buyer_on_several_shards_is_one_buyer(cli, load, spelling):
    load("buyer", [spelling.format(number) for number in range(100_000)] * 4)
    assert cli.rows("t", "--metric", "count_distinct(buyer)") == [[100_000]]
