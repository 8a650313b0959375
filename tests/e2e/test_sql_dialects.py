"""What is written in the habits of other databases gets the right value, or the remedy."""

from decimal import Decimal

import pytest

import harness
from sql_oracle import ask

ORDERS = """\
{"code": "C536379", "price": 1.23456, "day": "2024-01-31", "tags": ["x"]}
{"code": "536365", "price": 2, "day": "2024-02-01"}
"""


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("dialects") / "data") as server:
        server.cli.run("load", "o", "-", stdin=ORDERS)
        yield server


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("min(price::numeric)", Decimal("1.23456")),
        ("round(avg(price)::numeric, 5)", Decimal("1.61728")),
        ("' 12345678901234567890.123456 '::decimal", Decimal("12345678901234567890.123456")),
        ("true::numeric", 1),
        ("NULL::numeric", None),
        ("TRY_CAST('x' AS NUMERIC)", None),
        ("TRY_CAST('1e999' AS NUMERIC)", None),
        ("max(code::varchar(3))", "C53"),
        ("CAST(12345 AS CHAR(2))", "12"),
        ("'東京都'::char(2) || 'a'::char(50) || 'bc'::char", "東京abc"),
        ("max(code + '1')", "C5363791"),
        ("'1'::text + '2'", "12"),
        ("'1' + 2", 3),
        ("min(date(date_add(day, INTERVAL 1 MONTH)))", "2024-02-29"),
    ],
)
def test_values(orders, value, expected):
    assert ask(orders, f"SELECT {value} FROM o LIMIT 1") == [[expected]]


@pytest.mark.parametrize(
    ("rest", "remedy"),
    [
        ("code::numeric FROM o", "write DECIMAL(18, 2)"),
        ("'x'::numeric", "cannot cast 'x'"),
        ("'1' + '2'", "to add, cast one, as in ?::numeric, and to join, use ||"),
        ("DATE_FORMAT(day, '%Y') FROM o", "date_format is not supported; use strftime"),
        ("string_agg(code, ',' ORDER BY code) FROM o", "add the value to GROUP BY"),
        ("any_value(code) FROM o", "use min() or max()"),
        ("row_number() OVER () FROM o", "no window function"),
        ("rand()", "take a sample"),
        ("isnull(code, '') FROM o", "use coalesce"),
        ("dateadd(month, 1, day) FROM o", "time + INTERVAL 3 DAY"),
        ("date_add(day, 3) FROM o", "date_add(time, INTERVAL 3 DAY)"),
        ("date_trunc(day, MONTH) FROM o", "write date_trunc('month', ...)"),
        ("date_diff(today(), today(), WEEK)", "write date_diff('month', ...)"),
        ("levenshtein('a', 'b')", "sql-functions.md lists"),
        ("lenght('a')", 'did you mean "length"'),
        ("code FROM o GROUP BY 1 ORDER BY count", "write count(*)"),
        ("1 FROM o WHERE 'x' IN UNNEST(tags)", "tags = 'x'"),
        ("1 FROM o CROSS JOIN UNNEST(tags) t", "dotted paths"),
        ("1 FROM o LEFT JOIN LATERAL UNNEST(tags) t", "dotted paths"),
        ("count(DISTINCT code, day) FROM o", "join them"),
        ("count(*) WITHIN RECORD FROM o", "count(items) WITHIN RECORD"),
        ("1\uff0c2", "type , instead"),
        ("1_000", "write only its digits"),
        ("price * 2 AS twice, twice * 2 FROM o", "an alias, which SELECT cannot use"),
        ("1 FROM o WHERE code = 536365", "put a number in single quotes"),
        ("sum(code) FROM o", "--type"),
        pytest.param("1" + " + 1" * 300, "chain in parentheses", id="chain"),
        pytest.param(
            "nullif(" * 40 + "price" + ", 1)" * 40 + " FROM o", "at each use", id="nullif"
        ),
    ],
)
def test_refusals(orders, rest, remedy):
    reply = orders.http("POST", "/v1/sql", {"sql": f"SELECT {rest}"})
    assert remedy in reply.json()["error"]["message"]
