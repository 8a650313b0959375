"""Fixtures for the tests that set promsel beside real HBase. See docs/development.md."""

import subprocess
from pathlib import Path

import pytest

import harness
import hbase

SOURCES = sorted(Path(__file__).with_name("java").glob("*.java"))


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="picks the random calls")
    parser.addoption("--calls", type=int, default=100_000, help="how many are compared")
    parser.addoption("--round", type=int, help="play only this round, as a failure names it")
    parser.addoption("--hbase", metavar="PORT1,PORT2", help="use one that hbase.py is running")


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    """Returns the command line that runs a class of java/. Compiling is also their lint."""
    classes, jars = tmp_path_factory.mktemp("classes"), hbase.class_path()
    # The two checks left out are of HBase's jars, not of our sources.
    checks = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none"]
    subprocess.run(["javac", *checks, "-cp", jars, "-d", classes, *SOURCES], check=True)
    return lambda *args: ["java", *hbase.JVM_FLAGS, "-cp", f"{classes}:{jars}", *map(str, args)]


@pytest.fixture(scope="session")
def hbase_ports(pytestconfig):
    """Those of thrift1 and thrift2."""
    if running := pytestconfig.getoption("hbase"):
        yield tuple(map(int, running.split(",")))
    else:
        with hbase.HBase(hbase.PREDICTABLE) as started:
            yield started.ports


@pytest.fixture
def server(tmp_path):
    with harness.Server(tmp_path / "data") as started:
        yield started
