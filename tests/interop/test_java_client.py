"""HBase's own Java client, unmodified, sees in promsel what it sees in HBase."""

import subprocess

import pytest


@pytest.fixture(scope="module")
def seen_in_hbase(java, hbase_ports):
    return subprocess.check_output(java("Application", hbase_ports[1], "socket"), text=True)


# Not framed: over frames the client misreads descriptors, whoever serves them.
@pytest.mark.parametrize("transport", ["socket", "compact", "http"])
def test_thrift_connection(java, server, seen_in_hbase, transport):
    seen = subprocess.check_output(java("Application", server.hbase2_port, transport), text=True)
    assert seen.splitlines() == seen_in_hbase.splitlines()
    known = {"rows: 250", "paid: 84", "shipped 0: true", "shipped 1: false", "counter: 42"}
    assert {*known, "wide columns: 10000"} <= set(seen.splitlines())
