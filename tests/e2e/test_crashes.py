"""kill -9 at any moment of a load leaves the old data or the new, whole, and readers see no other.

Every attempt stamps its records with its own generation, so an answer tells which loads it mixes.
"""

import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import pytest

import harness

N_KILLS = 10
FLAGS = ["--by", "generation", "--by", "day", "--by", "brand", "--metric", "sum(amount)"]


class Loads:
    """Loads of two files in turn, and what the table must hold after each."""

    def __init__(self, rng, write, folder):
        self.rng, self.env = rng, {"TMPDIR": str(folder)}
        self.paths, self.sums = [], []
        for name, n_records in (("even.csv", 30_000), ("odd.csv", 33_000)):
            rows = [
                (f"2025-11-0{rng.randint(1, 4)}", f"b{rng.randrange(5)}", rng.randrange(1000))
                for _ in range(n_records)
            ]
            lines = (f"{i},{day},{brand},{amount}\n" for i, (day, brand, amount) in enumerate(rows))
            self.paths.append(write(name, "id,day,brand,amount\n" + "".join(lines)))
            self.sums.append(Counter())
            for day, brand, amount in rows:
                self.sums[-1][day, brand] += amount
        self.generation = self.n_cut_short = 0
        self.duration_s = 0

    def arguments(self):
        options = ["--key", "id", "--partition-by", "day", "--set", f"generation={self.generation}"]
        return ["t", self.paths[self.generation % 2], *options]

    def read(self, cli):
        """The generation in the table, which must be all of one load and nothing else."""
        rows = cli.rows('t{brand=~"b.*", amount>=0}', *FLAGS)
        (generation,) = {int(row[0]) for row in rows}
        assert {(day, brand): total for _, day, brand, total in rows} == self.sums[generation % 2]
        return generation

    def complete(self, cli):
        """Runs the latest attempt again, as a scheduler would, to its end."""
        start = time.monotonic()
        cli.run("load", *self.arguments(), env=self.env)
        self.duration_s = time.monotonic() - start
        assert self.read(cli) == self.generation

    def interrupt(self, cli, kill):
        """Starts the next load and calls kill(loader) in it. Returns whether it succeeded."""
        self.generation += 1
        loader = harness.Cli(*cli.target, self.env).spawn(
            "load", *self.arguments(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        # The first kill is early. Later ones follow the load's end, where it stores and publishes.
        time.sleep(self.duration_s * (self.rng.uniform(0.5, 1.1) if self.n_cut_short else 0.1))
        kill(loader)
        code = loader.wait(harness.TIMEOUT_S)
        assert code in (0, 75, -9)
        self.n_cut_short += code != 0
        self.duration_s *= 0.9 if code == 0 else 1.15
        return code == 0

    def check_outcome(self, cli, before, succeeded):
        now = self.read(cli)
        assert now == self.generation or (not succeeded and now == before)
        return now


@pytest.fixture
def loads(seed, write, tmp_path):
    loads = Loads(Random(seed), write, tmp_path)
    yield loads
    assert loads.n_cut_short > 0


@contextmanager
def polling(loads, cli):
    """Reads throughout the block: every answer is whole, and none is older than the one before."""
    done = threading.Event()

    def poll():
        seen = [loads.read(cli)]
        while not done.is_set():
            seen.append(loads.read(cli))
        return seen

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(poll)
        try:
            yield
        finally:
            done.set()
        assert reader.result() == sorted(reader.result())


def test_killing_a_load_into_a_directory(cli, loads):
    loads.complete(cli)
    generation = 0
    with polling(loads, cli):
        for _ in range(N_KILLS):
            succeeded = loads.interrupt(cli, subprocess.Popen.kill)
            generation = loads.check_outcome(cli, generation, succeeded)
        loads.complete(cli)


def test_killing_the_first_load_into_a_directory(loads, tmp_path):
    loads.complete(harness.Cli("--data", tmp_path / "rehearsal"))
    for attempt in range(N_KILLS // 2):
        cli = harness.Cli("--data", tmp_path / f"attempt-{attempt}")
        loads.duration_s *= 0.7  # on to the moments when the directory is being made
        succeeded = loads.interrupt(cli, subprocess.Popen.kill)
        if succeeded or cli.run("query", "t", code=None).returncode == 0:
            assert loads.read(cli) == loads.generation
        loads.complete(cli)


def test_killing_a_load_into_a_server(server, loads):
    loads.complete(server.cli)
    with polling(loads, server.cli):
        for _ in range(N_KILLS):
            # A dead loader's last call may still be running, so only a success fixes the outcome.
            if loads.interrupt(server.cli, subprocess.Popen.kill):
                assert loads.read(server.cli) == loads.generation
        loads.generation += 1
        loads.complete(server.cli)


def test_killing_the_server_during_a_load(cli, serve, loads):
    server = serve()
    loads.complete(server.cli)
    generation = 0
    with polling(loads, cli):
        for _ in range(N_KILLS):
            succeeded = loads.interrupt(server.cli, lambda _, victim=server: victim.kill())
            server = serve()
            generation = loads.check_outcome(server.cli, generation, succeeded)
        loads.complete(server.cli)
