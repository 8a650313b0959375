"""What DuckDB answers to a random query, and the comparison of promsel's reply with that."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from random_queries import Condition, Page, Query, Term
from random_tables import Column, Table

TOLERANCE = 1e-9
# DuckDB's own quantile_cont rounds, so interpolate in decimals between two sorted values.
MACROS = """
CREATE MACRO position_of(l, q) AS (len(l) - 1) * q;
CREATE MACRO below(l, q) AS l[floor(position_of(l, q))::BIGINT + 1];
CREATE MACRO above(l, q) AS l[ceil(position_of(l, q))::BIGINT + 1];
CREATE MACRO interpolate(l, q) AS
  below(l, q) + (above(l, q) - below(l, q)) * (position_of(l, q) % 1)::DECIMAL(3, 2);
"""


def sql_type(column: Column) -> str:
    """Timestamps are kept in UTC. Decimals have room for every literal that a query may hold."""
    names = {"text": "VARCHAR", "integer": "BIGINT"}
    return "DECIMAL(30, 9)" if "decimal" in column.type else names.get(column.type, column.type)


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass
class Near:
    """Equal to any number within `error` of `value`."""

    value: float
    error: float

    def __eq__(self, other: Any) -> bool:
        return other is not None and abs(float(other) - self.value) <= self.error


@dataclass
class Moment:
    """Equal to ISO text for the same instant at the same offset."""

    value: datetime

    def __eq__(self, other: Any) -> bool:
        return other is not None and str(datetime.fromisoformat(other)) == str(self.value)


class Anything:
    def __eq__(self, other: object) -> bool:
        return True


class Oracle:
    """Answers queries over `relation`, a table in `database` that is shaped as `table`."""

    def __init__(self, database: duckdb.DuckDBPyConnection, relation: str, table: Table) -> None:
        self.database = database
        self.relation = relation
        self.table = table

    @staticmethod
    def connect() -> duckdb.DuckDBPyConnection:
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        return database.execute(MACROS)

    def create(self, path: Path) -> None:
        """Reads the CSV file that promsel is given."""
        casts = [
            f"""string_split("{c.name}", '|')::{sql_type(c)}[] AS "{c.name}" """
            if c.multi
            else f'"{c.name}"::{sql_type(c)} AS "{c.name}"'
            for c in self.table.columns
        ]
        self.database.execute(
            f"CREATE OR REPLACE TABLE {self.relation} AS SELECT {', '.join(casts)} FROM read_csv("
            f"""{sql_text(str(path))}, all_varchar = true, header = true, delim = ',',"""
            """ quote = '"', escape = '"')"""
        )

    def local(self, timestamp: str) -> str:
        return f"timezone('{self.table.zone}', timezone('UTC', {timestamp}))"

    def comparison(self, column: Column, item: str, op: str, value: str) -> str:
        if op == "~":
            return f"regexp_full_match({item}, {sql_text(value)})"
        if column.type == "timestamp" and len(value) == len("2025-10-24"):
            return f"{self.local(item)}::DATE {op} '{value}'"
        if column.is_exact_number:
            return f"{item}::DECIMAL(30, 9) {op} '{value}'::DECIMAL(30, 9)"
        return f"{item} {op} {sql_text(value)}::{sql_type(column)}"

    def predicate(self, condition: Condition) -> str:
        column, name = condition.column, f'"{condition.column.name}"'
        op = {"!=": "=", "=~": "~", "!~": "~"}.get(condition.op, condition.op)
        item = "item" if column.multi else name
        tests = [self.comparison(column, item, op, v) for v in condition.values if v is not None]
        found = " OR ".join(tests) or "false"
        if column.multi:
            found = f"len(list_filter({name}, lambda item: {found})) > 0"
        if condition.op.startswith("!"):
            return f"({name} IS NOT NULL AND NOT ({found}))"
        return f"({found} OR {name} IS NULL)" if None in condition.values else f"({found})"

    def matches(self, conditions: list[Condition]) -> str:
        where = " AND ".join(map(self.predicate, conditions)) or "true"
        return f"(FROM {self.relation} WHERE {where})"

    def in_unit(self, column: Column, item: str, unit: str | None) -> str:
        if unit is None:
            return item
        local = self.local(item) if column.type == "timestamp" else item
        if unit == "hour":  # the hour that repeats when clocks go back is two groups
            return f"{item} - ({local} - date_trunc('hour', {local}))"
        return f"date_trunc('{unit}', {local})::DATE"

    def group(self, term: Term) -> str:
        assert term.column is not None
        name = f'"{term.column.name}"'
        if not term.column.multi:
            return self.in_unit(term.column, name, term.function)
        items = f"list_transform({name}, lambda x: {self.in_unit(term.column, 'x', term.function)})"
        return f"unnest(coalesce(list_distinct({items}), [NULL]))"

    @staticmethod
    def metric(term: Term) -> str:
        """An inexact metric is a pair: its value, and the size that its error is relative to."""
        column, function = term.column, str(term.function)
        if column is None:
            return "count(*)"
        name = f'"{column.name}"'
        values = f"list({name}) FILTER ({name} IS NOT NULL)"
        values = f"flatten({values})" if column.multi else values

        def aggregate(function: str, of: str = "{}") -> str:
            if not column.multi:
                return f"{function}({of.format(name)})"
            items = f"list_transform({values}, lambda x: {of.format('x')})"
            return f"list_aggregate({items}, '{function}')"

        if function.endswith("count_distinct"):
            count = f"coalesce(list_unique({values}), 0)"
            return f"({count}, {count})" if term.is_estimate else count
        if function == "count":
            return f"coalesce({aggregate('count')}, 0)"
        if function in ("median", "quantile", "approx_quantile"):
            wide = "DECIMAL(30, 9)" if column.is_exact_number else "DOUBLE"
            arguments = f"list_sort({values})::{wide}[], {term.fraction or 0.5}"
            size = f"greatest(abs(below({arguments})), abs(above({arguments})))"
            return (
                f"interpolate({arguments})"
                if term.is_exact
                else f"(interpolate({arguments}), {size})"
            )
        if term.is_exact:
            return aggregate(function)
        if function in ("sum", "avg"):  # doubles of both signs cancel; exact numbers lose nothing
            size = aggregate(function, "{}" if column.is_exact_number else "abs({})")
            return f"({aggregate(function)}, {size})"
        # DuckDB takes a variance in doubles, so first subtract what large values have in common.
        shift = f"'{column.pool[0]}'::DECIMAL(30, 9)" if column.is_exact_number else "0"
        spread = aggregate(function, f"({{}} - {shift})::DOUBLE")
        return f"({spread}, {spread})"

    def cell(self, term: Term, value: Any) -> Any:
        """Something that equals promsel's JSON for `value`."""
        if isinstance(value, list):
            return [self.cell(term, item) for item in value]
        if isinstance(value, tuple):
            relative = {"approx_count_distinct": 0.04, "approx_quantile": 0.005}
            tolerance = relative.get(str(term.function), TOLERANCE)
            center, size = value
            return None if center is None else Near(float(center), tolerance * abs(float(size)))
        if isinstance(value, float):
            return Near(value, 0)
        if isinstance(value, datetime):
            return Moment(value.replace(tzinfo=UTC).astimezone(ZoneInfo(self.table.zone)))
        return str(value) if isinstance(value, date) else value

    def page(self, terms: list[Term], sql: str, order: list[str], page: Page) -> dict[str, Any]:
        """Runs `sql`, whose first columns are `terms`."""
        self.database.execute(f"CREATE OR REPLACE TABLE answer AS {sql}")
        order_by = ", ".join(f"{key} NULLS LAST" for key in order)
        limit = "" if page.limit is None else f"LIMIT {page.limit}"
        rows = self.database.sql(f"FROM answer ORDER BY {order_by} {limit} OFFSET {page.offset}")
        return {
            "columns": [str(term) for term in terms],
            "rows": [list(map(self.cell, terms, row)) for row in rows.fetchall()],
            "total": len(self.database.table("answer")),
        }

    def ticks(self, column: Column, conditions: list[Condition]) -> str:
        """A query for the single values that conditions ask `column` to equal, if it could."""
        values = [v for c in conditions if (c.column, c.op) == (column, "=") for v in c.values]
        texts = [
            sql_text(value)
            for value in values
            if value is not None and (column.type != "timestamp" or len(value) > len("2025-10-24"))
        ]
        listed = f"(SELECT unnest([{', '.join(texts)}]::VARCHAR[]) AS t)"
        scale = int(column.type[-2]) if "decimal" in column.type else 0
        fits = f"round(t::DECIMAL(30, 9), {scale}) = t::DECIMAL(30, 9)"
        fits += f" AND abs(t::DOUBLE) * {10**scale} < {2**63}"
        where = fits if column.is_exact_number else "true"
        return f"SELECT DISTINCT t::{sql_type(column)} AS c0 FROM {listed} WHERE {where}"

    def facet_page(
        self, terms: list[Term], sql: str, order: list[str], limit: int | None, blanks: str
    ) -> dict[str, Any]:
        """The best values, and among them the ticked, whose rows without records are `blanks`."""
        self.database.execute(f"CREATE OR REPLACE TABLE counted AS {sql}")
        order_by = ", ".join(f"{key} NULLS LAST" for key in order)
        shown = f"""
            (FROM counted ORDER BY {order_by} LIMIT {limit})
            UNION (FROM counted WHERE c0 IN (SELECT c0 FROM ({blanks})))
            UNION (FROM ({blanks}) WHERE c0 NOT IN (SELECT c0 FROM counted))"""
        total = len(self.database.table("counted"))
        return self.page(terms, shown, order, Page([], None)) | {"total": total}

    def grouped(
        self, source: str, groups: list[Term], metrics: list[Term], page: Page, ticks: str = ""
    ) -> dict[str, Any]:
        """With `ticks`, it is a facet."""
        terms = groups + metrics
        names = [f"c{i}" for i in range(len(terms))]
        keys = names[: len(groups)]
        for key, group in zip(keys, groups, strict=True):
            source = f"(SELECT *, {self.group(group)} AS {key} FROM {source})"
        totals = [f"{self.metric(m)} AS c{i}" for i, m in enumerate(metrics, len(groups))]
        sql = f"SELECT {', '.join(keys + totals)} FROM {source} "
        sql += f"{'WHERE c0 IS NOT NULL' if ticks else ''} GROUP BY {', '.join(keys) or '()'}"
        blanks = f"FROM ({ticks}), (SELECT {', '.join(totals)} FROM {source} WHERE false)"

        # A metric orders the groups and every facet; a column, only those that it is a key of.
        order = [key for key in page.order if key[0] in terms] or [(metrics[0], True)]
        by = [
            f"{names[terms.index(term)]}{'' if term.is_exact else '[1] + 0'}{' DESC' * descending}"
            for term, descending in order
        ]
        if ticks:
            answer = self.facet_page(terms, sql, by + keys, page.limit, blanks)
        else:
            answer = self.page(terms, sql, by + keys, page)
        for i, (term, _) in enumerate(order):
            if not term.is_exact:
                # Rounding may swap nearly equal groups, so only the keys so far are certain.
                certain = [key for key, _ in order[: i + 1]]
                answer["rows"] = [
                    [c if t in certain else Anything() for t, c in zip(terms, row, strict=True)]
                    for row in answer["rows"]
                ]
                break
        return answer

    def records(self, query: Query) -> dict[str, Any]:
        columns = [f'"{term}" AS c{i}' for i, term in enumerate(query.record_columns)]
        order = [f'"{term}"{" DESC" * descending}' for term, descending in query.record_page.order]
        if self.table.partition_by:
            partition = self.table.column(self.table.partition_by)
            unit = "day" if partition.type == "timestamp" else None
            order.append(self.in_unit(partition, f'"{partition.name}"', unit))
        sql = f"SELECT {', '.join(columns)}, * FROM {self.matches(query.conditions)}"
        return self.page(query.record_columns, sql, [*order, "id"], query.record_page)

    def answer(self, query: Query) -> dict[str, dict[str, Any]]:
        """The parts of the reply, by the names that check() gives them."""
        matches = self.matches(query.conditions)
        parts = {"rows": self.grouped(matches, query.groups, query.metrics, query.page)}
        for facet in query.facets:
            others = self.matches([c for c in query.conditions if c.column.name != facet.name])
            page = Page(query.page.order, query.facet_limit)
            parts[f"facet {facet.name}"] = self.grouped(
                others,
                [Term(None, facet)],
                query.metrics,
                page,
                self.ticks(facet, query.conditions),
            )
        if query.record_columns:
            parts["records"] = self.records(query)
        return parts


def check(request: dict[str, Any], reply: Any, expected: dict[str, dict[str, Any]]) -> None:
    parts = {"rows": reply, **{f"facet {name}": rows for name, rows in reply["facets"].items()}}
    if "records" in reply:
        parts["records"] = reply["records"]
    context = json.dumps(request, ensure_ascii=False)
    assert list(parts) == list(expected), f"{list(parts)} in the reply to {context}"
    for name, wanted in expected.items():
        got = parts[name]
        pairs = [(field, got[field], wanted[field]) for field in ("columns", "total")]
        pairs.append(("length", len(got["rows"]), len(wanted["rows"])))
        rows = enumerate(zip(got["rows"], wanted["rows"], strict=False))
        for what, ours, theirs in pairs + [(f"row {i}", *pair) for i, pair in rows]:
            assert theirs == ours, f"{name}, {what}:\n promsel {ours}\n DuckDB  {theirs}\n{context}"
