"""What the soak's selector tables must hold, and the right answers to questions about them."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any, Self

import write_model
from cluster_traffic import DAYS, QUESTIONS, Sale, right_answer

N_IDS = 1500  # in each partition, which bounds a table
N_BRANDS, N_SELLERS, MAX_AMOUNT = 5, 200, 10**6
KEPT_VERSIONS = 4

SQL = {
    "groups": "SELECT day, brand, count(*), sum(amount) {} GROUP BY 1, 2 ORDER BY 1, 2",
    "top": "SELECT seller, sum(amount) {} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3",
    "spread": "SELECT count(DISTINCT seller), median(amount) {}",
}
FACETS = {"facets": ["brand", "seller"], "facet_limit": N_SELLERS}


def random_sale(rng: Random, day: str, key: int) -> Sale:
    pick = rng.randrange
    return Sale(day, key, f"b{pick(N_BRANDS)}", f"s{pick(N_SELLERS)}", pick(MAX_AMOUNT))


def random_identity(rng: Random) -> tuple[str, int]:
    return rng.choice(DAYS), rng.randrange(N_IDS)


def record_of(sale: Sale) -> write_model.Record:
    return dict(enumerate(sale))


@dataclass
class Moment:
    """A state of a table. Each leads to the next, so one lives only while a reader needs it."""

    state: write_model.State | None  # None while the table is dropped
    next: "Moment | None" = None

    @cached_property
    def sales(self) -> list[Sale]:
        assert self.state is not None
        return [Sale(*record.values()) for record in self.state.records.values()]

    def onwards(self) -> Iterator["Moment"]:
        moment: Moment | None = self
        while moment is not None:
            yield moment
            moment = moment.next


class Timeline:
    """One thread changes a table while others read it.

    A read is right if it fits a moment from the last one that was acknowledged before it began, to
    the last one that was attempted before it ended.
    """

    def __init__(self, table: str, n_readers: int) -> None:
        self.table = table
        self.acknowledged = Moment(None)
        self.n_readers = n_readers
        self.seats = threading.Semaphore(n_readers)

    @contextmanager
    def changing_to(self, state: write_model.State | None) -> Iterator[None]:
        self.acknowledged.next = moment = Moment(state)
        yield
        self.acknowledged = moment

    @contextmanager
    def reading(self) -> Iterator[Moment]:
        with self.seats:
            yield self.acknowledged

    @contextmanager
    def unread(self) -> Iterator[None]:
        """For a batch: it is atomic only in each shard, so a read beside it fits no moment."""
        for _ in range(self.n_readers):
            self.seats.acquire()
        try:
            yield
        finally:
            self.seats.release(self.n_readers)


@dataclass(frozen=True)
class Question:
    kind: str  # of QUESTIONS, or "facets"
    brand: str  # the one that is left out
    least_amount: int

    @classmethod
    def pick(cls, rng: Random, kinds: list[str]) -> Self:
        """Some are popular, so that the caches answer them; the rest keep the caches full."""
        if rng.random() < 0.4:
            return cls(rng.choice(kinds), "b0", 0)
        return cls(rng.choice(kinds), f"b{rng.randrange(N_BRANDS)}", rng.randrange(MAX_AMOUNT // 2))

    @property
    def conditions(self) -> str:
        return f'{{brand!="{self.brand}", amount>={self.least_amount}}}'

    def request(self, table: str) -> dict[str, Any]:
        return {"selector": table + self.conditions, **QUESTIONS.get(self.kind, FACETS)}

    def statement(self, table: str) -> str:
        """Its parameters are the brand and the amount."""
        return SQL[self.kind].format(f"FROM {table} WHERE brand <> ? AND amount >= ?")

    def answer(self, sales: list[Sale]) -> list[Any]:
        """The rows, and then those of the records or of each facet."""
        dear = [sale for sale in sales if sale.amount >= self.least_amount]
        matches = [sale for sale in dear if sale.brand != self.brand]
        if self.kind == "facets":  # each ignores the condition on its own column
            brands, sellers = (s.brand for s in dear), (s.seller for s in matches)
            return [[len(matches)], *by_count(Counter(brands)), *by_count(Counter(sellers))]
        if self.kind == "spread" and not matches:
            return [[0, None]]
        return right_answer(self.kind, matches)


def by_count(counts: Counter[str]) -> list[Any]:
    return [[value, counts[value]] for value in sorted(counts, key=lambda v: (-counts[v], v))]
