"""Runs one server under reads, writes, loads and bad requests, and checks every answer.

It fails on a wrong answer, on an unexpected error, or if the server grows after the warm-up.
"""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import harness
import processes
from soak_cells import CellClient
from soak_clients import Client, Site
from soak_mistakes import CarelessClient
from soak_model import Timeline
from soak_tables import Changer, Reader

N_READERS = 3
MIB = 1 << 20
# Small budgets and short leases, so that all which may rightly grow is full within the warm-up.
SERVER_OPTIONS = [
    "--cache-memory=3MiB", "--result-cache=1MiB", "--write-memory=1MiB",
    "--scanner-lease=20s", "--load-lease=20s",
]  # fmt: skip


class Usage(NamedTuple):
    memory_mib: float
    data_files: float  # open ones, which come and go with the kept versions
    descriptors: float  # all the others
    threads: float

    def __str__(self) -> str:
        return "{:.1f} MiB, {:.0f} data files, {:.0f} descriptors, {:.0f} threads".format(*self)


# How far the median of the last quarter may lie above that of the second. The first is the warm-up.
ALLOWED_GROWTH = Usage(memory_mib=8, data_files=100, descriptors=5, threads=3)
LEAST_JUDGED_MINUTES = 10  # the allocators' caches in each thread take some minutes to fill


def usage_of(pid: int) -> Usage:
    targets = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(descriptor.readlink())
    n_data_files = sum(target.suffix == ".sst" for target in targets)
    return Usage(
        processes.resident_bytes(pid) / MIB,
        n_data_files,
        len(targets) - n_data_files,
        processes.process_counter(pid, "status", "Threads"),
    )


def median_of(samples: list[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*samples, strict=True)))


def report_growth(samples: list[Usage]) -> bool:
    """Prints each quarter's medians, and returns whether they are flat."""
    n = len(samples)
    quarters = [median_of(samples[n * i // 4 : n * (i + 1) // 4]) for i in range(4)]
    print(f"\n{'':12}{'warm-up':>9}{'second':>9}{'third':>9}{'last':>9}{'growth':>9}{'allowed':>9}")
    is_flat = True
    for name, allowed, *medians in zip(Usage._fields, ALLOWED_GROWTH, *quarters, strict=True):
        growth = medians[3] - medians[1]
        is_flat &= growth <= allowed
        print(f"{name:12}" + "".join(f"{figure:9.1f}" for figure in (*medians, growth, allowed)))
    return is_flat


def make_clients(server: harness.Server, folder: Path, seed: int) -> list[Client]:
    """One table of each kind is never dropped, lest the drop hide what a table leaks."""
    idls = [
        harness.generate_thrift_client(Path(tempfile.mkdtemp(dir=folder)), name)
        for name in ("promsel", "hbase1", "hbase2")
    ]
    site = Site(server, *idls)
    lasting, passing = Timeline("lasting", N_READERS), Timeline("passing", N_READERS)
    return [
        Changer(site, lasting, f"{seed} lasting", drops=False),
        Changer(site, passing, f"{seed} passing", drops=True),
        *(Reader(site, [lasting, passing], f"{seed} reader {i}") for i in range(N_READERS)),
        CellClient(site, b"lasting_cells", f"{seed} lasting cells", drops=False),
        CellClient(site, b"passing_cells", f"{seed} passing cells", drops=True),
        CarelessClient(site, lasting.table, f"{seed} careless"),
    ]


def keep_busy(client: Client, is_ending: threading.Event) -> None:
    with client.connections:
        due_s = time.monotonic()
        while not is_ending.wait(due_s - time.monotonic()):
            due_s = time.monotonic() + client.pause_s
            client.take_step()


def soak(clients: list[Client], pid: int, minutes: float) -> list[Usage]:
    """Returns a sample of each second, or raises what has stopped a client."""
    samples: list[Usage] = []
    is_ending = threading.Event()
    with ThreadPoolExecutor(len(clients)) as pool:
        threads = [pool.submit(keep_busy, client, is_ending) for client in clients]
        try:
            start_s = time.monotonic()
            for second in range(1, round(minutes * 60) + 1):
                if wait(threads, start_s + second - time.monotonic(), FIRST_EXCEPTION).done:
                    break
                samples.append(usage_of(pid))
                if second % 60 == 0:
                    print(f"minute {second // 60}: {median_of(samples[-60:])}", flush=True)
        finally:
            is_ending.set()
    for thread in threads:
        thread.result()
    return samples


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="20 by default")
    parser.add_argument(
        "--seed", type=int, default=1, help="of the data and of each client's steps"
    )
    parser.add_argument("serve", nargs="*", help="after --, more options for `promsel serve`")
    options = parser.parse_args()
    if options.minutes < 0.1:
        parser.error("--minutes must be at least 0.1")
    return options


def main() -> None:
    options = parse_options()
    os.environ.update(G_DEBUG="fatal-criticals", no_proxy="127.0.0.1")
    with (
        tempfile.TemporaryDirectory(prefix="promsel-soak-") as folder,
        harness.Server(Path(folder, "data"), *SERVER_OPTIONS, *options.serve) as server,
    ):
        clients, pid = make_clients(server, Path(folder), options.seed), server.process.pid
        samples = soak(clients, pid, options.minutes)
        server_s, clients_s = processes.cpu_seconds(pid), sum(os.times()[:4])
        server.cli.run("verify")
    taken = sum((client.taken for client in clients), Counter[str]())
    print(f"\n{taken.total():,} steps, none wrong:", *(f"{s}={n}" for s, n in taken.most_common()))
    print(f"Cores used: {server_s / len(samples):.2f} by the server, ", end="")
    print(f"{clients_s / len(samples):.2f} by its clients")
    is_flat = report_growth(samples)
    if options.minutes < LEAST_JUDGED_MINUTES:
        print(f"Growth is not judged in under {LEAST_JUDGED_MINUTES} minutes")
    elif not is_flat:
        sys.exit("soak: the server grew by more than is allowed")


if __name__ == "__main__":
    main()
