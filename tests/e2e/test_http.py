"""The HTTP API: routes, replies and errors. test_http_wire.py covers the connection itself."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from urllib.parse import urlencode

import pytest

import harness

SHIRTS = """id,colour,size,price,big,sold
1,red,S,0.10,9007199254740992,2025-11-01
2,red,M,0.20,1,2025-11-02
3,blue,S,0.70,0,2025-11-03
4,"x""} & +é",M,1.00,0,
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server that no test changes."""
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        server.cli.run("load", "shirts", "-", "--key", "id", stdin=SHIRTS)
        yield server


def without_stats(reply):
    return {name: value for name, value in reply.items() if name != "stats"}


def test_the_whole_reply(shop):
    reply = shop.query(
        'shirts{size="S"}',
        metrics=["count", "sum(price)"],
        group_by=["colour"],
        order_by=["-sum(price)"],
        limit=1,
        facets=["size"],
        facet_limit=1,
        records={"columns": ["id", "sold"], "order_by": ["-id"], "limit": 1, "offset": 1},
    )
    assert set(reply["stats"]) == {"elapsed_us", "cached"}
    assert without_stats(reply) == {
        "columns": ["colour", "count", "sum(price)"],
        "rows": [["blue", 1, Decimal("0.70")]],
        "total": 2,
        "facets": {
            "size": {
                "columns": ["size", "count", "sum(price)"],
                "rows": [["M", 2, Decimal("1.20")], ["S", 2, Decimal("0.80")]],
                "total": 2,
            }
        },
        "records": {"columns": ["id", "sold"], "rows": [[1, "2025-11-01"]], "total": 2},
        "version": 1,
    }


def test_no_total_leaves_out_only_what_is_not_known(shop):
    request = {"group_by": ["colour"], "limit": 1, "facets": ["size"], "records": {"limit": 1}}
    expected = without_stats(shop.query("shirts", **request))
    assert expected.pop("total") == 3
    assert without_stats(shop.query("shirts", no_total=True, **request)) == expected

    flags = ["shirts", "--by", "colour", "--limit", 1, "--no-total"]
    assert "total" not in shop.cli.json("query", *flags)
    assert shop.cli.run("query", *flags).stdout.endswith("\n(1 of more)\n")


def test_a_lone_server_says_that_it_is_in_no_cluster(shop):
    reply = shop.http("GET", "/v1/cluster")
    assert reply.status == 409
    assert "not in a cluster" in reply.json()["error"]["message"]
    refusal = harness.run("cluster", "status", "--server", shop.address, code=1)
    assert "not in a cluster" in refusal.stderr


def test_numbers_keep_their_digits(shop):
    request = {"selector": "shirts", "metrics": ["sum(price)", "sum(big)"]}
    reply = shop.http("POST", "/v1/query", request)
    assert reply.headers["Content-Type"] == "application/json"
    assert b'"rows":[[2.00,9007199254740993]]' in reply.body


def test_get_post_and_the_command_line_agree(shop):
    selector = 'shirts{colour!="a&b=c+é"}'
    request = {"metrics": ["count", "max(price)"], "group_by": ["size"], "facets": ["colour"]}
    posted = without_stats(shop.query(selector, **request))
    parameters = urlencode({"selector": selector, **request}, doseq=True)
    got = shop.http("GET", f"/v1/query?{parameters}").json()
    flags = ["--metric", "count", "--metric", "max(price)", "--by", "size", "--facet", "colour"]
    assert posted["rows"] == [["M", 2, Decimal("1.00")], ["S", 2, Decimal("0.70")]]
    assert without_stats(got) == posted
    assert without_stats(shop.cli.json("query", selector, *flags)) == posted


@pytest.mark.parametrize(
    ("column", "op", "values", "ids"),
    [
        ("colour", "=", ['x"} & +é', "blue"], [3, 4]),
        ("big", "=", [9007199254740993], []),
        ("big", ">=", [9007199254740992], [1]),
        ("price", "=", [0.1, "0.20"], [1, 2]),
        ("sold", "=", [None], [4]),
        ("id", "=", list(range(4, 10_004)), [4]),
    ],
)
def test_conditions_need_no_quoting(shop, column, op, values, ids):
    conditions = [{"column": column, "op": op, "values": values}]
    reply = shop.query(table="shirts", conditions=conditions, records={"columns": ["id"]})
    assert reply["records"]["rows"] == [[n] for n in ids]


def test_batch(shop):
    queries = [{"selector": f"shirts{{id<={n}}}"} for n in range(100)]
    results = shop.http("POST", "/v1/batch", {"queries": queries}).json()["results"]
    assert [result["rows"] for result in results] == [[[min(n, 4)]] for n in range(100)]
    assert shop.http("POST", "/v1/batch", {"queries": []}).json() == {"results": []}


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("/v1/tables", ["tables"]),
        ("/v1/tables/shirts", ["describe", "shirts"]),
        ("/v1/tables/shirts/history", ["history", "shirts"]),
    ],
)
def test_the_catalog_reads_as_on_the_command_line(shop, path, command):
    reply = shop.http("GET", path)
    assert b'"records":4' in reply.body
    assert reply.json() == shop.cli.json(*command)


def test_health(shop):
    assert shop.http("GET", "/healthz").json() == {"status": "ok"}
    head = shop.http("HEAD", "/healthz")
    assert (head.status, head.body) == (200, b"")


CODES = {400: "invalid_argument", 404: "not_found", 405: "unsupported", 422: "limit"}
ALL = {"selector": "shirts"}


@pytest.mark.parametrize(
    ("line", "body", "status", "advice"),
    [
        ("POST /v1/query", "", 400, "empty"),
        ("POST /v1/query", "selector=shirts", 400, "malformed"),
        ("POST /v1/query", {}, 400, "selector"),
        ("POST /v1/query", {**ALL, "groupby": ["size"]}, 400, '"group_by"'),
        ("POST /v1/query", {"selector": "shirts{color=1}"}, 400, '"colour"'),
        ("POST /v1/query", {"selector": "shirt"}, 404, '"shirts"'),
        ("POST /v1/query", {**ALL, "as_of": 9}, 404, "9"),
        ("POST /v1/query", "[" * 1000, 422, "32 deep"),
        ("POST /v1/query?limit=1", ALL, 400, "into the JSON body"),
        ("GET /v1/query", ALL, 400, "use POST"),
        ("GET /v1/query?selector=shirts&by=size", None, 400, 'unknown field "by"'),
        ("POST /v1/batch", [ALL], 400, '"queries"'),
        ("POST /v1/batch", {"queries": [ALL, {"selector": "shirt"}]}, 404, '"shirts"'),
        ("POST /v1/batch", {"queries": [ALL] * 101}, 422, "at most 100"),
        ("GET /v1/tables?name=x", None, 400, "no parameters"),
        ("GET /v1/tables/shirt/history", None, 404, '"shirts"'),
        ("GET /v1/querry", None, 404, '"/v1/query"'),
        ("GET /v1/quer%ff", None, 404, "/v1/query"),
        ("DELETE /v1/tables/shirts", None, 405, "takes GET"),
    ],
)
def test_errors(shop, line, body, status, advice):
    reply = shop.http(*line.split(), body)
    error = reply.json()["error"]
    assert (reply.status, error["code"]) == (status, CODES[status])
    assert advice in error["message"]
    assert ("Allow" in reply.headers) == (status == 405)


def test_concurrent_clients_each_get_their_own_answer(shop):
    def count_up_to(n):
        return shop.query(f"shirts{{id<={n % 5}}}")["rows"][0][0]

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(count_up_to, range(400))) == [n % 5 for n in range(400)]


def test_a_batch_shares_one_memory_budget(serve):
    server = serve("--query-memory", "4MiB")
    rows = "".join(f"name {number},1\n" for number in range(5000))
    server.cli.run("load", "names", "-", stdin=f"name,amount\n{rows}")
    query = {"table": "names", "group_by": ["name"]}
    assert server.http("POST", "/v1/batch", {"queries": [query] * 2}).status == 200
    reply = server.http("POST", "/v1/batch", {"queries": [query] * 50})
    assert reply.status == 422
    assert "split the batch" in reply.json()["error"]["message"]


def test_a_number_is_not_ordered_as_text(server):
    server.cli.run("load", "sizes", "-", stdin="ram,amount\n8GB,1\n16GB,2\n")
    condition = {"column": "ram", "op": ">", "values": [8]}
    reply = server.http("POST", "/v1/query", {"table": "sizes", "conditions": [condition]})
    assert reply.status == 400
    assert "is text" in reply.json()["error"]["message"]
