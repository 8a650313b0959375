"""Online writes through HTTP and Thrift: what they spell, what they refuse, and live scenarios."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import count
from random import Random

import pytest

import harness
from proxy import Proxy
from thrift_wire import VARIANTS

DAY = "2025-11-14"
SHOP = "https://shop.example.com"
TYPES = {"id": "integer", "day": "date", "color": "text", "amount": "decimal(2)", "tags": "text"}
SALES = {
    "columns": [{"name": n, "type": t, "multi": n == "tags"} for n, t in TYPES.items()],
    "key": ["id"],
    "partition_by": "day",
}
NOTHING = {
    "inserted": 0,
    "replaced": 0,
    "updated": 0,
    "deleted": 0,
    "skipped": [],
    "repeated": False,
}
NUMBERS = count()


def sale(number, **fields):
    return {"id": number, "day": DAY, **fields}


class Table:
    def __init__(self, server):
        self.server, self.name = server, f"t{next(NUMBERS)}"
        self.path = f"/v1/tables/{self.name}"

    def call(self, method, path, body=None, headers=None):
        reply = self.server.http(method, path, body, headers)
        assert reply.status == 200, reply.body
        return reply.json()

    def write(self, body=None, headers=None, **lists):
        """The figures of the report that are not zero."""
        report = self.call("POST", f"{self.path}/records", body or lists, headers)
        return {name: report[name] for name in NOTHING if report[name] != NOTHING[name]}

    def records(self, *columns, **fields):
        wanted = {"columns": ["id", *columns], "order_by": ["id"], "limit": 10_000}
        return self.server.query(table=self.name, records=wanted, **fields)["records"]["rows"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("shop") / "d", f"--cors-origin=*,{SHOP}") as server:
        yield server


def create(server):
    table = Table(server)
    table.call("PUT", table.path, SALES)
    return table


@pytest.fixture
def sales(shop):
    return create(shop)


@pytest.fixture(scope="module")
def untouched(shop):
    """A table with one record, which no test may change."""
    table = create(shop)
    table.write(upsert=[sale(1, color="red")])
    return table


@pytest.fixture
def client(shop, idl):
    with harness.thrift_client(idl, shop.thrift_port) as opened:
        yield opened


def test_lists_apply_in_the_order_in_which_they_stand(sales):
    assert sales.write(insert=[sale(1, color="red", amount=1), sale(2)]) == {"inserted": 2}
    report = sales.write(
        delete=[sale(9), sale(2, color="ignored", other=1)],
        insert=[sale(2, color="blue", amount=2), sale(1)],
        update=[sale(1, amount=3), sale(3, amount=9), sale(2, color=None)],
        upsert=[sale(3, color="green"), sale(3, amount=4)],
    )
    skipped = [{"list": v, "index": i} for v, i in [("delete", 0), ("insert", 1), ("update", 1)]]
    assert report == {"inserted": 2, "replaced": 1, "updated": 2, "deleted": 1, "skipped": skipped}
    assert sales.records("color", "amount") == [[1, "red", 3], [2, None, 2], [3, None, 4]]
    assert sales.write("{}") == sales.write(upsert=[], delete=None) == {}


def test_numbers_keep_their_digits_and_arrays_their_items(sales):
    big = 2**63 - 1
    record = f'"id": {big}, "day": "{DAY}", "amount": 90071992547409.93, "tags": ["a|b", null, 7]'
    sales.write(f'{{"upsert": [{{{record}}}, {{"day": "{DAY}", "amount": 15E-1, "id": 1}}]}}')
    assert sales.records("amount", "tags") == [
        [1, Decimal("1.50"), None],
        [big, Decimal("90071992547409.93"), ["a|b", "7"]],
    ]
    sales.write(update=[sale(big, tags=[]), sale(1, tags="c")])
    assert sales.records("tags") == [[1, ["c"]], [big, None]]


def test_a_written_record_is_the_one_that_a_load_makes(shop, write):
    names = ["id", "at", "name", "price", "tags", "paid"]
    rows = [
        [" a ", "13/11/2025 23:30", "e\u0301\u00a0x", "1.234,50", "p/ q//p", "yes"],
        ["e\u0301", "01/02/2025 00:10", "?", "NA", "", "false"],
        ["東京", "2025-11-13T23:30:00Z", "NA", "-0,5", "r", ""],
    ]
    csv = write("t.csv", "".join(";".join(row) + "\n" for row in [names, *rows]))
    table = Table(shop)
    options = ["--key=id", "--partition-by=at", "--timezone=Asia/Tokyo", "--multi=tags=/"]
    shop.cli.run("load", table.name, csv, *options, "--null=?", "--type=paid=boolean")
    loaded = table.records(*names)
    assert table.write(upsert=[dict(zip(names, row, strict=True)) for row in rows]) == {
        "replaced": 3
    }
    assert table.records(*names) == loaded

    assert table.write(update=[{"id": "東京", "at": DAY, "price": 2.5}]) == {"updated": 1}
    assert table.records("at", "price")[2] == ["東京", f"{DAY}T08:30:00+09:00", 2.5]


def test_a_table_without_a_key_names_records_by_number(shop):
    table = Table(shop)
    table.call("PUT", table.path, {"columns": SALES["columns"]})
    request = {"request_id": "first", "upsert": [sale(n % 10) for n in range(20)]}
    assert table.write(request) == {"inserted": 20}
    assert table.write(request) == {"inserted": 20, "repeated": True}
    numbers = [number for _, number in table.records("_record")]
    assert len(set(numbers)) == 20
    gone = [{"_record": number} for number in numbers[1:]]
    assert (
        table.write(update=[{"_record": numbers[0], "color": "red"}], delete=gone)["updated"] == 1
    )
    assert table.records("color") == [[0, "red"]]


def test_a_repeated_request_is_applied_once(sales):
    records = [sale(n, amount=1) for n in range(20)]
    assert sales.write(request_id="r", upsert=records) == {"inserted": 20}
    sales.write(delete=records[1:])
    assert sales.write({"upsert": records}, {"Idempotency-Key": "r"}) == {
        "inserted": 20,
        "repeated": True,
    }
    assert sales.records() == [[0]]


GOOD = sale(1, color="blue")
RECORDS = "POST /v1/tables/T/records"


@pytest.mark.parametrize(
    ("line", "body", "status", "words"),
    [
        (RECORDS, "", 400, "the body is empty"),
        (RECORDS, [GOOD], 400, "must be an object"),
        (RECORDS, json.dumps({"upsert": [GOOD]})[:-1], 400, "malformed"),
        (RECORDS, json.dumps({"upsert": [GOOD]}) + "{}", 400, "malformed"),
        (RECORDS, '{"upsert": [], "upsert": []}', 400, "given twice"),
        (RECORDS, '{"upsert": [{"color": "a", "color": "b"}]}', 400, "more than one value"),
        (RECORDS, b'{"upsert": [{"color": "\xc0\x80"}]}', 400, "not UTF-8"),
        (RECORDS, {"upserts": [GOOD]}, 400, 'did you mean "upsert"'),
        (RECORDS, {"upsert": GOOD}, 400, "upsert must be an array of objects"),
        (RECORDS, {"upsert": [GOOD, None]}, 400, "upsert must be an array of objects"),
        (RECORDS, {"upsert": [GOOD], "request_id": 7}, 400, "request_id must be a string"),
        (RECORDS, {"upsert": [GOOD], "request_id": ""}, 400, "id is empty"),
        (RECORDS, {"upsert": [GOOD], "request_id": "r" * 257}, 422, "256 bytes"),
        (
            RECORDS,
            {"upsert": [GOOD, sale(2, color={"a": 1})]},
            400,
            'upsert[1]: column "color" is not',
        ),
        (RECORDS, {"upsert": [sale(2, tags=[["a"]])]}, 400, "is not a group"),
        (RECORDS, {"upsert": [sale(2, color=["a", "b"])]}, 400, "more than one value"),
        (RECORDS, {"upsert": [sale(2, color="a\0b")]}, 400, "u0000"),
        (RECORDS, {"upsert": [GOOD], "insert": [sale(2, colour=1)]}, 400, "insert[0]: unknown"),
        (RECORDS, {"update": [GOOD, sale(1, amount=0.001)]}, 400, "--widen 'amount=decimal(3)'"),
        (RECORDS, {"delete": [GOOD, {"id": 1}]}, 400, 'delete[1]: column "day" has no value'),
        (RECORDS, {"delete": [{}] * 100_001}, 422, "100000 records"),
        (f"{RECORDS}?mode=insert", {"upsert": [GOOD]}, 400, "no parameters"),
        ("POST /v1/tables/absent/records", {"upsert": [GOOD]}, 404, "absent"),
        ("GET /v1/tables/T/records", None, 405, "takes POST"),
        ("POST /v1/delete", {"table": "T"}, 400, "which records"),
        ("POST /v1/delete", {"table": "T", "conditions": []}, 400, "which records"),
        ("POST /v1/delete", {"selector": "T", "limit": 0}, 400, 'unknown field "limit"'),
        ("POST /v1/delete", {"selector": "T{colour=1}"}, 400, '"color"'),
        ("POST /v1/tables/absent/compact", None, 404, "absent"),
        ("PUT /v1/tables/new", {"key": ["id"]}, 400, "columns is missing"),
        ("PUT /v1/tables/new", {"columns": [{"name": "a"}]}, 400, "columns[0].type is missing"),
        ("PATCH /v1/tables/T", {"rename": {"color": None}}, 400, "rename.color must be a string"),
        ("PATCH /v1/tables/T", {"keep_versions": 0}, 400, "1 or more"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_requests_change_nothing(untouched, line, body, status, words):
    method, path = line.split()
    if path == "/v1/delete":
        body = json.dumps(body).replace("T", untouched.name)
    reply = untouched.server.http(method, path.replace("T", untouched.name), body)
    assert (reply.status, words in reply.json()["error"]["message"]) == (status, True), reply.body
    assert untouched.records("color") == [[1, "red"]]


def test_two_request_ids_must_agree(untouched):
    body, headers = {"request_id": "a", "delete": [GOOD]}, {"Idempotency-Key": "b"}
    assert untouched.server.http("POST", f"{untouched.path}/records", body, headers).status == 400


def test_only_pages_of_a_named_origin_may_write(shop, sales):
    calls = [
        ("POST", f"{sales.path}/records", {"upsert": [GOOD]}),
        ("POST", "/v1/delete", {"selector": f"{sales.name}{{id=2}}"}),
        ("POST", f"{sales.path}/compact", None),
        ("PUT", sales.path, SALES),
        ("PATCH", sales.path, {"retention": "1h"}),
    ]
    for origin in ("https://other.example.com", "null", f"http://127.0.0.1:{shop.http_port}"):
        headers = {"Origin": origin, "Content-Type": "text/plain"}
        assert {shop.http(*call, headers).status for call in calls} == {403}
        assert shop.http("POST", "/v1/query", {"table": sales.name}, headers).status == 200
    assert sales.records() == []
    assert {shop.http(*call, {"Origin": SHOP}).status for call in calls} == {200}


def test_deleting_by_selector_and_reading_a_snapshot(shop, sales):
    sales.write(upsert=[sale(n, color="red" if n < 3 else "blue") for n in range(5)])
    before = shop.query(table=sales.name)["snapshot"]
    report = sales.call("POST", "/v1/delete", {"selector": f'{sales.name}{{color="red", id>0}}'})
    assert (report["deleted"], report["purged"], sales.records()) == (2, 0, [[0], [3], [4]])
    assert sales.records(as_of=before) == [[0], [1], [2], [3], [4]]

    conditions = [{"column": "color", "op": "=", "values": ["blue"]}]
    report = sales.call(
        "POST", "/v1/delete", {"table": sales.name, "conditions": conditions, "purge": True}
    )
    assert (report["deleted"], report["purged"], sales.records()) == (2, 2, [[0]])
    assert sales.call("GET", f"/v1/query?table={sales.name}&allow_stale=true")["rows"] == [[1]]


def test_creating_altering_and_compacting(sales):
    assert sales.call("PUT", sales.path, SALES)["unchanged"]
    sales.write(upsert=[sale(1, color="red", amount=1.25)])
    settings = {"retention": "90m", "expire_after": "36500d", "keep_versions": 3}
    changes = {"drop": ["tags"], "rename": {"color": "hue"}, "widen": {"amount": "decimal(3)"}}
    changes["add"] = [{"name": "size", "type": "integer", "role": "attribute"}]
    assert sales.call("PATCH", sales.path, changes | settings)["action"] == "alter"
    sales.write(upsert=[sale(2, size=4, amount=0.125)])
    sales.call("POST", f"{sales.path}/compact")
    assert sales.records("hue", "amount", "size") == [[1, "red", 1.25, None], [2, None, 0.125, 4]]
    assert settings.items() <= sales.call("GET", sales.path).items()


@pytest.mark.parametrize(("transport", "protocol"), VARIANTS)
def test_thrift_writes(shop, sales, idl, transport, protocol):
    t = idl.ttypes
    rows = [["1", DAY, "", "1.5", "a", "b"], ["2", DAY, "-", "", "c", "-"], ["3", DAY, *"-2--"]]
    edits = [
        t.Edits(t.Verb.UPSERT, [*TYPES, "tags"], rows, null_text="-"),
        t.Edits(t.Verb.INSERT, ["id", "day"], [["3", DAY]]),
        t.Edits(t.Verb.MERGE, ["id", "day", "color"], [["2", DAY, "-"], ["4", DAY, "東京"]]),
        t.Edits(t.Verb.DELETE, ["day", "id"], [[DAY, "3"], [DAY, "5"]]),
    ]
    with harness.thrift_client(idl, shop.thrift_port, transport, protocol) as client:
        first, again = (client.write(t.Write(sales.name, edits, "once")) for _ in range(2))
        answer = client.query(t.Query(table=sales.name, allow_stale=True))
    assert first == t.WriteReport(4, 0, 1, 1, [3, 7], 0, False, first.version, 0)
    assert vars(again) == vars(first) | {"repeated": True}
    expected = [[1, "", 1.5, ["a", "b"]], [2, "-", None, ["c"]], [4, "東京", None, None]]
    assert sales.records("color", "amount", "tags", as_of=answer.snapshot) == expected


def test_thrift_creates_alters_deletes_and_compacts(shop, client, idl):
    t, table = idl.ttypes, Table(shop)
    columns = [t.NewColumn(**column) for column in SALES["columns"]]
    client.create(table.name, t.Definition(columns, ["id"], "day", retention="1h"))
    table.write(upsert=[sale(n, color=color) for n, color in enumerate(["red", None, "blue"])])
    changes = t.Definition(rename=[t.Pair("color", "hue")], drop=["tags"], expire_after="36500d")
    assert client.alter(table.name, changes).action == "alter"
    conditions = [t.Condition("hue", values=["red"], with_null=True)]
    report = client.delete_where(t.Deletion(table=table.name, conditions=conditions, purge=True))
    assert (report.deleted, report.purged) == (2, 2)
    client.compact(table.name)
    assert table.records("hue") == [[2, "blue"]]
    schema = client.describe(table.name).schema
    assert (schema.retention_s, schema.expire_after_days) == (3600, 36500)


def test_bad_thrift_calls_change_nothing(untouched, client, idl):
    t, columns, good = idl.ttypes, ["id", "day", "color"], ["1", DAY, "blue"]
    cases = [
        (t.Edits(None, columns, [good]), "no verb"),
        (t.Edits(6, columns, [good]), "no verb"),
        (t.Edits(t.Verb.UPSERT, columns, [good, good[:2]]), "upsert[1]: the row has 2 values"),
        (t.Edits(t.Verb.UPSERT, None, [good]), "3 values for 0 columns"),
        (t.Edits(t.Verb.UPSERT, columns, [good], forms=[0]), "a Form for each"),
        (t.Edits(t.Verb.UPSERT, columns, [good], forms=[0, 0, -1]), "a Form for each"),
        (t.Edits(t.Verb.UPDATE, columns, [good, ["1", DAY, "a\0"]]), "remove that NUL"),
        (t.Edits(t.Verb.UPDATE, columns, [good, ["x", DAY, ""]]), 'update[1]: column "id"'),
    ]
    calls = [(client.write, t.Write(untouched.name, [edits]), words) for edits, words in cases]
    calls += [(client.delete_where, t.Deletion(table=untouched.name), "which records")]
    for method, request, words in calls:
        with pytest.raises(t.SelectorError) as caught:
            method(request)
        assert (caught.value.code, caught.value.retryable) == ("invalid_argument", False)
        assert words in caught.value.message
    assert untouched.records("color") == [[1, "red"]]


def test_a_write_that_loses_its_reply_is_in_doubt(shop, sales):
    def cut_off(piece, send):
        if b"write" in piece:
            raise OSError
        send()

    with Proxy(shop.thrift_port) as proxy:
        proxy.inspect = cut_off
        cli = harness.Cli("--server", f"127.0.0.1:{proxy.port}")
        outcome = cli.run(
            "write", sales.name, "-", "--retry-for=0", stdin=f"id,day\n1,{DAY}\n", code=75
        )
    assert "may have been applied" in outcome.stderr


def test_flipping_records_never_changes_their_count(shop, sales, seed):
    sales.write(upsert=[sale(n, color="red") for n in range(1000)])
    is_done = threading.Event()

    def flip(verb):
        rng = Random(f"{seed} {verb}")
        while not is_done.is_set():
            color = rng.choice(["red", "blue"])
            sales.write({verb: [sale(n, color=color) for n in rng.sample(range(1000), 50)]})

    def compact():
        while not is_done.wait(0.1):
            sales.call("POST", f"{sales.path}/compact")

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(flip, "upsert"), pool.submit(flip, "update"), pool.submit(compact)]
        snapshots = set()
        try:
            while len(snapshots) < 150 and not any(worker.done() for worker in workers):
                answer = shop.query(table=sales.name, facets=["color"])
                colors = dict(answer["facets"]["color"]["rows"])
                assert answer["rows"] == [[1000]]
                assert colors.get("red", 0) + colors.get("blue", 0) == 1000
                snapshots.add(answer["snapshot"])
        finally:
            is_done.set()
        for worker in workers:
            worker.result()


def day_of_sales(amount):
    return "id,day,color,amount\n" + "".join(f"{n},{DAY},red,{amount}\n" for n in range(1, 1001))


def test_deleting_the_largest_lowers_the_maximum_and_empties_its_facet_value(shop):
    table, csv = Table(shop), day_of_sales(5) + f"0,{DAY},gold,99\n"
    shop.cli.run("load", table.name, "-", "--key=id", "--partition-by=day", stdin=csv)

    def summary():
        answer = shop.query(table=table.name, metrics=["max(amount)"], facets=["color"])
        return answer["rows"], answer["facets"]["color"]["rows"]

    assert summary() == ([[99]], [["gold", 99], ["red", 5]])
    table.write(delete=[sale(0)])
    assert summary() == ([[5]], [["red", 5]])
    table.call("POST", f"{table.path}/compact")
    assert summary() == ([[5]], [["red", 5]])


def test_writes_during_a_load_outlive_it_and_its_rollback(shop, write):
    table = Table(shop)
    shop.cli.run("load", table.name, "-", "--key=id", "--partition-by=day", stdin=day_of_sales(5))
    is_waiting, may_publish = threading.Event(), threading.Event()

    def hold_back(piece, send):
        if b"publish_load" in piece:
            is_waiting.set()
            may_publish.wait(harness.TIMEOUT_S)
        send()

    with Proxy(shop.thrift_port) as proxy:
        proxy.inspect = hold_back
        cli = harness.Cli("--server", f"127.0.0.1:{proxy.port}")
        with cli.spawn(
            "load", table.name, write("day.csv", day_of_sales(7)), stdout=subprocess.DEVNULL
        ) as load:
            try:
                assert is_waiting.wait(harness.TIMEOUT_S)
                table.write(update=[sale(1, amount=0)], delete=[sale(2)])
            finally:
                may_publish.set()
    assert load.returncode == 0
    assert table.records("amount") == [[1, 0], *([n, 7] for n in range(3, 1001))]
    shop.cli.run("rollback", table.name)
    assert table.records("amount") == [[1, 0], *([n, 5] for n in range(3, 1001))]
