"""Builds fuse.c, which counts a process's steps and kills it at a chosen one."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Fuse:
    """Kills a process that has `env` at a chosen step, or fails its disk."""

    def __init__(self, folder: Path) -> None:
        self.path, library = folder / "fuse", folder / "fuse.so"
        self.fault = folder / "fault"
        source = Path(__file__).with_name("fuse.c")
        subprocess.run(
            ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True
        )
        self.env = {
            "FUSE": str(self.path),
            "FAULT": str(self.fault),
            "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    @contextmanager
    def failing(self, call: str, code: int, part: object) -> Iterator[None]:
        """Meanwhile `read`, `write` or `sync` fails with errno `code` where a path has `part`."""
        self.fault.write_text(f"{call} {code} {part}")
        try:
            yield
        finally:
            self.fault.unlink()
