"""Through a random run of changes, every kept version answers as DuckDB's copy of it does."""

from dataclasses import replace
from random import Random

import pytest

from oracle import Oracle, check
from random_queries import random_query
from random_tables import Column, Table, days, random_column, random_columns

DAYS = days(range(5))
IDS = [str(number) for number in range(1500)]
KEPT_VERSIONS = 8


class Model:
    """Makes each change twice: in promsel, and as a new table in DuckDB."""

    def __init__(self, rng, server, database, folder):
        self.rng, self.server, self.database, self.path = rng, server, database, folder / "t.csv"
        # The oracle knows the widest type of these two; promsel meets it only in a later load.
        whole = [str(rng.randint(-500, 500)) for _ in range(50)]
        widening = [
            Column("price", "decimal(4)", whole, declared=False),
            Column("weight", "double", whole, declared=False),
        ]
        columns = [Column("id", "integer", IDS), Column("day", "date", DAYS), *widening]
        table = Table(columns + random_columns(rng, 1000), partition_by="day", cluster_by=["kind"])
        self.versions = {}
        self.standing = [self.draw_query(table) for _ in range(6)]
        self.n_reused = 0
        self.publish(self.load(table, DAYS, *table.load_options()), table, "FROM batch")

    @property
    def current(self):
        return self.versions[max(self.versions)]

    def kept(self):
        return sorted(self.versions)[-KEPT_VERSIONS:]

    def write_batch(self, table, loaded_days):
        """Returns the sum of its ids."""
        batch = with_pool(table, "day", loaded_days)
        batch.write(self.path, self.rng, self.rng.sample(IDS, self.rng.randint(300, 1000)))
        Oracle(self.database, "batch", table).create(self.path)
        return self.database.sql("SELECT sum(id) FROM batch").fetchall()[0][0]

    def load(self, table, loaded_days, *options):
        expect = f"--expect=sum(id)={self.write_batch(table, loaded_days)}"
        return self.server.cli.json("load", "t", self.path, expect, *options)

    def miss_an_expectation(self):
        total = self.write_batch(self.current.table, DAYS)
        expect = f"--expect=sum(id)={total + 1}"
        refusal = self.server.cli.run("load", "t", self.path, "--append", expect, code=1)
        assert str(total) in refusal.stderr

    def publish(self, change, table, sql):
        relation = f"v{change['version']}"
        self.database.execute(f"CREATE TABLE {relation} AS {sql}")
        assert change["records"] == len(self.database.table(relation))
        self.versions[change["version"]] = Oracle(self.database, relation, table)

    def merge(self, table, identity, *options):
        change = self.load(table, self.rng.sample(DAYS, self.rng.randint(1, 3)), *options)
        before = self.current.relation
        survivors = self.database.sql(f"FROM {before} ANTI JOIN batch USING ({identity})")
        assert change["added"] == len(self.database.table("batch"))
        assert change["removed"] == len(self.database.table(before)) - len(survivors)
        self.publish(change, table, f"{survivors.sql_query()} UNION ALL BY NAME FROM batch")

    def upsert(self, table=None):
        self.merge(table or self.current.table, "day, id", "--append")

    def replace_days(self):
        self.merge(self.current.table, "day", "--force")

    def widen_to_decimal(self):
        scale = self.rng.randint(1, 4)
        prices = [f"{self.rng.uniform(-1e5, 1e5):.{scale}f}" for _ in range(50)]
        self.upsert(with_pool(self.current.table, "price", prices))

    def widen_to_double(self):
        weights = [repr(self.rng.uniform(-500, 500)) for _ in range(50)]
        self.upsert(with_pool(self.current.table, "weight", weights))

    def add_column(self):
        table = self.current.table
        column = random_column(self.rng, f"late_{len(self.versions)}", "text", 20)
        self.upsert(replace(table, columns=[*table.columns, replace(column, presence=0.7)]))

    def held_day(self, oracle):
        held = self.database.sql(f"SELECT DISTINCT day FROM {oracle.relation} ORDER BY day")
        return str(self.rng.choice(held.fetchall())[0])

    def drop_day(self):
        day, before = self.held_day(self.current), self.current
        change = self.server.cli.json("drop", "t", "--partition", day)
        self.publish(change, before.table, f"FROM {before.relation} WHERE day != '{day}'")

    def undo_an_upsert(self):
        before = self.current
        self.upsert()
        self.publish(self.server.cli.json("rollback", "t"), before.table, f"FROM {before.relation}")

    def roll_back(self):
        self.upsert()
        version = self.rng.choice(self.kept()[:-1])
        past = self.versions[version]
        change = self.server.cli.json("rollback", "t", "--to", version)
        self.publish(change, past.table, f"FROM {past.relation}")

    def roll_back_a_day(self):
        before = max(self.versions)
        self.upsert()
        past, now = self.versions[before], self.current
        day = self.held_day(Oracle(self.database, "batch", now.table))
        change = self.server.cli.json("rollback", "t", "--to", before, "--partition", day)
        others = f"FROM {now.relation} WHERE day != '{day}'"
        self.publish(
            change, now.table, f"{others} UNION ALL FROM {past.relation} WHERE day = '{day}'"
        )

    def draw_query(self, table):
        """Which ticks a facet keeps depends on its type, and the oracle knows only the widest."""
        query = random_query(self.rng, table)
        widening = [facet for facet in query.facets if facet.name in ("price", "weight")]
        query.conditions = [c for c in query.conditions if c.column not in widening]
        return query

    def verify(self, n_queries, as_of=None):
        oracle = self.versions[as_of] if as_of else self.current
        fresh = [self.draw_query(oracle.table) for _ in range(n_queries)]
        for query in fresh + self.standing[:n_queries]:
            request = {**query.request("t"), "as_of": as_of}
            answer = oracle.answer(query)
            check(request, self.server.query(**request), answer)
            # No whole response is cached for this, so it is made from partial results.
            reply = self.server.query(**request, explain=True)
            check(request, reply, answer)
            self.n_reused += ", 0 from the cache" not in reply["plan"]

    def take_every_step(self, rounds):
        steps = [self.upsert, self.upsert, self.replace_days, self.replace_days, self.drop_day]
        steps += [self.widen_to_decimal, self.widen_to_double, self.add_column]
        steps += [self.undo_an_upsert, self.roll_back, self.roll_back_a_day]
        steps += [self.miss_an_expectation]
        for step in self.rng.sample(steps, len(steps)):
            print(step.__name__)
            step()
            self.verify(5 * rounds)
            self.verify(3, as_of=self.rng.choice(self.kept()))


def with_pool(table, name, pool):
    columns = [replace(c, pool=pool) if c.name == name else c for c in table.columns]
    return replace(table, columns=columns)


@pytest.mark.parametrize("shards", [1, 7])
def test_every_kept_version_agrees_with_duckdb(serve, seed, rounds, tmp_path, shards):
    rng = Random(f"changes {shards} {seed}")
    server = serve("--shards", shards)
    with Oracle.connect() as database:
        model = Model(rng, server, database, tmp_path)
        model.take_every_step(rounds)
        assert model.n_reused > 25

        server.stop()
        model.server = serve()
        for version in model.kept():
            model.verify(3, as_of=version)
