"""promsel import-hbase reads real HBase, through each of its services."""

import struct
import uuid
from contextlib import ExitStack
from decimal import Decimal

import pytest

import harness
from import_rig import AWKWARD_FAMILIES, Proxy, Tables, assert_same_settings, awkward_cells

SERVICES = pytest.mark.parametrize("service", [0, 1], ids=["thrift1", "thrift2"])


@pytest.fixture(scope="module")
def client_code(tmp_path_factory):
    return harness.generate_thrift_client(tmp_path_factory.mktemp("import-client"), "hbase2")


@pytest.fixture(scope="module")
def theirs(client_code, hbase_ports):
    with harness.thrift_client(client_code, hbase_ports[1]) as client:
        yield Tables(client_code, client)


@pytest.fixture
def ours(client_code, server):
    with harness.thrift_client(client_code, server.hbase2_port) as client:
        yield Tables(client_code, client)


@pytest.fixture(scope="module")
def create(theirs):
    """As Tables.create(), in HBase, under a name that it returns. The table is removed later."""

    def create_table(*args, **fields):
        table = f"import_{uuid.uuid4().hex}"
        theirs.create(table, *args, **fields)
        cleanup.callback(theirs.client.deleteTable, theirs.name(table))
        cleanup.callback(theirs.client.disableTable, theirs.name(table))
        return table

    with ExitStack() as cleanup:
        yield create_table


@pytest.fixture(scope="module")
def awkward(create, theirs, pytestconfig):
    """With cells that HBase stores but hides: surplus, expired and deleted ones."""
    families = {**AWKWARD_FAMILIES, "ttl": {"maxVersions": 4, "minVersions": 2, "timeToLive": 999}}
    cells = awkward_cells(pytestconfig.getoption("seed"))
    cells += [(b"hidden", f, b"q", t, b"v") for f in (b"few", b"ttl") for t in range(1, 6)]
    table = create(families, cells, splits=[b"b", b"r\x80"], attributes={b"note": b"\0\xff"})
    theirs.client.deleteSingle(table.encode(), theirs.types.TDelete(b"a\0"))
    return table


@SERVICES
def test_a_copy_reads_as_its_source(awkward, hbase_ports, theirs, ours, server, service):
    with Proxy(hbase_ports[service]) as proxy:
        proxy.cut_every = 130_000
        result = server.cli.json("import-hbase", proxy.address, awkward)
        assert proxy.n_cuts > 0
    cells = theirs.cells(awkward)
    assert ours.cells(awkward) == cells
    assert result["cells"] == len(cells)
    assert ours.splits(awkward) == theirs.splits(awkward)

    copied, source = ours.describe(awkward), theirs.describe(awkward)
    if service == 1:
        assert_same_settings(copied, source)
    for field in ("maxVersions", "minVersions", "timeToLive", "compressionType", "inMemory"):
        assert [getattr(f, field) for f in copied.columns] == [
            getattr(f, field) for f in source.columns
        ]
    other = f"127.0.0.1:{hbase_ports[1 - service]}"
    assert not server.cli.json("import-hbase", other, awkward)["copied"]


@SERVICES
def test_a_selector_table_adds_up(create, hbase_ports, server, service):
    cells = [(b"%d" % i, b"d", b"n", 1, struct.pack(">i", i)) for i in range(3000)]
    cells += [(b"%d" % i, b"d", b"price", 1, b"%d.25" % i) for i in range(10)]
    args = [f"127.0.0.1:{hbase_ports[service]}", create({"d": {}}, cells), "--to", "t"]
    args += ["--column", "d:n=int", "--column", "d:price", "--type", "price=decimal"]
    server.cli.run("import-hbase", *args)
    assert server.cli.rows("t", "--metric", "sum(n)", "--metric", "sum(price)") == [
        [sum(range(3000)), Decimal("47.5")]
    ]


@SERVICES
def test_mistakes_are_explained(hbase_ports, server, service):
    args = ["import-hbase", f"127.0.0.1:{hbase_ports[service]}", "import_missing"]
    assert "has no table" in server.cli.run(*args, code=1).stderr
    framed = server.cli.run(*args, "--transport", "framed", "--timeout", 1, code=75)
    assert "try --transport buffered" in framed.stderr
