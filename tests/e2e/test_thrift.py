"""The Selector service through a stock client, which must get what HTTP and the CLI do."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import harness
from thrift_wire import VARIANTS

COLUMNS = ["id", "day", "name", "big", "price", "ratio", "new", "seen", "tags", "sizes"]
THINGS = [
    [1, "2025-11-01", "Oslo", 2**63 - 1, 10.25, 0.1, True, "2025-11-01T09:30:00Z", ["a", "b"], [1]],
    [2, "2025-11-01", "東京 🙂", 2**63 - 1, -0.05, -1e300, False, "1969-07-20T20:17:40.5Z", [], []],
    [3, "2025-11-02", 'x"}|,', -(2**63) + 1, 0, 1e-300, None, None, ["b", "b", ""], [3, -2]],
    [4, "2025-11-02", "", 64, None, None, True, "2025-07-01T23:00:00Z", ["c"], [2**40]],
    [5, "2025-11-03", None, None, 99999999.99, 2.5, False, None, None, None],
]
TYPES = ["price=decimal(2)", "ratio=double", "big=integer", "day=date", "seen=timestamp"]
LAYOUT = ["--key", "id", "--partition-by", "day", "--timezone", "Europe/Oslo"]
METRICS = [
    "count", "count(name)", "sum(price)", "avg(price)", "min(seen)", "max(day)", "min(name)",
    "sum(ratio)", "stddev(price)", "median(price)", "count_distinct(tags)",
]  # fmt: skip
QUERIES = [
    {"selector": "things"},
    {"selector": "things", "metrics": METRICS},
    {"selector": "things{id>9}", "metrics": METRICS},
    {"selector": "things{id>9}", "group_by": ["name"], "facets": ["new"]},
    *({"selector": "things", "group_by": [column]} for column in [*COLUMNS, "month(seen)"]),
    {"selector": "things", "group_by": ["day"], "metrics": ["sum(big)"]},
    {"selector": "things", "group_by": ["day", "new"], "order_by": ["-day", "new"], "limit": 2,
     "offset": 1},
    {"selector": "things", "group_by": ["day"], "limit": 0},
    {"selector": 'things{name!="Oslo"}', "metrics": ["count", "sum(price)"], "facets": COLUMNS},
    {"selector": "things", "facets": ["tags"], "facet_limit": 1},
    {"selector": "things", "as_of": "1"},
    {"selector": "many", "group_by": ["n"], "metrics": ["max(text)"]},
]  # fmt: skip
FLAGS = {"metrics": "metric", "group_by": "by", "order_by": "order", "facets": "facet"}


def load_things(cli, things):
    lines = "".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in things)
    cli.run("load", "things", "-", *LAYOUT, *(f"--type={t}" for t in TYPES), stdin=lines)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server that no test changes."""
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        load_things(server.cli, THINGS[:2])
        load_things(server.cli, THINGS[2:])
        many = "".join(f"{n},{n:x>50}\n" for n in range(3000))
        server.cli.run("load", "many", "-", stdin="n,text\n" + many)
        yield server


@pytest.fixture(params=VARIANTS, ids="-".join)
def client(request, idl, shop):
    with harness.thrift_client(idl, shop.thrift_port, *request.param) as opened:
        yield opened


def to_query(idl, request):
    fields = dict(request)
    if "facets" in fields:
        fields["facets"] = [idl.ttypes.Facet(column) for column in fields["facets"]]
    if "records" in fields:
        fields["records"] = idl.ttypes.Records(**fields["records"])
    return idl.ttypes.Query(**fields)


def to_flags(request):
    for name, value in request.items():
        for item in value if isinstance(value, list) else [value]:
            flag = FLAGS.get(name, name.replace("_", "-"))
            yield item if name == "selector" else f"--{flag}={item}"


def cells(idl, column):
    """Reads a column as docs/thrift.md says to, into the values that the JSON reply has."""
    kind = idl.ttypes.Kind
    lists = (column.texts, column.integers, column.doubles, column.booleans)
    (values,) = (values for values in lists if values is not None)
    read = {kind.INTEGER: int, kind.DECIMAL: Decimal, kind.DOUBLE: lambda x: Decimal(repr(x))}
    nulls = column.nulls or []
    if column.lengths is None:
        assert not any(values[row] for row in nulls)
        convert = read.get(column.kind, lambda value: value)
        return [None if row in nulls else convert(value) for row, value in enumerate(values)]
    items = iter(values)
    rows = [[next(items) for _ in range(length)] for length in column.lengths]
    assert list(items) == []
    return [None if row in nulls else cell for row, cell in enumerate(rows)]


def to_table(idl, rows):
    columns = [cells(idl, column) for column in rows.columns]
    assert {len(column) for column in columns} == {rows.count}
    return {
        "columns": [column.name for column in rows.columns],
        "rows": [list(row) for row in zip(*columns, strict=True)],
        "total": rows.total,
    }


def to_reply(idl, answer):
    reply = {**to_table(idl, answer.rows), "version": answer.version}
    if answer.facets:
        reply["facets"] = {rows.columns[0].name: to_table(idl, rows) for rows in answer.facets}
    if len(answer.facets) > 1:
        reply["facet_order"] = list(reply["facets"])
    if answer.records:
        reply["records"] = to_table(idl, answer.records)
    return reply


def essentials(reply):
    return {name: value for name, value in reply.items() if name != "stats" and value != {}}


@pytest.fixture(scope="module")
def over_http(shop):
    return [essentials(shop.query(**request)) for request in QUERIES]


def test_queries_agree_with_http(idl, client, over_http):
    for request, expected in zip(QUERIES, over_http, strict=True):
        assert to_reply(idl, client.query(to_query(idl, request))) == expected, request


def test_batches_agree_with_http(idl, client, over_http):
    answers = client.batch([to_query(idl, request) for request in QUERIES])
    assert [to_reply(idl, answer) for answer in answers] == over_http
    assert client.batch([]) == []


def test_the_command_line_agrees_with_http(shop, over_http):
    for request, expected in zip(QUERIES, over_http, strict=True):
        assert essentials(shop.cli.json("query", *to_flags(request))) == expected, request


@pytest.mark.parametrize("form", ["table", "csv"])
def test_records_print_the_same_through_a_server(shop, form):
    direct = harness.Cli("--data", shop.data).run("records", "things", "--format", form)
    assert "1969-07-20T21:17:40.5" in direct.stdout
    assert shop.cli.run("records", "things", "--format", form).stdout == direct.stdout


def test_records_of_every_type(idl, client, shop):
    request = {"selector": "things", "records": {"order_by": ["id"]}}
    answer = client.query(to_query(idl, request))
    assert to_reply(idl, answer) == essentials(shop.query(**request))
    got = {column.name: cells(idl, column) for column in answer.records.columns}
    for index, name in enumerate(COLUMNS):
        expected = [row[index] if row[index] != [] else None for row in THINGS]
        if name == "seen":
            got[name], expected = (
                [text and datetime.fromisoformat(text) for text in texts]
                for texts in (got[name], expected)
            )
        assert got[name] == (
            harness.parse_json(json.dumps(expected)) if name != "seen" else expected
        )


def test_a_page_of_records(idl, client):
    page = {"columns": ["id"], "order_by": ["-id"], "limit": 2, "offset": 1}
    records = client.query(to_query(idl, {"table": "things", "records": page})).records
    assert to_table(idl, records) == {"columns": ["id"], "rows": [[4], [3]], "total": 5}
    records = client.query(to_query(idl, {"table": "many", "records": {}})).records
    assert (records.count, records.total) == (100, 3000)


def test_a_sum_past_64_bits_comes_as_text(idl, client):
    query = idl.ttypes.Query("things{id<=2}", metrics=["sum(big)", "max(big)"])
    total, largest = client.query(query).rows.columns
    assert (total.kind, total.texts) == (idl.ttypes.Kind.INTEGER, [str(2**64 - 2)])
    assert largest.integers == [2**63 - 1]


def test_conditions(idl, client):
    for fields, ids in [
        ({"column": "name", "values": ['x"}|,', "東京 🙂"]}, [2, 3]),
        ({"column": "name", "values": []}, []),
        ({"column": "name", "with_null": True}, [5]),
        ({"column": "name", "op": "!=", "values": [""], "with_null": True}, [1, 2, 3]),
        ({"column": "price", "op": "<", "values": ["0.001"]}, [2, 3]),
        ({"column": "id", "values": [str(n) for n in range(5, 10_005)]}, [5]),
    ]:
        query = to_query(idl, {"table": "things", "records": {"columns": ["id"]}})
        query.conditions = [idl.ttypes.Condition(**fields)]
        assert sorted(client.query(query).records.columns[0].integers) == ids, fields


def test_a_plan_comes_only_when_asked_for(idl, client):
    assert client.query(idl.ttypes.Query("things")).plan is None
    assert "price" in client.query(idl.ttypes.Query("things{price>1}", explain=True)).plan


def test_the_catalog_agrees_with_http(client, shop):
    listed = shop.http("GET", "/v1/tables").json()["tables"]
    assert [(t.name, t.version, t.records, t.disk_bytes) for t in client.tables()] == [
        (t["name"], t["version"], t["records"], t["bytes"]) for t in listed
    ]
    table, described = client.describe("things"), shop.http("GET", "/v1/tables/things").json()
    assert [(c.name, c.type, c.multi) for c in table.schema.columns] == [
        (c["name"], c["type"], c["multi"]) for c in described["columns"]
    ]
    published = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=table.time_us)
    assert abs(published - datetime.fromisoformat(described["time"])) < timedelta(seconds=1)
    schema = table.schema
    assert (schema.key, schema.partition_by, schema.timezone) == (["id"], "day", "Europe/Oslo")
    assert [(p.name[-2:], p.records) for p in table.partitions] == [("01", 2), ("02", 2), ("03", 1)]
    history = [(c.version, c.action, c.added, c.records) for c in client.history("things")]
    assert history == [(2, "load", 3, 5), (1, "load", 2, 2)]


def test_errors_agree_with_http(idl, client, shop):
    for request in [
        {"selector": "thing"},
        {"selector": "things{nme=1}"},
        {"selector": "things{name="},
        {"selector": "things", "table": "things"},
        {"selector": "things", "metrics": ["sum(name)"]},
        {"selector": "things", "facets": ["größe"]},
        {"selector": "things", "as_of": "9"},
        {"selector": "things", "records": {"columns": ["x"]}},
    ]:
        with pytest.raises(idl.ttypes.SelectorError) as caught:
            client.query(to_query(idl, request))
        error = {"code": caught.value.code, "message": caught.value.message}
        assert error == shop.http("POST", "/v1/query", request).json()["error"]
        assert not caught.value.retryable


def test_arguments_that_are_missing_or_out_of_range(idl, client):
    t = idl.ttypes
    for method, args, code, advice in [
        ("query", [None], "invalid_argument", "selector"),
        ("query", [t.Query("things", limit=-2)], "invalid_argument", "limit"),
        ("query", [t.Query("things", offset=-1)], "invalid_argument", "offset"),
        ("query", [t.Query("things", facet_limit=-2)], "invalid_argument", "limit"),
        ("query", [t.Query("things", timeout_ms=-1)], "invalid_argument", "timeout"),
        ("query", [t.Query("things", records=t.Records(offset=-1))], "invalid_argument", "offset"),
        ("query", [t.Query("things", facets=[t.Facet()])], "invalid_argument", "column"),
        ("query", [t.Query("things", conditions=[t.Condition()])], "invalid_argument", "column"),
        ("query", [t.Query("things", conditions=[t.Condition("id")])],
         "invalid_argument", "values"),
        ("query", [t.Query("things", conditions=[t.Condition("id", "<>", ["1"])])],
         "invalid_argument", "<>"),
        ("batch", [[t.Query("things"), t.Query("thing")]], "not_found", "query 2"),
        ("batch", [[t.Query("things")] * 101], "limit", "100"),
        ("describe", ["thing"], "not_found", '"things"'),
        ("history", ["thing"], "not_found", '"things"'),
        ("rollback", [t.Rollback("things", to=0)], "invalid_argument", "from 1"),
        ("drop_partition", ["things", None], "invalid_argument", "partition"),
        ("begin_load", ["../up"], "invalid_argument", "name"),
        ("preview_load", ["things", t.Load()], "invalid_argument", "schema"),
    ]:  # fmt: skip
        with pytest.raises(t.SelectorError) as caught:
            getattr(client, method)(*args)
        assert (caught.value.code, advice in caught.value.message) == (code, True), caught.value


def test_the_largest_limits_mean_all(idl, client):
    most = 2**63 - 1
    request = {"selector": "things", "group_by": ["id"], "facets": ["id"], "timeout_ms": most}
    page = {"limit": most, "offset": 1}
    answer = client.query(to_query(idl, {**request, **page, "facet_limit": most, "records": page}))
    assert (answer.rows.count, answer.facets[0].count, answer.records.count) == (4, 5, 4)
    page["offset"] = most
    answer = client.query(to_query(idl, {**request, **page, "records": page}))
    assert (answer.rows.count, answer.records.count) == (0, 0)


def test_drops_and_rollbacks(idl, server):
    load_things(server.cli, THINGS)
    with harness.thrift_client(idl, server.thrift_port) as client:
        change = client.drop_partition("things", "2025-11-02")
        assert (change.action, change.version, change.removed, change.records) == ("drop", 2, 2, 3)
        assert client.drop_partition("things", "2025-11-03").records == 2
        assert client.rollback(idl.ttypes.Rollback("things", 1, "2025-11-02")).records == 4
        assert client.rollback(idl.ttypes.Rollback("things")).records == 2
        assert server.query("things")["rows"] == [[2]]
        assert client.drop_table("things").removed == 2
        assert client.tables() == []


def test_concurrent_clients_each_get_their_own_answers(idl, shop):
    def count(first):
        with harness.thrift_client(idl, shop.thrift_port, *VARIANTS[first % 6]) as client:
            queries = [idl.ttypes.Query(f"many{{n<{n}}}") for n in range(first, first + 40)]
            return [client.query(query).rows.columns[0].integers[0] for query in queries]

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(count, range(24))) == [list(range(n, n + 40)) for n in range(24)]
