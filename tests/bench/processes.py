"""What Linux tells of a process, and of the processor."""

import ctypes
import os
import re
import time
from pathlib import Path


def process_counter(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert found is not None
    return int(found[1])


def bytes_read(pid: int) -> int:
    """From the disk, read-ahead included."""
    return process_counter(pid, "io", "read_bytes")


def peak_bytes(pid: int) -> int:
    return 1024 * process_counter(pid, "status", "VmHWM")


def resident_bytes(pid: int) -> int:
    return 1024 * process_counter(pid, "status", "VmRSS")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cpu_ns(pid: int) -> int:
    """Of all its threads, past and present, without the rounding to ticks of cpu_seconds()."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime_ns(clock.value)


def processor() -> str:
    fields = dict(re.findall(r"(?m)^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    make = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields.get('model name')} ({make})"
