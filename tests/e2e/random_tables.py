"""Seeded random tables: columns of every type, width, cardinality and density, written as CSV."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from random import Random

FIRST_DAY = date(2025, 10, 24)  # two days before Berlin's clocks go back
SYLLABLES = ["a", "B", "ka", "Ro", "z", "é", "ß", "店", "😀", "x y", "q,r", 'w"', "\\", "'", "7"]


@dataclass
class Column:
    """Its cells are drawn from `pool` by Zipf's law. An empty cell is missing."""

    name: str
    type: str  # as promsel spells it
    pool: list[str]
    skew: float = 0
    presence: float = 1
    multi: bool = False
    role: str = "attribute"
    declared: bool = True  # else the loader infers its type

    @property
    def is_exact_number(self) -> bool:
        return self.type == "integer" or self.type.startswith("decimal")

    @property
    def is_number(self) -> bool:
        return self.is_exact_number or self.type == "double"

    def draw(self, rng: Random, n_records: int) -> list[str]:
        weights = list(accumulate((rank + 1) ** -self.skew for rank in range(len(self.pool))))
        values = iter(
            rng.choices(self.pool, cum_weights=weights, k=n_records * (1 + 3 * self.multi))
        )
        return [
            "" if rng.random() >= self.presence
            else "|".join(next(values) for _ in range(rng.randint(1, 4))) if self.multi
            else next(values)
            for _ in range(n_records)
        ]  # fmt: skip


@dataclass
class Table:
    """The first column is `id`, which is unique within a partition."""

    columns: list[Column]
    keyed: bool = True
    partition_by: str | None = None
    zone: str = "UTC"
    cluster_by: list[str] = field(default_factory=list)

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def load_options(self) -> list[str]:
        options = ["--timezone", self.zone]
        if self.keyed:
            options += ["--key", "id"]
        if self.partition_by:
            options += ["--partition-by", self.partition_by]
        if self.cluster_by:
            options += ["--cluster-by", ",".join(self.cluster_by)]
        for column in self.columns:
            if column.declared:
                options += ["--type", f"{column.name}={column.type}"]
                options += ["--role", f"{column.name}={column.role}"]
            if column.multi:
                options += ["--multi", f"{column.name}=|"]
        return options

    def write(self, path: Path, rng: Random, ids: Sequence[str]) -> Path:
        cells: list[Iterable[str]] = [column.draw(rng, len(ids)) for column in self.columns[1:]]
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(column.name for column in self.columns)
            writer.writerows(zip(ids, *cells, strict=True))
        return path


def numbers(rng: Random, size: int, scale: int, bits: int) -> list[str]:
    """Numbers that span `bits` bits, both ends of the span among them."""
    span = 2**bits - 1
    low = -(span + 1) // 2 if bits > 60 else rng.choice([0, 0, -span // 2, 10**12, -(10**15)])
    ordinals = [low + span, low, *(low + rng.randint(0, span) for _ in range(size))][:size]
    rng.shuffle(ordinals)
    return [f"{Decimal(ordinal).scaleb(-scale):f}" for ordinal in ordinals]


def days(offsets: Iterable[int]) -> list[str]:
    return [str(FIRST_DAY + timedelta(offset)) for offset in offsets]


def timestamps(rng: Random, size: int, n_days: int) -> list[str]:
    """Half are on a half hour, where days and hours turn."""
    first = datetime.combine(FIRST_DAY, datetime.min.time(), UTC)
    step_us = [30 * 60 * 10**6, 1]
    offsets = (rng.randrange(0, n_days * 86_400 * 10**6, step_us[i % 2]) for i in range(size))
    return [(first + timedelta(microseconds=offset)).isoformat() for offset in offsets]


def random_pool(rng: Random, type_name: str, size: int) -> list[str]:
    if type_name == "text":
        return ["".join(rng.choices(SYLLABLES, k=rng.randint(1, 6))) + "t" for _ in range(size)]
    if type_name == "boolean":
        return rng.sample(["true", "false"], 2)
    if type_name == "double":
        magnitude = rng.choice([1e-6, 1, 1e3, 1e18])
        return [repr(rng.gauss(1, 2) * magnitude) for _ in range(size)]
    if type_name == "date":
        return days(rng.randint(-size - 40, size) % 40_000 - 25_000 for _ in range(size))
    if type_name == "timestamp":
        return timestamps(rng, size, rng.choice([4, 400]))
    scale = 0 if type_name == "integer" else int(type_name[-2])
    return numbers(rng, size, scale, rng.choice([1, 7, 8, 9, 16, 17, 24, 31, 32, 33, 52, 63]))


def random_column(rng: Random, name: str, type_name: str, size: int, multi: bool = False) -> Column:
    pool = random_pool(rng, type_name, size)
    presence = rng.choice([1, 1, 1, 0.9, 0.5, 0.01])
    column = Column(name, type_name, pool, rng.choice([0, 1, 1.5]), presence, multi)
    if column.is_number and not multi and rng.random() < 0.6:
        column.role = "measure"
    return column


def random_columns(rng: Random, n_records: int) -> list[Column]:
    """A fixed core, which has broad pairs, narrow ones and a plain measure, and a random rest."""
    columns = [
        Column("kind", "text", random_pool(rng, "text", 6), skew=1),
        Column("seller", "text", random_pool(rng, "text", n_records // 30 + 1), skew=1),
        Column("amount", "decimal(2)", numbers(rng, n_records, 2, 20), role="measure"),
    ]
    sizes = [1, 2, 5, 17, 40, 300, 3000, n_records]
    singles = ["text", "text", "integer", "integer", "decimal(9)", "double", "boolean", "date"]
    singles += ["timestamp", f"decimal({rng.randint(1, 8)})"]
    multis = ["text", rng.choice(["integer", "decimal(3)"]), rng.choice(singles)]
    for i, type_name in enumerate(singles + multis):
        name = rng.choice(["{}_{}", "{}_{}", "{} (№ {})"]).format(type_name.split("(")[0], i)
        size = min(rng.choice(sizes), n_records)
        columns.append(random_column(rng, name, type_name, size, multi=i >= len(singles)))
    return columns
