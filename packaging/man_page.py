"""Prints the man page: TEMPLATE, with the --help of every command in place of @COMMANDS@.

Usage: man_page.py PROGRAM TEMPLATE
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha", "…": "..."}
)


def roff(line: str) -> str:
    """The line as text that can be copied into a shell, and is never taken for a request."""
    return r"\&" + line.translate(ESCAPES)


def columns(lines: list[str]) -> list[list[str]]:
    return [re.split(r" {2,}", line.strip(), maxsplit=1) for line in lines]


def options(lines: list[str]) -> Iterator[str]:
    for option, meaning in columns(lines):
        name, equals, value = option.partition("=")
        if "--help" not in name:
            yield from (".TP", rf"\fB{roff(name)}\fR{equals}\fI{roff(value)}\fR", roff(meaning))


def prose(lines: list[str]) -> Iterator[str]:
    """Indented lines are examples or tables, and keep their layout."""
    yield ".PP"
    for line in lines:
        yield from (".EX", roff(line), ".EE") if line.startswith(" ") else (roff(line),)


def read_help(program: str, command: list[str]) -> list[list[str]]:
    """Its paragraphs, each as lines."""
    text = subprocess.check_output([program, *command, "--help"], encoding="utf-8")
    return [paragraph.splitlines() for paragraph in text.strip().split("\n\n")]


def subcommands(program: str, command: list[str], paragraphs: list[list[str]]) -> Iterator[str]:
    for heading, *lines in paragraphs:
        if heading == "Commands:":
            for line in lines:
                yield from section(program, [*command, line.split()[0]])


def section(program: str, command: list[str]) -> Iterator[str]:
    usage, *paragraphs = read_help(program, command)
    yield ".SS " + roff(usage[1].strip())
    for heading, *lines in paragraphs:
        if heading == "Options:":
            yield from options(lines)
        elif heading != "Commands:":
            yield from prose([heading, *lines])
    yield from subcommands(program, command, paragraphs)


def index(paragraphs: list[list[str]]) -> Iterator[str]:
    for heading, *lines in paragraphs:
        if heading == "Commands:":
            yield ".PD 0"
            for name, meaning in columns(lines):
                yield from (".TP 14", rf"\fB{roff(name)}\fR", roff(meaning))
            yield ".PD"


def main(program: str, template: str) -> None:
    overview = read_help(program, [])
    commands = "\n".join([*index(overview), *subcommands(program, [], overview)])
    page = Path(template).read_text(encoding="utf-8").replace("@COMMANDS@", commands)
    sys.stdout.buffer.write(page.replace(".EE\n.EX\n", "").encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
