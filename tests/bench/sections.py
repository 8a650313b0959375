"""The sections of the benchmark. Each returns Markdown, and stops the run at a wrong answer."""

import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from operator import truediv
from statistics import median

import harness
import measure
import workload
from measure import Cold, Load, Queries, Warm, isolated
from peers import PEERS
from processes import peak_bytes
from report import chart, figure, lead_table, mebibytes, say, table, times
from rig import Rig, remove
from workload import Answer, Dataset, Question

KERNEL_NAMES = {"avx512": "AVX-512", "avx2": "AVX2", "portable": "portable"}
PEER_NAMES = [kind.name for kind in PEERS]
SPARSE_SHARE, DISTINCT_SHARE = 10, 5  # these tables have a tenth and a fifth of --records
N_CHECKED = 4  # runs of each query that are checked against the reference, where no peer is timed


def compare(questions: list[Question], ours: list[Answer], theirs: list[Answer], peer: str) -> None:
    for question, a, b in zip(questions, ours, theirs, strict=True):
        if not workload.same_answer(a, b, question.metrics):
            sys.exit(
                f"bench: the answers differ for {question!s:.600}\n"
                f" only promsel: {[row for row in a if row not in b][:3]}\n"
                f" only {peer}: {[row for row in b if row not in a][:3]}"
            )


class Sections:
    def __init__(self, rig: Rig, options: Namespace) -> None:
        self.rig, self.options = rig, options
        self.trades = Dataset("trades", options.records)
        self.all_queries = workload.trades_queries(options.runs)
        self.queries = {name: self.all_queries[name] for name in options.queries}
        self.kernels = [name for name in options.kernels if harness.cpu_supports(name)]
        self.chart: str | None = None

        runs = range(options.runs)
        self.large = replace(self.trades, n_records=options.large_records)
        self.daily = replace(self.trades, n_days=1000)
        self.sparse = Dataset("sparse", options.records // SPARSE_SHARE)
        self.distinct = Dataset("distinct", options.records // DISTINCT_SHARE)
        self.queries_of = {
            self.large: self.queries,
            self.daily: self.queries,
            self.sparse: {"panel": list(map(workload.sparse_query, runs))},
            self.distinct: {
                n: list(map(workload.batch_query(n), runs)) for n in ("seller", "shop")
            },
        }

    def prepare(self) -> None:
        """Makes all that the chosen sections need and do not time."""
        sections = set(self.options.sections)
        self.rig.csv(self.trades)
        if sections - {"load", "scale"}:
            for kind in PEERS:
                self.rig.peer_data(kind, self.trades)
        datasets = {"shapes": [self.sparse, self.daily, self.distinct], "scale": [self.large]}
        for dataset in (d for name in datasets if name in sections for d in datasets[name]):
            self.rig.csv(dataset)
            self.reference(dataset)

    def serve(self, dataset: Dataset, *flags: str, kernels: str | None = None) -> harness.Server:
        environment = {"PROMSEL_KERNELS": kernels or self.kernels[0]}
        return harness.Server(self.rig.data(dataset), *flags, env=environment)

    def race(self, queries: Queries, busy_s: float = 0) -> dict[str, dict[str, Warm]]:
        """The peers' results, by query and then by peer."""
        results = {}
        for kind in PEERS:
            path = self.rig.peer_data(kind, self.trades)
            say(f"timing {kind.name}")
            results[kind.name] = isolated(measure.peer_warm, kind, path, queries, busy_s)
        return {name: {peer: results[peer][name] for peer in results} for name in queries}

    @cached_property
    def peers(self) -> dict[str, dict[str, Warm]]:
        return self.race(self.queries, self.options.seconds * ("busy" in self.options.sections))

    def check(self, server: harness.Server, runs: list[Question], peers: dict[str, Warm]) -> None:
        ours = self.rig.answers(server, runs)
        for name, peer in peers.items():
            compare(runs, ours, peer.answers, name)

    def reference(self, dataset: Dataset) -> dict[str, list[Answer]]:
        queries = {name: runs[:N_CHECKED] for name, runs in self.queries_of[dataset].items()}
        return self.rig.reference(dataset, queries)

    def checked_ms(
        self, server: harness.Server, dataset: Dataset, n_runs: int | None = None
    ) -> dict[str, float]:
        queries = self.queries_of[dataset]
        for name, answers in self.reference(dataset).items():
            runs = queries[name][:N_CHECKED]
            compare(runs, self.rig.answers(server, runs), answers, "DuckDB")
        return {name: self.rig.median_ms(server, runs[:n_runs]) for name, runs in queries.items()}

    @cached_property
    def first_load(self) -> Load:
        return self.rig.load(self.trades)

    def quick(self) -> str:
        rows = []
        for kernels in self.kernels:
            with self.serve(self.trades, kernels=kernels) as server:
                for name, runs in self.queries.items():
                    calls = [c for c in self.rig.calls(server, runs) if runs[c.index].counted]
                    ms, inside = [c.ms for c in calls], [c.server_ms for c in calls]
                    rows.append([name, KERNEL_NAMES[kernels], median(ms), min(ms), median(inside)])
        headings = ["Query", "Kernels", "Median ms", "Least ms", "Median in the server"]
        return table(headings, rows) + "\nThese answers were not checked.\n"

    def load(self) -> str:
        ours = self.first_load
        scratch = self.rig.cache / "plain-import"
        remove(scratch)
        theirs = isolated(measure.import_into_duckdb, scratch, self.rig.warm_csv(self.trades))
        remove(scratch)
        n_records = self.trades.n_records
        rows = [
            [name, load.seconds, mebibytes(load.peak_bytes), load.disk_bytes / n_records]
            for name, load in (
                ("promsel, all indexes built", ours),
                ("DuckDB, plain import", theirs),
            )
        ]
        return (
            table(["Load", "Seconds", "Peak MiB", "Bytes a record on disk"], rows)
            + f"\npromsel takes {times(ours.seconds / theirs.seconds)} DuckDB's time.\n"
        )

    def warm(self) -> str:
        ms = {peer: [self.peers[name][peer].ms for name in self.queries] for peer in PEER_NAMES}
        best = list(map(min, *ms.values()))
        leads = {}
        for kernels in self.kernels:
            with self.serve(self.trades, kernels=kernels) as server:
                for name, runs in self.queries.items():
                    self.check(server, runs, self.peers[name])
                ours = [self.rig.median_ms(server, runs) for runs in self.queries.values()]
            ms[f"promsel {KERNEL_NAMES[kernels]}"] = ours
            leads[f"Lead, {KERNEL_NAMES[kernels]}"] = list(map(truediv, best, ours))
        self.chart = chart(list(self.queries), ms, self.trades.n_records)

        text = lead_table("Milliseconds", list(self.queries), ms, leads)
        if "broad" in self.queries:
            floor = self.rig.read_column_ms(self.trades.n_records)
            broad = list(self.queries).index("broad")
            multiples = " and ".join(
                f"{times(ms[f'promsel {name}'][broad] / floor)} that with {name}"
                for name in map(KERNEL_NAMES.get, self.kernels)
            )
            text += f"\nOnly reading the measure column takes {figure(floor)} ms."
            text += f" `broad` takes {multiples}.\n"
        plans = [[name, *(p.plan for p in peers.values())] for name, peers in self.peers.items()]
        return text + "\n" + table(["Quickest way to ask", *PEER_NAMES], plans)

    def busy(self) -> str:
        rates = {p: [self.peers[n][p].per_second or 0 for n in self.queries] for p in PEER_NAMES}
        best = list(map(max, *rates.values()))
        leads = {}
        for kernels in self.kernels:
            ours = rates[f"promsel {KERNEL_NAMES[kernels]}"] = []
            with self.serve(self.trades, kernels=kernels) as server:
                for name, runs in self.queries.items():
                    self.check(server, runs, self.peers[name])
                    ours.append(self.rig.per_second(server, runs, self.options.seconds))
            leads[f"Lead, {KERNEL_NAMES[kernels]}"] = list(map(truediv, ours, best))
        with self.serve(self.trades) as server:
            latency = self.latency_beside_heavy(server)
        return lead_table("Queries a second", list(self.queries), rates, leads) + "\n" + latency

    def latency_beside_heavy(self, server: harness.Server) -> str:
        seconds = self.options.seconds
        heavy = [run for run in self.all_queries["facets_broad"] if run.counted][:1]

        def small(label: str) -> list[object]:
            flags = [f"--seconds={seconds}", "--pause-us=1000"]
            ms = sorted(c.ms for c in self.rig.calls(server, self.all_queries["typical"], *flags))
            return [label, len(ms), median(ms), ms[len(ms) * 99 // 100], ms[-1]]

        rows = [small("alone")]
        self.rig.calls(server, heavy)  # so that its columns are in memory when it starts
        with ThreadPoolExecutor(1) as pool:
            background = pool.submit(self.rig.calls, server, heavy, f"--seconds={seconds + 2}")
            time.sleep(0.5)
            rows.append(small("while `facets_broad` runs without pause"))
            background.result()
        return table(["`typical`", "Calls", "Median ms", "p99 ms", "Worst ms"], rows)

    def cold(self) -> str:
        needles = self.all_queries["needle"]
        trials = needles[:3]
        colds: dict[str, list[Cold]] = {}
        for kind in PEERS:
            path = self.rig.peer_data(kind, self.trades)
            for needle in trials:
                measure.evict(path)
                colds.setdefault(kind.name, []).append(
                    isolated(measure.peer_cold, kind, path, needle)
                )

        costs = []
        loads = {
            "promsel": self.first_load,
            "promsel without copies": self.rig.load(self.trades, False),
        }
        for label, load in loads.items():
            path = self.rig.data_path(self.trades, copies=label == "promsel")
            colds[label] = [self.rig.cold(path, needle) for needle in trials]
            ours = [cold.answer for cold in colds[label]]
            for peer in PEER_NAMES:
                compare(trials, ours, [cold.answer for cold in colds[peer]], peer)
            with harness.Server(path) as server:
                warm_ms = self.rig.median_ms(server, needles)
            costs.append([label, load.seconds, load.disk_bytes / self.trades.n_records, warm_ms])

        query = {name: median(c.query_bytes for c in runs) for name, runs in colds.items()}
        whole = {k: median(c.open_bytes + c.query_bytes for c in runs) for k, runs in colds.items()}
        if 0 in query.values():
            sys.exit(
                f"bench: a cold query read nothing; put --cache on a disk, not {self.rig.cache}"
            )
        rows = []
        for name, runs in colds.items():
            leads = [times(min(n[p] for p in PEER_NAMES) / n[name]) for n in (query, whole)]
            sizes = [query[name] / 1024, whole[name] / 1024, median(c.query_ms for c in runs)]
            rows.append([name, *sizes, *(leads if name in loads else ["", ""])])
        headings = ["Cold `needle`", "KiB read by the query", "KiB with opening", "Query ms"]
        return (
            table([*headings, "Lead, query", "Lead, with opening"], rows)
            + "\n"
            + table(
                ["What copies cost", "Load seconds", "Bytes a record", "Warm `needle` ms"], costs
            )
        )

    def scale(self) -> str:
        large, queries = self.large, self.queries
        growth = large.n_records / self.trades.n_records
        loads = [self.first_load]
        with self.serve(self.trades) as server:
            small_ms = {name: self.rig.median_ms(server, runs) for name, runs in queries.items()}
        self.reference(large)
        loads.append(self.rig.load(large))
        with self.serve(large) as server:
            large_ms = self.checked_ms(server, large)
            free_peak = peak_bytes(server.process.pid)
        say(f"timing with a cache of {self.options.budget}")
        with self.serve(large, "--cache-memory", self.options.budget) as server:
            tight_ms = self.checked_ms(server, large, N_CHECKED)
            tight_peak = peak_bytes(server.process.pid)
        remove(self.rig.csv(large))  # two minutes to make again, and too large to keep

        def row(label: str, small: float, large: float, tight: object = "") -> list[object]:
            return [label, small, large, times(large / small / growth), tight]

        rows = [
            row("Load, seconds", loads[0].seconds, loads[1].seconds),
            row("Load, CPU seconds", loads[0].cpu_seconds, loads[1].cpu_seconds),
            ["Load, peak MiB", *(mebibytes(load.peak_bytes) for load in loads), "", ""],
            *(row(f"{n}, ms", small_ms[n], large_ms[n], tight_ms[n]) for n in queries),
            ["Server, peak MiB", "", mebibytes(free_peak), "", mebibytes(tight_peak)],
        ]
        sizes = [f"{dataset.n_records:,} records" for dataset in (self.trades, large)]
        budget = f"With `--cache-memory {self.options.budget}`"
        return table(["Scale", *sizes, "Time a record", budget], rows)

    def shape(self, dataset: Dataset) -> tuple[Load, dict[str, float]]:
        self.reference(dataset)
        load = self.rig.load(dataset)
        with self.serve(dataset) as server:
            return load, self.checked_ms(server, dataset)

    def shapes(self) -> str:
        lists = [workload.long_list_query(run) for run in range(5)]
        peers = self.race({"list": lists})["list"]
        loads = {self.trades: self.first_load}
        with self.serve(self.trades) as server:
            self.check(server, lists, peers)
            list_ms = self.rig.median_ms(server, lists)
            usual = {name: self.rig.median_ms(server, q) for name, q in self.all_queries.items()}

        loads[self.sparse], sparse_ms = self.shape(self.sparse)
        loads[self.daily], daily_ms = self.shape(self.daily)
        loads[self.distinct], facet_ms = self.shape(self.distinct)

        cases = [
            (
                "5,000 sparse attributes, ten facets",
                sparse_ms["panel"],
                "`facets`",
                usual["facets"],
            ),
            *((f"1,000 days, `{n}`", ms, "10 days", usual[n]) for n, ms in daily_ms.items()),
            ("A million sellers, 200 matches", facet_ms["seller"], "1,000 shops", facet_ms["shop"]),
            (
                "A list of 10,000 sellers",
                list_ms,
                "the faster peer",
                min(p.ms for p in peers.values()),
            ),
        ]
        load_rows = [
            [str(d), load.seconds, mebibytes(load.peak_bytes), load.disk_bytes / d.n_records]
            for d, load in loads.items()
        ]
        rows = [[*case, times(case[1] / case[3])] for case in cases]
        return (
            table(["Shape", "ms", "Beside", "Its ms", "Ratio"], rows)
            + "\n"
            + table(["Table", "Load seconds", "Peak MiB", "Bytes a record"], load_rows)
        )
