"""The benchmark's tables and questions, in a form that promsel and its peers can all be asked."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, cycle, islice, product
from random import Random
from typing import Any

# Values and Zipf exponents, as in generate.c.
ATTRIBUTES = {
    "category": (40, 1.0), "brand": (2000, 1.0), "seller": (100_000, 0.9), "province": (34, 0.8),
    "city": (340, 0.9), "channel": (4, 1.0), "payment": (5, 1.2), "buyer_level": (8, 0.7),
    "buyer_gender": (3, 0.5), "buyer_age": (8, 0.6), "screen_size": (10, 1.0),
    "positioning": (6, 0.8), "disk": (8, 0.9), "memory": (6, 0.9), "cpu": (30, 1.0),
    "color": (16, 1.1), "os": (5, 1.5), "bluetooth": (2, 1.0), "free_shipping": (2, 0.5),
}  # fmt: skip
TOTALS = ["count", "sum(amount)"]
SUMMARY = [*TOTALS, "min(amount)", "max(amount)", "stddev(amount)"]
PANEL = [name for name in ATTRIBUTES if name not in ("category", "seller")]
EVERY_VALUE = 1_000_000

# Sorted rows of a facet's name or "", a value or "", and the metrics.
Answer = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Dataset:
    table: str  # which of generate.c's
    n_records: int
    n_days: int = 10

    def __str__(self) -> str:
        return f"{self.table}-{self.n_records}" + f"-{self.n_days}-days" * (self.n_days != 10)

    def load_options(self) -> list[str]:
        return {
            "trades": ["--key", "trade_id", "--partition-by", "day", "--cluster-by", "category"],
            "sparse": ["--key", "id", "--cluster-by", "category", "--pairs", "specs"],
            "distinct": ["--key", "id"],
        }[self.table]


@dataclass
class Condition:
    column: str
    op: str
    values: list[str] | list[int]


@dataclass
class Question:
    conditions: list[Condition]
    metrics: list[str]
    by: str | None = None
    limit: int | None = None
    facets: list[str] = field(default_factory=list)
    counted: bool = True  # else it is asked only so that the filter changes between counted ones

    def request(self, table: str) -> dict[str, Any]:
        return {
            "table": table,
            "conditions": [vars(condition) for condition in self.conditions],
            "metrics": self.metrics,
            "group_by": [self.by] if self.by else [],
            "limit": self.limit,
            "facets": self.facets,
            "facet_limit": EVERY_VALUE,
            "no_cache": True,
        }

    def answer(self, reply: Any) -> Answer:
        rows = [("", *row) if self.by else ("", "", *row) for row in reply["rows"]]
        rows += [(name, *row) for name, facet in reply["facets"].items() for row in facet["rows"]]
        return sorted(rows)


def same_answer(ours: Answer, theirs: Answer, metrics: list[str]) -> bool:
    """Exact, but for the metrics that a peer computes in doubles."""
    rounded = [False, False, *(metric.startswith(("stddev", "median")) for metric in metrics)]

    def same(a: Any, b: Any, is_rounded: bool) -> bool:
        if is_rounded and a is not None and b is not None:
            return math.isclose(a, b, rel_tol=1e-9)
        return bool(a == b)

    # Over no records SQL engines differ in what they give beside the count of 0.
    ours, theirs = ([row for row in rows if row[2] != Decimal(0)] for rows in (ours, theirs))
    return len(ours) == len(theirs) and all(
        all(map(same, a, b, rounded)) for a, b in zip(ours, theirs, strict=True)
    )


def among(column: str, ranks: Iterable[int], op: str = "=") -> Condition:
    return Condition(column, op, [f"{column}_{rank}" for rank in ranks])


def choices(column: str, n_ticked: int) -> list[tuple[Condition, float]]:
    """Every way to tick so many values of an attribute, with the share of records that it keeps."""
    n_values, exponent = ATTRIBUTES[column]
    weights = [(rank + 1) ** -exponent for rank in range(n_values)]
    return [
        (among(column, ranks), sum(weights[rank] for rank in ranks) / sum(weights))
        for ranks in combinations(range(n_values), n_ticked)
    ]


def filters(share: float, n_runs: int, **ticks: int) -> list[tuple[list[Condition], bool]]:
    """`n_runs` filters that keep within a tenth of `share` of the records, marked True.

    Where only one filter does, the next nearest are asked between its runs, marked False.
    """
    candidates = []
    for parts in product(*(choices(column, n) for column, n in ticks.items())):
        conditions, shares = zip(*parts, strict=True)
        candidates.append((abs(math.prod(shares) / share - 1), list(conditions)))
    candidates.sort(key=lambda candidate: candidate[0])
    near = [(conditions, True) for distance, conditions in candidates if distance < 0.1]
    if len(near) > 1:
        Random(1).shuffle(near)
        return list(islice(cycle(near), n_runs))
    others = islice(cycle(candidates[1:3]), n_runs)
    return [run for _, other in others for run in (near[0], (other, False))]


def questions(runs: list[tuple[list[Condition], bool]], **fields: Any) -> list[Question]:
    return [Question(conditions, counted=counted, **fields) for conditions, counted in runs]


def trades_queries(n_runs: int) -> dict[str, list[Question]]:
    broad = filters(0.28, n_runs, bluetooth=1, free_shipping=1)
    typical = filters(0.005, n_runs, category=1, screen_size=1, disk=2, bluetooth=1)
    top = filters(0.27, n_runs, channel=1, os=1)
    buyers = filters(0.0375, n_runs, category=1, channel=1)
    needles = [[among("seller", [1000 + i]), among("channel", [i % 4])] for i in range(n_runs)]
    ranges = [
        [
            among("category", [2 + i % 3]),
            Condition("price", ">=", [50 + i]),
            Condition("price", "<", [200 + i]),
            among("province", [i % 34], "!="),
        ]
        for i in range(n_runs)
    ]
    unticked = [name for name in PANEL if name not in ("bluetooth", "free_shipping")]
    return {
        "broad": questions(broad, metrics=SUMMARY),
        "typical": questions(typical, metrics=SUMMARY),
        "needle": [Question(conditions, TOTALS) for conditions in needles],
        "top": questions(top, metrics=["sum(amount)"], by="brand", limit=10),
        "facets": questions(typical, metrics=TOTALS, facets=PANEL),
        "facets_broad": questions(broad, metrics=TOTALS, facets=unticked),
        "range": [Question(conditions, TOTALS, by="day") for conditions in ranges],
        "buyers": questions(buyers, metrics=["count_distinct(buyer_id)", "median(amount)"]),
    }


def long_list_query(run: int) -> Question:
    sellers = Random(run).sample(range(ATTRIBUTES["seller"][0]), 10_000)
    return Question([among("seller", sellers)], TOTALS)


def sparse_query(run: int) -> Question:
    """Two ticks and ten facets among one category's fifty attributes."""
    specs = [f"spec_{50 * (run % 5) + (run + i) % 50}" for i in range(10)]
    ticks = [Condition(specs[0], "=", ["v0"]), Condition(specs[1], "=", ["v0", "v1"])]
    return Question(ticks, TOTALS, facets=specs)


def batch_query(facet: str) -> Callable[[int], Question]:
    return lambda run: Question([among("batch", [run])], TOTALS, facets=[facet])
