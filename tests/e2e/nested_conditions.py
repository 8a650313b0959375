"""Conditions on nested records, and what they mean in flat SQL over nested_orders.py's tables.

The tables are all_SCOPE, with every item, and seen_SCOPE, without those that WHERE hides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sql_terms as terms
from nested_orders import Scope
from sql_terms import Term

Mention = tuple[Scope, bool]  # a repeated group, and whether a test asks that none of it pass


def inside(select: str, scope: Scope, outer: Scope, tables: str) -> str:
    """A subquery over the items of `scope` in the enclosing query's item of `outer`."""
    items = f"(SELECT * RENAME ({outer.number} AS owner) FROM {tables}_{scope.name})"
    return f"(SELECT {select} FROM {items} WHERE owner = {outer.number})"


@dataclass
class Condition:
    spelling: Term  # promsel's
    meaning: Callable[[Scope], str]  # for an item of that scope
    mentions: frozenset[Mention] = frozenset()
    conjuncts: Sequence["Condition"] = ()  # of an AND
    rivals: frozenset[Scope] = frozenset()  # the groups that several of its tests ask of

    def on(self, scope: Scope) -> Term:
        return terms.term(terms.Sql(self.spelling.ours, self.meaning(scope)), "boolean")

    def required(self) -> list["Condition"]:
        return [part for c in self.conjuncts for part in c.required()] or [self]


def judged_apart(test: Term, scope: Scope, tables: str, of_many: str = "bool_or({})") -> Condition:
    """`test` is of an item of `scope`. Of many: true if one passes, else false if one fails."""

    def meaning(outer: Scope) -> str:
        if scope in outer.chain():
            return f"({test.theirs})"
        return inside(of_many.format(test.theirs), scope, scope.common(outer), tables)

    groups = [group for group in scope.chain()[1:] if group.is_group]
    return Condition(test, meaning, frozenset((group, False) for group in groups))


def has_value(value: Term, scope: Scope, tables: str) -> Condition:
    test = terms.predicate("{} IS NOT NULL", value)
    return judged_apart(test, scope, tables, "coalesce(bool_or({}), false)")


def exists(spelling: str, scope: Scope, test: Condition | None, tables: str) -> Condition:
    def meaning(outer: Scope) -> str:
        found = f"coalesce(bool_or({test.meaning(scope) if test else 'true'}), false)"
        return inside(found, scope, scope.chain()[-2].common(outer), tables)

    return Condition(terms.term(terms.same(spelling), "boolean"), meaning)


def negate(test: Condition, spelling: Term | None = None) -> Condition:
    return Condition(
        spelling or terms.negate(test.spelling),
        lambda scope: f"(NOT {test.meaning(scope)})",
        frozenset((group, not asks_for_none) for group, asks_for_none in test.mentions),
        rivals=test.rivals,
    )


def connect(word: str, tests: Sequence[Condition]) -> Condition:
    asked = [group for test in tests for group in {group for group, _ in test.mentions}]
    rivals = frozenset(group for group in asked if asked.count(group) > 1)
    return Condition(
        terms.connect(word, [test.spelling for test in tests]),
        lambda scope: f"({f' {word} '.join(test.meaning(scope) for test in tests)})",
        frozenset().union(*(test.mentions for test in tests)),
        tests if word == "AND" else (),
        rivals.union(*(test.rivals for test in tests)),
    )


def is_unknown(test: Condition) -> Condition:
    """`test` is an AND or an OR, whose parts are judged apart as ever. It hides nothing."""
    return Condition(
        terms.predicate("{} IS NULL", test.spelling),
        lambda scope: f"({test.meaning(scope)} IS NULL)",
        test.mentions | negate(test).mentions,
    )


def define_seen(record: Scope, where: Condition | None) -> str:
    """A WITH. A required condition hides the items that fail it, of the groups that it asks of."""
    tables = []
    for scope in record.beneath():
        tests = [
            test.meaning(scope)
            for test in (where.required() if where else [])
            if scope is record or {m for m in test.mentions if m[0] is scope} == {(scope, False)}
        ]
        if above := scope.parent:
            tests.append(f"{above.number} IN (SELECT {above.number} FROM seen_{above.name})")
        rows = f"FROM all_{scope.name} WHERE {' AND '.join(tests) or 'true'}"
        tables.append(f"seen_{scope.name} AS ({rows})")
    return f"WITH {', '.join(tables)} "
