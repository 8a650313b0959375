"""What a filter panel asks for: ranges, searches, pages, ticks, shares and every attribute."""

import json
from collections import Counter
from decimal import Decimal
from random import Random
from urllib.parse import urlencode

import pytest

import harness
import panel_model
from cluster_rig import Cluster

N_PANELS = 100


@pytest.fixture(scope="module")
def panels(seed, tmp_path_factory):
    """A CSV file, and requests with their totals and facets."""
    rng = Random(seed)
    records = [panel_model.random_record(rng, number) for number in range(5000)]
    path = tmp_path_factory.mktemp("panels") / "t.csv"
    panel_model.write_csv(records, path)
    cases = []
    for _ in range(N_PANELS):
        panel = panel_model.Panel(records, panel_model.random_panel(rng, records))
        body = json.dumps(panel.request, default=panel_model.spell)
        cases.append((body, [panel.row([], panel.matches)], panel.facets()))
    return path, cases


def check_panels(server, cases):
    for body, totals, facets in cases:
        reply = server.query(**json.loads(body))
        assert totals == reply["rows"], body
        assert list(facets) == list(reply["facets"]) == reply.get("facet_order", [*facets]), body
        for name, wanted in facets.items():
            got = reply["facets"][name]
            if len(wanted["rows"]) > 1000:  # where empty ranges may be left out
                continue
            assert wanted == got, f"{name} of {body}"


@pytest.mark.parametrize("shards", [1, 8])
def test_random_panels_agree_with_a_model(panels, cli, serve, shards):
    path, cases = panels
    cli.run("load", "t", path, *panel_model.LOAD, "--shards", shards)
    check_panels(serve(), cases)


def test_random_panels_in_a_cluster(panels, tmp_path):
    path, cases = panels
    with Cluster(tmp_path, nodes=3, shards=3, replicas=1, fan_out=2) as cluster:
        cluster.up[0].cli.run("load", "t", path, *panel_model.LOAD)
        check_panels(cluster.up[1], cases)


@pytest.fixture
def load(cli, write):
    """load(header, lines, *options) loads table t, keyed by line number."""

    def load_lines(header, lines, *options):
        rows = "".join(f"{number},{line}\n" for number, line in enumerate(lines))
        cli.run("load", "t", write("t.csv", f"id,{header}\n{rows}"), "--key", "id", *options)

    return load_lines


@pytest.fixture
def facet(cli):
    def rows_of(selector, *options, **fields):
        reply = cli.json("query", selector, "--facet", json.dumps(fields), *options)
        return reply["facets"][fields["column"]]["rows"]

    return rows_of


def test_a_facet_holds_only_the_values_of_its_matches(cli, load):
    """The benchmarks show that its time follows the matches too."""
    load("seller,lot", (f"seller {n},lot {n % 1000}" for n in range(200_000)))
    options = ["--facet=seller", "--query-memory=200KiB"]
    assert cli.json("query", 't{lot="lot 7"}', *options)["facets"]["seller"]["total"] == 200
    assert "needs more than" in cli.run("query", "t", *options, code=1).stderr


def test_what_most_matches_differ_in_leads_the_panel(cli, load):
    shoes = [f"shoe {n},shoes,yes,,{36 + n % 9}," for n in range(99)]
    others = ["a laptop,laptops,yes,12h,,", *(f"tv {n},tvs,no,,,{n}in" for n in range(300))]
    load(
        "title,category,offer,battery,shoe_size,screen",
        shoes + others,
        "--role=shoe_size=attribute",
    )
    reply = cli.json("query", "t", "--scope", 'offer="yes"', "--facet", "*")
    assert reply["facet_order"] == ["shoe_size", "category", "title", "offer", "battery"]
    reply = cli.json("query", 't{offer="yes"}', "--facet=*", "--facet=-category", "--max-facets=2")
    assert list(reply["facets"]) == ["offer", "shoe_size"]
    renamed = ["--facet", '{"column": "offer", "name": "on sale"}']
    assert "offer" not in cli.json("query", "t", "--facet=*", *renamed)["facets"]


@pytest.mark.parametrize(
    "way", [{"edges": [0, 25, 50, 75, 100]}, {"interval": 25}, {"buckets": 4}], ids=str
)
def test_ranges_are_half_open_whatever_the_limit(load, facet, way):
    load("price", range(100))
    quarters = [[start, start + 25, 25] for start in range(0, 100, 25)]
    assert facet("t", "--facet-limit=1", column="price", **way) == quarters
    assert facet("t{price<10}", column="price", limit=1, **way) == quarters


@pytest.mark.parametrize("shards", [1, 8])
def test_pages_of_tied_values_neither_skip_nor_repeat(load, facet, shards):
    names = [f"s{number:02}" for number in range(23)]
    load("seller", Random(1).sample(names * 2, 46), "--shards", shards)

    def pages(selector):
        rows = (facet(selector, column="seller", limit=5, offset=at) for at in range(0, 23, 5))
        return [value for page in rows for value, _ in page]

    assert pages("t") == names
    assert pages('t{seller=["s11", "gone"]}') == [
        *names[:5],
        "s11",
        "gone",
        *names[5:11],
        *names[12:],
    ]


def test_natural_order(load, facet):
    values = [
        "-10C",
        "-5.5C",
        "-5C",
        "0C",
        "1.9.0",
        "1.10.0",
        "1.37kg",
        "1.4kg",
        "02GB",
        "2GB",
        "12GB",
        "500g",
        "1,000g",
        "1200g",
        f"{10**30}GB",
    ]
    values += ["A 9", "a 9", "A 10", "b", "É", "é"]
    load("v", [f'"{value}"' for value in Random(2).sample(values, len(values))])
    assert [v for v, _ in facet("t", column="v", order="value", limit=99)] == values
    assert [v for v, _ in facet("t", column="v", order="-v", limit=3)] == values[:-4:-1]


def test_ranges_at_the_ends_of_the_types(cli, load, facet):
    lines = [f"{-(2**63)},-1.7e308,0001-01-01", f"{2**63 - 1},1.7e308,9999-12-31"]
    load("n,x,day", lines, "--type=n=integer", "--type=x=double", "--type=day=date")
    assert facet("t", column="n", interval=1) == [[-(2**63), 1 - 2**63, 1], [2**63 - 1, 2**63, 1]]
    assert facet("t", column="n", buckets=2) == [[-(10**19), 0, 1], [0, 10**19, 1]]
    assert [row[2] for row in facet("t", column="x", buckets=4)] == [1, 0, 0, 1]
    assert [row[0] for row in facet("t", column="day", buckets=9)] == ["0001-01-01", "9999-01-01"]
    assert facet("t{x=1e999}", column="x", limit=0) == []
    refusal = cli.run("query", "t", "--facet", '{"column": "x", "interval": 1}', code=1)
    assert "too large for so small an interval" in refusal.stderr


def test_a_panel_on_the_command_line(cli, load):
    load("kind,brand,price", ["tv,=1+1,10", "tv,Acme,30", "tv,,60", "pc,Acme,900"])
    panel = ['t{brand="Acme"}', "--scope", '{kind="tv"}', "--metric", "share(sum(price))"]
    panel += ["--facet", '{"column": "brand", "missing": true}']
    panel += ["--facet", '{"column": "price", "edges": [20]}']
    assert cli.run("query", *panel, "--format=csv").stdout.splitlines() == [
        "facet,value,end,share(sum(price))",
        ",,,0.3",
        "brand,Acme,,0.3",
        "brand,'=1+1,,0.1",
        "brand,,,0.6",
        "price,20,,0.3",
    ]
    reply = cli.json("query", *panel, "--records=5", "--column=price")
    assert reply["records"] == {"columns": ["price"], "rows": [[30]], "total": 1}
    assert "promsel records" in cli.run("query", "t", "--records=5", "--format=csv", code=2).stderr


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    lines = "brand,price,day\nAcme,10.5,2025-11-01\nBolt,30,2025-11-03\n,70,2025-11-20\n"
    (folder / "t.csv").write_text(lines)
    with harness.Server(folder / "data") as server:
        server.cli.run("load", "t", folder / "t.csv")
        yield server


def test_thrift_and_urls_take_every_field(shop, idl):
    facets = [
        {"column": "brand", "search": "T", "order": "-value", "limit": 1, "missing": True},
        {"column": "brand", "name": "more", "offset": 1},
        {"column": "price", "edges": ["20"]},
        {"column": "price", "name": "histogram", "buckets": 2},
        {"column": "day", "name": "trend", "interval": "month"},
        {"column": "*"},
    ]
    scope = {"column": "price", "op": ">", "values": ["0"]}
    wanted = {"brand": ["Bolt", None], "more": ["Bolt"], "price": [None, 20], "histogram": [0, 50]}
    wanted["trend"] = ["2025-11-01"]

    parameters = {"table": "t", "max_facets": 0, "scope": json.dumps([scope])}
    url = urlencode({**parameters, "facets": [json.dumps(f) for f in facets]}, doseq=True)
    reply = shop.http("GET", f"/v1/query?{url}").json()
    assert {name: [row[0] for row in f["rows"]] for name, f in reply["facets"].items()} == wanted

    types = idl.ttypes
    query = types.Query(table="t", scope=[types.Condition(**scope)], max_facets=0)
    query.facets = [types.Facet(**facet) for facet in facets]
    with harness.thrift_client(idl, shop.thrift_port) as client:
        columns = {rows.columns[0].name: rows.columns[0] for rows in client.query(query).facets}
    for name, values in wanted.items():
        read = Decimal if name in ("price", "histogram") else str
        assert [read(text) if text else None for text in columns.pop(name).texts] == values
    assert not columns


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"facets": [{"column": "brand", "buckets": 4}]}, "only numbers, dates and times"),
        ({"facets": [{"column": "price", "buckets": 1}]}, "give 2 to 1000"),
        ({"facets": [{"column": "price", "buckets": 4, "interval": 2}]}, "give one"),
        ({"facets": [{"column": "price", "edges": []}]}, "give 1 to 1000"),
        ({"facets": [{"column": "price", "edges": [5, 5]}]}, "give rising edges"),
        ({"facets": [{"column": "price", "edges": ["cheap"]}]}, "write a number"),
        ({"facets": [{"column": "price", "edges": [1e30]}]}, "beyond every value"),
        ({"facets": [{"column": "price", "interval": 0}]}, "above 0"),
        ({"facets": [{"column": "price", "interval": 0.001}]}, "that it can hold"),
        ({"facets": [{"column": "price", "interval": 5, "search": "1"}]}, "leave out search"),
        ({"facets": [{"column": "day", "interval": "hour"}]}, "give day, week"),
        ({"facets": [{"column": "week(day)", "buckets": 4}]}, 'name "day"'),
        ({"facets": [{"column": "brand", "order": "size"}]}, "order by value, or by a metric"),
        ({"facets": [{"column": "brand", "search": "x" * 2000}]}, "up to 1024 bytes"),
        ({"facets": [{"column": "brand", "serach": "x"}]}, 'did you mean "search"'),
        ({"facets": ["price", {"column": "price", "buckets": 4}]}, "another name"),
        ({"facets": [{"column": "*", "buckets": 4}]}, "no ranges"),
        ({"facets": ["*", {"column": "*", "search": "a"}]}, "given twice"),
        ({"facets": [{"column": "day", "name": "brand"}]}, "named after another column"),
        ({"facets": ["-brand"]}, "is not asked for"),
        ({"facets": ["*", "-brnd"]}, 'did you mean "brand"'),
        ({"facets": "brand"}, "an array"),
        ({"metrics": ["share(avg(price))"]}, "share of a count or a sum"),
        ({"metrics": ["share(price)"]}, "as in share(sum(price))"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_its_remedy(shop, fields, message):
    reply = shop.http("POST", "/v1/query", {"table": "t", **fields})
    assert reply.status == 400
    assert message in reply.json()["error"]["message"]


def test_a_panel_that_is_asked_often_stays_right(serve, write):
    """After a few clicks its columns are read from one packed word, if they fit."""
    rng, server = Random(1), serve("--shards", 1)
    sizes = [2, 3, 4, 7, 8, 9, 16, 30, 200, 255, 256, 257, 3000]
    pools = {f"c{n}": [f"v{i}" for i in range(n)] + [""] * (n % 4 == 0) for n in sizes}
    pools["size"] = [str(n * n) for n in range(12)]
    records = [{name: rng.choice(pool) for name, pool in pools.items()} for _ in range(70_000)]
    lines = [",".join(pools), *(",".join(record.values()) for record in records)]
    path = write("t.csv", "\n".join(lines) + "\n")
    server.cli.run("load", "t", path, "--role=size=attribute", "--cluster-by=c2")
    for click in range(20):
        ticks = {
            name: rng.choice(pools[name][:3]) for name in rng.sample([*pools][1:6], click % 2 + 1)
        }
        names = [*pools][click % 2 :]
        metrics = ["count", *rng.choice([[], ["sum(size)"], ["max(size)"], ["count_distinct(c7)"]])]
        scope = [{"column": name, "op": "=", "values": [value]} for name, value in ticks.items()]
        request = {"scope": scope, "facets": names, "facet_limit": 5000, "metrics": metrics}
        for _ in range(3):
            reply = server.query("t", **request, no_cache=True)
        matches = [record for record in records if ticks.items() <= record.items()]
        for name in names:
            counts = {str(value): n for value, n, *_ in reply["facets"][name]["rows"]}
            assert counts == Counter(record[name] for record in matches if record[name]), request
