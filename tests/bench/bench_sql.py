"""Times the workload in SQL beside its selectors. docs/benchmarks.md has the method."""

import argparse
from contextlib import closing
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import harness
import measure
import report
from arguments import Parser
from peers import N_THREADS, DuckDB, Source, Statement
from processes import processor
from report import say
from rig import Rig
from sections import compare
from workload import Answer, Dataset, Question, trades_queries

BAND = "CASE WHEN price < 50 THEN 'low' WHEN price < 500 THEN 'middle' ELSE 'high' END"
METRICS = {"count": "count(*)", "count_distinct(buyer_id)": "count(DISTINCT buyer_id)"}


def parse_options() -> argparse.Namespace:
    parser = Parser(__doc__)
    parser.add("--runs", 21, "timed runs of each query in a turn")
    parser.add("--turns", 20, "how often those are repeated")
    return parser.parse_args()


@dataclass
class SqlQuestion(Question):
    """Asked in SQL, where `by` and `metrics` may be expressions."""

    def select(self, source: Source) -> str:
        metrics = [METRICS.get(metric, metric) for metric in self.metrics]
        sql = f"SELECT {', '.join([*filter(None, [self.by]), *metrics])} FROM {source.table}"
        if self.conditions:
            sql += f" WHERE {' AND '.join(map(source.predicate, self.conditions))}"
        if self.by:
            sql += " GROUP BY 1" + (f" ORDER BY 2 DESC, 1 LIMIT {self.limit}" if self.limit else "")
        return sql

    def panel(self, source: Source) -> str:
        """The totals, then a part for each facet, without the facet's own condition."""
        parts = [source.select(self, "''", "''")]
        for name in self.facets:
            parts.append(f"{source.select(self, repr(name), name, without=name)} GROUP BY {name}")
        return " UNION ALL ".join(parts)

    def request(self, table: str) -> dict[str, Any]:
        source = Source(table, METRICS)
        return {"sql": self.panel(source) if self.facets else self.select(source), "no_cache": True}

    def answer(self, reply: Any) -> Answer:
        blanks = () if self.facets else ("",) if self.by else ("", "")
        return sorted((*blanks, *row) for row in reply["rows"])


def in_sql(question: Question) -> SqlQuestion:
    return SqlQuestion(*(getattr(question, field.name) for field in fields(question)))


def expression_queries(broad: list[Question]) -> dict[str, list[Question]]:
    """What no selector can ask, over every record and under the broad filter."""
    shapes = {"product": (["count", "sum(price * quantity)"], None)}
    grouped = {"case": (["count", "sum(amount)"], BAND)}
    return {
        name + "_broad" * is_filtered: [
            SqlQuestion(q.conditions * is_filtered, metrics, by, counted=q.counted) for q in broad
        ]
        for name, (metrics, by) in {**shapes, **grouped}.items()
        for is_filtered in (False, True)
    }


def time_duckdb(path: Path, queries: measure.Queries) -> dict[str, tuple[list[Answer], float]]:
    """Its answers, and its median time on whichever copy of the table is quicker."""
    results = {}
    with closing(DuckDB(path)) as peer:
        sources = peer.sources(is_warm=True).values()
        for name, runs in queries.items():
            medians = []
            for source in sources:
                statements = [[Statement(in_sql(q).select(source))] for q in runs]
                rows = [measure.ask(peer, statement)[0] for statement in statements]
                ms = [measure.ask(peer, statement)[1] for statement in statements]
                medians.append(measure.counted_median(runs, ms))
            answers = [q.answer({"rows": r}) for q, r in zip(runs, rows, strict=True)]
            results[name] = answers, min(medians)
    return results


def race(rig: Rig, server: harness.Server, runs: list[Question], n_turns: int) -> list[float]:
    """The median times as a selector and in SQL, which take turns, as the machine drifts."""
    statements: list[Question] = list(map(in_sql, runs))
    compare(runs, rig.answers(server, statements), rig.answers(server, runs), "the selector")
    ms: dict[type, list[float]] = {Question: [], SqlQuestion: []}
    for turn in range(n_turns):
        mixed = statements + runs if turn % 2 else runs + statements
        for call in rig.calls(server, mixed):
            if mixed[call.index].counted:
                ms[type(mixed[call.index])].append(call.ms)
    return list(map(median, ms.values()))


def ratio_table(headings: list[str], pairs: dict[str, list[float]]) -> str:
    """Each query's two times, and the second over the first."""
    means = [geometric_mean(column) for column in zip(*pairs.values(), strict=True)]
    rows = [
        [n, a, b, report.times(b / a)] for n, (a, b) in {**pairs, "Geometric mean": means}.items()
    ]
    return report.table(["Median ms", *headings], rows)


def main() -> None:
    options = parse_options()
    rig = Rig(options.build.resolve(), options.cache.resolve())
    dataset, queries = Dataset("trades", options.records), trades_queries(options.runs)
    expressions = expression_queries(queries["broad"])
    path = rig.peer_data(DuckDB, dataset)
    say("timing DuckDB")
    theirs = measure.isolated(time_duckdb, path, expressions)
    with harness.Server(rig.data(dataset)) as server:
        say("timing promsel")
        forms = {name: race(rig, server, runs, options.turns) for name, runs in queries.items()}
        engines = {}
        for name, runs in expressions.items():
            answers, ms = theirs[name]
            compare(runs, rig.answers(server, runs), answers, "DuckDB")
            engines[name] = [rig.median_ms(server, runs), ms]
    tables = [
        ratio_table(["Selector", "SQL", "Ratio"], forms),
        ratio_table(["promsel", "DuckDB", "Lead"], engines),
    ]
    conditions = f"{options.records:,} records; {N_THREADS} cores of {processor()}"
    text = "\n".join([*tables, f"*{conditions}; DuckDB {version('duckdb')}.*\n"])
    print(text)
    if options.docs:
        report.fill_in(harness.ROOT / "docs" / "benchmarks.md", "sql", text)


if __name__ == "__main__":
    main()
