"""kill -9 at any moment of a load leaves the old data or the new, whole, and readers see no other.

Every attempt stamps its records with its own generation, so an answer tells which loads it mixes.
Kills at random moments find races with readers. Kills at each step in turn (see fuse.c) find the
short phases, such as the one between publishing and saying so, that chance would miss.
"""

import shutil
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import pytest

import harness
from fuse import Fuse

N_KILLS = 10
KEPT_VERSIONS = 8
FLAGS = ["--by", "generation", "--by", "day", "--by", "brand", "--metric", "sum(amount)"]


class Loads:
    """Loads of two files in turn, and what the table must hold after each."""

    def __init__(self, rng, write, folder, size):
        self.rng, self.env = rng, {"TMPDIR": str(folder)}
        self.options = ["--key", "id", "--partition-by", "day"]
        self.paths, self.sums = [], []
        for name, n_records in (("even.csv", size), ("odd.csv", size * 11 // 10)):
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
        stamp = f"generation={self.generation}"
        return ["t", self.paths[self.generation % 2], "--set", stamp, *self.options]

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
        time.sleep(self.duration_s * (self.rng.uniform(0, 1.1) if self.n_cut_short else 0.1))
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
    loads = Loads(Random(seed), write, tmp_path, 30_000)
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


class LoadFuse(Fuse):
    def load(self, loads, cli, n_steps, server=None):
        """Runs the latest load, with a kill after `n_steps`. Returns whether it succeeded."""
        self.path.write_bytes(bytes(n_steps))
        loader = harness.Cli(*cli.target, {**loads.env, **(cli.env or {})}).spawn(
            "load", *loads.arguments(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while server is not None and loader.poll() is None:
            if server.process.poll() is not None:
                loader.kill()  # else it would spend seconds calling again
            time.sleep(0.005)
        code = loader.wait(harness.TIMEOUT_S)
        assert code == 0 or (code in (75, -9) and self.path.stat().st_size == 0)
        self.path.unlink()
        return code == 0


@pytest.fixture
def fuse(tmp_path):
    return LoadFuse(tmp_path)


@pytest.fixture
def small_loads(seed, write, tmp_path):
    return Loads(Random(seed), write, tmp_path, 100)


@pytest.fixture
def restore(small_loads, tmp_path, data_dir):
    """restore() resets data_dir to a table with so many versions that the next load expires one."""
    original = tmp_path / "original"
    with harness.Server(original, "--shards", 2) as server:
        for _ in range(KEPT_VERSIONS):
            small_loads.complete(server.cli)
            small_loads.generation += 1

    def reset():
        shutil.rmtree(data_dir, ignore_errors=True)
        shutil.copytree(original, data_dir)

    return reset


@pytest.fixture
def walk(seed, rounds):
    """walk(attempt) calls attempt(n_steps) for ever more steps, until a load beats the kill.

    An attempt returns whether the load succeeded, and whether the table now holds it. Kills must
    have landed both before it was published and after. In a single round, the steps long before it
    are only sampled.
    """
    stride = 3 if rounds == 1 else 1

    def run(attempt):
        first = n_steps = seed % stride
        while (outcome := attempt(n_steps)) == (False, False):
            n_steps += stride
        assert n_steps > first and outcome != (True, False)
        outcomes = []
        while (True, True) not in outcomes:
            outcomes.append(attempt(max(n_steps - 2 * stride, 0) + len(outcomes)))
        assert {(False, True)} <= set(outcomes) <= {(False, False), (False, True), (True, True)}

    return run


def test_killing_a_first_load_at_each_step(cli, data_dir, small_loads, fuse, walk):
    small_loads.options += ["--shards", 2]

    def attempt(n_steps):
        shutil.rmtree(data_dir, ignore_errors=True)
        succeeded = fuse.load(small_loads, harness.Cli(*cli.target, fuse.env), n_steps)
        query = cli.run("query", "t", code=None)
        if query.returncode == 0:
            assert small_loads.read(cli) == small_loads.generation
        else:
            assert "load a file first" in query.stderr
        small_loads.complete(cli)
        return succeeded, query.returncode == 0

    walk(attempt)


def test_killing_a_load_into_a_directory_at_each_step(cli, small_loads, restore, fuse, walk):
    def attempt(n_steps):
        restore()
        succeeded = fuse.load(small_loads, harness.Cli(*cli.target, fuse.env), n_steps)
        held = small_loads.check_outcome(cli, KEPT_VERSIONS - 1, succeeded)
        small_loads.complete(cli)
        return succeeded, held == small_loads.generation

    walk(attempt)


def test_killing_a_load_into_a_server_at_each_step(serve, small_loads, fuse, walk):
    cli = serve("--shards", 2).cli
    small_loads.complete(cli)

    def attempt(n_steps):
        small_loads.generation += 1
        succeeded = fuse.load(small_loads, harness.Cli(*cli.target, fuse.env), n_steps)
        held = small_loads.check_outcome(cli, small_loads.generation - 1, succeeded)
        small_loads.complete(cli)
        return succeeded, held == small_loads.generation

    walk(attempt)


def test_killing_the_server_at_each_step(cli, serve, small_loads, restore, fuse, walk):
    def attempt(n_steps):
        restore()
        server = serve(env=fuse.env)
        succeeded = fuse.load(small_loads, server.cli, n_steps, server)
        server.kill()
        held = small_loads.check_outcome(cli, KEPT_VERSIONS - 1, succeeded)
        small_loads.complete(cli)
        return succeeded, held == small_loads.generation

    walk(attempt)
