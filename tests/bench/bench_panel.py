"""Times a filter panel's clicks over HTTP. docs/benchmarks.md gives the method."""

import argparse
import json
import math
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from os import cpu_count
from pathlib import Path
from random import Random
from typing import Any

import harness
import report
from arguments import Parser
from processes import cpu_ns, processor
from report import say
from rig import TABLE, Rig, remove
from workload import ATTRIBUTES, PANEL, TOTALS, Dataset, among

REPEATS = 0.8
MOST_TICKS = 4
N_CONNECTIONS = 64
N_BUSY_CLIENTS = 8
N_CHECKED = 200
N_POPULAR = 100
N_EARLIER = 2000  # untimed, so that the caches are in use when the timing starts
FIRST_DAY = date(2025, 11, 1)  # as in generate.c
RANGES = [{"column": "price", "buckets": 10}, {"column": "day", "interval": "day"}]
FACETS: dict[str, list[Any]] = {"named": [*RANGES, *PANEL], "every": [*RANGES, "*", "-buyer_id"]}
MODES = {
    "alone": "one client, caches off",
    "popular": f"steady with a load, {N_POPULAR} clicks repeat",
    "steady": "steady with a load, any click repeats",
    "busy": f"{N_BUSY_CLIENTS} busy clients, any click repeats",
}
STEADY_MODES = ("popular", "steady")


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add_list("--facets", FACETS)
    parser.add_list("--modes", MODES)
    parser.add_argument("--rates", nargs="+", type=int, default=[1000, 600], help="a second")
    parser.add("--every-rate", 200, "the steady modes' rate with every attribute")
    parser.add("--seconds", 30, "the length of the steady modes")
    parser.add("--clicks", 2000, "how many in the mode alone")
    parser.add("--seed", 1, "another gives other clicks")
    return parser.parse_args()


def click_on(category: int, ticks: dict[str, list[int]], facets: list[Any]) -> dict[str, Any]:
    return {
        "table": TABLE,
        "scope": [vars(among("category", [category]))],
        "conditions": [vars(among(column, ranks)) for column, ranks in ticks.items()],
        "metrics": TOTALS,
        "facets": facets,
        "records": {"order_by": ["-amount"], "limit": 20},
    }


def draw_values(rng: Random, column: str, n_draws: int) -> list[int]:
    """As popular as they are in the data."""
    n_values, exponent = ATTRIBUTES[column]
    weights = [(rank + 1) ** -exponent for rank in range(n_values)]
    return sorted(set(rng.choices(range(n_values), weights, k=n_draws)))


def draw_click(rng: Random, facets: list[Any]) -> str:
    columns = sorted(rng.sample(PANEL, rng.randint(0, MOST_TICKS)))
    ticks = {column: draw_values(rng, column, rng.randint(1, 2)) for column in columns}
    return json.dumps(click_on(draw_values(rng, "category", 1)[0], ticks, facets))


def draw_traffic(rng: Random, facets: list[Any], n_requests: int, n_popular: int = 0) -> list[str]:
    """Each request is a click that has never been made, or else a repeat: of one of the first
    `n_popular` requests, which are all different, or without those of any earlier request."""
    requests: list[str] = []
    seen: set[str] = set()
    while len(requests) < n_requests:
        if len(requests) >= max(n_popular, 1) and rng.random() < REPEATS:
            requests.append(requests[rng.randrange(n_popular or len(requests))])
            continue
        while (click := draw_click(rng, facets)) in seen:
            pass
        seen.add(click)
        requests.append(click)
    return requests


@dataclass
class Reply:
    number: int
    due_us: int
    sent_us: int
    done_us: int
    version: int
    is_cached: int
    body: str  # empty unless it was sampled

    @classmethod
    def parse(cls, line: str) -> "Reply":
        *numbers, body = line.split(" ", 6)
        number, due_us, sent_us, done_us, version, is_cached = map(int, numbers)
        return cls(number, due_us, sent_us, done_us, version, is_cached, body)


def quantile_ms(replies: list[Reply], level: float) -> float:
    ms = sorted((reply.done_us - reply.due_us) / 1e3 for reply in replies)
    return ms[math.ceil(level * len(ms)) - 1]


def content(answer: dict[str, Any]) -> dict[str, Any]:
    return {name: answer[name] for name in ("version", "rows", "facets", "records")}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rig = Rig(options.build.resolve(), options.cache.resolve())
        self.dataset = Dataset("trades", options.records)

    def next_day(self) -> Path:
        n_records = self.dataset.n_records // self.dataset.n_days
        day = FIRST_DAY + timedelta(self.dataset.n_days)

        def make(path: Path) -> None:
            options = [f"--records={n_records}", "--days=1", "--seed=2"]
            csv = subprocess.check_output([self.rig.tools / "generate", "trades", *options])
            path.write_bytes(csv.replace(f",{FIRST_DAY},".encode(), f",{day},".encode()))

        return self.rig.cached(f"{self.dataset}-next-day.csv", make)

    @contextmanager
    def server(self, facets: list[Any], *options: str) -> Iterator[harness.Server]:
        """On a copy of the table, which is in memory. The result caches are empty."""
        copy = self.rig.cache / "panel.promsel"
        remove(copy)
        shutil.copytree(self.rig.data(self.dataset), copy)
        try:
            with harness.Server(copy, *options) as server:
                for category in range(ATTRIBUTES["category"][0]):
                    server.query(**click_on(category, {}, facets), no_cache=True)
                rng = Random("warm")
                for _ in range(300):
                    server.query(**json.loads(draw_click(rng, facets)), no_cache=True)
                yield server
        finally:
            remove(copy)

    def send(self, server: harness.Server, requests: list[str], *options: str) -> list[Reply]:
        sample = f"--sample={math.ceil(len(requests) / N_CHECKED)}"
        command = [str(self.rig.tools / "clicks"), f"--port={server.http_port}", sample, *options]
        lines = subprocess.check_output(command, input="\n".join(requests), text=True)
        return list(map(Reply.parse, lines.splitlines()))

    def load_later(self, server: harness.Server, csv: Path) -> tuple[int, int]:
        """Returns the new version, and when the loader was told of it."""
        time.sleep(self.options.seconds / 10)
        load = harness.command_line(["load", TABLE, csv, "--server", server.address])
        subprocess.run(["chrt", "--idle", "0", *load], check=True, capture_output=True)
        told_us = time.monotonic_ns() // 1000
        return server.query(table=TABLE, no_cache=True)["version"], told_us

    def send_beside_load(
        self, server: harness.Server, requests: list[str], rate: int
    ) -> list[Reply]:
        with ThreadPoolExecutor() as pool:
            load = pool.submit(self.load_later, server, self.next_day())
            replies = self.send(
                server, requests, f"--rate={rate}", f"--connections={N_CONNECTIONS}"
            )
            version, told_us = load.result()
        later = [reply for reply in replies if reply.sent_us > told_us]
        before = [reply for reply in replies if reply.version < version]
        say(f"before the swap: {len(before):,} requests, p99 {quantile_ms(before, 0.99):.1f} ms")
        assert all(reply.version == version for reply in later), "a reply was stale"
        assert later or not self.options.docs, "the load outlasted the run"
        return replies

    def measure(self, panel: str, mode: str, rate: int) -> list[object]:
        options, facets, rng = self.options, FACETS[panel], Random(self.options.seed)
        if mode == "alone":
            earlier, requests = [], [draw_click(rng, facets) for _ in range(options.clicks)]
        else:
            n_requests = N_EARLIER + rate * options.seconds
            traffic = draw_traffic(rng, facets, n_requests, N_POPULAR * (mode == "popular"))
            earlier, requests = traffic[:N_EARLIER], traffic[N_EARLIER:]
        self.next_day()
        with self.server(facets, *["--result-cache=0"] * (mode == "alone")) as server:
            if earlier:
                self.send(server, earlier)
            before_ns = cpu_ns(server.process.pid)
            if mode in STEADY_MODES:
                replies = self.send_beside_load(server, requests, rate)
            else:
                n_clients = N_BUSY_CLIENTS if mode == "busy" else 1
                replies = self.send(server, requests, f"--connections={n_clients}")
            cpu_ms = (cpu_ns(server.process.pid) - before_ns) / 1e6
            for reply in (reply for reply in replies if reply.body):
                request = json.loads(requests[reply.number])
                fresh = server.query(**request, as_of=str(reply.version), no_cache=True)
                assert content(harness.parse_json(reply.body)) == content(fresh), request

        seconds = (max(r.done_us for r in replies) - min(r.due_us for r in replies)) / 1e6
        return [
            ("17 attributes" if panel == "named" else '`"*"`') + f", {MODES[mode]}",
            round(len(replies) / seconds),
            f"{sum(reply.is_cached for reply in replies) / len(replies):.0%}",
            *(quantile_ms(replies, level) for level in (0.5, 0.99, 1)),
            cpu_ms / len(replies),
        ]


def main() -> None:
    options = parse_options()
    bench, rows = Bench(options), []
    for panel in options.facets:
        rates = options.rates if panel == "named" else [options.every_rate]
        for mode in options.modes:
            for rate in rates if mode in STEADY_MODES else rates[:1]:
                rows.append(bench.measure(panel, mode, rate))
                say(
                    ", ".join(
                        report.figure(c) if isinstance(c, float) else str(c) for c in rows[-1]
                    )
                )
    headings = ["Clicks", "A second", "Cached", "Median ms", "p99 ms", "Worst ms", "CPU ms each"]
    conditions = f"{options.records:,} records; {cpu_count()} cores of {processor()}"
    text = f"{report.table(headings, rows)}\n*{conditions}, shared with the client.*\n"
    print(text)
    if options.docs:
        report.fill_in(harness.ROOT / "docs" / "benchmarks.md", "panel", text)


if __name__ == "__main__":
    main()
