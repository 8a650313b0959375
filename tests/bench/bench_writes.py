"""Times online writes, and the queries beside and after them. docs/benchmarks.md has the method."""

import argparse
import math
import shutil
import subprocess
import time
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from statistics import mean, median

import harness
import report
from arguments import Parser
from processes import peak_bytes, processor
from report import say
from rig import TABLE, Rig, remove
from workload import ATTRIBUTES, TOTALS, Answer, Dataset, Question, same_answer, trades_queries

SECTIONS = ["thrift", "http", "changed"]
N_SPARE_RECORDS = 200_000
N_CHECKED = 3  # runs of each query
CHANGED_SHARE = 0.05
N_TURNS = 5
EVERYTHING = Question([], [*TOTALS, "sum(price)", "sum(quantity)"], "day", facets=list(ATTRIBUTES))


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add_list("--sections", SECTIONS)
    parser.add("--seconds", 30, "how long the writers go on")
    parser.add("--writers", 4, "how many at once")
    parser.add("--batch", 5000, "records in each write")
    parser.add("--pause-us", 0, "between the queries beside the writers")
    parser.add("--runs", 21, "timed runs of each query")
    options = parser.parse_args()
    if options.docs and options.sections != SECTIONS:
        parser.error("--docs needs every section")
    return options


@dataclass
class Sent:
    n_records: int
    elapsed_us: int
    slowest_us: int
    n_retries: int


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rig = Rig(options.build.resolve(), options.cache.resolve())
        self.dataset = Dataset("trades", options.records)
        self.queries = trades_queries(options.runs)
        self.checks = [EVERYTHING, *(q for runs in self.queries.values() for q in runs[:N_CHECKED])]
        self.log = self.rig.cache / "upserts.log"
        self.spares = self.rig.cached(f"spare-trades-{N_SPARE_RECORDS}.csv", self.make_spares)

    def make_spares(self, path: Path) -> None:
        options = [f"--records={N_SPARE_RECORDS}", "--seed=2"]
        path.write_bytes(subprocess.check_output([self.rig.tools / "generate", "trades", *options]))

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        path = self.rig.cache / f"{name}.promsel"
        remove(path)
        try:
            yield path
        finally:
            remove(path)

    @contextmanager
    def server(self, name: str = "writes") -> Iterator[harness.Server]:
        """On a copy of the table as it was loaded, which the queries have brought into memory."""
        with self.scratch(name) as copy:
            shutil.copytree(self.rig.data(self.dataset), copy)
            with harness.Server(copy) as server:
                self.rig.answers(server, [q for runs in self.queries.values() for q in runs])
                yield server

    def upsert(self, server: harness.Server, api: str, until: str) -> Sent:
        url = f"http://127.0.0.1:{server.http_port}/v1/tables/{TABLE}/records"
        command = [
            str(self.rig.tools / "upserts"),
            f"--http={url}" if api == "http" else f"--thrift={server.address}",
            f"--table={TABLE}",
            f"--records={self.dataset.n_records}",
            f"--days={self.dataset.n_days}",
            f"--writers={self.options.writers}",
            f"--batch={self.options.batch}",
            f"--log={self.log}",
            until,
        ]
        with self.spares.open("rb") as spares:
            return Sent(*map(int, subprocess.check_output(command, stdin=spares).split()))

    def lines_after_upserts(self) -> Iterator[bytes]:
        tails = [line.split(b",", 2)[2] for line in self.spares.read_bytes().splitlines(True)]
        with self.rig.csv(self.dataset).open("rb") as csv:
            yield next(csv)
            for line, spare in zip(csv, array("I", self.log.read_bytes()), strict=True):
                yield b",".join([*line.split(b",", 2)[:2], tails[spare]]) if spare else line

    def check(self, *answered: list[Answer]) -> None:
        """Against a table that is loaded, in one go, with what the upserts should have left."""
        say("checking the answers")
        with self.scratch("expected") as data:
            load = harness.Cli("--data", data).spawn(
                "load", TABLE, "-", *self.dataset.load_options(),
                stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            )  # fmt: skip
            with load:
                assert load.stdin is not None
                load.stdin.writelines(self.lines_after_upserts())
            assert load.returncode == 0
            with harness.Server(data) as server:
                expected = self.rig.answers(server, self.checks)
        for answers in answered:
            for question, ours, theirs in zip(self.checks, answers, expected, strict=True):
                assert same_answer(ours, theirs, question.metrics), question
        remove(self.log)

    def sustained(self, api: str) -> list[object]:
        say(f"upserting over {api}")
        seconds = self.options.seconds
        mixed = [runs[i] for i in range(N_CHECKED) for runs in self.queries.values()]
        # The client asks everything once before its clock starts, and must end before the writers.
        flags = [f"--seconds={seconds * 0.9}", f"--pause-us={self.options.pause_us}"]
        with self.server() as server, ThreadPoolExecutor() as pool:
            writing = pool.submit(self.upsert, server, api, f"--seconds={seconds}")
            time.sleep(seconds * 0.03)
            ms = sorted(call.ms for call in self.rig.calls(server, mixed, *flags))
            sent = writing.result()
            peak = peak_bytes(server.process.pid)
            answers = self.rig.answers(server, self.checks)
        self.check(answers)
        return [
            {"thrift": "Thrift", "http": "HTTP"}[api],
            round(sent.n_records * 1e6 / sent.elapsed_us),
            sent.slowest_us / 1e3,
            sent.n_retries,
            1000 / (mean(ms) + self.options.pause_us / 1e3),
            *(ms[math.ceil(level * len(ms)) - 1] for level in (0.5, 0.99)),
            report.mebibytes(peak),
        ]

    def compare(self, loaded: harness.Server, other: harness.Server) -> list[list[object]]:
        """Each query's times on both, and their ratio. They take turns, as the machine drifts."""
        rows: list[list[object]] = []
        for runs in self.queries.values():
            turns = [[self.rig.median_ms(s, runs) for s in (loaded, other)] for _ in range(N_TURNS)]
            first, then = (median(times) for times in zip(*turns, strict=True))
            rows.append([first, then, report.times(then / first)])
        return rows

    def changed(self) -> str:
        say(f"changing {CHANGED_SHARE:.0%} of the records")
        with self.server("unchanged") as loaded, self.server() as server:
            self.upsert(server, "thrift", f"--change={round(self.options.records * CHANGED_SHARE)}")
            changed = self.compare(loaded, server)
            before = self.rig.answers(server, self.checks)
            start = time.perf_counter()
            assert server.http("POST", f"/v1/tables/{TABLE}/compact").status == 200
            say(f"compacting took {time.perf_counter() - start:.1f} s")
            compacted = self.compare(loaded, server)
            after = self.rig.answers(server, self.checks)
        self.check(before, after)
        rows = [
            [name, *then, last[-1]]
            for name, then, last in zip(self.queries, changed, compacted, strict=True)
        ]
        share = f"{CHANGED_SHARE:.0%} changed"
        return report.table(["Median ms", "Loaded", share, "Ratio", "Ratio once compacted"], rows)


def main() -> None:
    options = parse_options()
    bench, tables = Bench(options), []
    if rows := [bench.sustained(api) for api in options.sections if api != "changed"]:
        headings = ["Over", "Upserts a second", "Slowest batch ms", "Retries", "Queries a second"]
        tables.append(report.table([*headings, "Median ms", "p99 ms", "Peak MiB"], rows))
        say(f"so far:\n{tables[0]}")
    if "changed" in options.sections:
        tables.append(bench.changed())
    conditions = (
        f"{options.records:,} records; {options.writers} writers of {options.batch:,} records a "
        f"batch for {options.seconds} s; {cpu_count()} cores of {processor()}"
    )
    text = "\n".join([*tables, f"*{conditions}, shared with the clients.*\n"])
    print(text)
    if options.docs:
        report.fill_in(harness.ROOT / "docs" / "benchmarks.md", "writes", text)


if __name__ == "__main__":
    main()
