"""Random queries over random tables get DuckDB's answers, however sharded and on any kernels."""

from functools import cache
from random import Random
from types import SimpleNamespace

import pytest

import harness
from oracle import Oracle, check
from random_queries import random_query
from random_tables import Column, Table, days, random_columns, timestamps

# Records, and queries in a round. On one shard the large table is three blocks of 65,536 and a bit.
SIZES = {"tiny": (9, 30), "by-day": (5000, 60), "by-time": (3000, 50), "large": (200_000, 35)}


def make_table(name, rng, n_records):
    ids = [str(number) for number in rng.sample(range(-5, 3 * n_records), n_records)]
    columns = random_columns(rng, n_records)
    if name == "by-day":
        day = Column("day", "date", days(range(12)), skew=1)
        columns = [Column("id", "integer", ids), day, *columns]
        return Table(columns, partition_by="day", zone="Asia/Kolkata", cluster_by=["kind"])
    if name == "by-time":
        time = Column("time", "timestamp", timestamps(rng, n_records, 5))
        columns = [Column("id", "text", [f"n{number}" for number in ids]), time, *columns]
        return Table(columns, partition_by="time", zone="Europe/Berlin")
    columns = [Column("id", "integer", ids), *columns]
    return Table(columns, keyed=name == "large", cluster_by=["kind", columns[4].name])


@pytest.fixture(scope="module", params=SIZES)
def case(request, seed, rounds, tmp_path_factory):
    """Queries with their answers, load(cli) for their table, and data(shards), which holds it."""
    rng = Random(f"{request.param} {seed}")
    n_records, n_queries = SIZES[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    table = make_table(request.param, rng, n_records)
    path = table.write(folder / "t.csv", rng, table.columns[0].pool)

    def load(cli, *options):
        cli.run("load", "t", path, *options, *table.load_options())

    @cache
    def data(shards):
        directory = folder / f"data-{shards}"
        load(harness.Cli("--data", directory), "--shards", shards)
        return directory

    with Oracle.connect() as database:
        oracle = Oracle(database, "t", table)
        oracle.create(path)
        queries = [random_query(rng, table) for _ in range(n_queries * rounds)]
        answers = [(query.request("t"), oracle.answer(query)) for query in queries]
    return SimpleNamespace(load=load, data=data, answers=answers)


@pytest.mark.parametrize("kernels", harness.KERNEL_FLAGS)
@pytest.mark.parametrize("shards", [1, 7])
def test_answers_agree_with_duckdb(case, serve, shards, kernels):
    if not harness.cpu_supports(kernels):
        pytest.skip(f"this processor cannot run the {kernels} kernels")
    server = serve(data=case.data(shards), env={"PROMSEL_KERNELS": kernels})
    for request, expected in case.answers:
        check(request, server.query(**request), expected)
