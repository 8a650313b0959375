"""`promsel write`, `delete` and `compact`."""

import gzip
import re
from decimal import Decimal

import pytest

from harness import Cli
from proxy import Proxy

SALES = ["id=integer", "city=text", "tags=text", "amount=decimal(2)", "--key=id", "--multi=tags"]
ROWS = "id,city,tags,amount\n1,Oslo,a|b,1.50\n2,Rome,c,2\n"
LOADED = [[1, "Oslo", ["a", "b"], Decimal("1.5")], [2, "Rome", ["c"], 2]]


def make_sales(cli):
    cli.run("create", "t", *SALES)
    cli.run("load", "t", "-", stdin=ROWS)
    return cli


@pytest.fixture
def sales(server):
    return make_sales(server.cli)


def records(cli, *args, table="t"):
    return cli.json("records", table, *args)["rows"]


def figures(outcome):
    names = (
        "inserted",
        "replaced",
        "updated",
        "deleted",
        "skipped",
        "rejected",
        "purged",
        "spared",
    )
    return {name: outcome[name] for name in names if outcome.get(name)}


def numbers(count):
    return "id,amount\n" + "".join(f"{n},1\n" for n in range(10, 10 + count))


@pytest.mark.parametrize("target", ["cli", "server"])
def test_every_mode_and_format(request, target, write):
    cli = request.getfixturevalue(target)
    cli = make_sales(getattr(cli, "cli", cli))
    upsert = cli.run("write", "t", "-", stdin="id,city\n2,Bern\n3,Pisa\n")
    assert upsert.stdout == "t: 1 inserted, 1 replaced\n"

    path = write("new.csv", 'id,city\n4,"two\nlines"\n3,Nice\n')
    insert = cli.run("write", "t", path, "--mode=insert", "--format=json")
    assert figures(insert.json()) == {"inserted": 1, "skipped": 1}
    assert insert.json()["skipped_at"] == [{"file": str(path), "line": 4}]
    assert "new.csv, line 4: skipped, because the record exists" in insert.stderr

    update = cli.run(
        "write", "t", "-", "--mode=update", "--format=csv", stdin="id,amount\n1,7\n9,7"
    )
    assert update.stdout == (
        "inserted,replaced,updated,deleted,skipped,rejected,repeated,version\n0,0,1,0,1,0,false,2\n"
    )
    delete = cli.json("write", "t", "-", "--mode=delete", stdin="id,amount,why\n4,much,test\n")
    assert figures(delete) == {"deleted": 1}

    expected = [[1, "Oslo", ["a", "b"], 7], [2, "Bern", None, None], [3, "Pisa", None, None]]
    assert records(cli) == expected
    assert cli.json("compact", "t")["records"] == 3
    assert records(cli) == expected


def test_an_update_empties_only_what_is_spelled_out(sales):
    for line, expected in [
        ("id,city,tags,amount\n1,,,\n", LOADED[0]),
        ('{"id": 1, "city": "NULL", "tags": ["x|y", null]}', [1, "NULL", ["x|y"], LOADED[0][3]]),
        ("id,city,tags,amount\n1,NULL,,\\N\n", [1, None, ["x|y"], None]),
        ('{"id": 1, "city": "", "tags": [], "amount": 3}', [1, "", None, 3]),
        ('{"id": 1, "amount": null}', [1, "", None, None]),
    ]:
        sales.run("write", "t", "-", "--mode=update", stdin=line)
        assert records(sales) == [expected, LOADED[1]], line


def test_files_are_read_as_a_load_reads_them(server, write):
    header = "Umsätze\r\nid;Zeit;Tag;Ort;Preis;Menge;Kennzeichen;Extras\r\n"
    first = header + "0;14.03.2025 09:00;2025-14-03;Köln;1,5;1;a/b;ram:8GB\r\n"
    later = header + (
        "1;01.07.2025 13:05;2025-01-02; Zürich ;1.234,5 €;1.500;c / d;ram:4GB\r\n\r\n"
        '2;02.07.2025 00:30;NA;"";1,500;;;\r\n'
    )
    options = ["--encoding=cp1252", "--key=id"]
    options += ["--multi=Kennzeichen=/", "--pairs=Extras", "--date-format=Tag=%Y-%d-%m"]
    options += ["--timezone=Europe/Berlin", "--partition-by=Zeit"]
    path = write("later.csv.gz", gzip.compress(later.encode("cp1252")))
    for table in ("loaded", "written"):
        server.cli.run("load", table, "-", *options, stdin=first.encode("cp1252"))
    server.cli.run("load", "loaded", path)
    assert "--encoding" in server.cli.run("write", "written", path, code=1).stderr
    server.cli.run("write", "written", path, "--encoding=cp1252")
    assert records(server.cli, table="written") == records(server.cli, table="loaded")
    assert records(server.cli, table="written")[1][1:6] == [
        "2025-07-01T13:05:00+02:00", "2025-02-01", "Zürich", Decimal("1234.5"), 1500,
    ]  # fmt: skip

    dated = '{"id": 2, "Zeit": "2025-07-02", "Menge": 5}'
    server.cli.run("write", "written", "-", "--mode=update", stdin=dated)
    changed = records(server.cli, "--column=Zeit", "--column=Menge", table="written")[2]
    assert changed == ["2025-07-02T00:30:00+02:00", 5]


def test_a_value_that_the_tables_null_would_swallow_is_a_bad_row(cli):
    cli.run("load", "t", "-", "--key=id", "--null=NA", "--null=0", stdin="id,land,n\n1,SE,5\n")
    for row, options, value in [("2,NA,5", ["--null=?"], '"NA"'), ("2,SE,0.0", [], '"0"')]:
        refusal = cli.run("write", "t", "-", *options, stdin=f"id,land,n\n{row}\n", code=1)
        assert f"has the value {value}, which a write cannot store" in refusal.stderr
    cli.run("write", "t", "-", stdin="id,land,n\n2,NA,0\n")
    assert sorted(cli.json("records", "t")["rows"]) == [[1, "SE", 5], [2, None, None]]


def test_a_bad_row_anywhere_stops_all(sales, write):
    for last, cause in [
        ("5,1.234\n", r"line 52: column \"amount\" has \"1.234\".*alter --widen"),
        (",1\n", r"line 52: column \"id\" has no value"),
        ("5,1,1\n", r"line 52: the row has 3 fields"),
    ]:
        failure = sales.run("write", "t", write("f.csv", numbers(50) + last), "--batch=7", code=1)
        assert re.search("nothing was written: .*f.csv, " + cause, failure.stderr)
    for text, cause in [
        ('{"id": 5}\n{"id": 6, "cty": "x"}', r'line 2: unknown column "cty".*"city"'),
        ('{"id": 5, "city": ["a", "b"]}', "line 1: .*more than one value"),
        ("city\nOslo\n", 'no column "id"'),
    ]:
        assert re.search(cause, sales.run("write", "t", "-", stdin=text, code=1).stderr)
    assert sales.json("write", "t", "-", "--dry-run", stdin=numbers(50))["valid"] == 50
    assert records(sales) == LOADED

    outcome = sales.json("write", "t", "-", "--max-rejects=1", stdin="id,amount\n3,x\n4,4\n")
    assert figures(outcome) == {"inserted": 1, "rejected": 1}
    assert records(sales) == [*LOADED, [4, None, None, 4]]


def test_a_table_without_a_key_is_written_once_and_changed_by_number(server):
    cli = server.cli
    cli.run("create", "t", "id=integer", "amount=integer")
    command = ("write", "t", "-", "--request-id=r", "--batch=7")
    first, again = (cli.json(*command, stdin=numbers(30)) for _ in range(2))
    assert (first["repeated"], again["repeated"], again["inserted"]) == (False, True, 30)
    cli.run(*command, stdin=numbers(30).replace("10,1", "10,2"), code=1)
    assert cli.rows("t", "--metric=sum(amount)") == [[30]]

    assert "_record" in cli.run("write", "t", "-", "--mode=delete", stdin="id\n1", code=1).stderr
    some = cli.run("records", "t{id<20}", "--column=_record", "--format=csv").stdout
    assert figures(cli.json("write", "t", "-", "--mode=delete", stdin=some)) == {"deleted": 10}
    assert cli.rows("t", "--metric=min(id)") == [[20]]


def test_a_write_that_loses_its_server_goes_on_or_is_finished_with_its_id(server):
    server.cli.run("create", "t", "id=integer", "amount=integer")
    command = ("write", "t", "-", "--batch=10")
    n_cuts = 0

    def cut_off_the_third_batch(piece, send):
        nonlocal n_cuts
        if re.search(rb"[0-9a-f]{12}/3", piece) and n_cuts < 3:
            n_cuts += 1
            raise OSError
        send()

    with Proxy(server.thrift_port) as proxy:
        proxy.inspect = cut_off_the_third_batch
        cli = Cli("--server", f"127.0.0.1:{proxy.port}")
        message = cli.run(*command, "--retry-for=0", stdin=numbers(45), code=75).stderr
        assert re.search("The 20 records before .*, line 22 were applied", message)
        assert "The outcome of the 10 from" in message
        assert cli.rows("t") == [[20]]

        request_id = re.search(r"--request-id '(.*)'", message)[1]
        finished = cli.run(*command, "--request-id", request_id, stdin=numbers(45))
    assert (n_cuts, finished.stdout) == (3, "t: 45 inserted\n")
    assert "an earlier run had applied 20" in finished.stderr
    assert server.cli.rows("t", "--metric=count", "--metric=count_distinct(id)") == [[45, 45]]


def test_delete_by_selector(sales):
    assert "--force" in sales.run("delete", "t{}", code=1).stderr
    assert sales.run("delete", 't{tags="b"}', "--dry-run").stdout == "t: 1 matching\n"
    assert records(sales) == LOADED
    assert sales.run("delete", 't{tags="b"}').stdout == "t: 1 deleted\n"
    snapshot = sales.json("query", "t", "--allow-stale")["snapshot"]
    assert snapshot in sales.run("query", "t", "--explain").stderr
    assert figures(sales.json("delete", "t", "--force")) == {"deleted": 1}
    assert records(sales) == []
    assert records(sales, "--as-of", snapshot) == LOADED[1:]
    assert records(sales, "--as-of", 2) == LOADED


def test_a_purge_reaches_earlier_versions(sales):
    assert figures(sales.json("delete", "t{id=1}", "--purge")) == {"deleted": 1, "purged": 1}
    assert records(sales, "--as-of", 2) == LOADED[1:]
