"""Seeded random SQL statements over flat tables. Each has one right answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import sql_terms as terms
from random_tables import Table
from random_terms import Terms, until_fit
from sql_oracle import Statement, shown
from sql_terms import Sql, Term, fill, join, literal, require, same

MOST_ROWS = 300  # a SELECT of records that could give more has a LIMIT


@dataclass
class Source:
    """A table that holds at most `n_records`."""

    name: str
    table: Table
    n_records: int

    def columns(self, qualifier: str = "") -> list[Term]:
        """Those with several values are left to random_nested_sql.py."""
        single = [column for column in self.table.columns if not column.multi]
        return [terms.column(c.name, c.type, c.pool, qualifier) for c in single]


def clause(words: str, parts: Sequence[Sql | None]) -> Sql:
    present = [part for part in parts if part]
    return fill(f" {words} {{}}", join(", ", present)) if present else same("")


def aliased(items: Sequence[Term]) -> list[Sql]:
    return [fill(f"{{}} AS c{i}", shown(item)) for i, item in enumerate(items)]


class Statements:
    def __init__(self, rng: Random, source: Source, others: Sequence[Source]) -> None:
        self.rng, self.source = rng, source
        self.others = [other for other in others if other.table.zone == source.table.zone]
        alias = rng.choice([""] * 8 + ["t", source.name])
        self.table = source.name + " AS t" * (alias == "t")
        self.columns = source.columns(alias and f"{alias}.")
        self.terms = Terms(rng, self.columns)

    def draw(self) -> Statement:
        forms = [self.records, self.distinct, self.totals, self.groups, self.union, self.facets]
        (form,) = self.rng.choices([*forms, self.failure], [25, 7, 15, 35, 7, 10, 1])
        return replace(until_fit(form), zone=self.source.table.zone)

    def where(self) -> Term | None:
        return self.terms.where() if self.terms.chance(0.75) else None

    def select(self, items: Sequence[Term], where: Term | None, *rest: Sql, verb: str = "") -> Sql:
        start = fill(f"SELECT {verb}{{}} FROM {self.table}", join(", ", aliased(items)))
        return join("", [start, clause("WHERE", [where]), *rest])

    def mention(self, value: Term, items: Sequence[Term], spells_out: bool = True) -> Sql:
        """As an item's alias or position, or as itself."""
        if value not in items or (spells_out and self.terms.chance(0.4)):
            return value
        index = items.index(value)
        return same(self.rng.choice([f"c{index}", str(index + 1)]))

    def page(self, sorts: Sequence[Sql], is_limited: bool = False) -> Sql:
        """`sorts` must leave no tie between rows that differ."""
        ways = [
            "",
            "",
            " ASC",
            " DESC",
            " DESC",
            " NULLS FIRST",
            " DESC NULLS FIRST",
            " NULLS LAST",
        ]
        parts = [clause("ORDER BY", [fill("{}" + self.rng.choice(ways), key) for key in sorts])]
        if is_limited or self.terms.chance(0.6):
            limit = self.rng.choice([0, 1, 3, 3, 10, 10, 10, 40, 40, MOST_ROWS])
            parts.append(fill(" LIMIT {}", literal("integer", str(limit))))
        if self.terms.chance(0.25):
            parts.append(
                fill(" OFFSET {}", literal("integer", self.rng.choice(["0", "1", "2", "7"])))
            )
        return join("", parts)

    def sortable(self, values: Sequence[Term]) -> list[Term]:
        """Up to two of `values`."""
        fit = [value for value in values if value.is_sortable]
        return self.rng.sample(fit, min(len(fit), self.rng.randint(0, 2)))

    def key(self) -> Term:
        key = self.terms.varying(most_depth=self.rng.choice([0, 1, 3]))
        require(key.is_sortable)
        return key

    def records(self) -> Statement:
        items = self.terms.some(self.terms.shown, 1, 4)
        is_long = self.source.n_records > MOST_ROWS
        if not is_long and self.terms.chance(0.5):
            return Statement(self.select(items, self.where()), items)
        sorts = [*self.sortable([*items, self.key()]), self.columns[0]]
        page = self.page([self.mention(key, items) for key in sorts], is_long)
        return Statement(self.select(items, self.where(), page), items, is_ordered=True)

    def distinct(self) -> Statement:
        items = self.terms.some(self.key, 1, 3)
        is_ordered = self.source.n_records > 10 * MOST_ROWS or self.terms.chance(0.6)
        sorts = [self.mention(key, items) for key in self.rng.sample(items, len(items))]
        page = self.page(sorts, True) if is_ordered else same("")
        sql = self.select(items, self.where(), page, verb="DISTINCT ")
        return Statement(sql, items, is_ordered=is_ordered)

    def aggregates(self, most: int = 4) -> list[Term]:
        return self.terms.some(lambda: self.terms.aggregate(self.source.n_records), 1, most)

    def above(self, keys: Sequence[Term], aggregates: Sequence[Term]) -> Terms:
        """For what is computed from groups. DuckDB would not know a condition again as its key."""
        leaves = [key.above(terms.Binding.SIGN) for key in keys if key.kind != "boolean"]
        leaves += [a for a in aggregates if a.size is None and a.bound < terms.INT64]
        return Terms(self.rng, [*leaves, terms.exact(same("count(*)"), 0, self.source.n_records)])

    def having(self, above: Terms) -> Sql:
        return clause("HAVING", [above.condition(3) if above.chance(0.25) else None])

    def totals(self) -> Statement:
        items = self.aggregates()
        above = self.above([], items)
        items += above.some(above.shown, 0, 1)
        return Statement(self.select(items, self.where(), self.having(above)), items)

    def groups(self) -> Statement:
        keys = [until_fit(self.key) for _ in range(self.rng.choice([1, 1, 1, 2, 2, 3]))]
        aggregates = self.aggregates()
        above = self.above(keys, aggregates)
        items = [key for key in keys if self.terms.chance(0.9)] + aggregates
        if all(key in items for key in keys) and self.terms.chance(0.1):
            rest = [same(" GROUP BY ALL")]
        else:
            items += above.some(above.shown, 0, 2)
            self.rng.shuffle(items)
            rest = [clause("GROUP BY", [self.mention(key, items) for key in keys])]
        rest.append(self.having(above))
        is_long = self.source.n_records > 10 * MOST_ROWS
        if is_ordered := is_long or self.terms.chance(0.7):
            sorts = [*self.sortable([*items, *self.aggregates(1)]), *keys]
            rest.append(self.page([self.mention(key, items) for key in sorts], is_long))
        return Statement(self.select(items, self.where(), *rest), items, is_ordered=is_ordered)

    def joined(self, parts: Sequence[Sql], columns: Sequence[Term], n_keys: int) -> Statement:
        """The first `n_keys` of `columns` tell all rows apart that differ."""
        sql = join(" UNION ALL ", parts)
        if self.terms.chance(0.6) or not all(key.is_sortable for key in columns[:n_keys]):
            return Statement(sql, columns)
        fit = [i for i, column in enumerate(columns) if column.is_sortable]
        sorts = [self.rng.choice(fit), *range(n_keys)]
        page = self.page([same(self.rng.choice([f"c{i}", str(i + 1)])) for i in sorts])
        return Statement(join("", [sql, page]), columns, is_ordered=True)

    def part(self, kinds: Sequence[str]) -> tuple[Sql, list[Term]]:
        if self.terms.chance(0.5):
            items = [self.terms.draw(kind, 2) for kind in kinds]
            page = self.page([self.columns[0]], is_limited=True)
            return fill("({})", self.select(items, self.where(), page)), items
        items = [
            terms.aggregate(self.rng.choice(["min", "max"]), self.terms.draw(kind, 2), 1)
            for kind in kinds
        ]
        return self.select(items, self.where()), items

    def union(self) -> Statement:
        """Of any tables in one time zone. A column's parts may be numbers of different types."""
        kinds = [self.rng.choice([*terms.KINDS, "number"]) for _ in range(self.rng.randint(1, 3))]
        sources = self.rng.choices(self.others, k=self.rng.randint(2, 3))
        parts = [Statements(self.rng, source, []).part(kinds) for source in sources]
        columns = [terms.unified(c) for c in zip(*(items for _, items in parts), strict=True)]
        return self.joined([sql for sql, _ in parts], columns, len(columns))

    def facets(self) -> Statement:
        """Parts that one scan can serve: the same aggregates, under conditions that overlap."""
        aggregates = self.aggregates(3)
        conditions = self.terms.some(lambda: self.terms.simple_condition(2), 1, 2)
        conditions += self.terms.some(self.terms.where, 0, 1)
        kind = self.rng.choice(["text", "text", "integer", None])
        parts = []
        for number in range(self.rng.randint(2, 8)):
            key = self.terms.varying(kind or self.rng.choice(["integer", "date", "text"]), 1)
            require(key.is_sortable)
            label = key if kind else terms.term(fill("CAST({} AS VARCHAR)", key), "text")
            rest = [clause("GROUP BY", [key]), self.having(self.above([key], aggregates))]
            if self.terms.chance(0.15):
                label, rest = replace(label, ours="NULL", theirs="NULL"), []
            elif is_cut := self.source.n_records > 10 * MOST_ROWS or self.terms.chance(0.3):
                rest.append(self.page([*self.sortable(aggregates), key], is_cut))
            kept = [condition for condition in conditions if self.terms.chance(0.7)]
            items = [literal("text", f"part {number}"), label, *aggregates]
            sql = self.select(items, terms.connect("AND", kept) if kept else None, *rest)
            parts.append(fill("({})", sql) if len(rest) > 2 else sql)
        return self.joined(parts, [items[0], replace(label, bound=0), *aggregates], 2)

    def failure(self) -> Statement:
        """No text of the column "kind" is a number, and every record has one."""
        number = terms.exact(same("CAST(kind AS BIGINT)"), 0, 1)
        total = terms.aggregate(self.rng.choice(["sum", "max", "count"]), number, 1)
        return Statement(self.select([total], None), [total], fails=True)

    def thirds(self) -> list[str]:
        """Statements for all records, then those for which a condition is true, false and null."""
        test = self.terms.where()
        totals = f"SELECT count(*), count(rate), sum(amount), sum(id) FROM {self.table}"
        wheres = [test, terms.negate(test), fill("({}) IS NULL", test)]
        return [totals, *(f"{totals} WHERE {where.ours}" for where in wheres)]
