"""Every operator, cast and function against DuckDB, on each combination of some edge values.

A case is an expression, or a pair: promsel's, and DuckDB's for the same where the dialects differ.
"""

import math
import re
from datetime import UTC, date, datetime, timedelta
from itertools import product

import pytest

import harness
from oracle import Oracle


def split(text):
    return re.split(r"[;\n]\s*", text.strip())


ZONES = ["UTC", "America/New_York"]
DUCKDB_TYPES = {
    "integer": "BIGINT",
    "decimal(2)": "DECIMAL(18, 2)",
    "timestamp": "TIMESTAMPTZ",
}

NUMBERS = {
    "i": ("integer", [0, 1, -1, 15, -25, 3_000_000_000]),
    "d": ("decimal(2)", ["0.00", "2.50", "-2.50", "-0.05", "1234.56", "15.00"]),
    "f": ("double", [0.0, 2.5, -3.5, 0.125, 1e-7, 123456.789]),
    "n": ("integer", [0, 2, -1]),
}
TEXTS = {
    "t": (
        "text",
        ["", "a", "Hello, World", "a,b,,c", "aaa", "Straße ÉÑ İ", "日本語🇩🇪!", "5%_\\\nx"],
    ),
    "u": ("text", ["", "a", ",", "aa", "l", "語", "%l_,%", "_%_"]),
    "n": ("integer", [0, 1, 2, 5, 30, -1, -2, -30]),
}
SPELLINGS = {
    "t": (
        "text",
        split("""
            0; 1; -12; +7; 2.5; -2.5; .5; 5.; 1e2; 1.25E-1; 1e; 1.2.3; -; 12x; 007; 99999.995
            true; F; yes; No; on; 2024-02-29; 2023-02-29; 2024-1-5; 2024/03/10
            2024-03-10T02:30:00; 2024-06-01T12:00:00.25+05:30; 2024-01-05T23:00:00Z; 2024-13-01
        """),
    ),
}
TIMES = {
    "ts": (
        "timestamp",
        split("""
            1969-12-31T23:59:59.9994Z; 2000-02-29T12:00:00Z; 2021-01-03T23:30:15.123456Z
            2024-01-31T17:00:00Z; 2024-03-09T07:30:00Z; 2024-03-10T06:59:59Z
            2024-03-10T07:00:00Z; 2024-11-03T06:30:00Z; 2024-11-04T04:59:59.5Z
            2025-01-01T02:00:00Z
        """),
    ),
    "dt": (
        "date",
        split("""
            1969-12-31; 2000-02-29; 2021-01-03; 2023-01-01; 2024-01-31; 2024-03-10; 2024-11-03
            2024-12-30
        """),
    ),
    "n": ("integer", [0, 1, -1, 13]),
}
FAR_DATES = {"dt": ("date", ["0001-01-01", "0987-06-05", "1582-10-10", "1900-02-28", "9999-12-31"])}

COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
NUMBER_PAIRS = [("i", "n"), ("i", "d"), ("d", "d"), ("d", "f"), ("f", "i"), ("d", "0.5")]
OF_ANY_NUMBER = split("""
    -?; abs(?); sign(?); floor(?); ceil(?); ceiling(?); mod(?, 4)
    round(?); round(?, 1); round(?, -1); round(?, 5); trunc(?); trunc(?, 1); trunc(?, -1)
    sqrt(abs(?)); pow(?, 2); power(abs(?), 0.5); exp(least(?, 9)); ln(abs(?) + 1)
    log(abs(?) + 1); log10(abs(?) + 1); log2(abs(?) + 1); log(3, abs(?) + 1)
    ?::BIGINT; ?::DOUBLE; ?::BOOLEAN; ?::DECIMAL(18, 1); ?::DECIMAL(18, 0)
    TRY_CAST(? AS DECIMAL(4, 2)); ? IN (15, 2.5, -3.5); ? NOT IN (0, NULL); ? IN (n, 15)
    ? BETWEEN n AND 2.5; ? = 2.5e0; ? < 1e1; ? IS DISTINCT FROM n
    nullif(?, n); coalesce(?, n, 7); ifnull(?, 0.5); greatest(?, n, -1); least(?, n)
""")
NUMBER_CASES = [
    *(f"{a} {sign} {b}" for a, b in NUMBER_PAIRS for sign in ["+", "-", *COMPARISONS]),
    *(f"{a} * {b}" for a, b in NUMBER_PAIRS if a != b),
    *(
        f"{a} {sign} {b}"
        for pair in product("id", ["0.6", "1.4", "-0.051", "2.499", "-25e-1", "149e-1"])
        for a, b in [pair, reversed(pair)]
        for sign in COMPARISONS
    ),
    ("d * d * i", "d::DECIMAL(38, 2) * d * i"),
    *((f"{a} {sign} {b}", f"{a} {sign} nullif({b}, 0)") for a, b in NUMBER_PAIRS for sign in "/%"),
    *((f"{a} // {b}", f"trunc({a} / nullif({b}, 0))") for a, b in NUMBER_PAIRS),
    *(form.replace("?", x) for form in OF_ANY_NUMBER for x in "idf"),
    ("round(f, n)", "round(f, n::INT)"),
    ("round(i, n)", "round(i, n::INT)"),
    "i::TEXT",
    "d::TEXT",
    "(i > 0)::TEXT",
    "(i > 0)::BIGINT",
    "i > 0 AND d > 0",
    "i > 0 OR d > 0 OR f > 0",
    "NOT (i > 0 AND (d > 0 OR f < 0))",
    "(i > 0) = (d > 0)",
    "(i > 0) IS TRUE",
    "(i > 0) IS FALSE",
    "if(i > 0, d, f)",
    "CASE n WHEN 0 THEN i WHEN 2 THEN d END",
    "CASE WHEN i > 0 THEN sqrt(i) WHEN d < 0 THEN ln(-d) ELSE f END",
]

PATTERNS = ["", "a*", "^a|c$", "[A-Z]\\w+", "(l+)(x)?", "\\d..\\\\.", "é", ".$"]
TEXT_CASES = [
    *(f"t {sign} u" for sign in [*COMPARISONS, "||", "LIKE", "ILIKE", "NOT LIKE"]),
    ("t + u", "t || u"),
    *(f"{name}(t)" for name in split("lower; upper; length; char_length; reverse")),
    *(f"{name}(' ' || t || '  ')" for name in ["trim", "ltrim", "rtrim"]),
    *(
        f"{name}(t, u)"
        for name in split("""
            trim; ltrim; rtrim; strpos; instr; contains; starts_with; ends_with; concat
            greatest; least; nullif; coalesce; regexp_matches; regexp_full_match; regexp_extract
        """)
    ),
    *(f"{name}(t, n)" for name in split("left; right; substring; substr; repeat")),
    *(f"substring(t, n, {length})" for length in [0, 1, 3, 40, -1, -3, "n"]),
    *((f"{name}(t, n, 'xé')", f"{name}(t, n::INT, 'xé')") for name in ["lpad", "rpad"]),
    ("lpad(t, n)", "lpad(t, n::INT, ' ')"),
    "split_part(t, u, n)",
    "replace(t, u, '<é>')",
    "replace(t, 'a', u)",
    "concat(t, n, NULL, u)",
    "concat_ws(u, t, n, NULL, 'x')",
    "t || n",
    "POSITION(u IN t)",
    "TRIM(LEADING u FROM t)",
    "t IN ('a', 'aaa', '')",
    *(
        f"t {word} '{pattern}'"
        for word in ["LIKE", "ILIKE"]
        for pattern in ["%", "_", "a%a", "%a%a%a%", "h%W_RLD", "%éñ%", "___語%", "__語%", "%\\_x"]
    ),
    "t LIKE '%!%!_%' ESCAPE '!'",
    *(
        form.replace("?", f"'{pattern}'")
        for pattern in PATTERNS
        for form in [
            "regexp_matches(t, ?)",
            "regexp_matches(t, ?, 'is')",
            "regexp_matches(t, ?, 'l')",
            "regexp_full_match(t, ?)",
            "regexp_extract(t, ?)",
            "regexp_extract(t, ?, 1)",
            "regexp_replace(t, ?, '[\\0]')",
            "regexp_replace(t, ?, '\\\\', 'gi')",
        ]
    ),
    "regexp_replace(t, '(\\w+), (\\w+)', '\\2 \\1')",
    ("t REGEXP u", "regexp_matches(t, u)"),
    ("regexp_like(t, 'l+')", "regexp_matches(t, 'l+')"),
]

SPELLING_CASES = [
    *(f"TRY_CAST(t AS {name})" for name in ["BOOLEAN", "DATE", "TIMESTAMPTZ"]),
    *(f"TRY_CAST(' ' || t || ' ' AS {name})" for name in ["BIGINT", "DECIMAL(7, 2)", "DOUBLE"]),
]

SHORT_UNITS = split("microsecond; millisecond; second; minute; hour")
LONG_UNITS = split("day; week; month; quarter; year")
CODES = "%Y %y %m %-m %d %-d %j %-j %a %A %b %B %h %w %u %U %W %V %G %x %%"
CLOCK_CODES = "%H %-H %I %-I %p %M %-M %S %-S %f %g %X %T %c %z"


def calendar_cases(time):
    parts = [*SHORT_UNITS, *LONG_UNITS, "isodow", "isoyear", "epoch"]
    return [
        *(f"{name}({time})" for name in [*parts, "dayofweek", "dayofyear", "dayofmonth"]),
        *(f"{name}({time})" for name in ["dayname", "monthname", "last_day", "epoch_ms"]),
        *(f"date_part('{part}', {time})" for part in [*parts, "dow", "doy"]),
        f"EXTRACT(YEAR FROM {time})",
        f"strftime({time}, '{CODES} {CLOCK_CODES}')",
        f"make_date(year({time}), month({time}), day({time}))",
        *((f"date_trunc('{u}', {time})", f"date_trunc('{u}', {time})::DATE") for u in LONG_UNITS),
        *(f"date_diff('{unit}', {time}, DATE '2024-02-15')" for unit in LONG_UNITS),
    ]


TIME_CASES = [
    *calendar_cases("ts"),
    *calendar_cases("dt"),
    *(f"ts {sign} dt" for sign in COMPARISONS),
    *(f"dt {sign} TIMESTAMPTZ '2024-03-10 12:00:00'" for sign in COMPARISONS),
    *(f"date_trunc('{unit}', {time})" for unit in SHORT_UNITS for time in ["ts", "dt"]),
    *(f"datediff('{unit}', dt, ts)" for unit in SHORT_UNITS + LONG_UNITS),
    *(f"ts + INTERVAL (n) {unit}" for unit in SHORT_UNITS + LONG_UNITS),
    *(f"dt - INTERVAL (n) {unit}" for unit in LONG_UNITS),
    ("dt + INTERVAL (n) HOUR", "dt::TIMESTAMPTZ + INTERVAL (n) HOUR"),
    ("dt + n", "dt + n::INT"),
    ("n + dt", "dt + n::INT"),
    ("dt - n", "dt - n::INT"),
    "dt - DATE '2024-01-01'",
    "date(ts)",
    "ts::DATE",
    "dt::TIMESTAMPTZ",
    "dt::TEXT",
    "strftime('%d/%m', dt)",
    "ts >= '2024-03-10 02:00:00'",
    "dt IN ('2024-03-10', '2000-02-29')",
    "greatest(ts, dt)",
    "coalesce(ts, dt)",
    "to_timestamp(n)",
    "to_timestamp(n * 1000.25)",
    "to_timestamp(epoch(ts))",
    ("epoch_ms(n * 123456789)", "to_timestamp(n * 123456.789)"),
]

FAMILIES = {
    "numbers": (NUMBERS, NUMBER_CASES),
    "texts": (TEXTS, TEXT_CASES),
    "spellings": (SPELLINGS, SPELLING_CASES),
    "times": (TIMES, TIME_CASES),
    "far_dates": (FAR_DATES, calendar_cases("dt")),
}
RUNS = [(name, "UTC") for name in FAMILIES] + [(name, ZONES[1]) for name in ["spellings", "times"]]


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("functions") / "data") as server:
        yield server


def write_combinations(path, columns):
    """A row for each combination of the columns' values and null."""
    rows = product(*([*values, "NULL"] for _, values in columns.values()))
    with path.open("w", newline="") as file:
        file.write(",".join(["id", *columns]) + "\n")
        for number, row in enumerate(rows):
            cells = (cell if cell == "NULL" else f'"{cell}"' for cell in row)
            file.write(",".join([str(number), *cells]) + "\n")


def ask_duckdb(database, expressions):
    """The rows, with a time as its distance from 1970, which needs no time zone library."""
    described = database.execute(f"DESCRIBE SELECT {', '.join(expressions)} FROM cases").fetchall()
    items = [
        f"to_microseconds(epoch_us(({item})::TIMESTAMPTZ))" if "TIMESTAMP" in kind else item
        for item, (_, kind, *_) in zip(expressions, described, strict=True)
    ]
    return database.execute(f"SELECT {', '.join(items)} FROM cases ORDER BY id").fetchall()


def agree(ours, theirs):
    if ours is None or theirs is None:
        return ours is theirs
    if isinstance(theirs, timedelta):
        return datetime.fromisoformat(ours) - datetime.fromtimestamp(0, UTC) == theirs
    if isinstance(theirs, date):
        return ours == theirs.isoformat()
    if isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-15)
    return ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)


@pytest.mark.parametrize(("family", "zone"), RUNS)
def test_functions_agree_with_duckdb(shared_server, tmp_path, family, zone):
    columns, cases = FAMILIES[family]
    pairs = [(case, case) if isinstance(case, str) else case for case in cases]
    path, table = tmp_path / "cases.csv", f"{family}_{ZONES.index(zone)}"
    write_combinations(path, columns)
    types = {"id": "integer", **{name: kind for name, (kind, _) in columns.items()}}
    options = [f"--type={name}={kind}" for name, kind in types.items()]
    shared_server.cli.run("load", table, path, "--timezone", zone, *options)

    items = ", ".join(f"{ours} AS c{number}" for number, (ours, _) in enumerate(pairs))
    sql = f"SELECT {items}, {', '.join(columns)} FROM {table} ORDER BY id"
    rows = shared_server.cli.json("sql", sql)["rows"]

    with Oracle.connect() as database:
        database.execute(f"SET timezone = '{zone}'")
        database.execute(
            "CREATE TABLE cases AS FROM read_csv(?, header = true, nullstr = 'NULL', columns = ?)",
            [str(path), {name: DUCKDB_TYPES.get(kind, kind) for name, kind in types.items()}],
        )
        expected_rows = ask_duckdb(database, [theirs for _, theirs in pairs])
    differences = {
        case: f"{case} of {row[len(pairs) :]} is {value!r}, not {expected!r}"
        for row, expected_row in zip(rows, expected_rows, strict=True)
        for (case, _), value, expected in zip(pairs, row, expected_row, strict=False)
        if not agree(value, expected)
    }
    assert not differences, "\n".join(differences.values())
