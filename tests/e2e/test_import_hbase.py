"""promsel import-hbase, with a second server in HBase's place."""

import json
import os
import re
import socket
import struct
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from decimal import Decimal

import pytest

import harness
from import_rig import (
    AWKWARD_FAMILIES,
    Proxy,
    Tables,
    assert_same_settings,
    awkward_cells,
    in_order,
)

SERVICES = pytest.mark.parametrize("service", [1, 2], ids=["thrift1", "thrift2"])
ORIGIN, PROGRESS = b"promsel.imported_from", b"promsel.import_progress"
MB = 1 << 20
LONG = [(b"%05d" % i, b"d", q, 9, b"%1500d" % i) for i in range(5000) for q in (b"a", b"b")]


@contextmanager
def tables_of(idl2, server):
    with harness.thrift_client(idl2, server.hbase2_port) as client:
        yield Tables(idl2, client)


class Source:
    def __init__(self, server, tables):
        self.tables = tables
        self.ports = {1: server.hbase_port, 2: server.hbase2_port}

    def address(self, service=2):
        return f"127.0.0.1:{self.ports[service]}"


@pytest.fixture(scope="module")
def source(tmp_path_factory, idl2, seed):
    with harness.Server(tmp_path_factory.mktemp("source")) as server, ExitStack() as stack:
        tables = stack.enter_context(tables_of(idl2, server))
        tables.client.createNamespace(idl2.ttypes.TNamespaceDescriptor("shop", {"owner": "sales"}))
        tables.create(
            "shop:odd",
            AWKWARD_FAMILIES,
            awkward_cells(seed),
            splits=[b"b", b"r\x80"],
            attributes={b"note": b"\0\xff"},
        )
        tables.create("long", {"d": {}}, LONG)
        tables.create("tiny", {"d": {}}, [(b"r", b"d", b"q", 1, b"v")])
        yield Source(server, tables)


@pytest.fixture
def here(idl2, thrift2):
    """The tables of `server`, which is the destination."""
    return Tables(idl2, thrift2)


@pytest.fixture
def make(source, request):
    """make({row: {b"d:q": value}}) gives the arguments that import such a table as t."""

    def make_table(rows):
        name = re.sub(r"\W", "_", request.node.name, flags=re.ASCII)[:200]
        cells = [
            (row, *column.split(b":", 1), 5, value)
            for row, columns in rows.items()
            for column, value in columns.items()
        ]
        source.tables.create(name, {"d": {"maxVersions": 3}, "e": {}}, cells)
        return [source.address(), name, "--to", "t"]

    return make_table


def kill_once_stalled(cli, proxy, *args):
    process = cli.spawn("import-hbase", *args)
    try:
        assert proxy.stalled.wait(harness.TIMEOUT_S)
    finally:
        process.kill()
        process.wait()


def truncate(tables, table):
    tables.client.disableTable(tables.name(table))
    tables.client.truncateTable(tables.name(table), False)


def resumed_after(outcome):
    return int(re.search(r"resuming after (\d+) rows", outcome.stderr)[1])


# As it is


@SERVICES
def test_every_version_arrives_by_each_transport(source, server, here, seed, service):
    cells = awkward_cells(seed)
    for transport in ("buffered", "framed", "http"):
        for protocol in ("binary", "compact"):
            name = f"{transport}_{protocol}"
            flags = ["--to", name, "--transport", transport, "--protocol", protocol]
            result = server.cli.json("import-hbase", source.address(service), "shop:odd", *flags)
            assert here.cells(name) == cells
            del result["started"]
            assert result == {
                "table": name,
                "source": f"shop:odd@{source.tables.client.getClusterId()}",
                "rows": len({cell[0] for cell in cells}),
                "cells": len(cells),
                "copied": True,
                "note": None,
            }


@SERVICES
def test_the_descriptor_arrives_in_a_data_directory(source, cli, serve, idl2, seed, service):
    cli.run("import-hbase", source.address(service), "shop:odd")
    with tables_of(idl2, serve()) as here:
        assert here.cells("shop:odd") == awkward_cells(seed)
        assert here.splits("shop:odd") == [b"b", b"r\x80"]
        ours, theirs = here.describe("shop:odd"), source.tables.describe("shop:odd")
        assert ours.attributes.pop(ORIGIN).startswith(b"shop:odd@")
        assert PROGRESS not in ours.attributes
        if service == 2:
            assert_same_settings(ours, theirs)
            assert here.client.getNamespaceDescriptor("shop").configuration == {"owner": "sales"}
        told = ["name", "maxVersions", "compressionType", "bloomnFilterType", "inMemory"]
        for field in [*told, "blockCacheEnabled", "timeToLive"]:
            assert [getattr(f, field) for f in ours.columns] == [
                getattr(f, field) for f in theirs.columns
            ]


@SERVICES
def test_only_visible_versions_arrive(source, server, here, idl2, service):
    name, now = f"visible{service}", int(time.time() * 1000)
    families = {
        "d": {"maxVersions": 2},
        "t": {"maxVersions": 4, "minVersions": 2, "timeToLive": 999},
    }
    surplus = [(b"r", b"d", b"q", t, b"v") for t in (1, 2, 3)]
    expired = [(b"r", b"t", b"q", t, b"v") for t in (1, 2, 3)]
    fresh = [(b"r", b"t", b"z", now - t, b"v") for t in (1, 2, 3)]
    source.tables.create(name, families, [*surplus, *expired, *fresh, (b"x", b"d", b"", 1, b"")])
    source.tables.client.deleteSingle(name.encode(), idl2.ttypes.TDelete(b"x"))
    outcome = server.cli.run("import-hbase", source.address(service), name)
    assert here.cells(name) == in_order(surplus[1:] + expired[1:] + fresh)
    assert here.describe(name).columns[1].minVersions == 2
    assert ("MIN_VERSIONS 2" in outcome.stderr) == (service == 1)


def test_a_read_only_table_is_read_only_afterwards(source, server, here):
    cells = [(b"r", b"d", b"q", 1, b"v")]
    source.tables.create("frozen", {"d": {}}, cells)
    descriptor = source.tables.describe("frozen")
    descriptor.attributes = {b"READONLY": b"true"}
    source.tables.client.modifyTable(descriptor)
    server.cli.run("import-hbase", source.address(), "frozen")
    assert here.cells("frozen") == cells
    assert here.describe("frozen").attributes[b"READONLY"] == b"true"


def test_a_row_larger_than_any_reply_or_request(source, server, here):
    cells = [(b"r", b"d", b"%d" % i, 1, bytes([i]) * (7 * MB)) for i in range(6)]
    source.tables.create("huge", {"d": {}}, cells)
    for service, transport in ((1, "buffered"), (2, "framed"), (2, "http")):
        flags = ["--to", transport, "--transport", transport, "--retries", 0]
        server.cli.run("import-hbase", source.address(service), "huge", *flags)
        assert here.cells(transport) == cells


def test_formats_and_a_repeat(source, server, here):
    source.tables.create("empty", {"d": {}})
    assert server.cli.json("import-hbase", source.address(), "empty")["rows"] == 0
    first = server.cli.run("import-hbase", source.address(1), "tiny", "--format", "csv")
    assert re.fullmatch(
        r"table,source,copied,rows,cells,started,note\ntiny,tiny@\S+,true,1,1,\S+Z,\n", first.stdout
    )
    assert "copied 1 row and 1 cell" in first.stderr
    newer = [(b"r", b"d", b"q", 1, b"written here")]
    here.put("tiny", newer)
    assert "already imported" in server.cli.run("import-hbase", source.address(2), "tiny").stdout
    assert here.cells("tiny") == newer


def test_a_repeat_claims_only_what_it_checked(source, make, cli, serve, idl2):
    args = ["import-hbase", *make({b"r": {b"d:q": b"v"}})]
    before = int(time.time())
    first = cli.json(*args)
    assert before <= datetime.fromisoformat(first["started"]).timestamp() <= time.time()
    source.tables.put(args[2], [(b"s", b"d", b"q", 1, b"new")])
    server = serve()
    with tables_of(idl2, server) as here:
        here.client.deleteSingle(b"t", idl2.ttypes.TDelete(b"r"))
        note = server.cli.run(*args, "--format", "table").stdout.strip()
        for part in ("nothing was copied", first["started"], "not compared", "truncate or delete"):
            assert part in note
        repeat = {"copied": False, "rows": None, "cells": None, "note": note}
        assert server.cli.json(*args) == first | repeat
        assert note in server.cli.run(*args, "--format", "csv").stdout
        assert here.cells("t") == []


def test_a_truncated_copy_is_made_afresh(source, make, server, here):
    args = ["import-hbase", *make({b"r": {b"d:q": b"v"}})]
    descriptor = source.tables.describe(args[2])
    for n_versions in (3, 5):
        descriptor.columns[0].maxVersions = n_versions
        for read_only in (b"false", b"true"):
            descriptor.attributes = {b"READONLY": read_only}
            source.tables.client.modifyTable(descriptor)
            if read_only == b"false":
                source.tables.put(args[2], [(b"s", b"d", b"q", t, b"") for t in range(n_versions)])
        assert server.cli.json(*args)["cells"] == 1 + n_versions
        assert here.cells("t") == source.tables.cells(args[2])
        assert not server.cli.json(*args)["copied"]
        truncate(here, "t")


def test_no_other_table_is_touched(source, server, here, write):
    here.create("plain", {"d": {}})
    server.cli.run("load", "selector", write("s.csv", "a,b\n1,2\n"))
    server.cli.run("import-hbase", source.address(), "shop:odd", "--to", "other")
    before = here.cells("other")
    for name in ("plain", "selector", "other"):
        for flags in ([], ["--column", "d:q"]):
            args = [source.address(), "tiny", "--to", name, *flags]
            assert "--to" in server.cli.run("import-hbase", *args, code=1).stderr
    assert (here.cells("plain"), here.cells("other")) == ([], before)
    assert server.cli.json("records", "selector")["rows"] == [[1, 2]]


@SERVICES
def test_a_missing_or_disabled_table(source, cli, data_dir, service):
    name = f"off{service}"
    args = ["import-hbase", source.address(service), name]
    assert f"has no table {name}" in cli.run(*args, code=1).stderr
    source.tables.create(name, {"d": {}})
    source.tables.client.disableTable(source.tables.name(name))
    assert "is disabled" in cli.run(*args, code=1).stderr
    assert not data_dir.exists()


def without(*methods):
    """Makes a gateway look too old for these, by misspelling the calls to them."""
    pattern = re.compile(b"|".join(methods))
    return lambda data: pattern.sub(lambda match: match[0].upper(), data)


def test_an_old_server_is_to_be_upgraded(source, server):
    with Proxy(server.thrift_port) as proxy:
        proxy.edit_request = without(b"THBaseService", b"describe")
        tiny = ["import-hbase", source.address(), "tiny"]
        for args in (tiny, [*tiny, "--column", "d:q"], ["describe", "t"]):
            outcome = harness.run(*args, "--server", proxy.address, code=1)
            assert "upgrade that server" in outcome.stderr


def test_old_gateways(source, server, here, seed):
    recent = [b"getThriftServerType", b"getClusterId", b"tableExists", b"getTableDescriptor"]
    with Proxy(source.ports[1]) as proxy:
        unsorted = lambda data: data.replace(b"\x02\x00\x08\x01", b"\x02\x00\x08\x00")  # noqa: E731
        proxy.edit_request = lambda data: without(*recent)(unsorted(data))
        result = server.cli.json("import-hbase", proxy.address, "shop:odd")
        assert result["source"] == f"shop:odd@{proxy.address}"
        assert here.cells("shop:odd") == awkward_cells(seed)
    with Proxy(source.ports[2]) as proxy:
        proxy.edit_request = without(*recent)
        args = ["import-hbase", proxy.address, "tiny"]
        assert "name a thrift1 gateway" in server.cli.run(*args, code=1).stderr
        assert server.cli.json(*args, "--column", "d:q")["records"] == 1


@pytest.mark.parametrize(
    ("answer", "flags", "code", "advice"),
    [
        (b"", [], 75, "try --transport framed, --protocol compact"),
        (None, ["--transport", "framed", "--timeout", "200ms"], 75, "try --transport buffered"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", [], 1, "try --transport http"),
        (b"", ["--transport", "http"], 75, "try --transport buffered"),
        (b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n", ["--transport", "http"], 1, "Kerberos"),
    ],
)
def test_a_gateway_that_speaks_otherwise(cli, answer, flags, code, advice):
    def respond():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(answer or b"")
            if answer is not None:
                connection.shutdown(socket.SHUT_WR)
            while connection.recv(1000):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        assert advice in cli.run("import-hbase", address, "t", *flags, code=code).stderr


def test_nobody_listens(source, cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "cannot reach HBase" in cli.run("import-hbase", address, "t", code=75).stderr
        args = ["import-hbase", source.address(), "tiny", "--server", address]
        assert "cannot reach the server" in harness.run(*args, code=75).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--transport sasl", "buffered, framed or http"),
        ("--protocol json", "binary or compact"),
        ("--to a/b", "--to"),
        ("--to a:b --column d:q", "--to"),
        ("--sample 5", "--dry-run"),
        ("--type d:q=integer", "--column d:price --type price="),
        ("--column d:q=integer", "use text and add --type"),
        ("--column d:q --column d:q=int", "twice"),
        ("--column d:q --column e:q", "--rename"),
        ("--column d:q --rename d:z=y", "--rename takes"),
        ("--column d:price --key prize", '"price"'),
        ("--column d:q --type d:q=integer", "no --column is called"),
        ("--column d:q --delimiter ,", "unknown option"),
    ],
)
def test_misuse(source, cli, flags, message):
    args = ["import-hbase", source.address(), "tiny", *flags.split()]
    assert message in cli.run(*args, code=2).stderr


# Interruptions


@SERVICES
@pytest.mark.parametrize("transport", ["buffered", "http"])
def test_replies_that_are_cut_off(source, server, here, seed, service, transport):
    with Proxy(source.ports[service]) as proxy:
        proxy.cut_every = 130_000 if service == 1 else 90_000
        args = [proxy.address, "shop:odd", "--transport", transport]
        result = server.cli.json("import-hbase", *args)
        assert proxy.n_cuts > 0
    assert here.cells("shop:odd") == awkward_cells(seed)
    assert result["cells"] == len(awkward_cells(seed))


@pytest.mark.parametrize("transport", ["buffered", "http"])
def test_a_reply_that_is_lost_whole_is_not_skipped(source, server, here, transport):
    with Proxy(source.ports[2]) as proxy:
        proxy.cut_reply_with = b"00002"
        outcome = server.cli.run("import-hbase", proxy.address, "long", "--transport", transport)
    assert "retry 1 of 5" in outcome.stderr
    assert here.cells("long") == LONG


def test_a_scanner_that_lapses(source, server, here):
    fetches = []

    def lose_the_fourth(data):
        if b"getScannerRows" in data:
            fetches.append(data)
            if len(fetches) == 4:
                return data[:-12] + struct.pack(">i", -5) + data[-8:]
        return data

    with Proxy(source.ports[2]) as proxy:
        proxy.edit_request = lose_the_fourth
        assert "retry 1 of 5" in server.cli.run("import-hbase", proxy.address, "shop:odd").stderr
    assert here.cells("shop:odd") == source.tables.cells("shop:odd")


def test_a_killed_import_goes_on_through_another_gateway(source, cli, serve, idl2):
    with Proxy(source.ports[1]) as proxy:
        proxy.stall_after = 11 * MB
        kill_once_stalled(cli, proxy, proxy.address, "long")
    with Proxy(source.ports[2]) as proxy:
        outcome = cli.run("import-hbase", proxy.address, "long", "--format", "json")
        assert proxy.n_bytes < 12 * MB
    assert resumed_after(outcome) > 1000
    assert (outcome.json()["rows"], outcome.json()["cells"]) == (5000, 10000)
    with tables_of(idl2, serve()) as here:
        assert here.cells("long") == LONG


def test_an_import_that_gave_up_starts_over_if_its_table_was_truncated(source, server, here):
    with Proxy(source.ports[2]) as proxy:
        proxy.cut_every = 11 * MB
        server.cli.run("import-hbase", proxy.address, "long", "--retries", 0, code=75)
    assert int(here.describe("long").attributes[PROGRESS].split()[1]) > 0
    last_row = here.describe("long").attributes[PROGRESS].split()[3]
    here.client.deleteSingle(b"long", here.types.TDelete(last_row))
    assert "lost rows" in server.cli.run("import-hbase", source.address(), "long", code=1).stderr
    truncate(here, "long")
    here.put("long", [cell for cell in LONG if cell[0] == last_row])
    server.cli.run("import-hbase", source.address(), "long")
    assert here.cells("long") == LONG


@contextmanager
def overtaken_import(source, server, complaint):
    """Holds an import of long halfway, and then expects it to give up with `complaint`."""
    with Proxy(source.ports[2]) as proxy:
        proxy.stall_after = 8 * MB
        process = server.cli.spawn("import-hbase", proxy.address, "long", stderr=subprocess.PIPE)
        assert proxy.stalled.wait(harness.TIMEOUT_S)
        yield
        proxy.switch(proxy.port)
        assert complaint in process.communicate(timeout=harness.TIMEOUT_S)[1]
    assert process.returncode == 75


def test_a_table_that_is_truncated_meanwhile_is_no_copy(source, server, here):
    with overtaken_import(source, server, b"was truncated"):
        truncate(here, "long")
    server.cli.run("import-hbase", source.address(), "long")
    assert here.cells("long") == LONG


def test_the_destination_is_killed_and_comes_back(source, serve, idl2):
    first = serve()
    with Proxy(first.thrift_port) as proxy:
        proxy.stall_after = 10 * MB
        process = harness.Cli("--server", proxy.address).spawn(
            "import-hbase", source.address(), "long", "--retries", 20
        )
        assert proxy.stalled.wait(harness.TIMEOUT_S)
        first.kill()
        second = serve()
        proxy.switch(second.thrift_port)
        assert process.wait(harness.TIMEOUT_S) == 0
    with tables_of(idl2, second) as here:
        assert here.cells("long") == LONG


def test_an_import_yields_to_a_later_one(source, server, here):
    with overtaken_import(source, server, b"taken over"):
        server.cli.run("import-hbase", source.address(), "long")
    assert PROGRESS not in here.describe("long").attributes


# As a selector table


def big_decimal(scale, digits):
    return struct.pack(">i", scale) + digits.to_bytes(digits.bit_length() // 8 + 1, signed=True)


DECODED = {
    "text": [('é "q"\\\tz'.encode(), 'é "q"\\\tz'), (b"007", "007"), (b"NULL", "NULL"), (b"", "")],
    "hex": [(b"\0\xff\x1a", "00ff1a"), (b"\x12", "12")],
    "long": [(struct.pack(">q", n), n) for n in (-(2**63) + 1, -1, 0, 2**53 + 1, 2**63 - 1)],
    "int": [(struct.pack(">i", n), n) for n in (-(2**31), 2**31 - 1)],
    "short": [(struct.pack(">h", n), n) for n in (-(2**15), 258)],
    "float": [(struct.pack(">f", float(x)), Decimal(x)) for x in ("0.1", "-3.4e38", "16777216")],
    "double": [(struct.pack(">d", x), Decimal(repr(x))) for x in (0.1 + 0.2, -1e300, 2.0**60)],
    "boolean": [(b"\xff", True), (b"\x01", True), (b"\0", False)],
    "bigdecimal": [
        (big_decimal(2, -12345), Decimal("-123.45")),
        (big_decimal(-3, 12), 12000),
        (big_decimal(20, 5 * 10**17), Decimal("0.005")),
    ],
    "millis": [
        (struct.pack(">q", 1700000000123), "2023-11-14T22:13:20.123Z"),
        (struct.pack(">q", -1000), "1969-12-31T23:59:59Z"),
    ],
}


@SERVICES
def test_each_encoding(source, make, cli, service):
    rows = {b"%d" % i: {} for i in range(5)}
    for encoding, cases in DECODED.items():
        for i, (stored, _) in enumerate(cases):
            rows[b"%d" % i][b"d:" + encoding.encode()] = stored
    _, name, *rest = make(rows)
    source.tables.put(name, [(b"0", b"d", b"int", 1, b"an older version")])
    flags = [f"--column=d:{encoding}={encoding}" for encoding in DECODED]
    cli.run("import-hbase", source.address(service), name, *rest, *flags)
    found = cli.json("records", "t", "--order", "row_key")
    columns = dict(zip(found["columns"], zip(*found["rows"], strict=True), strict=True))
    assert columns.pop("row_key") == ("0", "1", "2", "3", "4")
    assert columns == {
        encoding: (*(value for _, value in cases), *[None] * (5 - len(cases)))
        for encoding, cases in DECODED.items()
    }


UNFIT = {
    "text": [b"\xff", b"a\0"],
    "long": [b"", b"1234", bytes(9)],
    "short": [bytes(4)],
    "float": [bytes(8), struct.pack(">f", float("inf"))],
    "double": [struct.pack(">d", float("nan"))],
    "boolean": [b"0", b"true"],
    "bigdecimal": [bytes(4), b"123.45", big_decimal(0, 2**130), big_decimal(12, 1)],
    "millis": [struct.pack(">q", 2**62)],
}


def test_a_cell_that_does_not_fit_is_never_a_value(make, cli, tmp_path):
    bad = {
        f"{encoding}{i}".encode(): {b"d:" + encoding.encode(): stored}
        for encoding, cases in UNFIT.items()
        for i, stored in enumerate(cases)
    }
    args = ["import-hbase", *make({**bad, b"good": {b"d:short": b"\0\1"}})]
    args += [f"--column=d:{encoding}={encoding}" for encoding in UNFIT]
    assert re.search(r'row "bigdecimal0": column d:bigdecimal', cli.run(*args, code=1).stderr)
    assert "one more than" in cli.run(*args, "--max-rejects", len(bad) - 1, code=1).stderr
    assert cli.json("tables") == {"tables": []}
    result = cli.json(*args, "--max-rejects", len(bad), "--rejects", "bad.jsonl")
    assert (result["loaded"], result["rejected"]) == (1, len(bad))
    rejects = [json.loads(line) for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert sorted(reject["row"].encode() for reject in rejects) == sorted(bad)
    assert all(reject["row"][:-1] in reject["reason"] for reject in rejects)


def test_digits_that_have_the_width_of_a_number_get_a_note(make, cli):
    rows = {b"a": {b"d:day": b"20250101", b"d:n": b"01"}, b"b": {b"d:n": b"\0\1"}}
    flags = ["--column", "d:day=long", "--column", "d:n=short", "--dry-run"]
    notes = cli.run("import-hbase", *make(rows), *flags).stderr
    assert re.findall(r"(\S+) is read as a binary", notes) == ["d:day"]


def test_the_options_of_load_apply(source, make, server):
    rows = {
        struct.pack(">q", i): {b"d:p": b"%d.50" % i, b"d:day": b"2025-01-0%d" % (i % 2 + 1)}
        for i in range(1, 5)
    }
    rows[struct.pack(">q", 4)] |= {b"d:p": b"n.n.", b"d:\xff": b"", b"e:extra": b"x"}
    args = ["import-hbase", *make(rows), "--row-key", "id=long", "--partition-by", "day"]
    args += ["--column", "d:p", "--rename", "d:p=price", "--type", "price=decimal(2)"]
    args += ["--column", "d:day", "--type", "day=date", "--column", "d:absent=int"]
    refusal = server.cli.run(*args, code=1).stderr
    assert r'row "\x00\x00\x00\x00\x00\x00\x00\x04": column "price" has "n.n."' in refusal

    source.tables.put(args[2], [(struct.pack(">q", 4), b"d", b"p", 6, b"4.50")])
    server.cli.run(*args, "--expect", "sum(price)=13", code=1)
    assert server.cli.json("tables") == {"tables": []}
    outcome = server.cli.run(*args, "--expect", "sum(price)=12")
    assert r"left out: d:\xFF, e:extra" in outcome.stderr
    assert "no row that was read has the column d:absent" in outcome.stderr
    assert server.cli.rows("t{id>1}", "--by", "day", "--metric", "sum(price)") == [
        ["2025-01-01", 7],
        ["2025-01-02", Decimal("3.5")],
    ]
    time.sleep(1)  # a later start must not make it another load
    assert server.cli.json(*args)["unchanged"]

    source.tables.put(args[2], [(struct.pack(">q", 4), b"d", b"p", 7, b"5.50")])
    server.cli.run(*args)
    assert server.cli.rows("t", "--metric", "sum(price)") == [[13]]


def test_whole_families(make, cli):
    rows = {b"a": {b"d:ram": b"8GB", b"d:n": b"x", b"e:n": b"\0\2"}, b"b": {b"d:color": b"red"}}
    args = ["import-hbase", *make(rows), "--row-key", ""]
    assert "nothing that --column names" in cli.run(*args, "--column", "z", code=1).stderr
    cli.run(*args, "--column", "d", "--column", "e:n=short")
    found = cli.json("records", "t", "--order", "ram")
    assert [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]] == [
        {"ram": "8GB", "d:n": "x", "n": 2, "color": None},
        {"ram": None, "d:n": None, "n": None, "color": "red"},
    ]


def test_appending_to_a_table_that_remembers_its_files(make, cli, write):
    file = write("t.csv", "title\nrow_key;v\nk;é\n".encode("latin-1"))
    cli.run("load", "t", file, "--encoding", "latin1", "--skip-lines", 1, "--key", "row_key")
    args = ["import-hbase", *make({b"a": {b"d:v": "é".encode()}}), "--column", "d:v"]
    cli.run(*args, "--append")
    assert cli.rows("t", "--by", "v") == [["é", 2]]
    assert "--append" in cli.run(*args, code=1).stderr


def test_a_killed_selector_import_goes_on(source, cli, data_dir):
    flags = ["long", "--column", "d:a", "--type", "a=integer"]
    with Proxy(source.ports[2]) as proxy:
        proxy.stall_after = 8 * MB
        kill_once_stalled(cli, proxy, proxy.address, *flags)
    assert cli.json("tables") == {"tables": []}
    (spool,) = data_dir.glob("*.spool")
    rows = spool.read_bytes().partition(b"\n")[2]
    spool.write_bytes(b"\t@1700000000\n" + rows)
    with spool.open("ab") as file:
        file.write(b"\0" * 10 + b'\n04999\t{"row_key":"04999"}\n')
    outcome = cli.run("import-hbase", source.address(1), *flags)
    assert 1000 < resumed_after(outcome) < 4000
    assert re.search(r"began at 2023-11-14T22:13:20Z, \d+ h \d+ min ago", outcome.stderr)
    assert re.search(f"delete .*{spool.name}", outcome.stderr)
    assert "left out: d:b" in outcome.stderr
    assert cli.rows("long", "--metric", "count", "--metric", "sum(a)") == [[5000, sum(range(5000))]]
    assert not spool.exists()


def test_an_old_spool_is_not_resumed(source, make, cli, data_dir):
    address, name, *flags = make({b"%04d" % i: {b"d:a": b"%1500d" % 1} for i in range(1000)})
    flags += ["--column", "d:a", "--type", "a=integer"]
    with Proxy(source.ports[2]) as proxy:
        proxy.cut_every = MB
        cli.run("import-hbase", proxy.address, name, *flags, "--retries", 0, code=75)
    (spool,) = data_dir.glob("*.spool")
    os.utime(spool, (time.time() - 3700,) * 2)
    source.tables.put(name, [(b"0000", b"d", b"a", 6, b"2")])
    assert "starting over" in cli.run("import-hbase", address, name, *flags).stderr
    assert cli.rows("t", "--metric", "sum(a)") == [[1001]]


def test_dry_runs(make, cli, data_dir):
    rows = {
        b"k%d" % i: {b"d:n": struct.pack(">q", i), b"d:x": struct.pack(">d", 2.5), b"e:s": b"s" * i}
        for i in range(1, 4)
    }
    args = ["import-hbase", *make(rows), "--dry-run"]
    assert cli.json(*args, "--sample", 2)["rows"] == [
        ["(row key)", 2, 2, 2, "text or short", "k1"],
        ["d:n", 2, 8, 8, "long or bigdecimal", r"\x00" * 7 + r"\x01"],
        ["d:x", 2, 8, 8, "long or double", r"@\x04" + r"\x00" * 6],
        ["e:s", 2, 1, 2, "text", "s"],
    ]
    schema = cli.run(*args, "--column", "d:x=double").json()
    assert [(c["name"], c["type"]) for c in schema["columns"]] == [
        ("row_key", "text"),
        ("x", "double"),
    ]
    assert schema["key"] == ["row_key"]
    assert not data_dir.exists()
