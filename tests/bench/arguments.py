"""The command line that the benchmarks share."""

import argparse
from collections.abc import Iterable
from pathlib import Path


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None, has_trades: bool = True) -> None:
        """A benchmark that `has_trades` works on the generated table, and caches it."""
        super().__init__(description=description)
        if has_trades:
            self.add("--records", 10_000_000, "the size of the trades table")
            self.add("--cache", Path("build/bench-cache"), "where tables are kept between runs")
        self.add("--build", Path("build"), "the folder that holds the helper programs")
        self.add_flag("--docs", "put the figures into docs/")

    def add(self, name: str, default: object, text: str) -> None:
        self.add_argument(name, type=type(default), default=default, help=f"{text} ({default})")

    def add_flag(self, name: str, text: str) -> None:
        self.add_argument(name, action="store_true", help=text)

    def add_list(self, name: str, choices: Iterable[str], default: list[str] | None = None) -> None:
        """By default, all the choices."""
        choices = list(choices)
        default = default or choices
        text = f"by default {', '.join(default)}"
        self.add_argument(name, nargs="+", choices=choices, default=default, help=text)
