"""Views, through real servers and a product service that counts its calls."""

import random
import re
import shlex
import sqlite3
import struct
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import quote
from zoneinfo import ZoneInfo

import happybase
import pytest

import harness
from view_rig import BATCHED, SALES, SECRET, SHOP, get, max_age, refusal, rows

MANUAL = (harness.ROOT / "docs/views.md").read_text()


def block(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)[0]


def test_the_manuals_example(serve, write, products):
    server = serve(
        "--config", write("a.conf", block("ini").replace("http://products.internal", products.url))
    )
    today = datetime.now(UTC).date()
    days = [today - timedelta(1), today]  # the same on both, in case midnight passes
    lines = [f"{day},{sale}" for day in days for sale in ("1,5", "2,4", "2,5", "3,1")]
    sales = "\n".join(["day,product_id,quantity", *lines, "2020-01-01,3,99"])
    server.cli.run("load", "sales", write("sales.csv", sales))

    reply = server.http("GET", re.search(r"curl 'localhost:9180(.*)'", MANUAL)[1]).json()
    day = reply["parameters"]["day"]
    assert day in {str(days[0]), str(datetime.now(UTC).date() - timedelta(1))}
    assert reply == harness.parse_json(block("json").replace("2025-11-14", day))
    (call,) = products.calls
    assert (call.ids, call.headers["Authorization"]) == (["2", "1"], "Bearer 7f3a")

    command = shlex.split(re.search(r"^promsel (view .*) --server", MANUAL, re.MULTILINE)[1])
    assert server.cli.json(*command)["rows"] == reply["rows"]
    assert server.cli.run(*command, "--format=csv").stdout.splitlines()[1] == "2,Teapot,/2.jpg,9"
    assert server.http("POST", "/v1/views/best_sellers", {"top": 2}).json()["rows"] == reply["rows"]
    assert len(products.calls) == 1
    assert rows(server, "best_sellers?day=2020-01-01") == [[3, "Mug", "/3.jpg", 99]]

    parameters = [
        {"name": "day", "type": "date", "default": "yesterday"},
        {"name": "top", "type": "integer", "default": "10"},
    ]
    listing = {"views": [{"name": "best_sellers", "parameters": parameters}]}
    assert server.http("GET", "/v1/views").json() == server.cli.json("view") == listing
    assert "day=yesterday, top=10" in server.cli.run("view").stdout
    for wrong, status, advice in [
        ("best_seller", 404, 'did you mean "best_sellers"'),
        ("sold", 404, "no view"),
        ("best_sellers?tops=1", 400, 'did you mean "top"'),
        ("best_sellers?top=101", 400, "up to 100"),
        ("best_sellers?top=-1", 400, "0 or more"),
        ("best_sellers?top=1&top=2", 400, "twice"),
        ("best_sellers?top", 400, "name=value"),
        ("best_sellers?day=today-1", 400, "takes a date"),
        ("best_sellers?day=today-9999y", 400, "takes a date"),
    ]:
        assert advice in refusal(server, wrong, status)
    assert server.http("POST", "/v1/views/best_sellers", {"top": [1]}).status == 400
    assert "up to 100" in server.cli.run("view", "best_sellers", "--param=top=x", code=1).stderr
    assert "--server" in harness.run("view", "best_sellers", code=2).stderr


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_a_relative_date_is_the_tables(serve, write, zone):
    config = "[parameter day]\ntype = date\n[view v]\nfrom = s\n"
    config += "[source s]\nselector = t{day=$day}\nlifetime = 999h\n"
    server = serve("--config", write("a.conf", config))
    server.cli.run("load", "t", write("t.csv", "day\n2025-01-01\n"), "--timezone", zone)
    for text, days in [("yesterday", -1), ("today-2w", -14), ("tomorrow+3d", 4)]:
        before = datetime.now(ZoneInfo(zone))
        reply = get(server, f"v?day={text}")
        expected = {str(t.date() + timedelta(days)) for t in (before, datetime.now(ZoneInfo(zone)))}
        assert reply.json()["parameters"]["day"] in expected
        assert reply.headers["Cache-Control"] == "no-cache" or max_age(reply) <= 86400
    assert max_age(get(server, "v?day=2025-01-01")) > 86400
    assert "no default" in refusal(server, "v", 400)


def test_joins_and_unions_agree_with_sqlite(serve_views, products, seed):
    pick = random.Random(seed).choice
    a = [(i, pick([*range(12), None]), pick("xyz")) for i in range(60)]
    b = [(i, pick([*range(4, 16), None]), pick("xyz")) for i in range(40)]
    c = [(i, pick(range(14))) for i in range(30)]
    products.answer = lambda call: (
        200,
        [{"n": n, "id": pick([k, str(k), float(k)])} for n, k in c if str(k) in call.ids],
    )
    views = {
        "from = a\njoin b on k = k\ncolumns = n, b.n as m, k, b.t\norder_by = -k, n, m": (
            "select a.n, b.n, a.k, b.t from a join b using (k) order by a.k desc, 1, 2"
        ),
        "from = a\nleft join b on k = k and t = t\ncolumns = n, b.n\norder_by = -b.n, n": (
            "select a.n, b.n from a left join b using (k, t) order by 2 desc nulls last, 1"
        ),
        "from = a\nleft join counts on k = k\njoin c on k = id\ncolumns = n, count, c.n": (
            "select a.n, (select nullif(count(*), 0) from b where k = a.k), c.n "
            "from a join c using (k) order by 1, 3"
        ),
        "union = a, labelled\norder_by = t, -n, m\nlimit = 70\noffset = 5": (
            "select n, k, t, null from a union all select null, k, 'b', n from b "
            "order by 3, 1 desc nulls last, 4 limit 70 offset 5"
        ),
        "from = counts\njoin labelled on k = k\ncolumns = m, count\norder_by = m": (
            "select n, (select count(*) from b o where k = b.k) from b where k not null order by 1"
        ),
    }
    config = """
        [source a]
        table = a
        records = *
        order_by = n
        [source b]
        selector = b
        records = n, k, t  # a comment
        [source counts]
        table = b
        conditions = [{"column": "n", "op": ">=", "values": [0]}]
        scope = t!="#"
        group_by = k
        [source c]
        url = URL/c?ids=$keys
        columns = id, n
        batch = 5
        [view labelled]
        from = b
        columns = 'b' as t, k, n as m
    """ + "".join(f"\n[view v{i}]\n{lines}" for i, lines in enumerate(views))

    def as_csv(table):
        return "n,k,t\n" + "".join(f"{n},{'' if k is None else k},{t}\n" for n, k, t in table)

    server = serve_views(config, a=as_csv(a), b=as_csv(b))
    with closing(sqlite3.connect(":memory:")) as oracle:
        for name, columns, table in [("a", "n,k,t", a), ("b", "n,k,t", b), ("c", "n,k", c)]:
            oracle.execute(f"create table {name} ({columns})")
            oracle.executemany(
                f"insert into {name} values ({re.sub('[a-z]', '?', columns)})", table
            )
        for i, query in enumerate(views.values()):
            expected = [list(row) for row in oracle.execute(query)]
            assert expected
            assert rows(server, f"v{i}") == expected, query
    assert max(len(call.ids) for call in products.calls) == 5


def test_a_services_values_keep_their_digits(serve_views, products):
    products.answer = lambda call: (
        200,
        b"""[{"id": "001", "price": 1, "tags": []},
             {"id": 1.0, "price": 12345678901234567890.12, "tags": ["a", 7], "a.b": true},
             {"id": 2, "price": 1.5e-30}, {"id": "3", "price": 25E2, "a": {"b": false}}]""",
    )
    config = "[source all]\nurl = URL/all\ncolumns = id, price, tags, a.b as flag\n"
    config += "[view v]\nfrom = all\ncolumns = price, tags, flag\norder_by = -price\n"
    server = serve_views(config)
    assert rows(server, "v") == [
        [Decimal("12345678901234567890.12"), ["a", "7"], True],
        [2500, None, False],
        [1, [], None],
        [Decimal("1.5e-30"), None, None],
    ]
    assert server.cli.json("view", "v")["rows"] == rows(server, "v")


def test_a_parameter_is_only_a_value(serve_views, products):
    config = "[parameter x]\n[view path]\nfrom = p\n[view query]\nfrom = q\n"
    config += "[source p]\nurl = URL/a/$x/b\ncolumns = id\n"
    config += "[source q]\nurl = URL/a?$$q=${x}z\ncolumns = id\n"
    server = serve_views(config + SHOP + BATCHED)
    for text in ['Oslo"}', '["Oslo","Rome"]', "null", "$city", "Oslo,quantity>0"]:
        assert rows(server, f"shop?city={quote(text)}") == []
    assert products.calls == []

    products.answer = lambda call: (200, [])
    for text in ["", ".", "..", "../b", "a/b", "a\\b", "..;"]:
        assert "path" in refusal(server, f"path?x={quote(text, safe='')}", 400)
    assert products.calls == []
    for text in ["a?b#c", "%2e%2e", "@h:1 é", "x\r\nA: b", "$keys"]:
        encoded = quote(text, safe="")
        assert rows(server, f"path?x={encoded}") == []
        assert products.calls[-1].url == f"/a/{encoded}/b"
    assert rows(server, "query?x=..%2F%26k%3D") == []
    assert products.calls[-1].url == "/a?$q=..%2F%26k%3Dz"


def test_dollars_and_quotes(serve_views, products):
    config = """
        [parameter c]
        [source s]
        selector = t{tag=[${c}, "a$$b", "$${c}"], "n$$"!=0}
        records = tag, "n$$"
        order_by = "n$$"
        [source p]
        url = "URL/p?id=$keys"
        separator = "&id="
        rows = 'data'
        key = "id"
        header X = "$$c # d"
        columns = id, $$ref
        lifetime = 1d
        optional = yes
        [view v]
        from = s
        join p on s.n$$ = p.id
        columns = tag, $$ref, '$$c' as c
    """
    products.answer = lambda call: (200, {"data": [{"id": n, "$ref": -n} for n in range(5)]})
    server = serve_views(config, t="tag,n$\nx,1\na$b,2\n${c},3\na$$b,4\n")
    assert rows(server, "v?c=x") == [["x", -1, "$c"], ["a$b", -2, "$c"], ["${c}", -3, "$c"]]
    (call,) = products.calls
    assert (call.url, call.headers["X"]) == ("/p?id=1&id=2&id=3", "$c # d")


STOCK = """
[parameter start]
default = ""
[source sold]
table = sales
group_by = product_id
order_by = product_id
[source stock]
hbase = stock
row_key = id=long
columns = d:shelf, d:n=int as in_stock
GATEWAY
[source cities]
hbase = cities
prefix = R$start
columns = d:since=millis
GATEWAY
[source by_city]
table = sales
group_by = city
[view stocked]
from = sold
left join stock on product_id = id
columns = product_id, shelf, in_stock
[view towns]
from = cities
[view known]
from = by_city
join cities on city = row_key
columns = city
"""
STOCKED = [[1, "A1", 7], [2, None, -1], [3, None, None], [9, None, None]]


def put_stock(server):
    with closing(happybase.Connection("127.0.0.1", server.hbase_port)) as connection:
        for table in ("stock", "cities"):
            connection.create_table(table, {"d": {}})
        stock = connection.table("stock")
        stock.put(struct.pack(">q", 1), {"d:shelf": "A1", "d:n": struct.pack(">i", 7), "d:x": ""})
        stock.put(struct.pack(">q", 2), {"d:n": struct.pack(">i", -1)})
        stock.put(struct.pack(">q", 4), {"d:n": "not read"})
        for city in ("Oslo", "Riga", "Rome", "S"):
            connection.table("cities").put(city, {"d:since": struct.pack(">q", 0)})


@pytest.mark.parametrize(
    ("port", "options"),
    [
        (None, ""),
        ("hbase_port", ""),
        ("hbase2_port", "transport = framed\nprotocol = compact"),
        ("hbase_port", "transport = http"),
    ],
)
def test_hbase_tables(serve_views, serve, tmp_path, port, options):
    outside = serve(data=tmp_path / "outside") if port else None
    gateway = f"gateway = 127.0.0.1:{getattr(outside, port)}\n{options}" if port else ""
    server = serve_views(STOCK.replace("GATEWAY", f"{gateway}\nfailure_lifetime = 0"))
    message = refusal(server, "stocked", 500)
    assert 'source "stock"' in message
    assert "127.0.0.1" not in message
    home = outside or server
    put_stock(home)
    assert rows(server, "stocked") == STOCKED
    assert rows(server, "towns") == [[city, "1970-01-01T00:00:00Z"] for city in ("Riga", "Rome")]
    assert [row[0] for row in rows(server, "towns?start=i")] == ["Riga"]
    assert rows(server, "known") == [["Rome"]]

    with closing(happybase.Connection("127.0.0.1", home.hbase_port)) as connection:
        connection.table("stock").put(struct.pack(">q", 3), {"d:n": "x"})
    assert rows(server, "stocked") == STOCKED
    assert b"in_stock is not int" in get(server, "stocked", "no-cache").body


def test_thrift_offers_the_same(serve_views, idl, products):
    server, types = serve_views(SHOP + BATCHED), idl.ttypes
    with harness.thrift_client(idl, server.thrift_port) as client:
        assert client.views() == [types.View("shop", [types.ViewParameter("city", "text", "Oslo")])]
        rome = [types.Pair("city", "Rome")]
        answer = client.view(types.ViewQuery("shop", rome))
        ids, titles = answer.rows.columns
        assert (ids.integers, titles.texts) == ([2, 3], ["Teapot", "Mug"])
        assert (answer.parameters, answer.versions) == (rome, [types.Pair("sales", "1")])
        assert 0 < answer.max_age_s <= 60
        assert f'"{answer.tag}"' in get(server, "shop?city=Rome").headers["ETag"]
        assert client.view(types.ViewQuery("shop", rome, held_tag=answer.tag)).rows is None
        assert len(products.calls) == 1
        assert client.view(types.ViewQuery("shop", rome, no_store=True)).no_store
        client.view(types.ViewQuery("shop", rome, max_age_s=7))
        assert products.calls[-1].headers["Cache-Control"] == "max-age=7"
        with pytest.raises(types.SelectorError, match="no view"):
            client.view(types.ViewQuery())


def test_every_coordinator_of_a_cluster_answers(make_cluster, write, products):
    config = STOCK.replace("GATEWAY", "") + "[view shop]\nfrom = stocked\n"
    config += "join products on product_id = id\ncolumns = title, in_stock\n[source products]\n"
    path = write("a.conf", config + BATCHED.replace("URL", products.url))
    cluster = make_cluster(nodes=2, shards=2, replicas=1, lease="30s", args=("--config", path))
    coordinator = cluster.add(role="coordinator")
    coordinator.wait_until_healthy()
    cluster["n1"].cli.run("load", "sales", write("sales.csv", SALES))
    put_stock(cluster["n2"])
    for member in cluster.up:
        assert member.cli.json("view", "shop")["rows"] == [
            ["Kettle", 7],
            ["Teapot", -1],
            ["Mug", None],
        ]
    assert len({get(member, "shop").headers["ETag"] for member in cluster.up}) == 1
    for name in ("n1", "n2"):
        cluster[name].kill()
    assert 'source "cities"' in refusal(coordinator, "towns", 503)


QUERY = "[source s]\ntable = t\n"
SERVICE = "[source s]\ncolumns = id\nurl = http://127.0.0.1:1/"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (QUERY + "metric = count", '[source s]: unknown key "metric"; did you mean "metrics"?'),
        (QUERY + "limit = 1\nlimit = 2", "[source s]: limit is given twice"),
        (QUERY + QUERY, "[source s] is there twice"),
        (QUERY + "[view s]\nfrom = s", "[view s]: a source and a view have this name"),
        (QUERY + "limit = $n", "$n is not declared; add a section [parameter n]"),
        (QUERY + "limit = $n\n[parameter n]", "type = integer"),
        (QUERY + "scope = a=~$n\n[parameter n]", "would be a pattern"),
        *(
            (f"[parameter n]\n{lines}", "a parameter can only be")
            for lines in [
                QUERY + 'scope = a=~"${n}.*"',
                QUERY + 'conditions = a!="${nope}x"',
                QUERY + 'conditions = [{"column": "a", "op": "=", "values": ["x$n"]}]',
                QUERY + "conditions = $n=1",
                QUERY + "group_by = $n",
                QUERY + "as_of = ${n}T00:00",
                QUERY + "[view v]\nfrom = s\ncolumns = '$n' as c",
                "[source s]\nselector = $n{a=1}",
                SERVICE + "\nheader X = ab$s3cr3t",
            ]
        ),
        (QUERY + 'scope = a="${n"', "write ${NAME}"),
        (SERVICE + "?k=ab$s3cr3t", "a $NAME that is not declared"),
        (SERVICE + "?ids={keys}", "raw {"),
        (SERVICE + "\nheader Authorization = Bearer\n  s3cr3t==", "unknown key number 4"),
        (QUERY + "records = *\ngroup_by = a", "records or groups"),
        (QUERY + "[view v]\nfrom = t", '[view v]: there is no source or view "t"'),
        (QUERY + "[view v]\nfrom = s\njoin s = id", "join products on product_id = id"),
        (QUERY + "[view v]\nfrom = s\ncolumns = a, b as a", 'two columns are named "a"'),
        ("[view a]\nfrom = b\n[view b]\nunion = a", "[view b]: it reads a, which is made from it"),
        ("[view a]\nlimit = 1", "[view a]: a view needs one of from"),
        ("[view]\nfrom = a", "unknown section [view]"),
        ("[source s]\nlimit = 1", "add selector, url or hbase"),
        ("[source s]\nselector = t{", "[source s]: the selector ends too soon"),
        ("[source s]\nhbase = t\ncolumns = d:a=lung", '"lung" is not an encoding'),
        ("[parameter p]\ntype = date\ndefault = soon", "[parameter p]: p takes a date"),
        (SERVICE + "$keys\n[view v]\nfrom = s", "write join s on COLUMN = id"),
        (SERVICE + "$keys\nkey = sku", "its key, sku, is not among its columns"),
        (SERVICE[:-1] + "$p/\n[parameter p]", "could change the url's host"),
        (SERVICE + "?token=s3cr3t%", "cannot read the url"),
        (SERVICE + "\nfailure_lifetime = 6m", "over 5m"),
        (SERVICE + "\ntimeout = soon", "[source s]: timeout takes a time"),
        (SERVICE + "\nheader Authorization: s3cr3t", "cannot read line 4"),
        (SERVICE + "\nheader Authorization: s3cr3t==", "no colon"),
        (SERVICE + "\nAuthorization: s3cr3t==", "unknown key number 3"),
    ],
    ids=lambda value: "" if value.startswith("[") and "\n" in value else value,
)
def test_a_bad_file_stops_the_start(cli, write, text, advice):
    ports = [f"--{name}-port=0" for name in ("thrift", "http", "hbase", "hbase2")]
    message = cli.run("serve", *ports, "--config", write("my.conf", text), code=2).stderr
    assert "my.conf: " in message
    assert advice in message
    assert SECRET not in message
