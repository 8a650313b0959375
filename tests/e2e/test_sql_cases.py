"""The smallest forms of the statements that random SQL once found answered wrongly."""

import pytest

import harness
from sql_oracle import ask

ORDERS = """\
{"id": 1, "total": 5, "items": [{"sku": "A"}, {"qty": 2}], "payments": [{"paid": 1}]}
{"id": 2, "total": 50, "items": [{"sku": "B", "qty": 1}]}
{"id": 3, "total": 50}
{"id": 4, "total": 5}
"""


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("cases") / "data") as server:
        server.cli.run("load", "orders", "-", "--key", "id", stdin=ORDERS)
        yield server


@pytest.mark.parametrize(
    ("condition", "true", "false", "null"),
    [
        ("items.sku = 'A' AND items.qty = 2", [1], [2], [3, 4]),
        ("total > 9 AND items.sku = 'B'", [2], [1, 4], [3]),
        ("total > 9 OR items.sku = 'B'", [2, 3], [1], [4]),
        ("items.sku = 'A' AND payments.paid = 1", [1], [2], [3, 4]),
        ("items.sku IS NULL", [3, 4], [1, 2], []),
        ("items.sku IS NOT NULL", [1, 2], [3, 4], []),
    ],
)
def test_a_condition_is_null_where_it_is_neither_true_nor_false(
    orders, condition, true, false, null
):
    for form, ids in [("{}", true), ("NOT ({})", false), ("({}) IS NULL", null)]:
        rows = ask(orders, f"SELECT id FROM orders WHERE {form.format(condition)} ORDER BY id")
        assert rows == [[number] for number in ids], form
