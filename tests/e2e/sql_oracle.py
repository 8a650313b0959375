"""What DuckDB answers to a random SQL statement, and the comparison of promsel's reply with that.

Everything is compared exactly, types and decimals' scales included, but for the terms that have a
`size`. Those must be within TOLERANCE times it, and no statement filters, groups or sorts by them.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import count
from random import Random
from typing import Any

import duckdb

import harness
from oracle import TOLERANCE, Oracle
from sql_terms import MARK, Sql, Term

Row = list[Any]


@dataclass
class Statement:
    sql: Sql
    columns: Sequence[Term]
    zone: str = "UTC"
    is_ordered: bool = False
    fails: bool = False  # on both sides, for a value that it meets


def connect() -> duckdb.DuckDBPyConnection:
    """Without its optimizer DuckDB computes what was written, so its rewrites cannot mislead."""
    return Oracle.connect().execute("PRAGMA disable_optimizer")


def shown(value: Term) -> Sql:
    """As an item of a SELECT. DuckDB gives a rounded value together with its size."""
    if value.size is None:
        return value
    return Sql(value.ours, f"row({value.theirs}, ({value.size})::DOUBLE)")


def as_json(spelling: str) -> str:
    if spelling.startswith("'"):
        return json.dumps(spelling[1:-1].replace("''", "'"), ensure_ascii=False)
    return spelling.lower()


def request_body(sql: str, rng: Random) -> str:
    """Sometimes with parameters for its literals. It is built as text, to keep each digit."""
    pieces = sql.split(MARK)
    style = rng.choice([None, None, None, "?", "${}", "$p{}"])
    numbers: dict[str, int] = {}
    values, counter = [], count(1)
    for i in range(1, len(pieces), 2):
        if style and (style == "?" or pieces[i] not in numbers):
            numbers[pieces[i]] = next(counter)
            values.append(as_json(pieces[i]))
        if style:
            pieces[i] = style.format(numbers[pieces[i]])
    body = f'{{"sql": {json.dumps("".join(pieces), ensure_ascii=False)}'
    if style == "$p{}" and values:
        named = (f'"p{number}": {value}' for number, value in enumerate(values, 1))
        return f'{body}, "parameters": {{{", ".join(named)}}}}}'
    return f'{body}, "parameters": [{", ".join(values)}]}}' if values else body + "}"


def ask(server: harness.Server, sql: str) -> Any:
    reply = server.http("POST", "/v1/sql", {"sql": sql.replace(MARK, "")})
    assert reply.status == 200, f"{sql.replace(MARK, '')}\n{reply.body.decode()}"
    return reply.json()["rows"]


def their_cell(value: Any) -> Any:
    """A value that is equal to our_cell() of just the right answer."""
    if isinstance(value, list):
        return tuple(map(their_cell, value))
    if isinstance(value, dict):
        return tuple((name, their_cell(v)) for name, v in value.items() if v is not None)
    if isinstance(value, Decimal):
        return f"{value:f}" if value else f"{abs(value):f}"
    if isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, int):
        return str(value)
    return value.isoformat() if isinstance(value, date) else value


def our_cell(value: Any, column: Term) -> Any:
    if value is None:
        return None
    if column.kind == "double" and type(value) in (int, Decimal):
        return float(value)
    if column.kind == "timestamp":
        return datetime.fromisoformat(value).isoformat()
    return value if column.kind == "date" else their_cell(value)


def error(ours: Any, theirs: tuple[Any, float]) -> float:
    """As a share of the size. An exact quantile has none, and must be equal."""
    value, size = theirs
    if ours is None or not isinstance(value, float):
        return 0 if ours == value else math.inf
    distance = abs(float(ours) - value)
    return distance and (distance / size if size else math.inf)


class Case:
    """A statement with DuckDB's answer."""

    def __init__(
        self, statement: Statement, database: duckdb.DuckDBPyConnection, rng: Random
    ) -> None:
        self.statement = statement
        self.body = request_body(statement.sql.ours, rng)
        self.rows: list[Any] = []
        database.execute(f"SET timezone = '{statement.zone}'")
        try:
            self.rows = database.execute(statement.sql.theirs).fetchall()
        except duckdb.Error as error:
            if not (statement.fails and isinstance(error, duckdb.ConversionException)):
                raise AssertionError(f"DuckDB: {error}\n{self}") from None
        else:
            assert not statement.fails, f"DuckDB did not fail\n{self}"

    def __str__(self) -> str:
        sql = self.statement.sql
        return f" promsel: {sql.ours.replace(MARK, '')}\n DuckDB:  {sql.theirs}\n sent: {self.body}"

    def difference(self, rows: list[Row]) -> str | None:
        """Pairs each of our rows with one of theirs: the next or, without an order, the nearest."""
        columns = self.statement.columns
        if len(rows) != len(self.rows):
            return f"{len(rows)} rows, not {len(self.rows)}: {rows[:3]}, not {self.rows[:3]}"
        exact = [i for i, column in enumerate(columns) if column.size is None]
        others = [i for i in range(len(columns)) if i not in exact]

        def key(number: int, cells: Iterable[Any]) -> tuple[Any, ...]:
            return (number * self.statement.is_ordered, *cells)

        unpaired = defaultdict(list)
        for number, row in enumerate(self.rows):
            unpaired[key(number, (their_cell(row[i]) for i in exact))].append(row)
        for number, row in enumerate(rows):
            if len(row) != len(columns):
                return f"{len(row)} columns, not {len(columns)}"
            candidates = unpaired[key(number, (our_cell(row[i], columns[i]) for i in exact))]
            errors = [max(error(row[i], c[i]) for i in others) if others else 0 for c in candidates]
            if min(errors, default=math.inf) > TOLERANCE:
                left = candidates or [c for rest in unpaired.values() for c in rest]
                return f"row {number} is {row}; DuckDB's unpaired rows begin {left[:3]}"
            del candidates[errors.index(min(errors))]
        return None

    def fault(self, server: harness.Server) -> str | None:
        reply = server.http("POST", "/v1/sql", self.body)
        if reply.status != (400 if self.statement.fails else 200):
            return f"status {reply.status}: {reply.body.decode()[:600]}\n{self}"
        if self.statement.fails:
            return None if b"cast" in reply.body.lower() else f"{reply.body.decode()}\n{self}"
        difference = self.difference(reply.json()["rows"])
        return difference and f"{difference}\n{self}"


def check(cases: Sequence[Case], servers: Sequence[harness.Server]) -> None:
    """The servers take turns. A failure shows the shortest of the statements that were wrong."""
    found = (case.fault(servers[i % len(servers)]) for i, case in enumerate(cases))
    faults = sorted(filter(None, found), key=len)
    assert not faults, f"{len(faults)} of {len(cases)} differ:\n\n" + "\n\n".join(faults[:8])


def check_thirds(questions: Sequence[Sequence[str]], servers: Sequence[harness.Server]) -> None:
    """Each question is a statement of counts and sums, then three whose answers add up to its."""
    n_split = 0
    for i, statements in enumerate(questions):
        whole, *parts = (ask(servers[i % len(servers)], sql)[0] for sql in statements)
        sums = [sum(cell or 0 for cell in cells) for cells in zip(*parts, strict=True)]
        assert sums == [cell or 0 for cell in whole], f"{parts}: {statements[1].replace(MARK, '')}"
        n_split += all(part[0] for part in parts)
    assert n_split > len(questions) / 8


def assert_substantial(cases: Sequence[Case]) -> None:
    """Agreeing about nothing but nulls and empty answers would show little."""
    cells = [[c[0] if isinstance(c, tuple) else c for r in k.rows[:20] for c in r] for k in cases]
    n_values = [sum(cell is not None for cell in case) for case in cells]
    assert sum(len(case.rows) > 0 for case in cases) > 0.7 * len(cases)
    assert sum(len(case.rows) > 1 for case in cases) > 0.35 * len(cases)
    assert sum(n_values) > 0.6 * sum(map(len, cells))
