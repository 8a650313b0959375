"""Seeded random queries over a random table, in the form that POST /v1/query takes."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Any

from random_tables import Column, Table

PATTERNS = ["a.*", ".*t", "ka", "(a|B|z).*", ".*[éß].*", "..t", ".*店.*", "[^a-z]+t", "(?i)b.*"]
ROUNDED = ["avg", "variance", "stddev", "var_pop", "stddev_pop"]


def quoted(name: str) -> str:
    return name if name.isidentifier() else f'"{name}"'


@dataclass
class Condition:
    column: Column
    op: str
    values: list[str | None]

    def __str__(self) -> str:
        literals = [self.literal(value) for value in self.values]
        operand = literals[0] if len(literals) == 1 else f"[{', '.join(literals)}]"
        return f"{quoted(self.column.name)}{self.op}{operand}"

    def literal(self, value: str | None) -> str:
        if value is not None and (self.column.is_number or self.column.type == "boolean"):
            return value
        return json.dumps(value, ensure_ascii=False)


@dataclass
class Term:
    """A metric, a group or a column of the records: count, sum(c), quantile(c,0.9), week(c), c."""

    function: str | None
    column: Column | None = None
    fraction: str | None = None

    def __str__(self) -> str:
        if self.column is None:
            return "count"
        if self.function is None:
            return self.column.name
        fraction = f",{self.fraction}" if self.fraction else ""
        return f"{self.function}({quoted(self.column.name)}{fraction})"

    @property
    def is_estimate(self) -> bool:
        return str(self.function).startswith("approx_")

    @property
    def is_exact(self) -> bool:
        of_doubles = self.column is not None and self.column.type == "double"
        rounded = ROUNDED + ["sum", "median", "quantile"] * of_doubles
        return not self.is_estimate and self.function not in rounded


@dataclass
class Page:
    order: list[tuple[Term, bool]] = field(default_factory=list)  # True for descending
    limit: int | None = None
    offset: int = 0

    def fields(self) -> dict[str, Any]:
        order_by = ["-" * descending + str(term) for term, descending in self.order]
        return {"order_by": order_by, "limit": self.limit, "offset": self.offset}


@dataclass
class Query:
    conditions: list[Condition]
    metrics: list[Term]
    as_selector: bool
    groups: list[Term] = field(default_factory=list)
    page: Page = field(default_factory=Page)
    facets: list[Column] = field(default_factory=list)
    facet_limit: int = 10
    record_columns: list[Term] = field(default_factory=list)  # empty: no records are wanted
    record_page: Page = field(default_factory=Page)

    def request(self, table: str) -> dict[str, Any]:
        request: dict[str, Any] = {"metrics": [str(metric) for metric in self.metrics]}
        if self.as_selector:
            request["selector"] = f"{table}{{{', '.join(map(str, self.conditions))}}}"
        else:
            request["table"] = table
            request["conditions"] = [
                {"column": c.column.name, "op": c.op, "values": c.values} for c in self.conditions
            ]
        if self.groups or self.facets:
            request |= {"group_by": [str(group) for group in self.groups], **self.page.fields()}
        if self.facets:
            request |= {"facets": [c.name for c in self.facets], "facet_limit": self.facet_limit}
        if self.record_columns:
            columns = [str(term) for term in self.record_columns]
            request["records"] = {"columns": columns, **self.record_page.fields()}
        return request


def random_value(rng: Random, column: Column) -> str:
    """Mostly a value that the column holds, common or rare; sometimes a near miss."""
    value = rng.choice(column.pool[: rng.choice([3, 30, None])])
    if rng.random() < 0.8:
        return value
    if column.is_exact_number:
        return f"{Decimal(value) + Decimal(rng.choice(['1', '-0.5', '1e-9', '1e19', '-1e19'])):f}"
    return {"text": value[0], "timestamp": value[:10]}.get(column.type, value)


def random_condition(rng: Random, table: Table) -> Condition:
    column = rng.choice(table.columns[: rng.choice([4, None, None])])
    ops = ["=", "=", "=", "!=", "<", "<=", ">", ">="] + ["=~", "!~"] * (column.type == "text")
    op = rng.choice(ops)
    if op in ("=~", "!~"):
        return Condition(column, op, [rng.choice(PATTERNS)])
    if op not in ("=", "!="):
        return Condition(column, op, [random_value(rng, column)])
    n_values = rng.choice([0, 1, 1, 1, 2, 3, 40])
    values: list[str | None] = [random_value(rng, column) for _ in range(n_values)]
    return Condition(column, op, values + [None] * (not values or rng.random() < 0.1))


def random_metric(rng: Random, table: Table) -> Term:
    if rng.random() < 0.15:
        return Term("count")
    if rng.random() < 0.3:
        functions = ["count", "min", "max", "count_distinct", "approx_count_distinct"]
        return Term(rng.choice(functions), rng.choice(table.columns))
    functions = ["sum"] * 5 + ["min", "max", "median", "quantile", "approx_quantile", *ROUNDED]
    function = rng.choice(functions)
    fraction = rng.choice(["0", "0.1", "0.25", "0.95", "1"]) if "quantile" in function else None
    return Term(function, rng.choice([c for c in table.columns if c.is_number]), fraction)


def random_group(rng: Random, column: Column) -> Term:
    units = {"date": ["day", "week", "month"], "timestamp": ["hour", "day", "week", "month"]}
    return Term(rng.choice([None, *units.get(column.type, [])]), column)


def random_page(rng: Random, terms: list[Term], limits: list[int | None]) -> Page:
    keys = rng.sample(terms, min(rng.choice([0, 1, 1, 2]), len(terms)))
    order = [(term, rng.random() < 0.5) for term in keys]
    return Page(order, rng.choice(limits), rng.choice([0, 0, 0, 1, 7, 150]))


def add_groups(rng: Random, table: Table, query: Query) -> None:
    columns = rng.sample(table.columns, rng.choice([1, 1, 1, 2, 2, 3]))
    query.groups = [random_group(rng, column) for column in columns]
    is_short = len(columns) == 1 and len(columns[0].pool) <= 300 and columns[0].name != "id"
    keys = [term for term in query.groups + query.metrics if not term.is_estimate]
    query.page = random_page(rng, keys, [None] if is_short else [0, 1, 3, 10, 60])


def add_facets(rng: Random, table: Table, query: Query) -> None:
    ticked = [condition.column for condition in query.conditions if rng.random() < 0.7]
    facets = ticked + rng.sample(table.columns, rng.randint(1, 3))
    query.facets = list({column.name: column for column in facets}.values())
    query.facet_limit = rng.choice([1, 3, 10, 60])
    key = rng.choice([Term(None, rng.choice(facets)), rng.choice(query.metrics)])
    if rng.random() < 0.3 and not key.is_estimate:
        query.page.order.append((key, rng.random() < 0.5))


def add_records(rng: Random, table: Table, query: Query) -> None:
    query.record_columns = [Term(None, c) for c in rng.sample(table.columns, rng.randint(1, 6))]
    keys = [Term(None, column) for column in table.columns[1:] if not column.multi]
    query.record_page = random_page(rng, keys, [0, 1, 10, 60])
    if not table.keyed or table.columns[0].type != "integer":  # its record ids are hidden
        query.record_page.order.append((Term(None, table.columns[0]), rng.random() < 0.5))


def random_query(rng: Random, table: Table) -> Query:
    conditions = [random_condition(rng, table) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    # The first metric orders groups and facets, and only an exact one settles every tie.
    first = rng.choice([Term("count"), Term("sum", table.column("amount")), None])
    while first is None or not first.is_exact:
        first = random_metric(rng, table)
    metrics = [first, *(random_metric(rng, table) for _ in range(rng.choice([0, 1, 2, 4])))]
    query = Query(conditions, list({str(m): m for m in metrics}.values()), rng.random() < 0.7)

    if rng.random() < 0.45:
        add_groups(rng, table, query)
    if rng.random() < 0.3:
        add_facets(rng, table, query)
    if rng.random() < 0.25:
        add_records(rng, table, query)
    return query
