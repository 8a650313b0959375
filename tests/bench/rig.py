"""The programs under test, and the cache of tables that they work on."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import harness
import measure
from peers import Peer
from processes import bytes_read
from report import say
from workload import Answer, Dataset, Question

TABLE = "t"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@dataclass
class Call:
    index: int
    ms: float
    server_ms: float


class Rig:
    def __init__(self, build: Path, cache: Path) -> None:
        self.tools = build / "tests" / "bench"
        self.cache = cache
        cache.mkdir(parents=True, exist_ok=True)

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """What `make` leaves at a path, made only once. An interrupted attempt does not count."""
        path, partial = self.cache / name, self.cache / f"partial-{name}"
        if not path.exists():
            say(f"making {path}")
            remove(partial)
            make(partial)
            partial.rename(path)
        return path

    def csv(self, dataset: Dataset) -> Path:
        def generate(path: Path) -> None:
            sizes = [f"--records={dataset.n_records}", f"--days={dataset.n_days}"]
            with path.open("wb") as file:
                subprocess.run(
                    [self.tools / "generate", dataset.table, *sizes], stdout=file, check=True
                )
                os.fsync(file)

        return self.cached(f"{dataset}.csv", generate)

    def warm_csv(self, dataset: Dataset) -> Path:
        """So that no load is timed from the disk while its rival's is from the page cache."""
        path = self.csv(dataset)
        if path.stat().st_size < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2:
            subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)
        return path

    def peer_data(self, kind: type[Peer], dataset: Dataset) -> Path:
        def build(path: Path) -> None:
            measure.isolated(measure.build_peer, kind, path, self.csv(dataset))

        return self.cached(f"{dataset}.{kind.name.lower()}", build)

    def reference(self, dataset: Dataset, queries: measure.Queries) -> dict[str, list[Answer]]:
        def compute(path: Path) -> None:
            csv = self.csv(dataset)
            answers = measure.isolated(measure.reference_answers, dataset.table, csv, queries)
            path.write_bytes(pickle.dumps(answers))

        path = self.cached(f"{dataset}-{zlib.crc32(repr(queries).encode()):08x}.answers", compute)
        answers: dict[str, list[Answer]] = pickle.loads(path.read_bytes())
        return answers

    def load(self, dataset: Dataset, copies: bool = True) -> measure.Load:
        """Loads `dataset` anew, into data()."""
        csv = self.warm_csv(dataset)
        options = dataset.load_options() if copies else self.without_copies(dataset)
        loads = []

        def run(path: Path) -> None:
            arguments = harness.command_line(["load", TABLE, csv, "--data", path, *options])
            start = time.perf_counter()
            with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as loader:
                _, status, usage = os.wait4(loader.pid, 0)
            seconds = time.perf_counter() - start
            if status != 0:
                sys.exit(f"bench: loading {csv} failed")
            sizes = usage.ru_maxrss * 1024, measure.disk_bytes(path)
            loads.append(measure.Load(seconds, *sizes, usage.ru_utime + usage.ru_stime))

        path = self.data_path(dataset, copies)
        remove(path)
        self.cached(path.name, run)
        return loads[0]

    def without_copies(self, dataset: Dataset) -> list[str]:
        """Options that load the same table, but with no narrow pair holding its own measures."""
        sample = self.csv(Dataset(dataset.table, 100_000))
        path = self.cache / "no-copies.json"
        options = ["--data", self.cache / "nothing", "--dry-run", *dataset.load_options()]
        schema = harness.run("load", TABLE, sample, *options).json()
        for column in schema["columns"]:
            if column["role"] == "attribute":
                column["pairs"] = "no-copies"
        path.write_text(json.dumps(schema))
        return ["--schema", str(path)]

    def data_path(self, dataset: Dataset, copies: bool = True) -> Path:
        return self.cache / f"{dataset}{'' if copies else '-no-copies'}.promsel"

    def data(self, dataset: Dataset) -> Path:
        if not self.data_path(dataset).exists():
            self.load(dataset)
        return self.data_path(dataset)

    def client(self, server: harness.Server, questions: list[Question], *options: str) -> list[str]:
        requests = "".join(json.dumps(question.request(TABLE)) + "\n" for question in questions)
        arguments = [str(self.tools / "client"), server.address, *options]
        return subprocess.check_output(arguments, input=requests, text=True).splitlines()

    def answers(self, server: harness.Server, questions: list[Question]) -> list[Answer]:
        replies = map(harness.parse_json, self.client(server, questions, "--answers"))
        return [q.answer(reply) for q, reply in zip(questions, replies, strict=True)]

    def calls(self, server: harness.Server, questions: list[Question], *options: str) -> list[Call]:
        lines = (map(int, line.split()) for line in self.client(server, questions, *options))
        return [Call(index, ns / 1e6, us / 1e3) for index, ns, us in lines]

    def median_ms(self, server: harness.Server, questions: list[Question]) -> float:
        return measure.counted_median(questions, [c.ms for c in self.calls(server, questions)])

    def per_second(
        self, server: harness.Server, questions: list[Question], seconds: float
    ) -> float:
        """From clients that never pause, so each one's time is the sum of its calls."""
        flags = [f"--clients={measure.N_CLIENTS}", f"--seconds={seconds}"]
        return measure.N_CLIENTS * 1000 / mean(c.ms for c in self.calls(server, questions, *flags))

    @staticmethod
    def cold(data: Path, question: Question) -> measure.Cold:
        """The first query of a new server. It goes by HTTP, since the client would ask twice."""
        measure.evict(data)
        with harness.Server(data) as server:
            opened = bytes_read(server.process.pid)
            start = time.perf_counter()
            reply = server.query(**question.request(TABLE))
            ms = (time.perf_counter() - start) * 1000
            n_bytes = bytes_read(server.process.pid) - opened
        return measure.Cold(question.answer(reply), opened, n_bytes, ms)

    def read_column_ms(self, n_records: int) -> float:
        passes = subprocess.check_output([self.tools / "read-column", str(n_records)])
        return median(map(int, passes.split())) / 1e6
