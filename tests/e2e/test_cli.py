"""The command line: help, mistakes, exit codes, output formats and the catalog commands."""

import csv
import io
import json
import os
import re
import subprocess
from decimal import Decimal

import pytest

import harness

COMMANDS = [
    "load",
    "query",
    "records",
    "sql",
    "tables",
    "describe",
    "history",
    "rollback",
    "drop",
    "serve",
]
SALES = """id,day,city,size,amount
1,2025-11-01,Oslo,S,10.10
2,2025-11-01,Oslo,M,20.20
3,2025-11-02,東京,S,5.00
4,2025-11-02,,S,0.70
"""


@pytest.fixture
def sales(cli, write):
    cli.run("load", "sales", write("sales.csv", SALES), "--key", "id", "--partition-by", "day")
    return cli


def load_texts(cli, write, texts):
    lines = (json.dumps({"n": n, "text": text}) + "\n" for n, text in enumerate(texts))
    cli.run("load", "t", write("t.jsonl", "".join(lines)), "--key", "n")


def read_csv(outcome):
    return list(csv.reader(io.StringIO(outcome.stdout, newline="")))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_command_and_shows_an_example(command):
    assert f"\n  {command} " in harness.run("--help").stdout
    text = harness.run(command, "--help").stdout
    assert f"promsel {command}" in text.partition("\nExample")[2]
    assert harness.run("help", command).stdout == text


def test_version():
    assert re.fullmatch(r"promsel \d+\.\d+\.\d+\n", harness.run("--version").stdout)


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ([], "--help"),
        (["qurey", "t"], 'did you mean "query"?'),
        (["--data", "d", "tables"], "the command comes first"),
        (["query"], "needs SELECTOR"),
        (["query", "t{a=1,", "b=2}"], "quote"),
        (["query", "t", "--metrics", "count"], 'did you mean "--metric"?'),
        (["query", "t", "--limit"], "--limit"),
        (["query", "t", "--limit", "-1"], "whole number"),
        (["query", "t", "--timeout", "soon"], "such as 500ms"),
        (["query", "t", "--query-memory", "1XB"], "such as 512MiB"),
        (["query", "t", "--format", "xml"], "table, json, csv"),
        (["query", os.fsdecode(b"t{a='\xe9'}")], "not UTF-8"),
        (["tables", "--data", "d", "--server", "127.0.0.1:1"], "give one"),
        (["tables", "--data", ""], "empty"),
        (["rollback", "t", "--to", "0"], "from 1"),
        (["drop", "t", "--partition", "a", "--partition", "b"], "once for each"),
    ],
)
def test_misuse_exits_2_with_advice(args, advice):
    outcome = harness.run(*args, code=2)
    assert outcome.stdout == ""
    assert advice in outcome.stderr
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["query", "sale"], '"sales"'),
        (["query", "sales", "--by", "ctiy"], '"city"'),
        (["records", "sales", "--column", "amont"], '"amount"'),
        (["describe", "sale"], '"sales"'),
        (["drop", "sales", "--partition", "2020-01-01"], "2020-01-01"),
    ],
)
def test_failure_exits_1_with_advice(sales, args, advice):
    outcome = sales.run(*args, code=1)
    assert outcome.stdout == ""
    assert advice in outcome.stderr


@pytest.mark.parametrize("args", [["tables"], ["query", "t"], ["drop", "t"], ["rollback", "t"]])
def test_a_missing_directory_is_named_and_not_created(cli, data_dir, args):
    assert str(data_dir) in cli.run(*args, code=1).stderr
    assert not data_dir.exists()


def test_a_server_that_is_down_exits_75(server):
    server.stop()
    assert server.address in server.cli.run("tables", code=75).stderr


def test_table_aligns_wide_characters_and_says_what_it_left_out(sales):
    args = ["--by", "city", "--metric", "sum(amount)", "--facet", "size", "--facet-limit", 1]
    assert sales.run("query", "sales", *args).stdout.splitlines() == [
        "city  sum(amount)",
        "----  -----------",
        "Oslo        30.30",
        "東京         5.00",
        "null         0.70",
        "",
        "size  sum(amount)",
        "----  -----------",
        "M           20.20",
        "(1 of 2)",
    ]


def test_csv_puts_groups_and_facets_in_one_rectangle(sales):
    outcome = sales.run("query", "sales{id<3}", "--by", "day", "--facet", "size", "--format", "csv")
    assert outcome.stdout == "facet,value,day,count\n,,2025-11-01,2\nsize,M,,1\nsize,S,,1\n"


def test_explain_leaves_csv_clean(sales):
    plan = sales.json("query", 'sales{city="Oslo"}', "--explain")["plan"]
    assert "city" in plan
    outcome = sales.run("query", 'sales{city="Oslo"}', "--explain", "--format", "csv")
    assert outcome.stdout == "count\n2\n"
    assert plan.splitlines()[0] in outcome.stderr


def test_records_are_projected_ordered_and_paged(sales):
    args = ["--column", "amount", "--column", "id", "--order", "-amount", "--offset", 1]
    reply = sales.json("records", "sales", *args, "--limit", 2)
    assert reply["columns"] == ["amount", "id"]
    assert reply["rows"] == [[Decimal("10.10"), 1], [Decimal("5.00"), 3]]
    assert reply["total"] == 4
    assert sales.run("records", "sales", "--format", "csv").stdout == SALES


def test_csv_reads_back_as_the_same_text(cli, write):
    texts = ["a,b", 'say "hi"', "two\nlines", "semi;colon", "NULL", "", "é", "-5", None]
    load_texts(cli, write, texts)
    outcome = cli.run("records", "t", "--format", "csv")
    assert [row[1] for row in read_csv(outcome)[1:]] == [text or "" for text in texts]
    cli.run("load", "copy", write("copy.csv", outcome.stdout), "--key", "n")
    assert [row[1] for row in cli.json("records", "copy")["rows"]] == texts


def test_csv_keeps_formulas_as_text_unless_raw(cli, write):
    texts = ["=1+1", "@SUM(A1)", "+A1", "-A1"]
    load_texts(cli, write, texts)
    for name, prefix in [("csv", "'"), ("raw-csv", "")]:
        rows = read_csv(cli.run("records", "t", "--format", name))
        assert [row[1] for row in rows[1:]] == [prefix + text for text in texts]


def test_data_cannot_drive_the_terminal(cli, write):
    load_texts(cli, write, ["a\x1b[2Jb\nc\u202ed"])
    assert r"a\x1b[2Jb\nc\u202ed" in cli.run("records", "t").stdout
    assert "\x1b" not in cli.run("query", "t", "--by", "\x1b[2J", code=1).stderr


def test_text_is_utf8_in_any_locale(sales):
    outcome = sales.run("query", 'sales{city="東京"}', "--by", "city", env={"LC_ALL": "C"})
    assert outcome.stdout.splitlines()[2].split() == ["東京", "1"]


def test_a_full_disk_fails_the_command(sales):
    with open("/dev/full", "wb") as full:
        process = sales.spawn("records", "sales", stdout=full, stderr=subprocess.PIPE)
        assert b"No space left" in process.communicate()[1]
    assert process.returncode == 1


def test_tables_and_describe(sales):
    (table,) = sales.json("tables")["tables"]
    assert (table["name"], table["version"], table["records"]) == ("sales", 1, 4)
    description = sales.json("describe", "sales")
    assert (description["key"], description["partition_by"]) == (["id"], "day")
    assert description["partitions"] == [
        {"name": "2025-11-01", "records": 2},
        {"name": "2025-11-02", "records": 2},
    ]
    assert "Partitions: 2, from 2025-11-01 to 2025-11-02" in sales.run("describe", "sales").stdout
    columns = read_csv(sales.run("describe", "sales", "--format", "csv"))
    assert columns[2] == ["day", "date", "attribute", "partition"]
    assert columns[5] == ["amount", "decimal(2)", "measure", ""]


def test_drop_rollback_and_history(sales):
    outcome = sales.run("drop", "sales", "--partition", "2025-11-01")
    assert outcome.stdout == "sales is at version 2: 0 records added, 2 removed, 2 in all\n"
    assert sales.rows("sales") == [[2]]
    assert sales.rows("sales", "--as-of", 1) == [[4]]

    change = sales.json("rollback", "sales")
    assert (change["version"], change["added"], change["records"]) == (3, 2, 4)
    sales.run("rollback", "sales", "--to", 2, "--partition", "2025-11-01")
    history = sales.json("history", "sales")["history"]
    assert [(entry["action"], entry["records"]) for entry in history] == [
        ("rollback", 2),
        ("rollback", 4),
        ("drop", 2),
        ("load", 4),
    ]
    assert "sales is dropped" in sales.run("drop", "sales").stdout
    assert sales.json("tables") == {"tables": []}


def test_a_server_prints_what_the_directory_does(sales, serve):
    commands = [
        ["query", "sales", "--by", "city", "--metric", "avg(amount)", "--facet", "day"],
        ["records", "sales", "--limit", 3],
        ["tables"],
        ["describe", "sales"],
        ["history", "sales"],
    ]
    direct = [sales.run(*command).stdout for command in commands]
    remote = serve().cli
    assert [remote.run(*command).stdout for command in commands] == direct


def test_a_time_in_the_history_reads_that_version(sales):
    sales.run("drop", "sales", "--partition", "2025-11-01")
    _, *changes = read_csv(sales.run("history", "sales", "--format", "csv"))
    for version, time, *_ in changes:
        assert sales.json("query", "sales", "--as-of", time)["version"] == int(version)
    assert len(changes) == 2
