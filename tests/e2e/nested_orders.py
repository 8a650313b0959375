"""Seeded random orders with nested fields, and DuckDB's view of them: a table for each scope.

A *scope* is a repeated field, or the record. Its table has a row for each of its items, which
UNNEST finds, with the leaves of that item and of those around it under their dotted paths, and a
number "#SCOPE" for each of those items.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import duckdb

import sql_terms as terms
from oracle import sql_text
from random_tables import Column
from sql_terms import Term

MOST_ITEMS = 4


@dataclass(eq=False)
class Group:
    name: str
    members: list["Group | Column"]
    multi: bool = False
    presence: float = 0.85


def leaf(name: str, type_name: str, pool: Sequence[object], multi: bool = False) -> Column:
    return Column(name, type_name, list(map(str, pool)), presence=0.8, multi=multi)


def order(n_records: int) -> Group:
    money = [f"{cents / 100:.2f}" for cents in range(-99, 3000, 137)]
    parts = [leaf("code", "text", ["at", "bt", "kat", "ét"]), leaf("cost", "integer", range(-1, 7))]
    detail = [
        leaf("color", "text", ["red", "blue", "tan"]),
        leaf("gift", "boolean", ["true", "false"]),
    ]
    item = [
        leaf("sku", "text", "ABCDE"),
        leaf("qty", "integer", range(5)),
        leaf("price", "decimal(2)", money),
    ]
    inner = [Group("detail", [*detail]), Group("parts", [*parts], multi=True)]
    payment = [leaf("method", "text", ["card", "cash"]), leaf("paid", "decimal(2)", money)]
    customer = [leaf("tier", "text", ["gold", "tin"]), leaf("age", "integer", range(18, 30))]
    members: list[Group | Column] = [
        leaf("id", "integer", range(n_records)),
        leaf("region", "text", ["north", "south", "east"]),
        leaf("total", "integer", range(-3, 40)),
        leaf("tags", "text", ["new", "sale", "bulk", "late"], multi=True),
        Group("customer", [*customer]),
        Group("items", [*item, *inner, leaf("marks", "integer", range(4), multi=True)], multi=True),
        Group("payments", [*payment], multi=True),
    ]
    return Group("", members)


def draw_one(rng: Random, member: Group | Column) -> str:
    if isinstance(member, Column):
        text = rng.choice(member.pool)
        return json.dumps(text, ensure_ascii=False) if member.type == "text" else text
    is_empty = member.name != "" and rng.random() < 0.05
    pairs = [
        f'"{m.name}": {draw(rng, m) if is_there else "null"}'
        for m in member.members
        if m.name != "id" and not is_empty
        if (is_there := rng.random() < m.presence) or rng.random() < 0.3
    ]
    return f"{{{', '.join(pairs)}}}"


def draw(rng: Random, member: Group | Column) -> str:
    """JSON, where what is missing is left out, null or an empty array."""
    if not member.multi:
        return draw_one(rng, member)
    return f"[{', '.join(draw_one(rng, member) for _ in range(rng.randint(0, MOST_ITEMS)))}]"


def draw_records(rng: Random, root: Group, ids: Sequence[int]) -> list[str]:
    tails = (draw(rng, root)[1:] for _ in ids)
    return [f'{{"id": {i}{", " * (t != "}")}{t}\n' for i, t in zip(ids, tails, strict=True)]


def their_type(member: Group | Column) -> str:
    if isinstance(member, Group):
        name = f"STRUCT({', '.join(f'{m.name} {their_type(m)}' for m in member.members)})"
    else:
        value = terms.column(member.name, member.type, member.pool)
        name = terms.their_type(value.kind, value.scale, value.bound)
    return name + "[]" * member.multi


@dataclass(eq=False)
class Scope:
    path: str  # "" for the record
    parent: "Scope | None" = None
    is_group: bool = True
    leaves: dict[str, Term] = field(default_factory=dict)  # its own, by path
    children: list["Scope"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.replace(".", "_") or "record"

    @property
    def number(self) -> str:
        return f'"#{self.name}"'

    def chain(self) -> list["Scope"]:
        """From the record down to this."""
        return [*(self.parent.chain() if self.parent else []), self]

    def beneath(self) -> list["Scope"]:
        """This and all in it, each before its children."""
        return [self, *(scope for child in self.children for scope in child.beneath())]

    def common(self, other: "Scope") -> "Scope":
        return [scope for scope in self.chain() if scope in other.chain()][-1]

    def add(self, member: Group | Column, path: str) -> None:
        scope = self
        if member.multi:
            scope = Scope(path, self, isinstance(member, Group))
            self.children.append(scope)
        if isinstance(member, Column):
            value = terms.column(path, member.type, member.pool)
            scope.leaves[path] = value.spelled(terms.Sql(path, f'"{path}"'))
            return
        for inner in member.members:
            scope.add(inner, f"{path}.{inner.name}".lstrip("."))


def unfold(database: duckdb.DuckDBPyConnection, root: Group, path: Path) -> Scope:
    """Makes the table all_NAME for each scope of the records in `path`."""
    record = Scope("")
    record.add(root, "")
    shape: dict[str, Any] = {member.name: their_type(member) for member in root.members}
    source = f"(SELECT r AS item FROM read_json({sql_text(str(path))}, columns = {shape}) r)"
    for scope in record.beneath():
        if scope.parent:
            inner = scope.path.removeprefix(scope.parent.path).lstrip(".")
            unnested = f"unnest(item.{inner}) AS item, generate_subscripts(item.{inner}, 1) AS nth"
            rest = f"* EXCLUDE (item{', nth' * bool(scope.parent.parent)})"
            source = f"(SELECT {rest}, {unnested} FROM all_{scope.parent.name} s)"
            source = source.replace("(item.", "(s.item.")
        members = (f".{leaf.removeprefix(scope.path)}".replace("..", ".") for leaf in scope.leaves)
        columns = [
            f'item{m.rstrip(".")} AS "{p}"' for m, p in zip(members, scope.leaves, strict=True)
        ]
        place = f"{scope.parent.number} * {MOST_ITEMS} + nth" if scope.parent else "item.id"
        database.execute(
            f"CREATE TABLE all_{scope.name} AS "
            f"SELECT *, {place} AS {scope.number}, {', '.join(columns)} FROM {source}"
        )
    return record
