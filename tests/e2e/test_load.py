"""What a load does to a table: replacing, appending, rejecting, repeating and changing types."""

import gzip
import json
import os
import pty
import random
import signal
import subprocess
import time
from collections import Counter
from decimal import Decimal

import pytest

SALES = "id,day,amount\n1,2025-11-01,1.50\n2,2025-11-01,2.50\n1,2025-11-02,4.00\n"
LAYOUT = ("--key", "id", "--partition-by", "day")


@pytest.fixture
def load(cli):
    """load(text, *options) loads table t from standard input, and returns the JSON report."""
    return lambda text, *options: cli.json("load", "t", "-", *options, stdin=text)


@pytest.fixture
def refusal(cli):
    """As load, for one that must fail and publish nothing. Returns its message."""

    def refuse(text, *options, code=1):
        before = cli.run("history", "t", code=None).stdout
        message = cli.run("load", "t", "-", *options, stdin=text, code=code).stderr
        assert cli.run("history", "t", code=None).stdout == before
        return message

    return refuse


def records(cli):
    return cli.json("records", "t")["rows"]


def by_day(cli):
    return dict(cli.rows("t", "--by", "day"))


def rows_of_day(day, count):
    return "".join(f"{n},{day},1\n" for n in range(count))


def test_a_load_replaces_only_its_partitions(cli, load):
    load(SALES, *LAYOUT)
    report = load("id,day,amount\n7,2025-11-02,1\n8,2025-11-03,1\n")
    assert (report["added"], report["removed"], report["records"]) == (2, 1, 4)
    assert by_day(cli) == {"2025-11-01": 2, "2025-11-02": 1, "2025-11-03": 1}


def test_append_upserts_by_key(cli, load):
    load(SALES, *LAYOUT)
    report = load("id,day,amount\n2,2025-11-01,10\n3,2025-11-01,20\n", "--append")
    assert (report["added"], report["removed"]) == (2, 1)
    assert cli.rows("t", "--metric", "sum(amount)") == [[Decimal("35.50")]]


def test_late_rows_and_empty_files_wipe_nothing(cli, load, refusal):
    header = "id,day,amount\n"
    load(header + rows_of_day("2025-11-07", 1000), *LAYOUT)
    assert "--force" in refusal(header)
    tonight = header + rows_of_day("2025-11-14", 1000) + rows_of_day("2025-11-07", 40)
    message = refusal(tonight)
    assert all(word in message for word in ("2025-11-07", "--force", "--append", "--partition"))
    assert "line 1002" in refusal(tonight, "--partition", "2025-11-14")
    report = load(tonight, "--partition", "2025-11-14", "--max-rejects", 40)
    assert (report["loaded"], report["rejected"]) == (1000, 40)
    assert by_day(cli) == {"2025-11-07": 1000, "2025-11-14": 1000}
    load(tonight, "--force")
    assert by_day(cli) == {"2025-11-07": 40, "2025-11-14": 1000}


def test_a_range_replaces_the_partitions_that_the_input_lacks(cli, load):
    load(SALES, *LAYOUT)
    load("id,day\n5,2025-11-02\n", "--partition", "2025-11-01..2025-11-02", "--force")
    assert by_day(cli) == {"2025-11-02": 1}


def test_a_timestamp_partitions_by_the_local_day(cli, load):
    text = "at\n2025-11-01T15:59:00Z\n2025-11-01T16:00:00Z\n2025-11-02 23:00\n"
    load(text, "--partition-by", "at", "--timezone", "Asia/Shanghai")
    assert load("at\n2025-11-02 01:00\n2025-11-02 02:00\n")["removed"] == 2


def test_a_mistyped_day_is_no_partition(refusal):
    assert 'line 5: column "day" has "2025-11-31"' in refusal(SALES + "3,2025-11-31,1\n", *LAYOUT)


@pytest.mark.parametrize("threads", [1, 5])
def test_every_row_is_loaded_or_rejected(cli, write, tmp_path, threads):
    """A byte order mark, CRLF and quoted line breaks, over several chunks."""
    rows = [f'{n},"two\r\nlines {"x" * 200}",1' for n in range(50_000)]
    bad = {30_000: "30000,one,too,wide", 45_000: "45000,a,many", 45_001: ",no key,1"}
    rows = [bad.get(n, row) for n, row in enumerate(rows)]
    path = write("t.csv", "\ufeffid,note,n\r\n" + "\r\n".join(rows))
    options = ("t", path, "--key", "id", "--type", "n=integer", "--threads", threads)
    assert "t.csv, line 60002: the row has 4" in cli.run("load", *options, code=1).stderr
    assert "line 90002" in cli.run("load", *options, "--max-rejects", 2, code=1).stderr

    report = cli.json("load", *options, "--max-rejects", 3)
    assert (report["read"], report["loaded"], report["rejected"]) == (50_000, 49_997, 3)
    assert cli.rows("t", "--metric", "sum(n)") == [[49_997]]
    saved = map(json.loads, (tmp_path / report["rejects_file"]).read_text().splitlines())
    assert [(row["line"], row["text"]) for row in saved] == list(
        zip((60_002, 90_001, 90_002), bad.values(), strict=True)
    )


def test_a_rejected_row_leaves_no_trace(cli, load):
    load('{"a":1}\n{"a":"text","stray":1,"b":[[{"c":1,"c":2}]]}\n{"a":2}\n', "--max-rejects", 1)
    assert records(cli) == [[1], [2]]


def test_rejects_never_overwrite_the_input(cli, write):
    path = write("t.csv", "a,b\n1\n")
    cli.run("load", "t", path, "--max-rejects", 1, "--rejects", path, code=2)
    assert path.read_text() == "a,b\n1\n"


def test_a_duplicate_key_names_both_lines(cli, write):
    first, second = write("a.csv", "id,n\n\n7,1\n8,2\n"), write("b.csv", "id,n\n9,3\n6,3\n7.0,4\n")
    message = cli.run("load", "t", first, second, "--key", "id", code=1).stderr
    assert all(part in message for part in ("a.csv, line 3", "b.csv, line 4", "--on-duplicate"))


@pytest.mark.parametrize("rule", ["first", "last"])
def test_duplicates_agree_with_a_dictionary(cli, load, rule):
    chance = random.Random(1)
    rows = [
        (chance.randrange(3), chance.choice("ab"), chance.randrange(2000), n) for n in range(30_000)
    ]
    kept = {row[:3]: row[3] for row in (rows if rule == "last" else reversed(rows))}
    text = "p,k,j,n,pad\n" + "".join(f"{p},{k},{j},{n},{'x' * 300}\n" for p, k, j, n in rows)
    report = load(text, "--partition-by", "p", "--key", "k,j", "--on-duplicate", rule)
    assert (report["added"], report["duplicates"]) == (len(kept), len(rows) - len(kept))
    totals = Counter()
    for (partition, _, _), n in kept.items():
        totals[partition] += n
    assert dict(cli.rows("t", "--by", "p", "--metric", "sum(n)")) == totals


def test_a_partition_larger_than_a_segment(cli, load):
    count = 1_100_000
    load("id\n" + "\n".join(map(str, range(count))), "--key", "id", "--shards", 1)
    totals = cli.rows("t", "--metric", "count", "--metric", "sum(id)")
    assert totals == [[count, count * (count - 1) // 2]]


def test_expectations_are_checked_before_publishing(load, refusal):
    assert "8.00" in refusal(SALES, "--expect", "sum(amount)=8.01")
    assert load(SALES, "--expect", "sum(amount)=8", "--expect", "count=3")["added"] == 3


def test_a_repeat_does_nothing(cli, load):
    assert not load(SALES, *LAYOUT, "--null", "?")["unchanged"]
    assert load(SALES)["unchanged"]
    late = "id,day,amount\n9,2025-11-01,1\n"
    assert not load(late, "--append")["unchanged"]
    load("id,day,amount,shop\n1,2025-11-05,0.125,a\n", "--append")
    assert load(late, "--append")["unchanged"]
    assert not load("id,day\n1,2025-11-06\n", "--load-id", "night 6")["unchanged"]
    assert load("id,day\n2,2025-11-06\n", "--load-id", "night 6")["unchanged"]
    assert cli.rows("t") == [[6]]


def test_a_reused_id_is_said_to_have_decided(cli, load):
    load("n\n1\n", "--load-id", "night")
    again = cli.run("load", "t", "-", "--load-id", "night", stdin="n\n2\n")
    assert "id alone decides" in again.stderr
    assert records(cli) == [[1]]


def test_another_encoding_does_not_append_a_file_twice(cli, load):
    load("n,amt\na,1\n")
    late = b"n,amt\nb,2\ncaf\xe9,3\n"
    assert load(late, "--append", "--max-rejects", 5)["rejected"] == 1
    cli.run("load", "t", "-", "--append", "--encoding", "latin1", stdin=late, code=None)
    assert records(cli).count(["b", 2]) == 1


@pytest.mark.parametrize("layout", [(), ("--key", "n")])
def test_the_order_of_appended_files_does_not_count(cli, write, layout):
    files = [write("c.csv", "n,amt\nc,1\n"), write("d.csv", "n,amt\nd,2\n")]
    cli.run("load", "t", *files, "--append", *layout)
    assert cli.json("load", "t", *reversed(files), "--append")["unchanged"]
    assert sorted(records(cli)) == [["c", 1], ["d", 2]]


def test_the_order_of_files_counts_where_it_chooses_a_duplicate(cli, write):
    files = [write("c.csv", "n,amt\nc,1\n"), write("d.csv", "n,amt\nc,2\n")]
    cli.run("load", "t", *files, "--append", "--key", "n", "--on-duplicate", "last")
    cli.run("load", "t", *reversed(files), "--append")
    assert records(cli) == [["c", 1]]


def test_the_same_bytes_in_another_folder_are_other_rows(cli, write):
    for shop in "ab":
        cli.run("load", "t", write(f"shop={shop}/part.csv", "amt\n1\n"), "--append")
    assert sorted(records(cli)) == [[1, "a"], [1, "b"]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_remembered_encoding_does_not_garble_marked_utf8(cli, load, refusal, pack):
    load(b"n,amt\nth\xe9,1\n", "--encoding", "latin1")
    marked = pack("n,amt\ncafé,2\n".encode("utf-8-sig"))
    message = refusal(marked, "--append")
    assert all(word in message for word in ("byte order mark", "latin1", "--encoding utf-8"))
    load(marked, "--append", "--encoding", "utf-8")
    assert records(cli) == [["thé", 1], ["café", 2]]


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("ending", ["", "\n4,d,4\n"])
def test_stray_quotes_swallow_no_rows_silently(cli, load, delimiter, ending):
    text = ('id,n,amt\n1,"Best,1\n2,b,2\n3,TV 15",3' + ending).replace(",", delimiter)
    note = cli.run("load", "t", "-", stdin=text).stderr
    assert all(word in note for word in ("line 2:", "line 4", "--quoting off"))
    assert "whole rows" not in cli.run("load", "t", "-", "--quoting", "on", stdin=text).stderr
    load(text, "--quoting", "off")
    rows = [[1, '"Best', 1], [2, "b", 2], [3, 'TV 15"', 3], [4, "d", 4]]
    assert records(cli) == rows[: 4 if ending else 3]


def test_a_cell_of_several_lines_needs_no_note(cli):
    done = cli.run("load", "t", "-", stdin='id,n,amt\n1,"Dear Ann,\nthanks\nBob",1\n')
    assert "--quoting" not in done.stderr
    assert records(cli) == [[1, "Dear Ann,\nthanks\nBob", 1]]


@pytest.mark.parametrize("text", ["n,amt\r\na,1\r\n", "n,amt\na,1", '{"n":"a","amt":1}\n'])
def test_a_closing_ctrl_z_is_no_data(cli, load, text):
    load(text + "\x1a")
    assert records(cli) == [["a", 1]]


def test_pairs_must_be_flat(cli, load, refusal):
    options = ("--pairs", "a", "--pairs", "b")
    for deep in ('{"a":{"x":[1]},"b":[{"y":2}]}', '{"a":{"x":1,"z":{"y":2}}}'):
        assert "pairs must be flat" in refusal(deep, *options)
    load('{"a":{"x":1},"n":2,"b":{"y":3}}', *options)
    assert records(cli) == [[1, 2, 3]]


def test_a_date_pattern_is_refused_for_the_right_cause(refusal):
    assert "with a year" in refusal(SALES, "--date-format", "%d/%m", code=2)
    assert "fractions" in refusal(SALES, "--date-format", "%Y-%m-%d %H:%M:%S.%f", code=2)


def test_other_options_make_another_load(cli, load):
    load("a\nNA\n")
    assert not load("a\nNA\n", "--null", "NA")["unchanged"]
    assert records(cli) == [[None]]


def test_the_table_remembers_how_it_was_loaded(cli, load, refusal):
    options = ("--encoding", "latin1", "--columns", "x,day,n,code", "--type", "code=integer")
    load("é;14/03/2025;1,5;007\n".encode("latin-1"), *options)
    load("è;03/04/2025;1.250;008\n".encode("latin-1"), "--append")
    assert records(cli) == [["é", "2025-03-14", Decimal("1.5"), 7], ["è", "2025-04-03", 1250, 8]]
    assert 'line 1: column "day"' in refusal("a;03/14/2025;1;1\n", "--append")


def test_later_loads_add_columns_and_widen_numbers(cli, load, refusal):
    load("id,n\n1,2\n", "--key", "id")
    notes = cli.run("load", "t", "-", "--append", stdin="shop,N,ID\nx,0.25,2\n").stderr
    assert '"n" widens from integer to decimal(2)' in notes
    assert 'new columns: "shop"' in notes
    assert records(cli) == [[1, 2, None], [2, Decimal("0.25"), "x"]]
    assert "--type 'n=text'" in refusal("id,n\n3,many\n", "--append")
    assert 'line 2: column "id" has "3.5"' in refusal("id,n\n3.5,1\n", "--append")
    assert "cannot change" in refusal("id,n\n3,1\n", "--append", "--type", "n=text")
    assert "cannot change" in refusal("id,n\n3,1\n", "--append", "--key", "n")
    assert 'no column "id"' in refusal("n\n1\n", "--append")


def test_a_column_takes_its_type_from_its_first_values(cli, load):
    load("id,refund\n1,\n")
    load("id,refund\n2,2.50\n", "--append")
    assert cli.rows("t", "--metric", "sum(refund)") == [[Decimal("2.50")]]


def test_the_wrong_file_is_refused(load, refusal):
    load("a,b\n1,2\n")
    assert "none of the table's columns" in refusal("c,d\n1,2\n")


def test_a_dry_run_changes_nothing_and_prints_a_schema(cli, write, data_dir, tmp_path):
    path = write("t.csv", 'id,day,"a ""b"" {c}",amount\n1,2025-11-01,x|y,1.50\n2,2025-11-01\n')
    options = (*LAYOUT, "--multi", 'a "b" {c}', "--timezone", "Europe/Oslo", "--max-rejects", 1)
    schema = json.loads(cli.run("load", "t", path, "--dry-run", *options).stdout)
    assert sorted(tmp_path.iterdir()) == [path]
    assert not data_dir.exists()

    schema["kept_versions"] = 2
    schema["columns"][0]["pairs"] = "always"
    schema["columns"][3]["type"] = "decimal(4)"
    cli.run("load", "t", path, "--schema", write("t.json", json.dumps(schema)), "--max-rejects", 1)
    assert records(cli) == [[1, "2025-11-01", ["x", "y"], Decimal("1.5")]]
    again = cli.json("load", "t", "-", "--dry-run", stdin="id,day\n5,2025-11-01\n6,2025-11-01\n")
    change = again.pop("change")
    assert (again, change["added"], change["removed"]) == (schema, 2, 1)
    assert cli.rows("t") == [[1]]


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--type", "amount=money"], 2, "--type takes"),
        (["--max-rejects", "-1"], 2, "--max-rejects takes"),
        (["--date-format", "DD/MM/YYYY"], 2, "--date-format takes"),
        (["--delimiter", ",", "--delimiter", ";"], 2, "twice"),
        (["--on-duplicate", "last"], 2, "--key"),
        (["--encoding", "no-such"], 2, "unknown encoding"),
        (["--partition-by", "day", "--partition", "2025-11-02..2025-11-01"], 2, "backwards"),
        (["--key", "idd"], 1, 'did you mean "id"'),
        (["--multi", "amont"], 1, 'did you mean "amount"'),
        (["--set", "day=2025-11-01"], 1, "leave out --set"),
        (["--type", "amount=integer"], 1, 'line 2: column "amount" has "1.50"'),
        (["--role", "day=measure"], 1, "cannot be a measure"),
        (["--columns", "a,b"], 1, "3 fields for 2 columns in --columns"),
        (["--temp-dir", "missing"], 1, "--temp-dir"),
    ],
)
def test_a_bad_option_is_named(cli, options, code, cause):
    assert cause in cli.run("load", "t", "-", "--dry-run", *options, stdin=SALES, code=code).stderr


def test_a_slow_load_into_a_server_keeps_its_lease(serve, tmp_path):
    server = serve("--load-lease", "2s")
    (temp := tmp_path / "temp").mkdir()
    with server.cli.spawn(
        "load", "t", "-", *LAYOUT, "--temp-dir", temp, stdin=subprocess.PIPE
    ) as load:
        time.sleep(3)
        load.communicate(SALES.encode())
    assert load.returncode == 0
    assert server.cli.rows("t", "--metric", "sum(amount)") == [[8]]
    assert not list(temp.iterdir())


def test_a_signal_stops_the_load_and_tidies_up(cli, load, tmp_path):
    load(SALES)
    (temp := tmp_path / "temp").mkdir()
    with cli.spawn("load", "t", "-", "--temp-dir", temp, stdin=subprocess.PIPE) as process:
        while not list(temp.iterdir()) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 75
    assert not list(temp.iterdir())
    assert cli.rows("t") == [[3]]


def test_the_progress_bar_shows_only_on_a_terminal(cli, write):
    path = write("t.csv", SALES)
    assert "\r" not in cli.run("load", "t", path).stderr
    ours, theirs = pty.openpty()
    cli.env = {"TERM": "xterm"}
    assert cli.spawn("load", "u", path, stderr=theirs).wait() == 0
    shown = os.read(ours, 65536)
    os.close(theirs)
    os.close(ours)
    assert b"reading   [" in shown
