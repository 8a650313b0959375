"""Creating tables, changing their columns and settings, and the expiry of partitions."""

import os
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from cluster_rig import wait_for

COLUMNS = ["day=date", "id=integer", "city=text", "tags=text", "amount=decimal(2)"]
SALES = [*COLUMNS, "--key", "id", "--partition-by", "day", "--multi", "tags"]
HEADER = "day,id,city,tags,amount\n"
ROWS = HEADER + "2025-11-14,1,Oslo,a|b,1.50\n2025-11-15,2,007,,2\n"


@pytest.fixture(params=["data", "server"])
def either(request, cli):
    return cli if request.param == "data" else request.getfixturevalue("server").cli


@pytest.fixture
def sales(cli):
    cli.run("create", "t", *SALES, "--cluster-by", "city")
    cli.run("load", "t", "-", stdin=ROWS)
    return cli


def column(cli, name, *args):
    return [row[0] for row in cli.json("records", "t", "--column", name, *args)["rows"]]


def types(cli):
    return {c["name"]: c["type"] for c in cli.json("describe", "t")["columns"]}


def actions(cli):
    return [change["action"] for change in cli.json("history", "t")["history"]]


def test_a_load_keeps_what_was_declared(either):
    settings = ["--retention", "36h", "--expire-after", "36500d", "--keep-versions", 3]
    assert either.run("create", "t", *SALES, *settings).stdout == "t is at version 1: created\n"
    assert either.rows("t") == [[0]]
    either.run("load", "t", "-", stdin=HEADER + "2025-11-14,1,12,a|b,3\n")

    table = either.json("describe", "t")
    assert [f"{c['name']}={c['type']}" for c in table["columns"]] == COLUMNS
    assert [c["name"] for c in table["columns"] if c["role"] == "measure"] == ["amount"]
    assert [table[s] for s in ("retention", "expire_after", "keep_versions")] == [
        "36h",
        "36500d",
        3,
    ]
    assert "Retention:  36h\nExpiry:     after 36500d\n" in either.run("describe", "t").stdout
    assert either.json("records", "t")["rows"] == [["2025-11-14", 1, "12", ["a", "b"], 3]]

    assert either.json("create", "t", *SALES, *settings)["unchanged"]
    assert "already exists" in either.run("create", "t", *SALES, code=1).stderr
    assert actions(either) == ["load", "create"]


def test_one_alter_is_one_version_that_a_rollback_undoes(either):
    either.run("load", "t", "-", "--key=id", "--cluster-by=city,tags", stdin=ROWS)
    before = either.json("records", "t")
    change = either.json(
        "alter", "t", "--drop", "tags", "--rename", "city=town", "--rename", "id=no",
        "--add", "tags=integer", "--widen", "amount=decimal(4)",
    )  # fmt: skip
    assert (change["version"], change["action"], change["added"]) == (2, "alter", 0)
    table = either.json("describe", "t")
    assert (table["key"], table["cluster_by"]) == (["no"], ["town"])
    assert either.run("records", "t", "--format=csv").stdout == (
        "day,no,town,amount,tags\n2025-11-14,1,Oslo,1.5000,\n2025-11-15,2,007,2.0000,\n"
    )
    assert either.json("records", "t", "--as-of", 1)["rows"] == before["rows"]
    assert either.json("alter", "t", "--widen", "amount=decimal(4)")["unchanged"]
    either.run("rollback", "t")
    after = either.json("records", "t")
    assert (after["columns"], after["rows"]) == (before["columns"], before["rows"])


def test_refusals_say_why_and_change_nothing(sales):
    sales.run("load", "t", "-", stdin="day,id,big\n2025-11-16,3,9007199254740993\n")
    for args, code, cause in [
        ("alter t --drop id", 1, "is part of the key"),
        ("alter t --drop day", 1, "is the partition column"),
        ("alter t --drop city --drop citty", 1, 'unknown column "citty"'),
        ("alter t --rename city=Amount", 1, 'already is a column "amount"'),
        ("alter t --add _record=text", 1, "record's number"),
        ("alter t --add x=float", 1, "use text, integer"),
        ("alter t --add x=text --role x=measure", 1, "cannot be a measure"),
        ("alter t --widen amount=integer", 1, "only a number can widen"),
        ("alter t --widen id=double", 1, "cannot be widened"),
        ("alter t --widen big=double", 1, "would lose digits"),
        ("alter t --retention 7", 1, "such as 12h or 7d"),
        ("alter t --expire-after 36h", 1, "whole days"),
        ("alter t --multi city", 2, "not among the new columns"),
        ("alter t --add x", 2, "COL=TYPE"),
        ("alter t", 2, "say what to change"),
        ("create u a=text --partition-by a --expire-after 1d", 1, "a date or a timestamp"),
        ("create u a=double --key a", 1, "cannot be part of the key"),
        ("create u a=text --key a,a", 1, "listed twice"),
    ]:
        assert cause in sales.run(*args.split(), code=code).stderr, args
    assert actions(sales) == ["load", "load", "create"]


def test_files_may_keep_former_names(sales):
    sales.run("alter", "t", "--rename", "tags=labels", "--drop", "city")
    later = HEADER + "2025-11-16,3,Rome,c|d,3\n"
    notes = sales.run("load", "t", "-", stdin=later).stderr
    assert '"tags" goes into "labels"' in notes
    assert '"city" is left out' in notes
    sales.run("load", "t", "-", stdin="day,id,labels\n2025-11-17,4,e|f\n")
    assert list(types(sales)) == ["day", "id", "labels", "amount"]
    assert column(sales, "labels") == [["a", "b"], None, ["c", "d"], ["e", "f"]]
    both = sales.run("load", "t", "-", stdin="day,id,tags,labels\n2025-11-18,5,a,b\n", code=1)
    assert "names of one column" in both.stderr

    sales.run("alter", "t", "--add", "city=text")
    assert column(sales, "city") == [None] * 4
    assert not sales.json("load", "t", "-", stdin=later)["unchanged"]
    assert column(sales, "city") == [None, None, "Rome", None]


def test_what_a_table_remembers_follows_a_rename(cli):
    first = ["--columns", "sold,tags,later", "--multi", "tags=;"]
    cli.run("load", "t", "-", *first, stdin="14/03/2025,a;b,\n")
    cli.run("alter", "t", "--rename=sold=day", "--rename=tags=labels", "--rename=later=n")
    cli.run("alter", "t", "--add", "tags=text")
    cli.run("load", "t", "-", stdin="01/02/2025,c;d,5\n")
    assert cli.json("records", "t")["rows"] == [["2025-02-01", ["c", "d"], 5, None]]


def test_options_reach_a_column_that_the_file_calls_by_its_former_name(cli):
    csv = "id,due,tags,n\n{},03/04/2025,a;b,1\n".format
    cli.run("load", "t", "-", "--key=id", "--date-format=due=dmy", "--multi=tags=/", stdin=csv(1))
    cli.run("alter", "t", "--rename=due=deadline", "--rename=tags=labels", "--rename=n=m")
    for command in (["load", "t", "-", "--append"], ["write", "t", "-"]):
        for option, advice in [
            ("--date-format=deadline=mdy", 'give the option for "due"'),
            ("--multi=labels=;", 'give the option for "tags"'),
            ("--date-format=dew=mdy", 'unknown column "dew"'),
            ("--multi=tgs=;", 'unknown column "tgs"'),
        ]:
            assert advice in cli.run(*command, option, stdin=csv(2), code=1).stderr
    cli.run("write", "t", "-", "--date-format=deadline=dmy", stdin=csv(2))
    cli.run("write", "t", "-", "--date-format=due=mdy", "--multi=tags=;", stdin=csv(3))
    assert column(cli, "deadline") == ["2025-04-03", "2025-04-03", "2025-03-04"]
    assert column(cli, "labels") == [["a;b"], ["a;b"], ["a", "b"]]
    cli.run("load", "t", "-", "--append", "--type=n=decimal(2)", "--role=n=attribute", stdin=csv(4))
    last = cli.json("describe", "t")["columns"][-1]
    assert (last["name"], last["type"], last["role"]) == ("m", "decimal(2)", "attribute")


def test_a_field_that_came_after_its_groups_rename_keeps_its_former_name(cli):
    line = '{{"id": {}, "items": [{{"sku": "A", "note": "x", "w": "y"}}]}}'.format
    cli.run("load", "t", "-", "--key=id", stdin='{"id": 1, "items": [{"sku": "A"}]}')
    cli.run("alter", "t", "--rename=items=lines")
    cli.run("load", "t", "-", "--append", stdin=line(2))
    cli.run("alter", "t", "--drop=lines.note", "--rename=lines.w=v")
    cli.run("load", "t", "-", "--append", stdin=line(3))
    assert column(cli, "lines")[1:] == [[{"sku": "A", "v": "y"}]] * 2


def test_a_column_without_values_takes_any_type_once(cli):
    cli.run("load", "t", "-", stdin="id,later\n1,\n")
    cli.run("alter", "t", "--widen", "later=date")
    cli.run("load", "t", "-", stdin="id,later\n1,soon\n", code=1)
    assert types(cli)["later"] == "date"


def test_a_partition_is_restored_across_an_alter(sales):
    sales.run("load", "t", "-", stdin=HEADER + "2025-11-14,1,Rome,,9\n")
    sales.run("alter", "t", "--rename", "amount=price", "--drop", "city")
    sales.run("rollback", "t", "--partition", "2025-11-14")
    assert column(sales, "price") == [Decimal("1.5"), 2]


@pytest.mark.parametrize(("extra", "code"), [("", 0), (",more", 75)])
def test_a_load_that_runs_while_columns_change(server, tmp_path, extra, code):
    cli = server.cli
    cli.run("create", "t", *SALES)
    cli.run("load", "t", "-", stdin=ROWS)
    os.mkfifo(tmp_path / "pipe")
    load = cli.spawn("load", "t", tmp_path / "pipe", stdout=subprocess.DEVNULL)
    with (tmp_path / "pipe").open("w") as pipe:  # the load has begun once it opens this
        cli.run("alter", "t", "--drop=tags", "--rename=city=town", "--add=city=text")
        pipe.write(f"day,id,city,tags{extra}\n2025-11-16,3,Rome,x{extra}\n")
    assert load.wait() == code
    assert column(cli, "town") == ["Oslo", "007", "Rome"][: 2 if code else 3]
    assert list(types(cli)) == ["day", "id", "town", "amount", "city"]


def test_partitions_expire_by_the_tables_own_day(server):
    # A zone whose date is not UTC's, and in which midnight is hours away.
    hours = -16 if datetime.now(UTC).hour < 12 else 16
    today = datetime.now(timezone(timedelta(hours=hours))).date()
    days = [str(today - timedelta(age)) for age in (31, 30, 0)]
    rows = "day,n\n" + "".join(f"{day},1\n" for day in days)
    cli = server.cli
    cli.run("load", "t", "-", "--partition-by=day", f"--timezone={hours:+}:00", stdin=rows)

    def await_expiry():
        wait_for(lambda: actions(cli)[0] == "expire", "the expiry")
        assert column(cli, "day") == days[1:]

    cli.run("alter", "t", "--expire-after", "30d")
    await_expiry()
    refusal = cli.run("rollback", "t", "--partition", days[0], "--to", 1, code=1)
    assert "would expire again" in refusal.stderr
    cli.run("rollback", "t")
    assert column(cli, "day") == days
    assert cli.json("describe", "t")["expire_after"] == "never"

    assert "dropped again" in cli.run("rollback", "t", "--to", 2).stderr
    await_expiry()
    late = cli.run("load", "t", "-", stdin=f"day,n\n{days[0]},2\n")
    assert "1 of these records will be dropped" in late.stderr
    await_expiry()


def test_a_rollback_keeps_what_later_writes_need(sales):
    sales.run("alter", "t", "--widen=amount=decimal(4)", "--add=sizes=text", "--multi=sizes")
    sales.run("write", "t", "-", stdin="day,id,amount,sizes\n2025-11-16,3,0.0625,S|M\n")
    sales.run("alter", "t", "--drop=amount")
    sales.run("rollback", "t", "--to", 2)
    sales.run("load", "t", "-", stdin="day,id,sizes\n2025-11-17,4,M|L\n")
    assert column(sales, "amount") == [Decimal("1.5"), 2, Decimal("0.0625"), None]
    assert column(sales, "sizes") == [None, None, ["S", "M"], ["M", "L"]]

    refusal = sales.run("rollback", "t", "--to", 4, "--partition=2025-11-14", code=1)
    assert "had dropped one that is back" in refusal.stderr
    sales.run("rollback", "t", "--to", 4)
    assert "amount" not in types(sales)
