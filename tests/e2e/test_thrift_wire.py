"""The Thrift port's connections: pipelining, bad bytes, limits, crowds, and stopping."""

import random
import resource
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from thrift.Thrift import TApplicationException

import harness
from thrift_wire import VARIANTS, Connection, enclose, encode

N_RECORDS = 20_000
MANY = "n,kind,text\n" + "".join(f"{n},k{n % 3},{n:x>400}\n" for n in range(N_RECORDS))
MAX_MESSAGE_BYTES = 32 << 20
N_MUTATIONS = 600
# In hex for each protocol: a list's size, one item more than a call may have, and a struct's end.
STRUCTS = [size + "00" * 200_002 for size in ("00030d41", "c19a0c")]
BYTES = [size + "00" * 2_000_002 for size in ("001e8481", "81897a")]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server whose data no test changes."""
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        server.cli.run("load", "t", "-", stdin=MANY)
        yield server


@pytest.fixture(params=VARIANTS, ids="-".join)
def connect(request, idl, shop):
    """Opens connections in one variant, and afterwards checks that the server still answers."""
    yield lambda: Connection(idl, shop.thrift_port, *request.param)
    with Connection(idl, shop.thrift_port, *request.param) as connection:
        assert count_in(connection.call("query", idl.ttypes.Query("t"))) == N_RECORDS


@pytest.fixture
def connection(connect):
    with connect() as opened:
        yield opened


def count_in(result):
    return result.success.rows.columns[0].integers[0]


def all_texts(idl):
    """Its answer is more than a socket's buffers hold."""
    return idl.ttypes.Query("t", records=idl.ttypes.Records(["text"], limit=N_RECORDS))


def pick(connection, binary, compact):
    return bytes.fromhex(binary if connection.protocol == "binary" else compact)


def assert_refused(connection, advice):
    _, refusal = connection.receive()
    assert isinstance(refusal, TApplicationException)
    assert advice in refusal.message


def test_pipelined_calls_are_answered_in_order(idl, connection):
    queries = [idl.ttypes.Query(f"t{{n<{n}}}" if n % 7 else "absent") for n in range(300)]
    requests = [connection.request("query", q, sequence=n) for n, q in enumerate(queries)]
    connection.socket.sendall(b"".join(requests))
    connection.socket.shutdown(socket.SHUT_WR)
    for n in range(300):
        sequence, result = connection.receive()
        assert sequence == n
        assert count_in(result) == n if n % 7 else result.failure.code == "not_found"
    assert connection.stream.read() == b""


def test_calls_wait_behind_a_reply_that_is_not_being_read(idl, connect):
    with connect() as slow, connect() as other:
        slow.socket.sendall(slow.request("query", all_texts(idl)) + slow.request("ping", "next"))
        slow.stream.peek()
        assert other.call("ping", "meanwhile").success == "meanwhile"
        assert len(slow.receive()[1].success.records.columns[0].texts) == N_RECORDS
        assert slow.receive()[1].success == "next"


def test_a_call_may_arrive_a_byte_at_a_time(idl, connection):
    for byte in connection.request("query", idl.ttypes.Query("t{n<9}", metrics=["count"])):
        connection.socket.sendall(bytes([byte]))
    assert count_in(connection.receive()[1]) == 9


def test_each_call_may_use_another_variant(connection):
    for connection.transport, connection.protocol in VARIANTS:
        assert connection.call("ping", "größer").success == "größer"


def test_a_client_may_leave_during_its_reply(idl, connection):
    connection.send("query", all_texts(idl))
    assert connection.stream.read(1)
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_unknown_fields_are_skipped(connection):
    """A map of lists, a set, a boolean and a struct come before a text as field 1."""
    fields = pick(
        connection,
        "0d0063 080f00000001 00000001 0200000001 01  0e0064 0400000001 0000000000000000"
        "02006501  0c0066 03000107 00  0b0001 00000001 74 00",
        "0bc601 01 59 02 11 01  1a 17 0000000000000000  11  1c 1307 00  0802 01 74 00",
    )
    connection.send_message(encode(connection.protocol, "ping", fields))
    assert connection.receive()[1].success == "t"
    arguments = pick(connection, "0c0001", "1c") + fields + b"\0"
    connection.send_message(encode(connection.protocol, "query", arguments))
    assert count_in(connection.receive()[1]) == N_RECORDS


@pytest.mark.parametrize(
    ("method", "binary", "compact", "advice"),
    [
        ("listTables", "00", "00", 'no method "listTables"'),
        ("ping", "0b0001 00000001 e9 00", "18 01 e9 00", "UTF-8"),
        ("query", "0c0001 0b0001 00000002 7400 0000", "1c 18 02 7400 0000", "NUL"),
        ("ping", "0b0001 00000002 6100 00", "18 02 6100 00", "NUL"),
        (
            "query",
            "0c0001 0f0009 0c" + STRUCTS[0] + "00",
            "1c 99 fc" + STRUCTS[1] + "00",
            "structs",
        ),
        ("tables", "0f0009 0c" + STRUCTS[0], "99 fc" + STRUCTS[1], "structs"),
        ("query", "0c0001 080003 00000000 0000", "1c 35 00 0000", "IDL"),
        ("batch", "0f0001 0a00000001" + "00" * 9, "19 17" + "00" * 9, "IDL"),
        ("query", "0f0009 03" + BYTES[0], "99 f3" + BYTES[1], "items"),
        ("tables", "0f0009 03" + BYTES[0], "99 f3" + BYTES[1], "items"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unreadable_call_leaves_the_connection_open(connection, method, binary, compact, advice):
    connection.send_message(encode(connection.protocol, method, pick(connection, binary, compact)))
    assert_refused(connection, advice)
    assert connection.call("ping", "again").success == "again"


@pytest.mark.parametrize(
    ("binary", "compact", "advice"),
    [
        ("0c0009" * 200_000, "9c" * 200_000, "nested"),
        ("0f0009" + "0f00000001" * 200_000, "99" + "19" * 200_000, "nested"),
        ("0b0001 7fffffff", "18 ffffffff07", "bytes"),
        ("0b0001 ffffffff", "18 ffffffffffffffffff01", "bytes"),
        ("0f0009 0c7fffffff", "99 fc ffffffff07", "bytes"),
        ("0d0009 0b0b80000000", "9b 8080808008 88", "bytes"),
        ("630001 00", "1e 00", "malformed"),
    ],
    ids=["structs", "lists", "huge-text", "negative-text", "huge-list", "huge-map", "no-such-type"],
)
def test_a_malformed_call_is_told_why_and_closed(connection, binary, compact, advice):
    connection.send_message(encode(connection.protocol, "ping", pick(connection, binary, compact)))
    assert_refused(connection, advice)
    assert connection.stream.read() == b""


def test_the_largest_call_is_answered_and_a_larger_one_is_told_why_not(connection):
    text = "x" * (MAX_MESSAGE_BYTES - 30)
    assert len(connection.call("ping", text).success) == len(text)
    connection.send("ping", text + "x" * 30)
    reply = connection.stream.read()
    assert f"can have {MAX_MESSAGE_BYTES} bytes".encode() in reply
    assert reply.startswith(b"HTTP/1.1 413 ") == (connection.transport == "http")


def test_a_call_cut_short_is_never_run(idl, connect):
    with connect() as whole:
        request = whole.request("drop_table", "t")
    for length in range(len(request)):
        with connect() as connection:
            connection.socket.sendall(request[:length])
            assert connection.finish() == b""


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"\0\0\0\0", None),
        (b"\x16\x03\x01\x02\x00\x01", None),  # TLS
        (b"GET / HTTP/1.1\r\n\r\n", 405),
        (b"HELLO\r\n\r\n", 400),
        (b"POST / HTTP/1.1\r\n\r\n", 411),
        (b"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffffffffffffffff\r\n", 413),
        (b"POST / HTTP/1.1\r\nOrigin: null\r\nContent-Length: 0\r\n\r\n", 403),
        (b"POST / HTTP/1.1\r\nCookie: " + b"x" * 20_000, 400),
        (enclose("http", b'{"selector": "t"}'), 400),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_other_traffic_is_closed(idl, shop, request_bytes, status):
    with Connection(idl, shop.thrift_port, "buffered", "binary") as connection:
        connection.socket.sendall(request_bytes)
        assert connection.stream.read()[:12] == (b"HTTP/1.1 %d" % status if status else b"")


def test_a_post_may_wait_for_leave_and_come_in_chunks(idl, shop):
    message = encode("compact", "ping", idl.Selector.ping_args("in pieces"))
    with Connection(idl, shop.thrift_port, "http", "compact") as connection:
        send = connection.socket.sendall
        send(b"POST /any HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        assert connection.stream.read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        for piece in (message[:3], message[3:]):
            send(b"%x;note\r\n%s\r\n" % (len(piece), piece))
        send(b"0\r\nTrailer: 1\r\n\r\n")
        assert connection.receive()[1].success == "in pieces"
        assert connection.call("ping", "again").success == "again"


def valid_calls(idl, client):
    t = idl.ttypes
    conditions = [t.Condition("n", "<", ["9"]), t.Condition("kind", "!=", [], True)]
    query = t.Query(
        't{n>=0, kind=~"k.*"}', None, conditions,
        ["count", "quantile(n,0.5)"], ["kind"], ["-count"], 5, 1, [t.Facet("kind")], 2,
        t.Records(["n"], ["-n"], 3, 1), "1", True, True, 60_000,
    )  # fmt: skip
    serial = client.call("begin_load", "t").success.serial
    segment = t.Segment(serial, 0, serial << 24)
    load = t.Load(
        client.call("describe", "t").success.schema, [t.Partition("k1", 5)],
        [t.PartitionRange("k0", "k2")], False, True, "digest", "id", "file", ["count=5"],
    )  # fmt: skip
    return [
        ("query", query),
        ("batch", [query, t.Query(table="t")]),
        ("history", "t"),
        ("rollback", t.Rollback("t", 1, "k1")),
        ("preview_load", "t", load),
        ("upload", t.Chunk(segment, t.Family.DATA, 0, b"123456789", 0xCBF43926)),
        ("add_segment", segment, t.FileDigest(0, 0), t.FileDigest(9, 0xCBF43926)),
        ("publish_load", serial + 1000, load),
    ]


def mutate(rng, original):
    changed = bytearray(original)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        start, other = rng.randrange(len(changed) + 1), rng.randrange(len(original))
        length = rng.randint(1, 12)
        n_removed, inserted = rng.choice([
            (1, rng.randbytes(1)),
            (1, bytes([rng.randrange(16)])),
            (1, bytes([original[min(start, len(original) - 1)] ^ 1 << rng.randrange(8)])),
            (4, rng.choice([b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\x80\0\0\0", b"\0\0\0\0"])),
            (length, b""),
            (0, original[other : other + length]),
        ])  # fmt: skip
        changed[start : start + n_removed] = inserted
    return bytes(changed)


@pytest.mark.parametrize(("transport", "protocol"), VARIANTS)
def test_the_server_survives_mutated_calls(idl, server, seed, transport, protocol):
    rng = random.Random(f"{seed} {transport} {protocol}")
    rows = "n,kind\n" + "".join(f"{n},k{n % 3}\n" for n in range(20))
    server.cli.run("load", "t", "-", "--key", "n", "--partition-by", "kind", stdin=rows)
    with Connection(idl, server.thrift_port, transport, protocol) as bystander:
        messages = [
            encode(protocol, method, getattr(idl.Selector, f"{method}_args")(*args))
            for method, *args in valid_calls(idl, bystander)
        ]
        n_answered = 0
        for _ in range(N_MUTATIONS):
            message = rng.choice(messages)
            if rng.random() < 0.8:
                request = enclose(transport, mutate(rng, message))
            else:
                request = mutate(rng, enclose(transport, message))
            with Connection(idl, server.thrift_port, transport, protocol) as connection:
                connection.socket.sendall(request)
                n_answered += connection.finish() != b""
        assert n_answered > N_MUTATIONS / 3
        assert count_in(bystander.call("query", idl.ttypes.Query("t"))) == 20


def test_thousands_of_connections_stay_open(idl, shop):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with ExitStack() as stack:
        crowd = [
            stack.enter_context(Connection(idl, shop.thrift_port, *VARIANTS[n % len(VARIANTS)]))
            for n in range(min(3000, hard_limit // 2))
        ]
        for turn in range(2):
            for n, connection in enumerate(crowd):
                connection.send("query", idl.ttypes.Query(f"t{{n<{n + turn}}}"))
            counts = [count_in(connection.receive()[1]) for connection in crowd]
            assert counts == list(range(turn, len(crowd) + turn))


def test_a_stop_sends_the_reply_under_way_and_closes_the_rest(idl, server):
    server.cli.run("load", "t", "-", stdin=MANY)
    with ExitStack() as stack:
        busy, idle, halfway = (
            stack.enter_context(Connection(idl, server.thrift_port, "framed", "binary"))
            for _ in range(3)
        )
        for connection in (idle, halfway):
            assert connection.call("ping", "").success == ""
        halfway.socket.sendall(halfway.request("ping", "")[:9])
        busy.send("query", all_texts(idl))
        busy.stream.peek()
        busy.send("ping", "never read, which must not cost the reply its end")
        server.process.terminate()
        assert idle.stream.read() == b""
        assert len(busy.receive()[1].success.records.columns[0].texts) == N_RECORDS
        assert halfway.stream.read() == b""
    assert server.process.wait(harness.TIMEOUT_S) == 0
    server.kill()


def test_a_stop_amid_calls_gives_whole_answers_or_none(idl, server):
    server.cli.run("load", "t", "-", stdin=MANY)
    query = idl.ttypes.Query("t", metrics=["count_distinct(text)"])

    def call_until_closed(connection):
        with suppress(ConnectionError):
            while connection.send("query", query) or connection.stream.peek():
                result = connection.receive()[1]
                assert result.failure.retryable if result.failure else count_in(result) == N_RECORDS

    with ExitStack() as stack, ThreadPoolExecutor(12) as pool:
        crowd = [stack.enter_context(Connection(idl, server.thrift_port, *v)) for v in VARIANTS * 2]
        callers = [pool.submit(call_until_closed, connection) for connection in crowd]
        assert server.query("t")["rows"] == [[N_RECORDS]]
        server.stop()
        for caller in callers:
            caller.result()
