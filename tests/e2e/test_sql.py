"""What a statement means, where DuckDB cannot be asked: refusals, plans, caches and limits."""

import json
from decimal import Decimal

import pytest

import harness
from harness import json_lines

SALES = """id,day,brand,code,price,quantity,tags
1,2025-11-01,Acme,12,10.50,2,a|b
2,2025-11-01,Bolt,x,4.00,1,b
3,2025-11-02,Acme,7,1.25,4,
4,2025-11-02,,30,,3,a|a|c
"""
ORDERS = [
    {"id": 1, "total": 100, "items": [{"sku": "A", "qty": 1}, {"sku": "B", "qty": 5}]},
    {"id": 2, "total": 20, "items": [{"sku": "A", "qty": 2}, {"sku": "A", "qty": 3}, {"qty": 7}]},
    {"id": 3, "total": 3, "items": [{"sku": "B", "qty": 11}], "notes": [{"text": "late"}]},
    {"id": 4, "total": 4000},
]


def load(server, table, text, *options):
    server.cli.run("load", table, "-", *options, stdin=text)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        load(server, "sales", SALES, "--key=id", "--partition-by=day", "--multi=tags=|")
        load(server, "orders", json_lines(ORDERS), "--key=id")
        yield server


def ask(server, sql, **fields):
    reply = server.http("POST", "/v1/sql", {"sql": sql, **fields})
    assert reply.status == 200, reply.body
    return reply.json()


def refusal(server, sql, **fields):
    reply = server.http("POST", "/v1/sql", {"sql": sql, **fields})
    assert 400 <= reply.status < 500, reply.body
    return reply.json()["error"]["message"]


def plan(server, sql):
    return "\n".join(line for (line,) in ask(server, f"EXPLAIN {sql}")["rows"])


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT count(*) FROM sales WHERE brand = ' Acme '", [[2]]),
        ("SELECT count(*) FROM sales WHERE brand < 'Acme '", [[2]]),
        ("SELECT id FROM sales WHERE code REGEXP '^[0-9]+$' AND code::INT > 10", [[1], [4]]),
        ("SELECT id FROM sales WHERE length(code) > 1 AND code::INT > 20", [[4]]),
        ("SELECT brand, sum(price) price FROM sales GROUP BY 1 HAVING price > 5",
         [["Acme", Decimal("11.75")]]),
        ("SELECT quantity * 2 quantity FROM sales GROUP BY quantity * 2 HAVING quantity * 2 > 6",
         [[8]]),
        ("SELECT -id AS id FROM sales ORDER BY id LIMIT 1", [[-4]]),
        ("SELECT DISTINCT 1 FROM sales WHERE id > 9", []),
        ("SELECT 'x', count(*) FROM sales WHERE id > 9 GROUP BY 1", []),
        ("SELECT s.id FROM sales s WHERE sales.id = 2", [[2]]),
        ("SELECT 1 WHERE NULL UNION ALL SELECT 2.5", [[Decimal("2.5")]]),
        ("SELECT tags, upper(tags) FROM sales WHERE tags = 'a' AND tags = 'b'",
         [[["a", "b"], ["A", "B"]]]),
        ("SELECT id FROM sales WHERE tags <> 'a'", [[2]]),
        ("SELECT id FROM sales WHERE tags BETWEEN 'aa' AND 'bb'", [[1], [2]]),
        ("SELECT tags, count(*), count(tags), sum(quantity) FROM sales GROUP BY 1",
         [["a", 2, 3, 5], ["b", 2, 2, 3], ["c", 1, 1, 3], [None, 1, 0, 4]]),
        ("SELECT id FROM orders WHERE items.sku = 'A' AND items.qty > 2", [[1], [2]]),
        ("SELECT id FROM orders WHERE EXISTS(items WHERE sku = 'A' AND qty > 2)", [[2]]),
        ("SELECT sum(items.qty) FROM orders WHERE items.sku = 'A'", [[6]]),
        ("SELECT sum(items.qty) FROM orders WHERE EXISTS(items WHERE sku = 'A')", [[18]]),
        ("SELECT sum(items.qty) FROM orders WHERE (items.sku <> 'A') IS TRUE", [[16]]),
        ("SELECT sum(items.qty) FROM orders WHERE NOT EXISTS(items WHERE sku = 'A')", [[11]]),
        ("SELECT items.sku, count(*), count(items), sum(items.qty), sum(total) FROM orders "
         "GROUP BY 1", [["A", 2, 3, 6, 120], ["B", 2, 2, 16, 103], [None, 2, 1, 7, 4020]]),
        ("SELECT avg(sum(items.qty) WITHIN RECORD) FROM orders "
         "WHERE count(items) WITHIN RECORD > 1",
         [[9]]),
        ("SELECT count(*), sum(items.qty) FROM orders "
         "WHERE (items.sku = 'A' AND items.qty > 2) IS TRUE", [[1, 3]]),
        ("SELECT sum(items.qty) FROM orders WHERE items.sku = 'A' AND items.qty > 2", [[3]]),
        ("SELECT count(*), sum(items.qty) FROM orders WHERE items.sku = 'A' OR items.qty > 9",
         [[3, 17]]),
        ("SELECT count_if(items IS NULL), count_if(items.sku IS NULL) FROM orders", [[1, 1]]),
        ("SELECT id FROM sales WHERE id > 0 OR tags::INT > 0 LIMIT 1", [[1]]),
        ("SELECT count(*) FILTER (WHERE id = 4 AND items.sku::INT > 0) FROM orders", [[0]]),
        ("SELECT id FROM sales ORDER BY tags IS NULL DESC LIMIT 1", [[3]]),
        ("SELECT NULL UNION ALL SELECT notes FROM orders WHERE id = 3 UNION ALL SELECT NULL",
         [[None], [[{"text": "late"}]], [None]]),
        ("SELECT id, items.qty * total AS w FROM orders WHERE items.sku = 'B'",
         [[1, [{"w": 500}]], [3, [{"w": 33}]]]),
    ],
)  # fmt: skip
def test_meanings(shop, sql, rows):
    assert ask(shop, sql)["rows"] == rows


@pytest.mark.parametrize(
    ("sql", "marked", "words"),
    [
        ("SELECT brnd FROM sales", "brnd", 'did you mean "brand"'),
        ("SELECT 1 FROM sale", "sale", '"sales"'),
        ('SELECT 1 FROM sales WHERE brand = "Acme"', '"Acme"', "single quotes"),
        ("SELECT brand, price FROM sales GROUP BY brand", "price", "add it to GROUP BY"),
        ("SELECT 1 FROM sales WHERE sum(price) > 1", "sum(price)", "HAVING"),
        ("SELECT sum(price) s FROM sales WHERE s > 1", "s", "HAVING"),
        ("SELECT max(sum(price)) FROM sales", "sum(price)", "another aggregate"),
        ("SELECT sum(brand) FROM sales", "brand", "needs a number"),
        ("SELECT quantile(price, 2) FROM sales", "2", "from 0 to 1"),
        ("SELECT upper(DISTINCT brand) FROM sales", "upper(DISTINCT brand)", "not an aggregate"),
        ("SELECT brand FROM sales ORDER BY 2", "2", "from 1 to 1"),
        ("SELECT brand FROM sales ORDER BY 'brand'", "'brand'", "would do nothing"),
        ("SELECT id a, price a FROM sales ORDER BY a", "a", "two of the selected"),
        ("SELECT DISTINCT brand FROM sales ORDER BY price", "price", "with DISTINCT"),
        ("SELECT id FROM sales ORDER BY tags", "tags", "WITHIN RECORD"),
        ("SELECT id FROM sales LIMIT -1", "-1", "0 or more"),
        ("SELECT id FROM sales LIMIT id", "id", "only a constant"),
        ("SELECT count(*)", "count(*)", "add FROM"),
        ("SELECT 1, 2 UNION ALL SELECT 3", "SELECT 3", "has 1 columns"),
        ("SELECT 1 a UNION ALL SELECT 3 ORDER BY a + 1", "a + 1", "names or positions"),
        ("SELECT sum(code::INT) FROM sales", "code::INT", "TRY_CAST"),
        ("SELECT sum(id * 9000000000000000000) FROM sales", "id * 9000000000000000000", "64 bits"),
        ("SELECT items.sku || notes.text FROM orders", "notes.text", "side by side"),
        ("SELECT count(*), sum(items.qty) FROM orders WHERE items.sku = 'A' AND items.qty > 2",
         "items.qty > 2", "judged apart"),
        ("SELECT count(*) FILTER (WHERE items.qty > 2) FROM orders GROUP BY items.sku",
         "items.qty > 2", "own item"),
        ("SELECT id FROM orders WHERE EXISTS(items WHERE EXISTS(items WHERE qty > 1))",
         "EXISTS(items WHERE qty > 1)", "with one another"),
        ("SELECT length(tags) FROM sales", "length(tags)", "is a list"),
        ("SELECT sum(items) FROM orders", "items", "one of its members"),
        ("SELECT sum(items.qty) FROM orders WHERE items.sku <> 'A'", "items.sku <> 'A'", "IS TRUE"),
        ("SELECT count(items.qty) WITHIN notes FROM orders", "count(items.qty) WITHIN notes",
         "does not lie in"),
    ],
)  # fmt: skip
def test_refusals_point_at_the_place(shop, sql, marked, words):
    message, excerpt, marks = refusal(shop, sql).split("\n")
    assert words in message
    assert excerpt[marks.index("^") : len(marks)] == marked


def test_columns_are_named_by_alias_column_or_text(shop):
    reply = ask(shop, "SELECT BRAND, count( * ), sum(price) AS total FROM sales GROUP BY ALL")
    assert reply["columns"] == ["brand", "count( * )", "total"]


def test_simple_conditions_use_the_indexes_and_prune(shop):
    text = plan(
        shop,
        "SELECT count(*) FROM sales WHERE day = '2025-11-02' AND quantity > 2.5 "
        "AND NOT (brand LIKE 'B%' OR tags IN ('a', 'z') OR price IS NULL)",
    )
    assert "filter: quantity >= 3" in text
    assert "computed" not in text
    assert "computed" in plan(shop, "SELECT count(*) FROM sales WHERE quantity + 1 > 2")


def test_a_panel_in_sql_is_one_scan_with_the_facets_answers(shop):
    sql = (
        "SELECT 'brand', brand, count(*) FROM sales WHERE code <> '7' GROUP BY 2 UNION ALL "
        "SELECT 'code', code, count(*) FROM sales WHERE brand = 'Acme' GROUP BY 2"
    )
    assert "parts 2, scans 1" in plan(shop, sql)
    facets = shop.query('sales{brand="Acme", code!="7"}', facets=["brand", "code"])["facets"]
    assert sorted(row for row in ask(shop, sql)["rows"] if row[1] is not None) == sorted(
        [name, *row] for name, facet in facets.items() for row in facet["rows"]
    )


def test_a_union_is_never_stale_in_any_of_its_tables(server):
    sql = "SELECT sum(n * 2) FROM a UNION ALL SELECT sum(n * 2) FROM b"
    for table in "ab":
        load(server, table, "id,n\n1,1\n", "--key=id")
    assert [ask(server, sql)["stats"]["cached"] for _ in range(2)] == [False, True]
    load(server, "b", "id,n\n1,5\n")
    assert ask(server, sql)["rows"] == [[2], [10]]
    server.http("POST", "/v1/tables/b/records", {"upsert": [{"id": 2, "n": 10}]})
    assert ask(server, sql)["rows"] == [[2], [30]]
    assert ask(server, sql, as_of="1")["rows"] == [[2], [2]]


def test_a_part_without_a_table_has_the_time_zone_of_the_first_with_one(server):
    load(server, "t", "at\n2024-01-01 00:00\n", "--timezone=America/New_York")
    sql = "SELECT TIMESTAMP '2024-01-01' UNION ALL SELECT * FROM t UNION ALL SELECT '2024-01-01'"
    assert ask(server, sql)["rows"] == [["2024-01-01T00:00:00-05:00"]] * 3


@pytest.mark.parametrize(
    ("zone", "eve", "day", "times"),
    [
        ("America/St_Johns", "2010-11-06", "2010-11-07", "07T02:29 07T02:30 07T02:31 07T03:30"),
        ("Antarctica/Casey", "2010-03-04", "2010-03-05", "04T12:59 04T13:00 04T15:59 04T16:00"),
    ],
)
def test_a_date_that_comes_again_after_midnight_is_selected(server, zone, eve, day, times):
    rows = "".join(f"{i},{day[:8]}{time}:00Z\n" for i, time in enumerate(times.split(), 1))
    load(server, "t", f"id,at\n{rows}", "--key=id", "--partition-by=at", f"--timezone={zone}")
    assert ask(server, "SELECT date(at) FROM t ORDER BY id")["rows"] == [[eve], [day]] * 2
    cases = {
        (1, 3): [("=", eve), ("!=", day), ("<", day), ("<=", eve)],
        (2, 4): [("=", day), ("!=", eve), (">", eve), (">=", day)],
    }
    for ids, tests in cases.items():
        for sign, date in tests:
            found = ask(server, f"SELECT id FROM t WHERE date(at) {sign} '{date}' ORDER BY id")
            assert found["rows"] == [[i] for i in ids], (sign, date)
            query = {"selector": f't{{at{sign}"{date}"}}', "metrics": ["sum(id)"]}
            assert server.http("POST", "/v1/query", query).json()["rows"] == [[sum(ids)]]


def test_the_clock_is_never_cached(shop):
    replies = [shop.http("POST", "/v1/sql", {"sql": "SELECT now() FROM sales"}) for _ in range(2)]
    assert replies[0].json()["rows"] != replies[1].json()["rows"]
    assert "ETag" not in replies[0].headers


def test_partial_results_tell_expressions_and_modes_apart(server, write):
    records = [{"id": i, "g": {"n": i % 3}} for i in range(3000)]

    def load_with_mode(mode, *options):
        columns = [{"name": "g", "type": "group"}, {"name": "g.n", "type": "integer", "mode": mode}]
        schema = write("schema.json", json.dumps({"columns": columns}))
        load(server, "t", json_lines(records), "--schema", schema, *options)

    load_with_mode("required")
    for factor in (2, 3):
        assert ask(server, f"SELECT sum(g.n * {factor}) FROM t")["rows"] == [[3000 * factor]]
    levels = "SELECT DISTINCT levels(g.n) FROM t"
    assert ask(server, levels)["rows"] == [["0,1"]]
    load_with_mode("optional", "--append")
    assert ask(server, levels)["rows"] == [["0,2"]]


def test_long_lists_and_many_conditions_on_them_need_little_memory(serve):
    server = serve("--query-memory", "16MiB")
    load(server, "t", json_lines({"v": [(i + k) % 100 for k in range(300)]} for i in range(4000)))
    tests = " OR ".join(f"v * 2 = {1 + 2 * n}" for n in range(12))
    assert ask(server, f"SELECT count(*) FROM t WHERE {tests} OR v * 2 = 8")["rows"] == [[4000]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT repeat('x', 100000) || n FROM t",
        "SELECT max(repeat('x', 100000) || n) FROM t",
        "SELECT repeat('x', 100000) || n FROM t GROUP BY n",
        "SELECT count(*) FROM wide GROUP BY a.v, b.v, c.v",
    ],
)
def test_memory_is_bounded(serve, sql):
    server = serve("--query-memory", "8MiB")
    load(server, "t", "n\n" + "".join(f"{n}\n" for n in range(5000)))
    load(server, "wide", json_lines([{name: [{"v": 1}] * 1000 for name in "abc"}]))
    assert "8.0\N{NO-BREAK SPACE}MiB of memory" in refusal(server, sql)
