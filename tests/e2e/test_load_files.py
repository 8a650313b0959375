"""Files as people save them: each gives the values of a clean one, or a message that settles it."""

import csv
import gzip
import io
import json
import random
from collections import Counter
from decimal import Decimal

import duckdb
import pytest

CLEAN = """id,day,item,price
1,2025-03-04,Café,1234.50
2,2025-03-14,Tea,-2.25
3,2025-03-15,,
"""
RECORDS = [
    [1, "2025-03-04", "Café", Decimal("1234.50")],
    [2, "2025-03-14", "Tea", Decimal("-2.25")],
    [3, "2025-03-15", None, None],
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def records(cli, table="t"):
    return cli.json("records", table, "--limit", 100000)["rows"]


def columns(cli, path, *options):
    """What a dry run makes of each column, by name."""
    document = cli.json("load", "t", path, "--dry-run", *options)
    return {column["name"]: column for column in document["columns"]}


def with_days(*days):
    text = CLEAN
    for old, new in zip(("2025-03-04", "2025-03-14", "2025-03-15"), days, strict=True):
        text = text.replace(old, new)
    return text


def all_quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SAVED_AS = {
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n2", "\n  \n,,,\n2") + "\n\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "Hive text": CLEAN.replace(",,", ",\\N,\\N").replace(",", "\x01"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "accounting": CLEAN.replace("1234.50", '"$1,234.50"').replace("-2.25", "($2.25)"),
    "exponents": CLEAN.replace("1234.50", "1.234500E+03"),
    "exponents among decimal commas": GERMAN.replace("\n1;", "\n1.000E+00;"),
    "padding": CLEAN.replace(",", " , "),
    "all quoted": all_quoted(CLEAN.replace(",,", ",NULL,")),
    "NULL and NA": CLEAN.replace(",,", ",NULL,NA"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "title": "Sales, by item\n\n" + CLEAN,
    "padded title": "Sales;;;\nExported:;2025-04-01;;\n;;;\n" + GERMAN,
    "remarks": "# Exported: 2025-04-01\n# Shop: 7\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "units": CLEAN.replace("price\n", "price\n-,,,EUR\n"),
    "a dash for a unit": CLEAN.replace("price\n", "price\n,,,-\n"),
    "a letter for a unit": CLEAN.replace("price\n", "price\n,,,[g]\n"),
    "closing delimiters": CLEAN.replace("\n", ",\n"),
    "closing delimiters below the header": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "day first": with_days("04/03/2025", "14/03/2025", "15/03/2025"),
    "month first": with_days("3/4/2025", "3/14/2025", "3/15/2025"),
    "mixed date spellings": with_days("4.3.2025", "2025/3/14", "15 Mar 2025"),
    "gzip in two members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "JSON Lines": '{"id":1,"day":"2025-03-04","item":"Caf\\u00e9","price":1234.50}\r\n\n'
    '{"price":-2.25,"item":" Tea","day":"2025-03-14","id":2.0}\n'
    '{"id":3,"day":"2025-03-15","item":null}',
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_gives_the_values_of_a_clean_one(cli, write, content):
    cli.run("load", "t", write("export", content))
    reply = cli.json("records", "t")
    assert (reply["columns"], reply["rows"]) == (["id", "day", "item", "price"], RECORDS)


def test_zstd_on_standard_input(cli, write, tmp_path):
    source, packed = write("t.csv", CLEAN), tmp_path / "t.csv.zst"
    duckdb.sql(f"COPY (FROM read_csv('{source}')) TO '{packed}' (COMPRESSION zstd)")
    cli.run("load", "t", "-", stdin=packed.read_bytes())
    assert records(cli) == RECORDS
    assert "truncated" in cli.run("load", "t", "-", stdin=packed.read_bytes()[:-4], code=1).stderr


@pytest.mark.parametrize(
    ("content", "line", "options", "rows"),
    [
        ("d\n01/01/2025\n03/04/2025\n", 3, ["--date-format", "dmy"], ["2025-01-01", "2025-04-03"]),
        ("d\n03/04/2025\n", 2, ["--date-format", "%m/%d/%Y"], ["2025-03-04"]),
        ("n;x\n7;a\n1.234;b\n", 3, ["--decimal-mark", "comma"], [7, 1234]),
        ("n\tx\n1,234\tb\n", 2, ["--decimal-mark", "point"], [1234]),
        ("x\na\ncafé\n".encode("latin-1"), 3, ["--encoding", "latin1"], ["a", "café"]),
        ("名,n\n店,1\n".encode("gbk"), 1, ["--encoding", "GBK"], ["店"]),
        ("x,n\né,1\n".encode("utf-16"), 1, ["--encoding", "UTF-16"], ["é"]),
        ("1,a\n2,b\n", 1, ["--columns", "n,x"], [1, 2]),
        ("0,1\n5,6\n", 1, ["--skip-lines", "0"], [5]),
        ("name\nDoe, Jo\nRoe, Al\n", 2, ["--delimiter", "tab"], ["Doe, Jo", "Roe, Al"]),
    ],
)
def test_ambiguity_names_the_line_and_the_option(cli, write, content, line, options, rows):
    path = write("in.csv", content)
    message = cli.run("load", "t", path, code=1).stderr
    assert f"in.csv, line {line}:" in message
    assert options[0] in message
    cli.run("load", "t", path, *options)
    assert [row[0] for row in records(cli)] == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3\n", "line 3: the row has 1 field for 2 columns"),
        ("a,b,c\n1,x,\n2,y,z,\n", "line 3: the row has 4 fields for 3 columns"),
        ('a,b\n1,"open\n2,x\n', "line 2: the quote that opens field 2"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3: the header is repeated"),
        ("a,b\nTotal,1\nx,1\nTotal,2\n,\n", "line 4: the last row looks like totals"),
        ("a,b\n1,x\0y\n", 'line 2: column "b" has the byte 0x00'),
        ("d\n13/01/2025\n01/13/2025\n", 'line 3 has "01/13/2025"'),
        pytest.param("a\n" + "x" * (2**20 + 1), "more than 1 MiB", id="long cell"),
        pytest.param(gzip.compress(CLEAN.encode())[:-6], "truncated", id="cut archive"),
        (b"PAR1\x15\x04", "Parquet, which promsel does not read; convert it with: duckdb"),
        ("", "the input is empty"),
        ('[{"a":1}]', "jq -c"),
        ('{"a":1}\n{"a":\n{"a":3}\n', "line 2: the JSON is cut short"),
        ('{"a":1}\n{"a":NaN}\n', 'line 2: this is not valid JSON at or after "a"'),
        ('{"a":1} {"a":2}\n', "line 1: more follows"),
        ('{"a":1,"a":2}\n', 'line 1: "a" is given twice'),
        ('{"a":"\\u0000x\\u0000y"}\n', "0x00"),
        ('{"a":{"":1}}\n', 'in "a" is not 1 to'),
        ('{"a":[{"b":1},2]}\n', "a field is of one kind"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, write, content, cause):
    assert cause in cli.run("load", "t", write("in", content), "--dry-run", code=1).stderr


INFERRED = {
    "whole": (["1.0", "2.0"], "integer", "measure"),
    "money": (["1.00", "2.00"], "decimal(2)", "measure"),
    "mixed": (["1", "0.125"], "decimal(3)", "measure"),
    "nine": (["1", "0.123456789"], "decimal(9)", "measure"),
    "ten": (["1", "0.1234567891"], "double", "measure"),
    "spread": (["10000000000.5", "0.123456789"], "double", "measure"),
    "huge": (["1", "12345678901234567890"], "text", "attribute"),
    "round": (["1", "100000000000000000000"], "text", "attribute"),
    "printed": (["9890135699498370.0", "0.12345"], "double", "measure"),
    "too_small": (["1e-400", "1"], "text", "attribute"),
    "too_fine": (["1234567890123456.71", "0.12345"], "text", "attribute"),
    "too_exact": (["9007199254740993", "0.1234567891"], "text", "attribute"),
    "codes": (["12e3", "7e10"], "text", "attribute"),
    "powers": (["12e3", "7e+10"], "integer", "measure"),
    "accounts": (["$ 1.50", "$ -"], "decimal(2)", "measure"),
    "zeros": (["007", "8"], "text", "attribute"),
    "currencies": (["$1", "€1"], "text", "attribute"),
    "CustomerID": (["17850.0", "NA"], "integer", "attribute"),
    "paid": (["17850", "3"], "integer", "measure"),
    "built": (["1999", "2024"], "integer", "attribute"),
    "flag": (["true", "FALSE"], "boolean", "attribute"),
    "answer": (["yes", "no"], "text", "attribute"),
    "when": (["2025-03-04", "2025-03-04 10:00"], "timestamp", "attribute"),
    "version": (["1.2.10", "1.3.11"], "text", "attribute"),
}


def test_inference(cli, write):
    rows = [INFERRED, *zip(*(cells for cells, _, _ in INFERRED.values()), strict=True)]
    found = columns(cli, write("t.csv", "".join(",".join(row) + "\n" for row in rows)))
    assert {name: (c["type"], c["role"]) for name, c in found.items()} == {
        name: (kind, role) for name, (_, kind, role) in INFERRED.items()
    }


@pytest.mark.parametrize("is_declared", [False, True])
def test_doubles_survive_however_they_are_printed(cli, write, is_declared):
    chance = random.Random(1)
    reals = [
        chance.uniform(-1, 1) * 10.0 ** chance.randint(-bound, bound) for bound in [20, 300] * 500
    ]
    spellings = [
        repr,
        "{:.17g}".format,
        "{:.18E}".format,
        lambda real: f"{Decimal(repr(real)):f}",
        lambda real: f"{real:f}" if abs(real) > 2**53 else repr(real),
    ]
    text = "x\n" + "".join(f"{chance.choice(spellings)(real)}\n" for real in reals)
    cli.run("load", "t", write("t.csv", text), *(["--type", "x=double"] if is_declared else []))
    assert cli.rows("t{x>0}") == [[sum(real > 0 for real in reals)]]
    assert [float(x) for (x,) in records(cli)] == reals


def test_what_is_missing(cli, write):
    path = write("t.csv", 'text,n\n"",0\ny,""\nNA,NA\nNULL,NULL\n?,?\n"NULL",1\n')
    cli.run("load", "t", path, "--null", "?")
    assert records(cli) == [
        ["", 0],
        ["y", None],
        ["NA", None],
        [None, None],
        [None, None],
        ["NULL", 1],
    ]
    cli.run("load", "u", write("u.csv", "name\nNULL\n"), "--null", "")
    assert records(cli, "u") == [["NULL"]]


def test_blanks_in_a_file_that_quotes_everything_are_reported(cli, write):
    path = write("t.csv", all_quoted(CLEAN))
    assert "--null '' would make it missing: \"item\"\n" in cli.run("load", "t", path).stderr
    assert records(cli)[2] == [3, "2025-03-15", "", None]
    cli.run("load", "t", path, "--null", "")
    assert records(cli) == RECORDS


@pytest.mark.parametrize(
    ("row", "first"),
    [("M,NA", ["M", None]), ("L,", ["L", None]), ("m,-", ["m", None]), ("-,-", [None, None])],
)
def test_a_record_is_not_taken_for_units(cli, write, row, first):
    cli.run("load", "t", write("t.csv", f"size,qty\n{row}\n38,2\n40,3\n"))
    assert len(records(cli)) == 3
    assert records(cli)[0] == first


def test_skip_lines_keeps_a_row_of_units(cli, write):
    path = write("t.csv", "Parcels\n\nweight,length\nkg,m\n38,2\n")
    assert "line 4, which holds units; --skip-lines 2" in cli.run("load", "t", path).stderr
    assert records(cli) == [[38, 2]]
    cli.run("load", "u", path, "--skip-lines", 2)
    assert records(cli, "u") == [["kg", "m"], ["38", "2"]]


@pytest.mark.parametrize(
    "content",
    [
        'n,x\n"1,200",a\n"2,500",b\n"12,50",c\n"3,000",d\n',
        "n;x\n1.200;a\n2.500;b\n12.50;c\n3.000;d\n",
        "n\tx\n1,200\t0.5\n2,500\t1\n12,50\t1\n3,000\t1\n",
    ],
)
def test_one_stray_cell_does_not_choose_the_decimal_mark(cli, write, content):
    path = write("t.csv", content)
    message = cli.run("load", "t", path, code=1).stderr
    assert "t.csv, line 4:" in message
    assert "--decimal-mark" in message
    cli.run("load", "t", path, "--decimal-mark", "comma" if "12,50" in content else "point")
    assert [row[0] for row in records(cli)] == [Decimal("1.2"), 2.5, 12.5, 3]


def test_another_column_backs_a_lone_decimal_comma(cli, write):
    cli.run("load", "t", write("t.csv", 'n,x\n"1,250","0,5"\n"2,500",1\n"12,5",1\n'))
    assert records(cli) == [[1.25, 0.5], [2.5, 1], [12.5, 1]]


@pytest.mark.parametrize(
    "contents",
    [["amount;lat\n1.234;52.52\n750;1.1\n"], ["amount;x\n1.234;a\n", "amount,x\n1.5,c\n"]],
    ids=["column", "file"],
)
def test_a_decimal_mark_from_elsewhere_is_reported(cli, write, contents):
    paths = [write(f"{n}.csv", content) for n, content in enumerate(contents)]
    note = '0.csv, line 2: column "amount" has "1.234", read with a decimal point'
    assert note in cli.run("load", "t", *paths).stderr
    assert records(cli)[0][0] == Decimal("1.234")


def test_dotted_dates_follow_the_date_format(cli, write):
    cli.run("load", "t", write("t.csv", "d\n03.04.2025\n12.25.2025\n"), "--date-format", "mdy")
    assert records(cli) == [["2025-03-04"], ["2025-12-25"]]
    assert "line 2" in cli.run("load", "t", write("u.csv", "d\n25.12.2025\n"), code=1).stderr


@pytest.mark.parametrize("blank", ["NA", '""'])
def test_a_column_that_placeholders_make_text_is_reported(cli, write, blank):
    first = write("a.csv", f"id,discount\n1,{blank}\n2,{blank}\n")
    later = write("b.csv", "id,discount\n3,1.5\n4,2.5\n")
    null = blank.strip('"')
    assert f'--null "{null}"' in cli.run("load", "t", first).stderr
    assert '"1.5", stored as text' in cli.run("load", "t", later, "--append").stderr
    cli.run("load", "u", first, "--null", null)
    cli.run("load", "u", later, "--append")
    assert cli.rows("u", "--metric", "sum(discount)") == [[4]]


def test_what_may_be_a_code_is_reported(cli, write):
    notes = cli.run("load", "t", write("t.csv", "a,b\n12e3,1234\n7e10,5e2\n")).stderr
    assert '"12e3", which looks like a code' in notes
    assert '"5e2", read as a number' in notes
    assert records(cli) == [["12e3", 1234], ["7e10", 500]]


def test_another_currency_in_a_later_load_is_reported(cli, write):
    def append(amount, *options):
        return cli.run("load", "t", "-", "--append", *options, stdin=f"price\n{amount}\n").stderr

    cli.run("load", "t", write("t.csv", "price\n$100\n"))
    assert "currency" not in append("$200")
    assert '"€500", but earlier loads had another currency' in append("€500")
    assert "currency" not in append("€600", "--type", "price=integer")


def test_json_strings_are_never_numbers(cli, write):
    cli.run("load", "t", write("t.jsonl", '{"s":"12","n":12E0,"b":"true","null":"NULL"}\n'))
    assert records(cli) == [["12", 12, "true", "NULL"]]


def test_a_nearly_numeric_column_is_reported(cli, write):
    path = write("t.csv", "price\n1.5\n2\nask\n3\n")
    assert 'line 4: column "price" has "ask"' in cli.run("load", "t", path).stderr
    assert records(cli) == [["1.5"], ["2"], ["ask"], ["3"]]


def test_a_surprise_after_a_million_lines_widens_the_type(cli, write):
    """Codes 007, 7 and D7 stay three values, and the last price keeps its decimals."""
    path = write("t.csv", "code,price\n007,1\n" + "7,1000\n" * 1_000_000 + "D7,0.125\n")
    cli.run("load", "t", path)
    assert cli.rows("t", "--by", "code", "--metric", "sum(price)") == [
        ["7", 1_000_000_000],
        ["007", 1],
        ["D7", Decimal("0.125")],
    ]


def test_several_values_and_pairs(cli, write):
    text = (
        "id,tags,spec\n"
        "1,a; b;a,ram:8GB; color:red;color:blue\n"
        '2,,"{""ram"": ""4GB"", ""cores"": 2}"\n'
        '3,"[""x;y""]",\n'
    )
    path = write("t.csv", text)
    assert "--multi 'tags=;'" in cli.run(
        "load", "t", write("u.csv", "id,tags\n1,a;b\n"), "--multi", "tags", code=1
    ).stderr  # fmt: skip
    cli.run("load", "t", path, "--multi", "tags=;", "--pairs", "spec")
    cli.run("load", "t", "-", "--append", stdin='{"id":4,"tags":["c"],"spec":{"color":["red"]}}')
    reply = cli.json("records", "t")
    assert reply["columns"] == ["id", "tags", "ram", "color", "cores"]
    assert reply["rows"] == [
        [1, ["a", "b", "a"], "8GB", ["red", "blue"], None],
        [2, None, "4GB", None, 2],
        [3, ["x;y"], None, None, None],
        [4, ["c"], None, ["red"], None],
    ]


def test_a_directory_as_hive_writes_it(cli, write, tmp_path):
    write("out/dt=2025-11-14/shop=a%2Fb/part-0.csv", "n,Item\n1,x\n")
    write("out/dt=2025-11-14/shop=a%2Fb/part-1.csv", "")
    write("out/dt=2025-11-15/shop=__HIVE_DEFAULT_PARTITION__/part-0.csv", "ITEM;n\ny;2\n")
    write("out/_SUCCESS", "no")
    write("out/dt=2025-11-14/.part-0.csv.crc", b"\xff")
    cli.run("load", "t", tmp_path / "out", "--partition-by", "dt", "--set", "source=été")
    assert records(cli) == [
        [1, "x", "été", "a/b", "2025-11-14"],
        [2, "y", "été", None, "2025-11-15"],
    ]


def test_odd_headers_keep_every_column(cli, write):
    path = write("t.csv", ',a,a,A,"two\nlines"\n0,1,2,3,4\n')
    assert list(columns(cli, path)) == ["column_1", "a", "a_2", "A", "two lines"]


def test_quoting_off_applies_to_the_header(cli, write):
    cli.run("load", "t", write("t.tsv", 'id\t"n\tamt\n1\tTV 15"\t3\n'), "--quoting", "off")
    reply = cli.json("records", "t")
    assert (reply["columns"], reply["rows"]) == (["id", '"n', "amt"], [[1, 'TV 15"', 3]])


def test_values_sort_as_python_sorts_them(cli, write):
    """Texts with long common beginnings, and integers that differ in any of their bits."""
    chance = random.Random(1)
    stems = ["", "seven b", "exactly8", "é" * 20, "long " * 30]
    texts = [
        chance.choice(stems) + "".join(chance.choices("az店", k=chance.randint(1, 9)))
        for _ in range(4000)
    ]
    numbers = chance.choices(
        [chance.randrange(-(2**63), 2**63) >> n % 64 for n in range(900)], k=4000
    )
    text = "s,id\n" + "".join(f"{s},{n}\n" for s, n in zip(texts, numbers, strict=True))
    cli.run("load", "t", write("t.csv", text), "--shards", 1)
    for name, values in (("s", texts), ("id", numbers)):
        assert dict(cli.rows("t", "--by", name)) == Counter(values)
        pivot = sorted(values)[1234]
        selector = f"t{{{name}<{json.dumps(pivot, ensure_ascii=False)}}}"
        assert cli.rows(selector) == [[sum(value < pivot for value in values)]]


def test_random_text_round_trips(cli, write):
    """Enough text for several chunks, written by Python's own CSV writer."""
    chance = random.Random(1)
    pieces = ['"', ",", "\n", "\r\n", ";", " ", "é", "店", "\\", "plain words " * 40]
    rows = [[n, f"<{''.join(chance.choices(pieces, k=30))}>"] for n in range(6000)]
    out = io.StringIO()
    csv.writer(out).writerows([["n", "text"], *rows])
    cli.run("load", "t", write("t.csv", out.getvalue()), "--threads", 3)
    assert records(cli) == rows


@pytest.mark.parametrize(
    ("name", "encoding", "column", "count", "total"),
    [
        ("laptop_price.csv", "latin1", "Price_euros", 1303, "1464164.15"),
        ("online_retail_2010-12-01.csv", None, "Quantity", 3108, "26814"),
        ("chipotle_orders.tsv", None, "item_price", 4622, "34500.16"),
        ("diamonds.csv", None, "price", 53940, "212135217"),
        ("taobao_cosmetics_gbk.csv", "GBK", "price", 27598, "10012098.89"),
        ("hamburg_budget.csv", None, "Betrag", 3373, "219683182399.00"),
    ],
)
def test_real_files(cli, shared_data, name, encoding, column, count, total):
    cli.run("load", "t", shared_data / name, *(["--encoding", encoding] if encoding else []))
    totals = cli.rows("t", "--metric", "count", "--metric", f"sum({column})")
    assert totals == [[count, Decimal(total)]]


def test_csv_spectrum(cli, shared_data):
    paths = sorted((shared_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        cli.run("load", path.stem, path)
        reply = cli.json("records", path.stem)
        spelled = [["" if cell is None else str(cell) for cell in row] for row in reply["rows"]]
        assert [dict(zip(reply["columns"], row, strict=True)) for row in spelled] == expected
