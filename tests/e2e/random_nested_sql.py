"""Seeded random SQL over nested orders. DuckDB gets each statement's meaning in flat SQL."""

import re
from collections.abc import Sequence
from functools import partial
from random import Random

import nested_conditions as conditions
import sql_terms as terms
from nested_conditions import Condition, inside
from nested_orders import MOST_ITEMS, Scope
from random_sql import aliased, clause
from random_terms import Terms, until_fit
from sql_oracle import Statement, shown
from sql_terms import Sql, Term, fill, join, require, same

DENIALS = {"=": "<>", "IN": "NOT IN", "LIKE": "NOT LIKE", "BETWEEN": "NOT BETWEEN"}
# Of a list of plain values, these ask of the whole list or are refused. comparison() has IS NULL.
OF_LISTS = re.compile(r"IS (NOT )?NULL|\b(length|contains)\(")


def of_each(value: Term, scope: Scope) -> Term:
    require(scope.is_group or not OF_LISTS.search(value.ours))
    return value


class NestedStatements:
    def __init__(self, rng: Random, record: Scope, n_records: int) -> None:
        self.rng, self.record = rng, record
        self.n_values = n_records * MOST_ITEMS**2
        self.keyed_scopes: list[Scope] = []  # of the statement that is being drawn
        self.entered: list[Scope] = []  # by the EXISTS that is

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def draw(self) -> Statement:
        self.keyed_scopes = []
        return until_fit(self.rng.choice([self.groups] * 3 + [self.records, self.items]))

    def any_scope(self, outer: Scope | None = None) -> Scope:
        scopes = (outer or self.record).beneath()
        return self.rng.choices(scopes, [len(scope.leaves) for scope in scopes])[0]

    def terms_in(self, scope: Scope, tables: str | None = None) -> Terms:
        """Of the leaves in `scope` and around it. With `tables`, of a WITHIN too, at times."""
        leaves = [leaf for around in scope.chain() for leaf in around.leaves.values()]
        leaves += [*scope.leaves.values()] * 3
        if tables and scope.children and self.chance(0.3):
            leaves += [until_fit(lambda: self.within(scope, tables))] * len(leaves)
        return Terms(self.rng, leaves)

    def value(self, scope: Scope, tables: str | None, kind: str | None = None) -> Term:
        """An expression that is computed for each item of `scope`."""
        source = self.terms_in(scope, tables)
        value = source.varying(kind, self.rng.choice([0, 0, 1, 2]))
        own = [*scope.leaves, f"WITHIN {scope.path or 'RECORD'}"]
        require(any(name in value.ours for name in own) and value.is_sortable)
        return of_each(value, scope)

    def aggregate(self, scope: Scope, tables: str | None, is_exact: bool = False) -> Term:
        """Of an expression in `scope`, with perhaps a FILTER that picks among its items."""
        names = ["sum", "sum", "count", "min", "max", *["avg", "median", "stddev"] * (not is_exact)]
        name = self.rng.choice(names)
        kinds = [leaf.kind for leaf in scope.leaves.values() if leaf.kind in terms.EXACT]
        kind = None if name in ("count", "min", "max") else self.rng.choice(["integer", *kinds])
        value = self.value(scope, tables, kind)
        only = None
        if self.chance(0.25):
            only = self.only(scope, tables) if tables else self.plain(scope)
        return terms.aggregate(name, value, self.n_values, self.chance(0.15), only)

    def only(self, scope: Scope, tables: str) -> Term:
        """A FILTER. promsel refuses one that could ask of a group's own item, or of any."""

        def attempt() -> Term:
            test = self.condition(2, tables)
            lifted = {group for group, _ in test.mentions} - {*scope.chain()}
            require(lifted.isdisjoint(self.keyed_scopes))
            return test.on(scope)

        return until_fit(attempt)

    def plain(self, scope: Scope) -> Term:
        """A condition that needs no item but one of `scope` and those around it."""
        return of_each(self.terms_in(scope).simple_condition(2), scope)

    def within(self, outer: Scope, tables: str) -> Term:
        scope = self.any_scope(self.rng.choice(outer.children))
        total = self.aggregate(scope, None, is_exact=True)
        require(total.is_sortable)
        ours = f"{total.ours} WITHIN {outer.path or 'RECORD'}"
        return total.spelled(Sql(f"({ours})", inside(total.theirs, scope, outer, tables)))

    def comparison(self, scope: Scope, tables: str) -> Condition:
        source = self.terms_in(scope)
        value = self.rng.choice([*scope.leaves.values()])
        value = self.value(scope, tables) if self.chance(0.25) else value
        if self.chance(0.15):
            require(value.kind != "boolean" or value.ours in scope.leaves)
            some = conditions.has_value(value, scope, tables)
            none = conditions.negate(some, terms.predicate("{} IS NULL", value))
            return self.rng.choice([some, none])
        ops = ["=", "=", "IN", "BETWEEN", "<", ">=", *["LIKE"] * (value.kind == "text")]
        op = self.rng.choice(ops)
        template = {"IN": "({}, {})", "BETWEEN": "{} AND {}"}.get(op, "{}")
        others = [source.near(value) for _ in range(template.count("{}"))]
        if op == "LIKE":
            others = [terms.literal("text", self.rng.choice(["%t", "%a%", "_", "s%"]))]
        elif op in ("=", "<") and self.chance(0.15):
            others = [source.leaf(value.kind)]
        terms.unified([value, *others])
        test = terms.predicate(f"{{}} {op} {template}", value, *others)
        some = conditions.judged_apart(test, scope, tables)
        if op not in DENIALS or self.chance(0.75):
            return some
        denial = terms.predicate(f"{{}} {DENIALS[op]} {template}", value, *others)
        return conditions.negate(some, denial)

    def exists(self, scope: Scope, tables: str) -> Condition:
        require(not any(scope in outer.chain() for outer in self.entered))
        self.entered.append(scope)
        try:
            tests = [self.condition(2, tables, scope) for _ in range(self.rng.randint(0, 2))]
        finally:
            self.entered.pop()
        test = conditions.connect("AND", tests) if tests else None
        where = f" WHERE {test.spelling.ours}" if test else ""
        form = self.rng.choice(["whole paths", "members", "UNNEST"])
        if form == "UNNEST" and "WITHIN" not in where and "EXISTS" not in where:
            where = where.replace(f"{scope.path}.", "i.")
            spelling = f"EXISTS (SELECT 1 FROM UNNEST({scope.path}) AS i{where})"
        else:
            where = where.replace(f"{scope.path}.", "") if form == "members" else where
            spelling = f"EXISTS({scope.path}{where})"
        return conditions.exists(spelling, scope, test, tables)

    def atom(self, tables: str, outer: Scope | None) -> Condition:
        """Mostly of what lies in `outer`."""
        scope = self.any_scope(outer if self.chance(0.85) else None)
        if scope.parent and scope.is_group and scope is not outer and self.chance(0.3):
            return self.exists(scope, tables)
        if self.chance(0.1):  # one test, and so of one item
            test = self.plain(scope)
            require(any(path in test.ours for path in scope.leaves))
            return conditions.judged_apart(terms.predicate("{} IS TRUE", test), scope, tables)
        return self.comparison(scope, tables)

    def condition(self, depth: int, tables: str, outer: Scope | None = None) -> Condition:
        if depth <= 1 or self.chance(0.45):
            return until_fit(lambda: self.atom(tables, outer))
        if self.chance(0.2):
            return conditions.negate(self.condition(depth - 1, tables, outer))
        operands = [self.condition(depth - 1, tables, outer) for _ in range(2)]
        joined = conditions.connect(self.rng.choice(["AND", "OR"]), operands)
        return conditions.is_unknown(joined) if self.chance(0.1) else joined

    def where(self, grouped_select: str) -> Condition:
        """promsel refuses to guess what some conditions mean for items that are added up."""
        where = self.condition(3, "all")
        require(not any(none and g.path in grouped_select for g, none in where.mentions))
        require(not any(g.path in grouped_select for g in where.rivals - {*self.keyed_scopes}))
        return where

    def statement(
        self, items: Sequence[Term], group_by: str | None, theirs: str, columns: Sequence[Term]
    ) -> Statement:
        ours = f"SELECT {join(', ', aliased(items)).ours} FROM orders"
        where = None
        if self.chance(0.85):
            where = until_fit(partial(self.where, "" if group_by is None else ours))
            ours += f" WHERE {where.spelling.ours}"
        theirs = conditions.define_seen(self.record, where) + theirs
        return Statement(Sql(ours + (group_by or ""), theirs), columns)

    def keyed(self, scope: Scope, keys: Sequence[tuple[Scope, Term]]) -> str:
        """The keys of each item of `scope`, as by LEFT JOIN UNNEST: null without an item."""
        joined, tests = "seen_record", ["true"]
        for above, inner in zip(scope.chain(), scope.chain()[1:], strict=False):
            names = ", ".join([above.number, inner.number, *(f'"{path}"' for path in inner.leaves)])
            joined += f" LEFT JOIN (SELECT {names} FROM all_{inner.name}) USING ({above.number})"
            seen = f"SELECT {inner.number} FROM seen_{inner.name}"
            tests.append(f"({inner.number} IS NULL OR {inner.number} IN ({seen}))")
        joined += f" WHERE {' AND '.join(tests)}"
        named = "".join(
            f"if({own.number} IS NULL, NULL, {key.theirs}) AS k{i}, "
            for i, (own, key) in enumerate(keys)
        )
        return f"(SELECT {named}{', '.join(s.number for s in scope.chain())} FROM {joined})"

    def groups(self) -> Statement:
        """A group adds up each item once, however many of the keys' items lead to it."""
        deepest = self.any_scope() if self.chance(0.75) else self.record
        scopes = [deepest, self.rng.choice(deepest.chain())]
        n_keys = self.rng.randint(deepest is not self.record, 2)
        keys = [until_fit(partial(self.value, scope, "seen")) for scope in scopes[:n_keys]]
        self.keyed_scopes = [*deepest.chain()]
        names = [f"k{i}" for i in range(n_keys)]
        measured = [self.any_scope() for _ in range(self.rng.randint(1, 3))]
        measures = [(s, until_fit(partial(self.aggregate, s, "seen"))) for s in measured]
        only = self.only(self.record, "seen") if self.chance(0.2) else None
        count = fill("count(*) FILTER (WHERE {})", only) if only else same("count(*)")
        measures.append((self.record, terms.exact(count, 0, self.n_values)))

        def total(scope: Scope, measure: Term) -> str:
            meeting = scope.common(deepest).number
            alike = " AND ".join(f"keyed.{k} IS NOT DISTINCT FROM groups.{k}" for k in names)
            members = f"SELECT {meeting} FROM keyed WHERE {alike or 'true'}"
            items = f"seen_{scope.name} WHERE {meeting} IN ({members})"
            return f"(SELECT {shown(measure).theirs} FROM {items})"

        theirs = f", keyed AS {self.keyed(deepest, list(zip(scopes, keys, strict=False)))} "
        theirs += f"SELECT {', '.join(names + [total(*measure) for measure in measures])}"
        theirs += f" FROM (SELECT DISTINCT {', '.join(names)} FROM keyed) groups" * bool(keys)
        items = [*keys, *(measure for _, measure in measures)]
        rest = clause("GROUP BY", [same(f"c{i}") for i in range(n_keys)]).ours
        return self.statement(items, rest, theirs, items)

    def records(self) -> Statement:
        items = [self.record.leaves["id"], until_fit(lambda: self.within(self.record, "seen"))]
        items.append(until_fit(lambda: self.value(self.record, "seen")))
        theirs = f"SELECT {join(', ', items).theirs} FROM seen_record"
        return self.statement(items, None, theirs, items)

    def items(self) -> Statement:
        """Values inside a repeated group are put together again."""
        scope = self.rng.choice([child for child in self.record.children if child.is_group])
        values = [until_fit(lambda: self.value(scope, "seen")) for _ in range(2)]
        require(all(value.kind in ("text", "boolean", *terms.EXACT) for value in values))
        require(not all(value.ours.startswith("items.detail.") for value in values))

        def member(alias: str, value: Term) -> str:
            """A bare leaf stays in its own group."""
            named = f"{alias} := {value.theirs}"
            if value.ours in scope.leaves and value.ours.startswith("items.detail."):
                return f"detail := if(item.detail IS NULL, NULL, struct_pack({named}))"
            return named

        members = ", ".join(member(f"c{i}", value) for i, value in enumerate(values, 1))
        listed = f"list(struct_pack({members}) ORDER BY {scope.number})"
        theirs = f"SELECT id, {inside(listed, scope, self.record, 'seen')} FROM seen_record"
        first = self.record.leaves["id"]
        columns = [first, terms.term(same(""), "json")]
        return self.statement([first, *values], None, theirs, columns)

    def thirds(self) -> list[str]:
        """Statements for all records, then those for which a condition is true, false and null."""
        test = self.condition(3, "all").spelling
        # It may hide items, so only what belongs to records is added up.
        totals = "SELECT count(*), count(total), sum(total), sum(id), sum(customer.age) FROM orders"
        wheres = [test, terms.negate(test), fill("({}) IS NULL", test)]
        return [totals, *(f"{totals} WHERE {where.ours}" for where in wheres)]
