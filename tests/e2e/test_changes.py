"""Changes that meet each other: repeats, overlapping loads and rollbacks of one partition."""

import subprocess
import time
from contextlib import contextmanager

import pytest

import harness

TOTAL = ("--metric", "sum(amount)")


def load(cli, text, *options, **expectations):
    return cli.run("load", "t", "-", *options, stdin=text, **expectations)


def test_a_partition_rolls_back_past_changes_to_others(cli):
    for row in ("1,10", "1,200", "1,3000", "2,5"):
        load(cli, f"day,amount\n{row}\n", "--partition-by", "day")
    for total in (205, 15):
        cli.run("rollback", "t", "--partition", 1)
        assert cli.rows("t", *TOTAL) == [[total]]
    for partition in (1, 9):
        refusal = cli.run("rollback", "t", "--partition", partition, code=1)
        assert f"no kept version has an earlier state of partition {partition}" in refusal.stderr


def test_a_dropped_partition_is_restored(cli):
    for row in ("1,10", "2,200"):
        load(cli, f"day,amount\n{row}\n", "--partition-by", "day")
    cli.run("drop", "t", "--partition", 2)
    load(cli, "day,amount\n3,5\n")
    cli.run("rollback", "t", "--partition", 2)
    assert cli.rows("t", *TOTAL) == [[215]]


def test_an_append_read_anew_is_neither_skipped_nor_doubled(cli):
    load(cli, "name,amount\na,1\n")
    late = "name,amount\nb,2\nc,n.v.\n"
    load(cli, late, "--append", "--max-rejects", 1)
    assert "roll that back" in load(cli, late, "--append", "--null", "n.v.", code=1).stderr
    cli.run("rollback", "t")
    load(cli, late, "--append", "--null", "n.v.")
    assert cli.rows("t", "--metric", "count", *TOTAL) == [[3, 3]]


def test_a_keyed_append_read_anew_adds_what_was_rejected(cli):
    load(cli, "name,amount\na,1\n", "--key", "name")
    late = "name,amount\nb,2\nc,n.v.\n"
    load(cli, late, "--append", "--max-rejects", 1)
    load(cli, late, "--append", "--null", "n.v.")
    assert cli.rows("t", "--metric", "count", *TOTAL) == [[3, 3]]


@contextmanager
def overtaken_append(server, tmp_path, code):
    """Begins an append, and gives it its rows only after the body has changed the table."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    options = ("--append", "--temp-dir", scratch)
    with server.cli.spawn("load", "t", "-", *options, stdin=subprocess.PIPE) as loader:
        deadline = time.monotonic() + harness.TIMEOUT_S
        while not any(scratch.iterdir()):  # its workspace is made once it has a ticket
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield
        loader.communicate(b"name,amount\nlate,100\n", timeout=harness.TIMEOUT_S)
    assert loader.returncode == code


def test_an_overtaken_load_keeps_what_the_table_learned(server, tmp_path):
    load(server.cli, "name,amount\na,1\n")
    with overtaken_append(server, tmp_path, code=0):
        load(server.cli, "name,amount\nb,-999\n", "--append", "--null=-999")
    load(server.cli, "name,amount\nc,-999\n", "--append")
    assert server.cli.rows("t", "--metric", "count", *TOTAL) == [[4, 101]]


def test_an_overtaken_load_does_not_undo_a_rollback(server, tmp_path):
    load(server.cli, "name,amount\na,1\n")
    load(server.cli, "name,amount,junk\nb,0.1234567890123,x\n", "--append")
    with overtaken_append(server, tmp_path, code=75):
        server.cli.run("rollback", "t")
    assert server.cli.json("records", "t")["columns"] == ["name", "amount"]


def test_an_overtaken_load_does_not_revive_a_dropped_table(server, tmp_path):
    load(server.cli, "name,amount\na,1\n")
    with overtaken_append(server, tmp_path, code=75):
        server.cli.run("drop", "t")
    assert server.cli.json("tables")["tables"] == []


@pytest.mark.parametrize("zone", ["UTC+8", "GMT-3", "CET-1CEST,M3.5.0,M10.5.0/3", "../UTC"])
def test_a_zone_that_could_be_misread_is_refused(cli, zone):
    refusal = load(cli, "at,amount\n2025-01-01 23:30,1\n", "--timezone", zone, code=None)
    assert refusal.returncode != 0
    assert "+08:00" in refusal.stderr
