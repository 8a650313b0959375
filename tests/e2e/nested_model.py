"""Random nested records, and what a table of them should hold through writes and rollbacks."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

VALUES: dict[str, list[Any]] = {
    "text": ["", "red", "a|b", 'say "hi"', "東京", "[1]"],
    "integer": [-3, 0, 7, 2**53 + 1],
    "decimal(2)": [0.25, -19.5, 3],
    "boolean": [True, False],
    "date": ["2025-11-14", "1999-12-31"],
}


@dataclass(frozen=True)
class Field:
    name: str  # within its group; empty if it stands for an array in an array
    type: str
    parent: int = 0
    repeated: bool = False


Fields = dict[int, Field]  # by id, each after its group; never changed in place
Item = dict[int, Any]  # a record or an item of a group, by ids; never changed in place
Identity = tuple[str, int]  # a day and a key
Records = dict[Identity, Item]


def members(fields: Fields, group: int) -> list[int]:
    return [number for number, it in fields.items() if it.parent == group]


def lineage(fields: Fields, number: int) -> list[int]:
    """The groups above a field, from the top, and then itself."""
    return [*lineage(fields, fields[number].parent), number] if number else []


def path(fields: Fields, number: int) -> str:
    return ".".join(fields[step].name or "element" for step in lineage(fields, number))


def draw(random: Random, fields: Fields, number: int) -> Any:
    """A value for a field, or None."""
    it = fields[number]
    count = random.choice([0, 1, 2, 3] if it.repeated else [0, 1, 1])
    if it.type == "group":
        values = [draw_item(random, fields, number) for _ in range(count)]
    else:
        values = random.choices(VALUES[it.type], k=count)
    return (values if it.repeated else values[0]) if values else None


def draw_item(random: Random, fields: Fields, group: int) -> Item:
    drawn = {number: draw(random, fields, number) for number in members(fields, group)}
    return {number: value for number, value in drawn.items() if value is not None}


def spell(fields: Fields, number: int, value: Any, noise: Random | None = None) -> Any:
    """A field's value as JSON has it. With `noise`, some of what is missing is spelled out."""
    it = fields[number]
    if value is None:
        return [] if noise and it.repeated and noise.random() < 0.5 else None
    items = value if it.repeated else [value]
    if it.type == "group":
        items = [spell_item(fields, number, item, noise) for item in items]
    if noise and it.repeated and noise.random() < 0.2:
        return [None, *items]
    return items if it.repeated else items[0]


def spell_item(fields: Fields, group: int, item: Item, noise: Random | None = None) -> Any:
    numbers = members(fields, group)
    if numbers and not fields[numbers[0]].name:
        return spell(fields, numbers[0], item.get(numbers[0]), noise) or []
    if noise:
        noise.shuffle(numbers)
    named = [n for n in numbers if n in item or (noise and noise.random() < 0.3)]
    return {fields[n].name: spell(fields, n, item.get(n), noise) for n in named}


def assign(item: Item, steps: list[int], value: Any) -> Item:
    """`item` with the field at `steps` set, and its groups made; or emptied, and none made."""
    first, *rest = steps
    if rest and (value is not None or first in item):
        value = assign(item.get(first, {}), rest, value)
    others = {number: it for number, it in item.items() if number != first}
    return others if value is None else others | {first: value}


@dataclass(frozen=True)
class Change:
    verb: str
    identity: Identity
    record: Item = field(default_factory=dict)  # of an upsert
    assignments: list[tuple[list[int], Any]] = field(default_factory=list)  # of an update

    def apply(self, records: Records) -> None:
        if self.verb == "delete":
            records.pop(self.identity, None)
        elif self.verb == "upsert":
            records[self.identity] = self.record
        elif self.identity in records:
            for steps, value in self.assignments:
                records[self.identity] = assign(records[self.identity], steps, value)


@dataclass
class Version:
    fields: Fields
    next_id: int
    published: Records
    records: Records  # with the writes that it has taken
    n_changes: int = 0  # that had been made when it was superseded


class Table:
    def __init__(self, fields: Fields, records: Records) -> None:
        self.versions = [Version(fields, max(fields) + 1, records, dict(records))]
        self.changes: list[Change] = []

    @property
    def now(self) -> Version:
        return self.versions[-1]

    def publish(self, fields: Fields, records: Records) -> None:
        self.now.n_changes = len(self.changes)
        next_id = max(self.now.next_id, max(fields) + 1)
        self.versions.append(Version(fields, next_id, dict(records), dict(records)))

    def write(self, change: Change) -> None:
        if change.verb != "update" or change.identity in self.now.records:
            change.apply(self.now.records)
            self.changes.append(change)

    def purge(self, key: int) -> None:
        for version in self.versions:
            version.published = {i: r for i, r in version.published.items() if i[1] != key}
            version.records = {i: r for i, r in version.records.items() if i[1] != key}
        self.changes = [
            replace(it, verb="delete") if it.identity[1] == key else it for it in self.changes
        ]

    def restored(self, number: int) -> tuple[Fields, Records]:
        earlier = self.versions[number - 1]
        added = {n: it for n, it in self.now.fields.items() if n >= earlier.next_id}
        records = dict(earlier.records)
        for change in self.changes[earlier.n_changes :]:
            change.apply(records)
        return earlier.fields | added, records
