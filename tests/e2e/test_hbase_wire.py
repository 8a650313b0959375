"""The HBase ports as bytes: transports, calls on the wrong port, bad requests, and limits."""

import random
import socket
import struct

import pytest
from thrift.protocol.TMultiplexedProtocol import TMultiplexedProtocol
from thrift.Thrift import TApplicationException

import harness
from hbase_checks import io_error, refusal
from thrift_wire import VARIANTS, Connection, enclose, encode

WRONG_PORT = TApplicationException.UNKNOWN_METHOD
UNREADABLE = TApplicationException.PROTOCOL_ERROR


@pytest.fixture(scope="module")
def server(tmp_path_factory, idl1):
    """One for all of these tests, with a table t of one family, f."""
    with harness.Server(tmp_path_factory.mktemp("hbase-wire") / "data") as server:
        with harness.thrift_client(idl1, server.hbase_port) as client:
            client.createTable(b"t", [idl1.ttypes.ColumnDescriptor(b"f")])
        yield server


@pytest.mark.parametrize("variant", VARIANTS, ids="-".join)
def test_each_variant_on_both_ports(server, idl1, idl2, variant):
    prefix, two = "".join(variant).encode(), idl2.ttypes
    rows = [prefix + bytes([n]) for n in range(200)]
    with (
        harness.thrift_client(idl1, server.hbase_port, *variant) as thrift1,
        harness.thrift_client(idl2, server.hbase2_port, *variant) as thrift2,
    ):
        thrift2.putMultiple(
            b"t", [two.TPut(r, [two.TColumnValue(b"f", b"\xff", r, 7)]) for r in rows]
        )
        scanner = thrift1.scannerOpenWithPrefix(b"t", prefix, None, {b"a": b"b"})
        found = [r for n in (0, 14, 15, 200) for r in thrift1.scannerGetList(scanner, n)]
        assert [(r.row, r.columns) for r in found] == [
            (r, {b"f:\xff": idl1.ttypes.TCell(r, 7)}) for r in rows
        ]
        assert thrift2.existsAll(b"t", [two.TGet(rows[0]), two.TGet(prefix)]) == [True, False]
        assert thrift1.getTableNamesWithIsTableEnabled() == {b"t": True}
        assert thrift1.getTableRegions(b"t")[0].version == 1
        name = two.TTableName(qualifier=b"t")
        thrift2.modifyColumnFamily(name, two.TColumnFamilyDescriptor(b"f", dfsReplication=300))
        assert thrift2.getTableDescriptor(name).columns[0].dfsReplication == 300
        with io_error("TableNotFoundException"):
            thrift2.get(b"absent", two.TGet(b"a"))


@pytest.mark.parametrize("transport", ["buffered", "framed", "http"])
def test_the_old_binary_header(server, idl1, transport):
    message = b"\0\0\0\x0dgetTableNames\x01" + struct.pack(">i", 77) + b"\0"
    with Connection(idl1, server.hbase_port, transport, "binary") as connection:
        for byte in enclose(transport, message) * 2:
            connection.socket.sendall(bytes([byte]))
        assert [connection.receive() for _ in range(2)] == [
            (77, idl1.service.getTableNames_result([b"t"]))
        ] * 2


def calls_of(idl1, idl2):
    """For each service, a call to a method of its own, and to all whose names the two share."""
    one, two = idl1.ttypes, idl2.ttypes
    name, put = two.TTableName(qualifier=b"t"), two.TPut(b"r", [two.TColumnValue(b"f", b"q", b"v")])
    mutation = one.Mutation(column=b"f:q", value=b"v")
    on_tables = ("enableTable", "disableTable", "deleteTable", "isTableEnabled")
    return [
        ("getTableNames",),
        ("get", b"t", b"r", b"f:q", {b"a": b"b"}),
        ("mutateRow", b"t", b"r", [mutation], None),
        ("increment", one.TIncrement(b"t", b"r", b"f:n", 1)),
        ("append", one.TAppend(b"t", b"r", [b"f:q"], [b"v"])),
        ("checkAndPut", b"t", b"r", b"f:q", None, mutation, None),
        ("createTable", b"t", [one.ColumnDescriptor(b"f")]),
        *[(method, b"t") for method in on_tables],
    ], [
        ("put", b"t", put),
        ("get", b"t", two.TGet(b"r", [two.TColumn(b"f", b"q")], timeRange=two.TTimeRange(0, 9))),
        ("mutateRow", b"t", two.TRowMutations(b"r", [two.TMutation(put)])),
        ("increment", b"t", two.TIncrement(b"r", [two.TColumnIncrement(b"f", b"n")])),
        ("append", b"t", two.TAppend(b"r", put.columnValues)),
        ("checkAndPut", b"t", b"r", b"f", b"q", None, put),
        ("createTable", two.TTableDescriptor(name, [two.TColumnFamilyDescriptor(b"f")]), None),
        *[(method, name) for method in on_tables],
    ]


def test_a_call_on_the_wrong_port_is_told_the_right_one(server, idl, idl1, idl2, thrift1):
    calls1, calls2 = calls_of(idl1, idl2)
    ports = {server.thrift_port, server.hbase_port, server.hbase2_port}
    for service, calls, port, option in [
        (idl1, calls1, server.hbase_port, "--hbase-port"),
        (idl2, calls2, server.hbase2_port, "--hbase2-port"),
        (idl, [("tables",)], server.thrift_port, "--thrift-port"),
    ]:
        for wrong in ports - {port}:
            with harness.thrift_client(service, wrong) as client:
                for method, *args in calls:
                    with refusal(f"connect to port {port} ({option})", WRONG_PORT):
                        getattr(client, method)(*args)
    assert thrift1.getRow(b"t", b"r", None) == []


def test_only_the_selector_port_multiplexes(server, idl1, idl2):
    def multiplexed(client, service):
        return type(client)(TMultiplexedProtocol(client._iprot, service))

    for number, idl, service in [(1, idl1, "Hbase"), (2, idl2, "THBaseService")]:
        with harness.thrift_client(idl, server.thrift_port) as client:
            assert multiplexed(client, service).getThriftServerType() == number
    with harness.thrift_client(idl1, server.hbase_port) as client:
        assert multiplexed(client, "Hbase").getTableNames() == [b"t"]
        with refusal('no method "Selector:', WRONG_PORT):
            multiplexed(client, "Selector").getTableNames()


def test_a_call_that_goes_wrong_at_its_end_does_nothing(server, idl1, thrift1):
    one = idl1.ttypes
    good = one.BatchMutation(b"unsound", [one.Mutation(column=b"f:q", value=b"v")])
    with refusal("its column is not set", UNREADABLE):
        thrift1.mutateRows(b"t", [good, one.BatchMutation(b"r", [one.Mutation()])], None)
    with refusal("its column is not set", UNREADABLE):
        thrift1.deleteAll(b"t", b"unsound", None, None)
    with Connection(idl1, server.hbase_port, "framed", "binary") as connection:
        message = encode("binary", "mutateRows", idl1.service.mutateRows_args(b"t", [good]))
        connection.send_message(message[:-1] + bytes.fromhex("080003 00000000 00"))
        assert "does not match the IDL" in connection.receive()[1].message
    assert thrift1.getRow(b"t", b"unsound", None) == []


@pytest.mark.parametrize("n_gets", [2_000_000, 4_000_001])
def test_a_small_request_cannot_claim_much_memory(server, idl2, n_gets):
    gets = bytes.fromhex("0b0001 00000001 74  0f0002 0c") + n_gets.to_bytes(4) + bytes(n_gets + 1)
    with Connection(idl2, server.hbase2_port, "framed", "binary") as connection:
        connection.send_message(encode("binary", "getMultiple", gets))
        assert "too many items" in connection.receive()[1].message
        assert connection.call("getThriftServerType").success == 2


def test_a_request_past_the_limit_is_refused_before_it_is_sent(server, idl1):
    with Connection(idl1, server.hbase_port, "framed", "binary") as connection:
        connection.socket.sendall(
            enclose("framed", encode("binary", "mutateRows", b""), (128 << 20) + 1)
        )
        assert "send less in each call" in connection.receive()[1].message


def test_much_work_for_few_bytes_is_refused(thrift1):
    with io_error("DoNotRetryIOException", "ask for fewer"):
        thrift1.getRowsWithColumns(b"t", [b"r"] * 10_001, [b"f:q"] * 10_000, None)


def test_a_reply_past_the_limit_is_an_error_and_never_a_short_one(serve, idl1):
    one = idl1.ttypes
    with harness.thrift_client(idl1, serve().hbase_port) as client:
        client.createTable(b"t", [one.ColumnDescriptor(b"f")])
        client.mutateRow(b"t", b"r", [one.Mutation(column=b"f:q", value=bytes(8 << 20))], None)
        with io_error("DoNotRetryIOException", "over 1024 MiB"):
            client.getRows(b"t", [b"r"] * 128, None)
        assert len(client.getRows(b"t", [b"r"] * 2, None)) == 2


@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_damaged_calls_are_all_answered(serve, idl1, idl2, seed, protocol):
    server, generator = serve(), random.Random(seed)
    for idl, port, calls in zip(
        (idl1, idl2), (server.hbase_port, server.hbase2_port), calls_of(idl1, idl2), strict=True
    ):
        with harness.thrift_client(idl1, server.hbase_port) as client:
            table = b"u%d" % port
            client.createTable(table, [idl1.ttypes.ColumnDescriptor(b"f")])
        for _ in range(600):
            method, *args = generator.choice(calls)
            args = [table if arg == b"t" else arg for arg in args]
            message = bytearray(
                encode(protocol, method, getattr(idl.service, f"{method}_args")(*args))
            )
            for _ in range(generator.randint(1, 3)):
                message[generator.randrange(2, len(message))] = generator.choice(
                    [0, 1, 11, 12, 15, 0x7F, 0xFF, generator.randrange(256)]
                )
            with socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S) as peer:
                peer.sendall(enclose("framed", bytes(message)))
                assert peer.recv(1), message.hex()
