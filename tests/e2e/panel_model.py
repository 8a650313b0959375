"""Random filter panels over a random table, and their answers worked out in plain Python."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count, pairwise
from math import floor
from operator import eq, ge, lt
from pathlib import Path
from random import Random
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from oracle import Moment, Near

Record = dict[str, list[Any]]
Json = dict[str, Any]

ZONE = ZoneInfo("Europe/Oslo")
LOAD = [
    "--key=id", "--partition-by=day", "--timezone=Europe/Oslo", "--multi=tags", "--multi=sizes",
    "--type=price=decimal(2)", "--type=weight=double", "--type=sizes=integer",
    "--role=sizes=attribute", *(f"--role={name}=measure" for name in ("price", "weight", "stock")),
]  # fmt: skip
LISTED = ["day", "brand", "seller", "ram", "rare", "tags", "sizes"]
WIDTHS = {"price": ["0.5", "7", "250"], "weight": ["0.1", "0.25", "3"], "stock": ["1", "30"]}
WIDTHS["sizes"] = ["2", "5"]
RANGE_FIELDS = {"edges", "interval", "buckets"}
UNITS = ["hour", "day", "week", "month", "quarter", "year"]
METRICS = ["count", "sum(price)", "max(stock)", "median(price)", "count_distinct(brand)"]
SHARES = ["share(count)", "share(sum(price))", "share(count_distinct(brand))"]


def random_record(rng: Random, number: int) -> Record:
    """Every cell is a list of its values."""

    def perhaps(value: object, chance: float = 0.9) -> list[object]:
        return [value] if rng.random() < chance else []

    moment = datetime(2025, 10, 24, tzinfo=UTC) + timedelta(minutes=rng.randrange(6000))
    return {
        "id": [number],
        "day": [date(2024, 12, 20) + timedelta(days=rng.choice([0, 1, 13, 45, 130]))],
        "brand": perhaps(rng.choice(["Acer", "acme", "Dell", "ÉCLAIR", "华为", "a.b", "50%"])),
        "seller": perhaps(f"shop {int(rng.random() ** 2 * 4000)}", 0.99),
        "ram": perhaps(rng.choice(["2GB", "12GB", "8gb", "1.5GB", "1.25GB", "none"]), 0.6),
        "rare": perhaps(rng.choice("xy"), 0.003),
        "tags": rng.choices("abcd", k=rng.randrange(4)),
        "sizes": rng.choices(range(-3, 12), k=rng.randrange(4)),
        "price": perhaps(Decimal(rng.randrange(-2000, 30000)) / 100),
        "weight": perhaps(Decimal(rng.randrange(-30, 90)) / 10),
        "stock": perhaps(rng.randrange(100)),
        "seen": perhaps(moment),
    }


def spell(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def write_csv(records: list[Record], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(records[0])
        writer.writerows(["|".join(map(spell, cell)) for cell in r.values()] for r in records)


def some_values(rng: Random, records: list[Record], column: str, most: int) -> list[Any]:
    return [v for record in rng.sample(records, most) for v in record[column][:1]]


def random_conditions(rng: Random, records: list[Record], most: int) -> list[Json]:
    conditions = []
    for column in rng.sample([*LISTED, "price", "stock"], rng.randint(0, most)):
        values = some_values(rng, records, column, 3)
        if column in ("price", "stock") and values:
            conditions.append(
                {"column": column, "op": rng.choice([">=", "<"]), "values": values[:1]}
            )
        else:
            values += ["nobody's"] * (column == "brand" and rng.random() < 0.5)
            conditions.append({"column": column, "op": "=", "values": values})
    return conditions


def random_facet(rng: Random, records: list[Record], name: str) -> Json:
    facet = {"name": name, "missing": rng.random() < 0.3}
    if rng.random() < 0.5:
        options = {
            "limit": rng.choice([0, 1, 3, 30]),
            "offset": rng.choice([0, 1, 3]),
            "order": rng.choice(["", "-"]) + rng.choice(["value", *METRICS]),
            "search": rng.choice(["A", "é", "1", ".", "%", "为", "gb"]),
        }
        chosen = {key: value for key, value in options.items() if rng.random() < 0.4}
        return facet | {"column": rng.choice(LISTED), **chosen}
    column = rng.choice([*WIDTHS, "day", "seen"])
    ways = {
        "edges": sorted(set(some_values(rng, records, column, 12)))[:: rng.choice([1, 4])],
        "interval": rng.choice(WIDTHS.get(column) or UNITS[column == "day" :]),
        "buckets": rng.choice([2, 5, 20]),
    }
    return facet | {"column": column} | dict([rng.choice(list(ways.items()))])


def random_panel(rng: Random, records: list[Record]) -> Json:
    facets = [random_facet(rng, records, f"facet {i}") for i in range(rng.randint(1, 3))]
    return {
        "table": "t",
        "scope": random_conditions(rng, records, 1),
        "conditions": random_conditions(rng, records, 3),
        "metrics": rng.sample(METRICS + SHARES, rng.randint(1, 3)),
        "facets": [*facets, *["*", "-seen"] * (rng.random() < 0.3)],
        "facet_limit": rng.choice([2, 10]),
    }


def matching(records: list[Record], conditions: list[Json]) -> list[Record]:
    tests: dict[str, Callable[[Any, Any], Any]] = {"=": eq, ">=": ge, "<": lt}
    for c in conditions:
        test, wanted = tests[c["op"]], c["values"]
        records = [r for r in records if any(test(v, w) for v in r[c["column"]] for w in wanted)]
    return records


def measure(metric: str, records: list[Record]) -> Any:
    if metric == "count":
        return len(records)
    function, argument = metric[:-1].split("(", 1)
    if function == "share":
        return measure(argument, records)
    values = [value for record in records for value in record[argument]]
    if function == "count_distinct":
        return len(set(values))
    functions: dict[str, Callable[[Any], Any]] = {"sum": sum, "max": max, "median": median}
    return functions[function](values) if values else None


def natural(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    tokens = re.findall(r"\d+(?:\.\d+)?|.", value.lower())
    return [("0", Decimal(t)) if t[0].isdigit() else (t, 0) for t in tokens], value


def period_of(value: Any, unit: str) -> Any:
    if unit == "hour":
        return value.replace(minute=0)
    day = value.astimezone(ZONE).date() if isinstance(value, datetime) else value
    if unit in ("day", "week"):
        return day - timedelta(days=day.weekday() * (unit == "week"))
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    return date(day.year, (day.month - 1) // months * months + 1, 1)


def cut(values: Sequence[Any], interval: Any) -> tuple[list[Any], Callable[[Any], Any]]:
    """Returns every edge, and the function from a value to the edge before it."""
    if interval not in UNITS:
        width = Decimal(interval)
        steps = range(floor(min(values) / width), floor(max(values) / width) + 2)
        return [step * width for step in steps], lambda value: floor(value / width) * width
    edges, last = [period_of(min(values), interval)], period_of(max(values), interval)
    step, time = timedelta(hours=1 if interval == "hour" else 24), edges[0]
    while edges[-1] <= last:
        time += step
        edges += [time] * (period_of(time, interval) == time)
    return edges, lambda value: period_of(value, interval)


def round_intervals(column: str) -> Iterator[Any]:
    if column in ("day", "seen"):
        yield from UNITS[column == "day" :]
    finest = Decimal({"price": "0.01", "weight": "0.00001"}.get(column, 1))
    widths = (Decimal(m) * finest * 10**power for power in count() for m in (1, 2, "2.5", 5))
    yield from (width for width in widths if width % finest == 0)


def choose_interval(column: str, values: list[Any], most: int) -> Any:
    ends = min(values), max(values)
    if column == "weight" and ends[0] == ends[1]:
        return 1
    for interval in round_intervals(column):
        is_near = interval in UNITS or (ends[1] - ends[0]) / interval < most
        if is_near and len(cut(ends, interval)[0]) <= most + 1:
            return interval
    raise AssertionError


def as_json(value: object) -> object:
    if isinstance(value, datetime):
        return Moment(value.astimezone(ZONE))
    return str(value) if isinstance(value, date) else value


class Panel:
    def __init__(self, records: list[Record], request: Json) -> None:
        self.request, self.metrics = request, request["metrics"]
        self.scope = matching(records, request["scope"])
        self.matches = matching(self.scope, request["conditions"])
        self.wholes = {metric: measure(metric, self.scope) for metric in self.metrics}

    def row(self, keys: Sequence[Any], records: list[Record]) -> list[object]:
        cells = [as_json(key) for key in keys]
        for metric in self.metrics:
            value, whole = measure(metric, records), self.wholes[metric]
            if metric in SHARES:
                value = None if value is None or not whole else Near(float(value / whole), 1e-12)
            cells.append(value)
        return cells

    def ranges(self, facet: Json, records: list[Record]) -> tuple[list[Any], int]:
        column = facet["column"]
        values = [value for record in records for value in record[column]]
        if "edges" in facet:
            given = facet["edges"]
            edges = [None] * any(v < given[0] for v in values) + given
            edges += [None] * any(v >= given[-1] for v in values)

            def start(value: Any, /) -> Any:
                return max((edge for edge in given if edge <= value), default=None)
        elif values:
            interval = facet.get("interval") or choose_interval(column, values, facet["buckets"])
            edges, start = cut(values, interval)
        else:
            return [], 0
        groups = defaultdict(list)
        for record in records:
            for edge in {start(value) for value in record[column]}:
                groups[edge].append(record)
        rows = [self.row(ends, groups[ends[0]]) for ends in pairwise(edges)]
        return rows, len(rows)

    def values(self, facet: Json, records: list[Record], ticks: set[Any]) -> tuple[Any, int]:
        """Returns the page's values with their records, and the count of all values."""
        groups: dict[Any, list[Record]] = {tick: [] for tick in ticks}
        for record in records:
            for value in set(record[facet["column"]]):
                groups.setdefault(value, []).append(record)
        order = facet.get("order", f"-{self.metrics[0]}")
        term, sign = order.lstrip("-"), -1 if order[0] == "-" else 1
        found = sorted(v for v in groups if facet.get("search", "").lower() in spell(v).lower())
        if term == "value":
            found.sort(key=natural, reverse=sign < 0)
        else:
            scores = {value: measure(term, groups[value]) for value in found}
            found.sort(key=lambda v: (scores[v] is None, sign * (scores[v] or 0)))
        counted, offset = [value for value in found if groups[value]], facet.get("offset", 0)
        page = set(counted[offset:][: facet.get("limit", self.request["facet_limit"])])
        page = page - ticks if offset else page | ticks
        return {value: groups[value] for value in found if value in page}, len(counted)

    def facet(self, facet: Json) -> tuple[Json, float]:
        """Returns the facet's part of the reply, and its relevance."""
        column, conditions = facet["column"], self.request["conditions"]
        own = [c for c in conditions if c["column"] == column]
        records = matching(self.scope, [c for c in conditions if c not in own])
        names, relevance = [facet.get("name", column)], float("inf")
        if facet.keys() & RANGE_FIELDS:
            names.append(f"end({names[0]})")
            rows, total = self.ranges(facet, records)
        else:
            page, total = self.values(facet, records, {v for c in own for v in c["values"]})
            rows = [self.row([value], its_records) for value, its_records in page.items()]
            sizes = [len(its_records) for its_records in page.values()][:10]
            relevance = relevance if own else sum((n - 1) * (len(records) - n) for n in sizes)
        if facet.get("missing") and not facet.get("offset"):
            rows.append(self.row([None] * len(names), [r for r in records if not r[column]]))
        return {"columns": names + self.metrics, "rows": rows, "total": total}, relevance

    def facets(self) -> Json:
        asked = self.request["facets"]
        facets = {f["name"]: self.facet(f)[0] for f in asked if isinstance(f, dict)}
        listed = [f["column"] for f in asked if isinstance(f, dict) and not f.keys() & RANGE_FIELDS]
        others = [column for column in LISTED if "*" in asked and column not in listed]
        found = {column: self.facet({"column": column}) for column in others}
        for column, (facet, relevance) in sorted(found.items(), key=lambda item: -item[1][1]):
            if facet["total"] or relevance == float("inf"):
                facets[column] = facet
        return facets
