"""The scalar functions that random SQL calls: what each takes and gives, and DuckDB's spelling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sql_terms as terms
from sql_terms import Binding, Term, fill, require

SMALL = ["0", "1", "1", "2", "3", "9"]
SIGNED = [*SMALL, "-1", "-2"]
PIECES = ["a", "t", "ka", " ", ",", "é", "店", "'", "\\"]
UNITS = ["year", "quarter", "month", "week", "day"]
PARTS = [*UNITS, "dow", "isodow", "doy"]
CLOCK_PARTS = ["hour", "minute", "second"]
FORMATS = ["%Y-%m-%d", "%d/%m/%y", "%Y%m", "%j", "%a %b"]
# In the hour that comes twice, DuckDB's date_trunc can give a time later than the one it was given.
RESPELLED_TRUNCATION = "(({1}) - (({1})::TIMESTAMP - date_trunc({0}, ({1})::TIMESTAMP)))"

Typing = Callable[[terms.Sql, Sequence[Term]], Term]


@dataclass
class Call:
    """An argument is a kind of expression, or a list of literals to choose from."""

    template: str
    arguments: Sequence[str | Sequence[str]]
    typing: Typing
    respelling: str | None = None
    binding: Binding = Binding.ATOM

    def make(self, arguments: Sequence[Term]) -> Term:
        if self.binding != Binding.ATOM:
            arguments = [argument.above(self.binding) for argument in arguments]
        sql = fill(self.template, *arguments, theirs=self.respelling)
        return replace(self.typing(sql, arguments), binding=self.binding)


def gives(kind: str, bound: float = 0) -> Typing:
    return lambda sql, _: terms.term(sql, kind, 0, bound)


def retyped(kind: str, bound: float = 0) -> Typing:
    """DuckDB's result is the same, but of another type."""
    return lambda sql, _: terms.respell_type(terms.term(sql, kind, 0, bound))


def like_first(sql: terms.Sql, arguments: Sequence[Term]) -> Term:
    return replace(arguments[0].spelled(sql), samples=())


def joined(sql: terms.Sql, arguments: Sequence[Term]) -> Term:
    """+ refuses two quoted literals, which could as well be numbers."""
    require(not all(argument.ours.lstrip("(").startswith(terms.MARK) for argument in arguments))
    return terms.term(sql, "text")


def whole(sql: terms.Sql, arguments: Sequence[Term]) -> Term:
    (value,) = arguments
    require(value.kind != "integer")  # which DuckDB would make a double
    kind = "double" if value.kind == "double" else "integer"
    return terms.respell_type(terms.term(sql, kind, 0, value.bound + 1))


def to_places(sql: terms.Sql, arguments: Sequence[Term]) -> Term:
    value, places = arguments
    return terms.respell_type(
        terms.exact(sql, min(value.scale, int(places.bound)), value.bound + 1)
    )


def first_occurrence(sql: terms.Sql, _: Sequence[Term]) -> Term:
    """Of a time of day that comes twice as clocks go back, DuckDB takes the second."""
    time, earlier = f"({sql.theirs})", f"({sql.theirs} - INTERVAL 1 HOUR)"
    theirs = f"if({earlier}::TIMESTAMP = {time}::TIMESTAMP, {earlier}, {time})"
    return terms.term(terms.Sql(sql.ours, theirs), "timestamp")


def inexact(most: float = terms.MAX_DOUBLE, size: str | None = None) -> Typing:
    def typing(sql: terms.Sql, arguments: Sequence[Term]) -> Term:
        require(arguments[0].bound < most)
        return terms.rounded(sql, size and size.format(sql.theirs))

    return typing


TEXT, BOOLEAN, DATE, TIMESTAMP = map(gives, ["text", "boolean", "date", "timestamp"])
LENGTH, PART, DAYS = gives("integer", 1e5), gives("integer", 3000), gives("integer", 1e5)
SECONDS = gives("integer", 1e10)

CALLS = {
    "integer": [
        Call("abs({})", ["integer"], like_first),
        Call("sign({})", ["number"], retyped("integer", 1)),
        *(Call(name + "({})", ["decimal"], whole) for name in ("floor", "ceil", "round", "trunc")),
        *(Call(name + "({})", ["text"], LENGTH) for name in ("length", "char_length")),
        Call("strpos({}, {})", ["text", PIECES], LENGTH),
        Call("POSITION(({}) IN ({}))", [PIECES, "text"], LENGTH),
        Call("{} - {}", ["date", "date"], DAYS, binding=Binding.SUM),
        Call("date_diff({}, {}, {})", [["day", "month", "year"], "date", "date"], DAYS),
        Call("date_part({}, {})", [PARTS, "date"], retyped("integer", 3000)),
        Call("date_part({}, {})", [PARTS + CLOCK_PARTS, "timestamp"], retyped("integer", 3000)),
        Call("EXTRACT(MONTH FROM {})", ["date"], retyped("integer", 12)),
        *(Call(name + "({})", ["date"], PART) for name in ("year", "week", "isoyear", "dayofweek")),
        *(Call(name + "({})", ["timestamp"], PART) for name in ("day", "hour", "minute")),
        Call("date_diff({}, {}, {})", [["day", "second"], "timestamp", "timestamp"], SECONDS),
        Call("epoch_ms({})", ["timestamp"], gives("integer", 1e13)),
    ],
    "decimal": [
        Call("abs({})", ["decimal"], like_first),
        *(Call(name + "({}, {})", ["decimal", SMALL], to_places) for name in ("round", "trunc")),
    ],
    "double": [
        Call("abs({})", ["double"], like_first),
        *(Call(name + "({})", ["double"], whole) for name in ("floor", "ceil", "round", "trunc")),
    ],
    "text": [
        Call("{} || {}", ["text", "text"], TEXT, binding=Binding.CONCATENATION),
        Call("{} + {}", ["text", "text"], joined, "({} || {})", Binding.SUM),
        Call("concat({}, {}, {})", ["text", "integer", "text"], TEXT),
        Call("concat_ws({}, {}, {})", [PIECES, "text", "text"], TEXT),
        Call("lower({})", ["text"], TEXT),
        # Unicode gives ß no capital of one letter, and DuckDB gives it ẞ.
        Call("upper(replace({}, 'ß', 's'))", ["text"], TEXT),
        *(Call(name + "({})", ["text"], TEXT) for name in ("trim", "ltrim", "rtrim", "reverse")),
        *(Call(name + "({}, {})", ["text", PIECES], TEXT) for name in ("trim", "ltrim", "rtrim")),
        *(Call(name + "({}, {})", ["text", SIGNED], TEXT) for name in ("left", "right", "substr")),
        *(Call(name + "({}, {}, {})", ["text", SMALL, PIECES], TEXT) for name in ("lpad", "rpad")),
        Call("substring({}, {}, {})", ["text", SIGNED, SIGNED], TEXT),
        Call("SUBSTRING({} FROM {} FOR {})", ["text", SMALL, SMALL], TEXT),
        Call("replace({}, {}, {})", ["text", PIECES, "text"], TEXT),
        Call("repeat({}, {})", ["text", ["0", "1", "2"]], TEXT),
        Call("split_part({}, {}, {})", ["text", PIECES, ["1", "2", "-1"]], TEXT),
        Call("regexp_extract({}, {})", ["text", ["[a-z]+", ".t", "^."]], TEXT),
        Call("regexp_replace({}, {}, {})", ["text", ["[a-z]+", ".t"], ["", "-"]], TEXT),
        *(Call(name + "({})", ["date"], TEXT) for name in ("dayname", "monthname")),
        Call("strftime({}, {})", ["date", FORMATS], TEXT),
        Call("strftime({}, {})", ["timestamp", [*FORMATS, "%H:%M:%S"]], TEXT),
    ],
    "boolean": [
        Call(name + "({}, {})", ["text", PIECES], BOOLEAN)
        for name in ("starts_with", "ends_with", "contains")
    ],
    "date": [
        *(Call(f"{{}} {op} {{}}", ["date", SIGNED], DATE, binding=Binding.SUM) for op in "+-"),
        Call("date_trunc({}, {})", [UNITS, "date"], retyped("date")),
        Call("make_date(year({}), {}, {})", ["date", ["1", "2", "12"], ["1", "28"]], DATE),
        Call("last_day({})", ["date"], DATE),
        Call("date_trunc({}, {})", [UNITS, "timestamp"], retyped("date")),
    ],
    "timestamp": [
        Call("date_trunc({}, {})", [CLOCK_PARTS, "timestamp"], TIMESTAMP, RESPELLED_TRUNCATION),
        Call("{} + INTERVAL 90 MINUTE", ["timestamp"], TIMESTAMP, binding=Binding.SUM),
        Call("{} + INTERVAL 1 DAY", ["timestamp"], first_occurrence, binding=Binding.SUM),
        Call("{} + INTERVAL 1 MONTH", ["date"], retyped("timestamp"), binding=Binding.SUM),
        Call("{} - INTERVAL '10' DAY", ["date"], retyped("timestamp"), binding=Binding.SUM),
        Call("{} - INTERVAL 5 HOUR", ["timestamp"], TIMESTAMP, binding=Binding.SUM),
    ],
}

# Their results are only shown.
ROUNDED_CALLS = [
    Call("sqrt(abs({}))", ["number"], inexact()),
    Call("ln(abs({}) + 1e0)", ["double"], inexact(size="1 + {}")),
    Call("log10(abs({}) + 1e0)", ["double"], inexact(size="1 + {}")),
    Call("epoch({})", ["timestamp"], inexact()),
    Call("exp({})", ["number"], inexact(100)),
    Call("power({}, {})", ["number", ["0", "1", "2"]], inexact()),
]
