"""DuckDB and ClickHouse: their tuned tables, and the ways to put a question to each in SQL.

Each is imported only when it is opened, in a process of its own; see measure.isolated().
"""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from workload import ATTRIBUTES, Answer, Condition, Question

N_THREADS = len(os.sched_getaffinity(0))


class Statement(NamedTuple):
    sql: str
    is_long: bool = False  # it may return thousands of rows


# One way to ask: the statements whose rows, taken together, are the question's Answer.
Plan = Callable[[Question], list[Statement]]


def values_of(attribute: str) -> str:
    return ", ".join(f"'{attribute}_{rank}'" for rank in range(ATTRIBUTES[attribute][0]))


class Source:
    """Writes SQL over one table, in a dialect whose `metrics` differ from promsel's spelling."""

    def __init__(self, table: str, metrics: dict[str, str], settings: str = "") -> None:
        self.table, self.metrics, self.settings = table, metrics, settings

    def predicate(self, condition: Condition) -> str:
        literals = ", ".join(map(repr, condition.values))
        if len(condition.values) > 1:
            return f"{condition.column} IN ({literals})"
        return f"{condition.column} {condition.op} {literals}"

    def select(self, question: Question, part: str, value: str, without: str = "") -> str:
        metrics = ", ".join(self.metrics.get(metric, metric) for metric in question.metrics)
        tests = [self.predicate(c) for c in question.conditions if c.column != without]
        return f"SELECT {part} AS part, {value} AS label, {metrics} FROM {self.table} WHERE " + (
            " AND ".join(tests)
        )

    def rows(self, question: Question) -> str:
        if question.by is None:
            return self.select(question, "''", "''")
        sql = self.select(question, "''", f"CAST({question.by} AS VARCHAR)")
        top = f" ORDER BY 3 DESC, 2 LIMIT {question.limit}" if question.limit else ""
        return f"{sql} GROUP BY {question.by}{top}"

    def facet(self, question: Question, name: str) -> str:
        sql = self.select(question, f"'{name}'", f"CAST({name} AS VARCHAR)", without=name)
        return f"{sql} GROUP BY {name}"

    def one_each(self, question: Question) -> list[str]:
        return [self.rows(question), *(self.facet(question, name) for name in question.facets)]

    def union(self, question: Question) -> list[str]:
        return [" UNION ALL ".join(self.one_each(question))]

    def grouping_sets(self, question: Question) -> list[str]:
        """One pass for the facets that share the filter, and one for each that is ticked."""
        ticked = [c.column for c in question.conditions if c.column in question.facets]
        names = [name for name in question.facets if name not in ticked]

        def case(result: str) -> str:
            arms = " ".join(f"WHEN GROUPING({n}) = 0 THEN {result.format(n)}" for n in names)
            return f"CASE {arms} ELSE '' END"

        sql = self.select(question, case("'{}'"), case("CAST({} AS VARCHAR)"))
        sql += f" GROUP BY GROUPING SETS ((), {', '.join(f'({name})' for name in names)})"
        return [" UNION ALL ".join([sql, *(self.facet(question, name) for name in ticked)])]

    def plans(self, question: Question) -> dict[str, Plan]:
        def as_plan(way: Callable[[Question], list[str]]) -> Plan:
            return lambda q: [Statement(sql + self.settings, bool(q.facets)) for sql in way(q)]

        ways = [self.one_each, self.union, self.grouping_sets] if question.facets else [self.union]
        return {way.__name__: as_plan(way) for way in ways}


class DuckSource(Source):
    def predicate(self, condition: Condition) -> str:
        if len(condition.values) < 100:
            return super().predicate(condition)
        # DuckDB takes minutes to bind thousands of literals to a large ENUM.
        values = ",".join(map(str, condition.values))
        return f"{condition.column}::VARCHAR IN (SELECT unnest(string_split('{values}', ',')))"


class Peer(ABC):
    """A connection to the database at `path`, for one thread."""

    name: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def build(self, csv: Path) -> None: ...

    @abstractmethod
    def sources(self, is_warm: bool) -> dict[str, Source]:
        """The copies and settings worth trying. If not `is_warm`, nothing may be read ahead."""

    @abstractmethod
    def run(self, sql: str, is_long: bool = False) -> Any:
        """The whole result, in the form that is quickest to get."""

    @abstractmethod
    def decode(self, result: Any) -> Answer: ...

    @abstractmethod
    def close(self) -> None: ...


class DuckDB(Peer):
    name = "DuckDB"
    METRICS: ClassVar = {
        "count": "count(*)",
        "count_distinct(buyer_id)": "count(DISTINCT buyer_id)",
        "median(amount)": "median(amount::DOUBLE)",  # of decimals, it would drop half a cent
    }

    def __init__(self, path: Path) -> None:
        import duckdb

        super().__init__(path)
        path.mkdir(exist_ok=True)
        self.connection = duckdb.connect(path / "data.duckdb", config={"threads": N_THREADS})
        self.connection.execute("SET enable_progress_bar = false")

    def import_plainly(self, csv: Path, options: str = "") -> None:
        self.connection.execute(f"CREATE TABLE t AS FROM read_csv(?{options})", [str(csv)])
        self.connection.execute("CHECKPOINT")

    def import_trades(self, csv: Path) -> None:
        """Into memory, unsorted."""
        self.connection.execute("ATTACH ':memory:' AS unsorted; USE unsorted")
        for name in ATTRIBUTES:
            self.connection.execute(f"CREATE TYPE {name}_type AS ENUM ({values_of(name)})")
        self.connection.execute(
            "CREATE TABLE t (trade_id INTEGER, day DATE, "
            + "".join(f"{name} {name}_type, " for name in ATTRIBUTES)
            + "buyer_id INTEGER, quantity TINYINT, price DECIMAL(9, 2), amount DECIMAL(9, 2))"
        )
        self.connection.execute(f"COPY t FROM {str(csv)!r} (HEADER)")

    def build(self, csv: Path) -> None:
        self.import_trades(csv)
        self.connection.execute("CREATE TABLE data.main.t AS FROM t ORDER BY day, category")
        self.connection.execute("CHECKPOINT data")

    def sources(self, is_warm: bool) -> dict[str, Source]:
        sources: dict[str, Source] = {"stored": DuckSource("t", self.METRICS)}
        if is_warm:
            self.connection.execute("ATTACH ':memory:' AS ram; CREATE TABLE ram.t AS FROM t")
            sources["in memory"] = DuckSource("ram.t", self.METRICS)
        return sources

    def run(self, sql: str, is_long: bool = False) -> Any:
        if is_long:
            return self.connection.sql(sql).to_arrow_table()
        return self.connection.execute(sql).fetchall()

    def decode(self, result: Any) -> Answer:
        if isinstance(result, list):
            return result
        return list(zip(*(column.to_pylist() for column in result.columns), strict=True))

    def close(self) -> None:
        self.connection.close()


class Reference(DuckDB):
    """Any of the tables, for checking answers where no peer is timed."""

    def read(self, table: str, csv: Path) -> None:
        if table == "trades":
            self.import_trades(csv)
        else:
            self.import_plainly(csv, ", types = {'amount': 'DECIMAL(18, 2)'}")

    def answer(self, question: Question) -> Answer:
        specs = [name for name in question.facets if name.startswith("spec_")]
        columns = [f"nullif(regexp_extract(specs, '{s}:(v.)', 1), '') AS {s}" for s in specs]
        table = f"(SELECT {', '.join(['*', *columns])} FROM t)"
        source = Source(table, self.METRICS)
        statements = (source.grouping_sets if question.facets else source.union)(question)
        rows = [row for sql in statements for row in self.decode(self.run(sql))]
        return sorted(row for row in rows if row[1] is not None)


class ClickHouse(Peer):
    name = "ClickHouse"
    METRICS: ClassVar = {
        "count": "count()",
        "stddev(amount)": "stddevSamp(toFloat64(amount))",
        "count_distinct(buyer_id)": "uniqExact(buyer_id)",
        "median(amount)": "quantileExactInclusive(0.5)(toFloat64(amount))",
    }
    SETTINGS = (
        f"max_threads = {N_THREADS}, use_query_cache = 0, use_query_condition_cache = 0,"
        " output_format_json_quote_64bit_integers = 0, max_query_size = 10000000"
    )

    def __init__(self, path: Path) -> None:
        import chdb

        super().__init__(path)
        self.connection = chdb.connect(str(path))
        self.run(f"SET {self.SETTINGS}")

    def build(self, csv: Path) -> None:
        def column(name: str) -> str:
            kind = "LowCardinality(String)" if name == "seller" else f"Enum({values_of(name)})"
            return f"{name} {kind}, "

        self.run("CREATE DATABASE bench")
        self.run(
            f"CREATE TABLE bench.t (trade_id UInt32, day Date, {''.join(map(column, ATTRIBUTES))}"
            "buyer_id UInt32, quantity UInt8, price Decimal32(2), amount Decimal32(2)) "
            "ENGINE = MergeTree ORDER BY (day, category) SETTINGS old_parts_lifetime = 0, "
            "cleanup_delay_period = 1, max_cleanup_delay_period = 1"
        )
        self.run(f"INSERT INTO bench.t FROM INFILE {str(csv)!r} FORMAT CSVWithNames")
        self.run("OPTIMIZE TABLE bench.t FINAL")
        # Else a later process would open the merged-away parts, and delete them while it is timed.
        while self.decode(self.run("SELECT name FROM system.parts WHERE NOT active")):
            time.sleep(1)

    def sources(self, is_warm: bool) -> dict[str, Source]:
        settings = {"stored": ""}
        if is_warm:
            cached = " SETTINGS use_uncompressed_cache = 1, merge_tree_max_rows_to_use_cache = 1e12"
            cached += ", merge_tree_max_bytes_to_use_cache = 1e12"
            settings["block cache"] = cached
            settings["block cache, no PREWHERE"] = cached + ", optimize_move_to_prewhere = 0"
        return {name: Source("bench.t", self.METRICS, text) for name, text in settings.items()}

    def run(self, sql: str, is_long: bool = False) -> Any:
        return self.connection.query(sql, "JSONCompactEachRow")

    def decode(self, result: Any) -> Answer:
        lines = result.bytes().splitlines()
        return [tuple(json.loads(line, parse_float=Decimal)) for line in lines]

    def close(self) -> None:
        self.connection.close()


PEERS: list[type[Peer]] = [DuckDB, ClickHouse]
