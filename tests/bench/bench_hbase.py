"""Times promsel's HBase ports beside HBase. docs/benchmarks.md gives the method."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import hbase
import processes
from arguments import Parser
from hbase_script import (
    BATCH_ROWS,
    FAMILY,
    READ_TABLE,
    SCAN_ROWS,
    WRITE_TABLE,
    Operation,
    Workload,
    batches,
    write_script,
)
from report import fill_in, mebibytes, say, table, times

N_CLIENTS = 8
N_ROUNDS = 3
N_SCANS = 1000
MIXED_CALLS, MIXED_STEP = 1_000_000, 100_000

# Hadoop's usual local files neither flush nor sync when asked to. Raw ones do both, and HBase is
# told to refuse a log that cannot.
HONEST_LOG = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "hbase.unsafe.stream.capability.enforce": "true",
}


@dataclass
class System:
    name: str
    ports: tuple[int, int]
    pids: list[int]
    # How to ask that a write reach the kernel before it is acknowledged, but not the disk.
    unsynced_durability: str
    unsynced_write_to_wal: bool


@dataclass(order=True)
class Rate:
    rows_per_second: float
    client_share: float  # of the machine's cores


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.workload = Workload(options.rows, folder)

    def script(self, name: str, operations: Iterable[Operation]) -> Path:
        path = self.folder / name
        return path if path.exists() else write_script(path, operations)

    def replay(self, port: int, script: Path, rows_each: int = 1, seconds: float = 0) -> Rate:
        command = [self.options.build / "tests" / "bench" / "replay", script, f"--port={port}"]
        before = os.times()
        output = subprocess.check_output(
            [*command, f"--clients={N_CLIENTS}", f"--seconds={seconds}"]
        )
        cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
        n_done, elapsed = map(float, output.split())
        return Rate(n_done * rows_each / elapsed, cpu_seconds / elapsed / n_cores())

    def create(self, system: System, name: bytes, durability: str) -> None:
        """An empty table with default settings, in the place of any of that name."""
        types = self.workload.idl2.ttypes
        table_name = types.TTableName(b"default", name)
        with harness.thrift_client(self.workload.idl2, system.ports[1]) as client:
            if client.tableExists(table_name):
                client.disableTable(table_name)
                client.deleteTable(table_name)
            families = [types.TColumnFamilyDescriptor(FAMILY)]
            level = getattr(types.TDurability, durability)
            client.createTable(types.TTableDescriptor(table_name, families, None, level), None)

    def check_written(self, system: System) -> None:
        keys = self.workload.keys[:: BATCH_ROWS - 1]
        with harness.thrift_client(self.workload.idl2, system.ports[1]) as client:
            rows = client.getMultiple(WRITE_TABLE, list(map(self.workload.idl2.ttypes.TGet, keys)))
        for key, row in zip(keys, rows, strict=True):
            if [cell.value for cell in row.columnValues] != self.workload.rows[key]:
                sys.exit(f"bench: {system.name} does not hold what was put in row {key!r}")

    def time_puts(self, system: System, port: int, script: Path, durability: str) -> Rate:
        """Every round writes every row. The flushes and compactions of one run on into the next."""
        self.create(system, WRITE_TABLE, durability)
        settle(system)
        rounds = [self.replay(port, script, BATCH_ROWS) for _ in range(2 * N_ROUNDS)]
        self.check_written(system)
        return middle(system, script, rounds)

    def time_reads(self, system: System, port: int, script: Path, rows_each: int) -> Rate:
        settle(system)
        seconds = [self.options.warm_up / N_ROUNDS] * N_ROUNDS + [self.options.seconds] * N_ROUNDS
        return middle(system, script, [self.replay(port, script, rows_each, s) for s in seconds])

    def rates(self, system: System) -> dict[str, Rate]:
        load, (port1, port2) = self.workload, system.ports

        def puts(name: str, put: Callable[..., Operation], *args: object) -> Path:
            return self.script(name, (put(keys, *args) for keys in batches(load.keys)))

        def reads(read: Callable[[], Operation], count: int) -> Path:
            return self.script(read.__name__, (read() for _ in range(count)))

        self.create(system, READ_TABLE, system.unsynced_durability)
        self.replay(port2, puts("fill", load.put2, READ_TABLE))
        flag, unsynced = system.unsynced_write_to_wal, system.unsynced_durability
        puts1, puts2 = puts(f"put1-{flag}", load.put1, flag), puts("put2", load.put2)
        return {
            "Puts, log not synced, thrift1": self.time_puts(system, port1, puts1, unsynced),
            "Puts, log not synced, thrift2": self.time_puts(system, port2, puts2, unsynced),
            "Puts, log synced, thrift2": self.time_puts(system, port2, puts2, "FSYNC_WAL"),
            "Gets, thrift1": self.time_reads(system, port1, reads(load.get1, len(load.keys)), 1),
            "Gets, thrift2": self.time_reads(system, port2, reads(load.get2, len(load.keys)), 1),
            "Scans, thrift1": self.time_reads(system, port1, reads(load.scan1, N_SCANS), SCAN_ROWS),
            "Scans, thrift2": self.time_reads(system, port2, reads(load.scan2, N_SCANS), SCAN_ROWS),
        }

    def memory_over_mixed_calls(self, system: System) -> list[int]:
        """Resident bytes at the start and after each step, half of which is to either service."""
        load = self.workload
        self.create(system, WRITE_TABLE, system.unsynced_durability)
        with harness.thrift_client(load.idl1, system.ports[0]) as client:
            try:
                client.getRow(b"missing", b"row", {})
                sys.exit("bench: a missing table could be read")
            except load.idl1.ttypes.IOError as error:
                refusal = error
        tens = range(MIXED_STEP // 2 // 10)
        scripts = [
            self.script("mixed1", (operation for _ in tens for operation in load.mixed1(refusal))),
            self.script("mixed2", (operation for _ in tens for operation in load.mixed2())),
        ]
        sizes = [processes.resident_bytes(system.pids[0])]
        for _ in range(MIXED_CALLS // MIXED_STEP):
            for port, script in zip(system.ports, scripts, strict=True):
                self.replay(port, script)
            sizes.append(processes.resident_bytes(system.pids[0]))
        return sizes


def n_cores() -> int:
    return len(os.sched_getaffinity(0))


def middle(system: System, script: Path, rounds: list[Rate]) -> Rate:
    """The median of the last rounds; the others were to warm up."""
    say(f"{system.name}, {script.name}: " + ", ".join(f"{r.rows_per_second:,.0f}" for r in rounds))
    return sorted(rounds[-N_ROUNDS:])[N_ROUNDS // 2]


def settle(system: System) -> None:
    """Waits until the disk has the scripts, and the system has done its background work."""
    os.sync()
    for _ in range(60):
        before = sum(map(processes.cpu_seconds, system.pids))
        time.sleep(0.5)
        if sum(map(processes.cpu_seconds, system.pids)) - before < 0.05:
            return


def memory(pids: list[int]) -> list[int]:
    return [sum(map(size, pids)) for size in (processes.peak_bytes, processes.resident_bytes)]


def measure(bench: Bench) -> str:
    with hbase.HBase(HONEST_LOG) as peer:
        gateways = [gateway.pid for gateway in peer.gateways]
        theirs = bench.rates(
            System("HBase", peer.ports, [peer.master.pid, *gateways], "SYNC_WAL", True)
        )
        their_memory = memory([peer.master.pid, min(gateways, key=processes.peak_bytes)])
    with harness.Server(bench.folder / "data") as server:
        ports = server.hbase_port, server.hbase2_port
        promsel = System("promsel", ports, [server.process.pid], "ASYNC_WAL", False)
        ours = bench.rates(promsel)
        our_memory = memory(promsel.pids)
        sizes = bench.memory_over_mixed_calls(promsel)

    speeds = [
        [
            name,
            *(round(rate.rows_per_second) for rate in (a, b)),
            times(b.rows_per_second / a.rows_per_second),
            *(f"{rate.client_share:.0%}" for rate in (a, b)),
        ]
        for name, a, b in zip(theirs, theirs.values(), ours.values(), strict=True)
    ]
    memories = [
        [name, mebibytes(a), mebibytes(b), f"{b / a:.0%}"]
        for name, a, b in zip(["Peak", "At the end"], their_memory, our_memory, strict=True)
    ]
    machine = f"{n_cores()} cores of {processes.processor()}"
    steps = [f"{n // 1000:,}" for n in range(0, MIXED_CALLS + 1, MIXED_STEP)]
    return "\n".join(
        [
            table(
                [
                    "Rows a second",
                    "HBase",
                    "promsel",
                    "Lead",
                    "Client's CPU, HBase",
                    "Client's CPU, promsel",
                ],
                speeds,
            ),
            table(["Resident MiB", "HBase", "promsel", "Share"], memories),
            table(
                ["Thousands of mixed calls", *steps],
                [["promsel's resident MiB", *map(mebibytes, sizes)]],
            ),
            f"*{bench.options.rows:,} rows; {machine}; HBase {hbase.version()}.*\n",
        ]
    )


def main() -> None:
    parser = Parser(__doc__, has_trades=False)
    parser.add("--rows", 100_000, "in each table")
    parser.add("--warm-up", 12.0, "seconds before timing a read")
    parser.add("--seconds", 2.0, "of each timed round of reads")
    options = parser.parse_args()
    hbase.class_path()  # makes the folder in which both systems then keep their data
    with TemporaryDirectory(dir=hbase.CACHE) as folder:
        text = measure(Bench(options, Path(folder)))
    print(text)
    if options.docs:
        fill_in(harness.ROOT / "docs" / "benchmarks.md", "hbase", text)


if __name__ == "__main__":
    main()
