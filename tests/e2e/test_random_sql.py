"""Random SQL over random tables gets DuckDB's answers, from one server and from three nodes.

PROMSEL_SQL_STATEMENTS sets how many statements there are over the flat tables. The other counts
are in proportion.
"""

import csv
import os
from random import Random
from types import SimpleNamespace

import pytest

import harness
import nested_orders
import sql_oracle
import sql_terms
from cluster_rig import Cluster
from oracle import Oracle
from random_nested_sql import NestedStatements
from random_sql import Source, Statements
from random_tables import Column, Table, days, random_columns, timestamps

N_STATEMENTS = int(os.environ.get("PROMSEL_SQL_STATEMENTS", "600"))
# Records, and the share of the statements. "large" has more than a block in a shard.
SIZES = {"daily": (2500, 35), "timed": (1200, 30), "plain": (250, 25), "few": (9, 10)}
N_ORDERS = 240
if N_STATEMENTS >= 5000:
    SIZES["large"] = (220_000, 1)


def make_source(name, rng):
    n_records = SIZES[name][0]
    ids = [str(number) for number in rng.sample(range(-5, 3 * n_records), n_records)]
    columns = [
        Column("id", "integer", ids),
        Column("day", "date", days(range(12)), skew=1),
        Column("at_time", "timestamp", timestamps(rng, min(n_records, 3000), 5)),
        Column("quantity", "integer", [str(n) for n in range(-2, 12)], presence=0.9),
        Column("rate", "decimal(3)", [f"{rng.uniform(-2, 9):.3f}" for _ in range(30)], 1, 0.8),
        Column("weight", "double", [repr(rng.randint(-40, 200) / 10) for _ in range(60)], 0, 0.8),
        *random_columns(rng, n_records),
    ]
    layouts = {
        "daily": {"partition_by": "day", "zone": "Asia/Kolkata", "cluster_by": ["kind"]},
        "timed": {"partition_by": "at_time", "zone": "Europe/Berlin"},
        "few": {"keyed": False, "zone": "Europe/Berlin"},
    }
    return Source(name, Table(columns, **layouts.get(name, {})), n_records)


class History:
    """Fills a table by a load, an append and online writes, and DuckDB's copy of it alike."""

    def __init__(self, source, rng, database, folder):
        self.name, self.table = source.name, source.table
        self.rng, self.database, self.folder = rng, database, folder
        self.commands = []
        ids = self.table.columns[0].pool
        first, second = len(ids) * 7 // 10, len(ids) - min(len(ids) // 10 + 1, 200)
        self.read(self.name, self.add(ids[:first], "load", *self.table.load_options()))
        self.merge(self.add(ids[first:second], "load", "--append"))
        self.merge(self.add(ids[second:], "write"))
        if self.table.keyed:
            self.change(rng.sample(ids, 40), rng.sample(ids, 20))

    def add(self, ids, command, *options):
        path = self.table.write(
            self.folder / f"{self.name}-{len(self.commands)}.csv", self.rng, ids
        )
        self.commands.append((command, self.name, path, *options))
        return path

    def read(self, relation, path):
        """With the types that promsel has, where Oracle's are wider."""
        Oracle(self.database, "raw", self.table).create(path)
        casts = [
            f"timezone('UTC', {c.theirs}) AS {c.theirs}"
            if c.kind == "timestamp"
            else f"{sql_terms.respell_type(c).theirs} AS {c.theirs}"
            for c in Source(relation, self.table, 0).columns()
        ]
        self.database.execute(
            f"CREATE OR REPLACE TABLE {relation} AS SELECT {', '.join(casts)} FROM raw"
        )

    def merge(self, path):
        self.read("added", path)
        self.database.execute(f"INSERT INTO {self.name} FROM added")

    def change(self, updated, deleted):
        where = f"WHERE id IN ({', '.join(updated)})"
        self.database.execute(f"UPDATE {self.name} SET quantity = NULL, rate = 1.5 {where}")
        key = ["id", *filter(None, [self.table.partition_by])]
        rows = self.database.sql(f"SELECT {', '.join(key)} FROM {self.name} {where}").fetchall()
        path = self.folder / f"{self.name}-updates.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [[*key, "quantity", "rate"], *([*r, "NULL", 1.5] for r in rows)]
            )
        self.commands.append(("write", self.name, path, "--mode", "update"))
        self.commands.append(("delete", f"{self.name}{{id=[{', '.join(deleted)}]}}"))
        self.database.execute(f"DELETE FROM {self.name} WHERE id IN ({', '.join(deleted)})")


@pytest.fixture(scope="module")
def flat(seed, tmp_path_factory):
    """The commands that fill the tables, statements with their answers, and filters' thirds."""
    rng, folder = Random(f"sql {seed}"), tmp_path_factory.mktemp("flat")
    sources = [make_source(name, rng) for name in SIZES]

    def statements(count):
        for source in rng.choices(sources, [share for _, share in SIZES.values()], k=count):
            yield Statements(rng, source, [source, *sources[:4]])

    with sql_oracle.connect() as database:
        database.execute("SET timezone = 'UTC'")
        commands = [c for s in sources for c in History(s, rng, database, folder).commands]
        cases = [sql_oracle.Case(s.draw(), database, rng) for s in statements(N_STATEMENTS)]
    thirds = [s.thirds() for s in statements(N_STATEMENTS // 4)]
    return SimpleNamespace(commands=commands, cases=cases, thirds=thirds)


@pytest.fixture(scope="module")
def nested(seed, tmp_path_factory):
    """The same for orders, which a load, an append and a write bring. Each replaces a few."""
    rng, folder = Random(f"nested sql {seed}"), tmp_path_factory.mktemp("nested")
    root, records, commands = nested_orders.order(N_ORDERS), {}, []
    batches = [
        (range(150), "load", "--key", "id"),
        (range(140, 210), "load", "--append"),
        ([*range(0, 210, 15), *range(210, N_ORDERS)], "write"),
    ]
    for number, (ids, command, *options) in enumerate(batches):
        lines, path = nested_orders.draw_records(rng, root, ids), folder / f"{number}.jsonl"
        path.write_text("".join(lines))
        records.update(zip(ids, lines, strict=True))
        commands.append((command, "orders", path, *options))
    (folder / "all.jsonl").write_text("".join(records.values()))
    with sql_oracle.connect() as database:
        record = nested_orders.unfold(database, root, folder / "all.jsonl")
        source = NestedStatements(rng, record, N_ORDERS)
        cases = [sql_oracle.Case(source.draw(), database, rng) for _ in range(N_STATEMENTS // 4)]
    thirds = [source.thirds() for _ in range(N_STATEMENTS // 4)]
    return SimpleNamespace(commands=commands, cases=cases, thirds=thirds)


@pytest.fixture(scope="module", params=["flat", "nested"])
def tables(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def one_node(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("server") / "data", "--shards", 2) as server:
        yield [server]


@pytest.fixture(scope="module")
def three_nodes(tmp_path_factory):
    """With one replica, so that writes need no Kafka."""
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=3, shards=5, replicas=1) as cluster:
        yield cluster.up


def test_most_statements_have_something_to_compare(tables):
    sql_oracle.assert_substantial(tables.cases)


@pytest.mark.parametrize("where", ["one_node", "three_nodes"])
def test_statements_agree_with_duckdb_and_thirds_add_up(tables, where, request):
    servers = request.getfixturevalue(where)
    for command in tables.commands:
        servers[0].cli.run(*command)
    sql_oracle.check(tables.cases, servers)
    sql_oracle.check_thirds(tables.thirds, servers)
