"""Measurements of the peers, each taken in a new process, and the means of taking any."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

from peers import DuckDB, Peer, Plan, Reference, Statement
from processes import bytes_read, peak_bytes
from workload import Answer, Question

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Queries = dict[str, list[Question]]
N_CLIENTS = 8


@dataclass
class Load:
    seconds: float
    peak_bytes: int
    disk_bytes: int
    cpu_seconds: float = 0


@dataclass
class Cold:
    answer: Answer
    open_bytes: int
    query_bytes: int
    query_ms: float


@dataclass
class Warm:
    answers: list[Answer]
    plan: str
    ms: float
    per_second: float | None  # with N_CLIENTS


def isolated(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Calls `function` in a new process, so that no peer's threads or memory outlive its turn."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]


def disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder))


def evict(folder: Path) -> None:
    """Drops the files in `folder`, and no others, from the page cache."""
    for path in files_in(folder):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def counted_median(questions: list[Question], figures: Iterable[float]) -> float:
    return median(x for question, x in zip(questions, figures, strict=True) if question.counted)


def build_peer(kind: type[Peer], path: Path, csv: Path) -> None:
    with closing(kind(path)) as peer:
        peer.build(csv)


def import_into_duckdb(path: Path, csv: Path) -> Load:
    with closing(DuckDB(path)) as peer:
        start = time.perf_counter()
        peer.import_plainly(csv)
        seconds = time.perf_counter() - start
    return Load(seconds, peak_bytes(os.getpid()), disk_bytes(path))


def reference_answers(table: str, csv: Path, queries: Queries) -> dict[str, list[Answer]]:
    with TemporaryDirectory(dir=csv.parent) as folder, closing(Reference(Path(folder))) as peer:
        peer.read(table, csv)
        return {name: list(map(peer.answer, questions)) for name, questions in queries.items()}


def ask(peer: Peer, statements: list[Statement]) -> tuple[Answer, float]:
    start = time.perf_counter()
    results = [peer.run(*statement) for statement in statements]
    ms = (time.perf_counter() - start) * 1000
    return sorted(row for result in results for row in peer.decode(result)), ms


def peer_throughput(peer: Peer, runs: list[list[Statement]], seconds: float) -> float:
    def client(first: int, connection: Peer) -> float:
        start, n_answered = time.perf_counter(), 0
        with closing(connection):
            for statements in islice(cycle(runs), first, None):
                for statement in statements:
                    connection.run(*statement)
                n_answered += 1
                if time.perf_counter() - start > seconds:
                    break
            return n_answered / (time.perf_counter() - start)

    connections = [type(peer)(peer.path) for _ in range(N_CLIENTS)]
    with ThreadPoolExecutor(N_CLIENTS) as pool:
        return sum(pool.map(client, range(N_CLIENTS), connections))


def peer_warm(kind: type[Peer], path: Path, queries: Queries, busy_s: float) -> dict[str, Warm]:
    """Tries every plan for each query, and times the quickest; for `busy_s`, from many clients."""

    def trial(plan: Plan, questions: list[Question]) -> float:
        return min(ask(peer, plan(q))[1] for q in [q for q in questions if q.counted][:1] * 4)

    results = {}
    with closing(kind(path)) as peer:
        sources = peer.sources(is_warm=True)
        for name, questions in queries.items():
            plans = {
                where + f", {way.replace('_', ' ')}" * bool(questions[0].facets): plan
                for where, source in sources.items()
                for way, plan in source.plans(questions[0]).items()
            }
            _, best = min((trial(plan, questions), label) for label, plan in plans.items())
            runs = [plans[best](question) for question in questions]
            answers = [ask(peer, statements)[0] for statements in runs]
            ms = counted_median(questions, [ask(peer, statements)[1] for statements in runs])
            per_second = peer_throughput(peer, runs, busy_s) if busy_s else None
            results[name] = Warm(answers, best, ms, per_second)
    return results


def peer_cold(kind: type[Peer], path: Path, question: Question) -> Cold:
    start = bytes_read(os.getpid())
    with closing(kind(path)) as peer:
        (source,) = peer.sources(is_warm=False).values()
        (plan,) = source.plans(question).values()
        opened = bytes_read(os.getpid())
        answer, ms = ask(peer, plan(question))
        return Cold(answer, opened - start, bytes_read(os.getpid()) - opened, ms)
