"""Measures a cluster on this machine: its traffic, its nodes' work, its latency and a refill."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from os import cpu_count
from pathlib import Path
from statistics import median, median_low
from tempfile import TemporaryDirectory

import harness
import report
import workload
from arguments import Parser
from cluster_rig import Cluster, Member
from processes import cpu_ns, processor
from proxy import Proxy
from report import say
from rig import TABLE, Rig
from workload import Dataset, Question

SECTIONS = ["traffic", "work", "latency", "refill"]
N_NODES = 4
N_TURNS = 5


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add_list("--sections", SECTIONS)
    parser.add("--shards", 4, "of every cluster")
    parser.add("--seconds", 0.5, f"the length of each of {N_TURNS} timings in the section work")
    parser.add("--runs", 21, "filters for each query")
    return parser.parse_args()


def traffic_requests() -> dict[str, dict[str, object]]:
    (broad,) = (question for question in workload.trades_queries(1)["broad"] if question.counted)

    def request(*metrics: str, by: str | None = None) -> dict[str, object]:
        question = replace(broad, metrics=list(metrics), by=by, limit=10 if by else None)
        return question.request(TABLE)

    requests = {"totals": broad.request(TABLE)}
    for column in ("brand", "seller", "buyer_id"):
        top = request("sum(amount)", by=column)
        requests[f"top 10 of {column}"] = top
        requests[f"top 10 of {column}, no_total"] = {**top, "no_total": True}
    for metric in ("count_distinct(buyer_id)", "median(amount)"):
        requests[metric] = request(metric)
    return requests


def bytes_between_members(
    coordinator: Member, proxies: list[Proxy], request: dict[str, object]
) -> int:
    counts = []
    for _ in range(N_TURNS):
        before = sum(proxy.n_bytes for proxy in proxies)
        coordinator.query(None, **request)
        counts.append(sum(proxy.n_bytes for proxy in proxies) - before)
    return median_low(counts)


class Bench:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self.stack = options, stack
        self.rig = Rig(options.build.resolve(), options.cache.resolve())
        self.dataset = Dataset("trades", options.records)
        self.queries = workload.trades_queries(options.runs)

    @contextmanager
    def cluster(self, n_nodes: int, replicas: int = 1) -> Iterator[Cluster]:
        settings = {"shards": self.options.shards, "replicas": replicas, "lease": "5s"}
        with (
            TemporaryDirectory(dir=self.rig.cache) as folder,
            Cluster(Path(folder), n_nodes, (), None, **settings) as cluster,
        ):
            yield cluster

    def load(self, member: Member, dataset: Dataset) -> None:
        say(f"loading {dataset}")
        member.cli.run("load", TABLE, self.rig.csv(dataset), *dataset.load_options())

    @cached_property
    def single(self) -> harness.Server:
        return self.stack.enter_context(harness.Server(self.rig.data(self.dataset)))

    @cached_property
    def clusters(self) -> list[Cluster]:
        """Of one node and of four, each with a coordinator "c". They answer as one server does."""
        clusters = [self.stack.enter_context(self.cluster(n)) for n in (1, N_NODES)]
        for cluster in clusters:
            cluster.add(role="coordinator", name="c").wait_until_healthy()
            self.load(cluster["c"], self.dataset)
            for name, questions in self.queries.items():
                answers = (self.rig.answers(s, questions) for s in (cluster["c"], self.single))
                if not all(map(workload.same_answer, *answers, [q.metrics for q in questions])):
                    sys.exit(f"bench: a cluster and a single server disagree on {name}")
        return clusters

    def traffic(self) -> str:
        """Proxies before every member's node port count what is sent and received."""
        requests = traffic_requests()
        sizes = [self.options.records * tenths // 10 for tenths in (1, 2, 5, 10)]
        columns = []
        with self.cluster(0) as cluster:
            proxies = [cluster.add_behind_proxy("node")[1] for _ in range(N_NODES)]
            coordinator, proxy = cluster.add_behind_proxy("coordinator")
            proxies.append(proxy)
            cluster.settle()
            for size in sizes:
                self.load(coordinator, Dataset("trades", size))
                n_matches = coordinator.query(None, **requests["totals"])["rows"][0][0]
                counts = [bytes_between_members(coordinator, proxies, r) for r in requests.values()]
                columns.append([n_matches, *counts])
                coordinator.cli.run("drop", TABLE)
        headings = [f"Bytes between a coordinator and {N_NODES} nodes", *(f"{n:,}" for n in sizes)]
        return report.table(
            headings, zip(["*records that match*", *requests], *columns, strict=True)
        )

    def cpu_ms(
        self, cluster: Cluster, entry: str, questions: list[Question]
    ) -> tuple[float, float]:
        """For each query through the member `entry`: the busiest node's time, and that of "c"."""
        seconds = f"--seconds={self.options.seconds}"
        before = {member.name: cpu_ns(member.process.pid) for member in cluster.up}
        n_calls = len(questions) + len(self.rig.calls(cluster[entry], questions, seconds))
        ms = {m.name: (cpu_ns(m.process.pid) - before[m.name]) / n_calls / 1e6 for m in cluster.up}
        coordinator_ms = ms.pop("c")
        return max(ms.values()), coordinator_ms

    def work(self) -> str:
        """The kernel's count of each process's time, on all threads and with its idle chores."""
        apart, within = [], []
        for name, runs in self.queries.items():
            questions = [question for question in runs if question.counted]
            cases = [(cluster, entry) for entry in ("c", "n1") for cluster in self.clusters]
            turns = [[self.cpu_ms(*case, questions) for case in cases] for _ in range(N_TURNS)]
            (one, one_c), (four, four_c), (one_n, _), (four_n, _) = (
                map(median, zip(*case, strict=True)) for case in zip(*turns, strict=True)
            )
            apart.append([name, one, four, report.times(one / four), one_c, four_c])
            within.append([name, one_n, four_n, report.times(one_n / four_n)])
        nodes = ["1 node", f"Busiest of {N_NODES}", "Fall"]
        coordinator = ["Coordinator, 1 node", f"Coordinator, {N_NODES} nodes"]
        tables = [
            report.table(["CPU ms, with a coordinator apart", *nodes, *coordinator], apart),
            report.table(["CPU ms, with a node coordinating", *nodes], within),
        ]
        return "\n".join(tables)

    def latency(self) -> str:
        one, four = self.clusters
        servers = {
            "Single server": self.single,
            "1 node": one["n1"],
            "1 node and a coordinator": one["c"],
            f"{N_NODES} nodes": four["n1"],
            f"{N_NODES} nodes and a coordinator": four["c"],
        }
        rows = [
            [name, *(self.rig.median_ms(server, questions) for server in servers.values())]
            for name, questions in self.queries.items()
        ]
        return report.table(["Milliseconds", *servers], rows)

    def refill(self) -> str:
        """From starting a node on an empty directory until /healthz says that it serves."""
        with self.cluster(2, replicas=2) as cluster:
            self.load(cluster["n1"], self.dataset)
            node, timings = cluster["n2"], []
            for _ in range(3):
                node.stop()
                node.wipe()
                start = time.perf_counter()
                node.restart()
                node.wait_until_healthy()
                timings.append(time.perf_counter() - start)
            size = sum(path.stat().st_size for path in node.segment_files()) / 2**20
        row = ["A wiped node, from one peer", size, median(timings), size / median(timings)]
        return report.table(["Refill", "MiB", "Seconds", "MiB a second"], [row])


def main() -> None:
    options = parse_options()
    machine = f"every process on the same {cpu_count()} cores of {processor()}"
    conditions = f"*{options.records:,} records in {options.shards} shards; {machine}.*\n"
    with ExitStack() as stack:
        bench = Bench(options, stack)
        for name in (section for section in SECTIONS if section in options.sections):
            say(f"section {name}")
            text = f"{getattr(bench, name)()}\n{conditions}"
            print(f"## {name}\n\n{text}", flush=True)
            if options.docs:
                report.fill_in(harness.ROOT / "docs" / "benchmarks.md", f"cluster {name}", text)


if __name__ == "__main__":
    main()
