"""Builds fuse.c, which counts a process's steps and kills it at a chosen one."""

import os
import subprocess
from pathlib import Path


class Fuse:
    """Kills a process that has `env` at a chosen step."""

    def __init__(self, folder: Path) -> None:
        self.path, library = folder / "fuse", folder / "fuse.so"
        source = Path(__file__).with_name("fuse.c")
        subprocess.run(
            ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True
        )
        self.env = {
            "FUSE": str(self.path),
            "LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }
