"""The loader's calls: made by hand from a recorded load, and by a loader whose replies get lost."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import harness
from thrift_wire import VARIANTS, Relay

N_RECORDS = 2000
TOTAL = N_RECORDS * (N_RECORDS - 1) // 2


def sales(price=None):
    rows = (f"{n},city {n % 7},{n if price is None else price}\n" for n in range(N_RECORDS))
    return "id,city,amount\n" + "".join(rows)


def totals(server):
    return server.query("sales", metrics=["count", "sum(amount)"])["rows"]


@pytest.fixture(scope="module")
def recorded(idl, tmp_path_factory):
    """What the loader sent to a new directory, which is valid for the first ticket of any other."""
    data = tmp_path_factory.mktemp("recorded") / "data"
    with harness.Server(data) as server, Relay(idl, server) as relay:
        relay.cli.run("load", "sales", "-", "--key", "id", stdin=sales())

    def calls(name):
        return [arguments for method, arguments in relay.calls if method == name]

    (publish,) = calls("publish_load")
    chunks = [call.chunk for call in calls("upload")]
    return SimpleNamespace(**vars(publish), chunks=chunks, segments=calls("add_segment"))


@pytest.fixture
def client(idl, server, recorded):
    """A client that holds the recorded load's ticket."""
    with harness.thrift_client(idl, server.thrift_port) as opened:
        assert opened.begin_load("sales").serial == recorded.serial
        yield opened


def part(idl, chunk, start, end=None):
    content = chunk.content[start:end]
    return idl.ttypes.Chunk(chunk.segment, chunk.family, start, content, zlib.crc32(content))


def add(client, call):
    client.add_segment(call.segment, call.index_file, call.data_file)


def send_all(client, recorded):
    for chunk in recorded.chunks:
        assert client.upload(chunk) == len(chunk.content)
    for call in recorded.segments:
        add(client, call)


@contextmanager
def fails(idl, code, advice):
    with pytest.raises(idl.ttypes.SelectorError) as caught:
        yield
    assert (caught.value.code, advice in caught.value.message) == (code, True), caught.value


def uploaded_files(server):
    return list(server.data.rglob("upload-*"))


@pytest.mark.parametrize(("transport", "protocol"), VARIANTS)
def test_a_load_is_unseen_until_published(idl, server, recorded, transport, protocol):
    with harness.thrift_client(idl, server.thrift_port, transport, protocol) as client:
        assert client.preview_load("sales", recorded.load).added == N_RECORDS
        ticket = client.begin_load("sales")
        assert ticket == idl.ttypes.LoadTicket(recorded.serial, shards=2, lease_s=60)
        send_all(client, recorded)
        assert client.tables() == []
        change = client.publish_load(ticket.serial, recorded.load)
        assert (change.version, change.added, change.unchanged) == (1, N_RECORDS, False)
        assert client.publish_load(ticket.serial, recorded.load) == change
        assert client.begin_load("sales").schema == recorded.load.schema
    assert totals(server) == [[N_RECORDS, TOTAL]]
    assert uploaded_files(server) == []


def test_an_upload_resumes_on_another_connection(idl, server, client, recorded):
    chunk = recorded.chunks[0]
    assert client.upload(part(idl, chunk, 0, 100)) == 100
    with harness.thrift_client(idl, server.thrift_port) as other:
        assert other.upload(part(idl, chunk, 0, 0)) == 100
        assert other.upload(part(idl, chunk, 101)) == 100
        assert other.upload(part(idl, chunk, 50, 200)) == 200
        assert other.upload(part(idl, chunk, 200)) == len(chunk.content)
        send_all(other, recorded)
        add(other, recorded.segments[0])
        other.publish_load(recorded.serial, recorded.load)
    assert totals(server) == [[N_RECORDS, TOTAL]]


def test_damaged_bytes_are_refused_and_can_be_sent_again(idl, server, client, recorded):
    call = recorded.segments[0]
    index, data = (chunk for chunk in recorded.chunks if chunk.segment == call.segment)
    damaged = idl.ttypes.Chunk(**{**vars(data), "content": data.content[::-1]})
    with fails(idl, "corrupt", "CRC-32"):
        client.upload(damaged)
    assert client.upload(part(idl, data, 0, 0)) == 0

    client.upload(index)
    client.upload(part(idl, damaged, 0))
    with fails(idl, "corrupt", "upload it again"):
        add(client, call)
    send_all(client, recorded)
    client.publish_load(recorded.serial, recorded.load)
    assert totals(server) == [[N_RECORDS, TOTAL]]


@pytest.mark.parametrize("fault", ["not a segment", "cut short", "another's", "swapped"])
def test_wrong_files_with_right_checksums_are_never_published(idl, server, client, recorded, fault):
    call, other = recorded.segments[:2]
    index, data = (c.content for c in recorded.chunks if c.segment == call.segment)
    files = {
        "not a segment": [b"id,city\n" * 100] * 2,
        "cut short": [index, data[:-20]],
        "another's": [c.content for c in recorded.chunks if c.segment == other.segment],
        "swapped": [data, index],
    }[fault]
    for family, content in enumerate(files):
        client.upload(idl.ttypes.Chunk(call.segment, family, 0, content, zlib.crc32(content)))
    for chunk in recorded.chunks:
        if chunk.segment != call.segment:
            client.upload(chunk)
    digests = [idl.ttypes.FileDigest(len(content), zlib.crc32(content)) for content in files]
    with pytest.raises(idl.ttypes.SelectorError):
        client.add_segment(call.segment, *digests)
        for each in recorded.segments[1:]:
            add(client, each)
        client.publish_load(recorded.serial, recorded.load)
    assert client.tables() == []
    server.cli.run("load", "sales", "-", stdin=sales())
    assert totals(server) == [[N_RECORDS, TOTAL]]


def test_a_segment_must_be_the_tickets(idl, client, recorded):
    nothing = idl.ttypes.FileDigest(0, 0)
    good = recorded.segments[0].segment
    for change, advice in [
        ({"shard": 4}, "no shard"),
        ({"shard": -1}, "shard"),
        ({"id": 1}, "serial"),
    ]:
        with fails(idl, "invalid_argument", advice):
            client.add_segment(idl.ttypes.Segment(**{**vars(good), **change}), nothing, nothing)
    for family, offset in [(2, 0), (0, -1)]:
        with fails(idl, "invalid_argument", "INDEX or DATA"):
            client.upload(idl.ttypes.Chunk(good, family, offset, b"", 0))


def test_a_load_that_lacks_a_segment_is_refused(idl, client, recorded):
    for chunk in recorded.chunks:
        client.upload(chunk)
    for call in recorded.segments[1:]:
        add(client, call)
    for _ in range(2):
        with fails(idl, "invalid_argument", "do not hold the records"):
            client.publish_load(recorded.serial, recorded.load)
    assert client.tables() == []


def assert_ended(idl, server, client, recorded):
    for method, *args in [
        ("renew_load", recorded.serial),
        ("upload", recorded.chunks[0]),
        ("publish_load", recorded.serial, recorded.load),
    ]:
        with fails(idl, "conflict", "run the load again"):
            getattr(client, method)(*args)
    assert client.tables() == []
    assert uploaded_files(server) == []


def test_an_abort_discards_the_load(idl, server, client, recorded):
    send_all(client, recorded)
    assert uploaded_files(server) != []
    client.abort_load(recorded.serial)
    client.abort_load(recorded.serial)
    assert_ended(idl, server, client, recorded)


def test_a_silent_load_lapses(idl, serve, recorded):
    server = serve("--load-lease", "2s")
    with harness.thrift_client(idl, server.thrift_port) as client:
        assert client.begin_load("sales").lease_s == 2
        client.upload(recorded.chunks[0])
        deadline = time.monotonic() + harness.TIMEOUT_S
        while uploaded_files(server) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert_ended(idl, server, client, recorded)


def test_a_restart_discards_the_load(idl, serve, server, client, recorded):
    send_all(client, recorded)
    server.kill()
    restarted = serve()
    with harness.thrift_client(idl, restarted.thrift_port) as again:
        assert_ended(idl, restarted, again, recorded)
        assert again.begin_load("sales").serial > recorded.serial


def test_the_loader_repeats_each_call_whose_reply_is_lost(idl, server):
    lost = set()

    def loses_first_reply(method, request):
        is_first = method != "ping" and method not in lost
        lost.add(method)
        return is_first

    with Relay(idl, server, loses_first_reply) as relay:
        outcome = relay.cli.json("load", "sales", "-", "--append", stdin=sales())
    assert {"begin_load", "upload", "add_segment", "publish_load"} <= lost
    assert (outcome["version"], outcome["added"], outcome["unchanged"]) == (1, N_RECORDS, False)
    assert totals(server) == [[N_RECORDS, TOTAL]]


def test_a_rollback_whose_reply_is_lost_is_not_repeated(idl, server):
    for price in (1, 2, 3):
        server.cli.run("load", "sales", "-", stdin=sales(price))
    with Relay(idl, server, lambda method, request: method == "rollback") as relay:
        assert "read the history" in relay.cli.run("rollback", "sales", code=1).stderr
    assert totals(server) == [[N_RECORDS, 2 * N_RECORDS]]


def test_each_batch_reads_one_whole_version_while_loads_run(idl, server):
    def load(*prices):
        for price in prices:
            server.cli.run("load", "sales", "-", "--key", "id", stdin=sales(price))

    load(1)
    queries = [idl.ttypes.Query("sales", metrics=["sum(amount)"])] * 20
    with harness.thrift_client(idl, server.thrift_port) as client, ThreadPoolExecutor(1) as pool:
        loads = pool.submit(load, *range(2, 12))
        version = 1
        while version < 11 and not (loads.done() and loads.exception()):
            answers = client.batch(queries)
            assert answers[0].version >= version
            version = answers[0].version
            seen = {(a.version, a.rows.columns[0].integers[0]) for a in answers}
            assert seen == {(version, version * N_RECORDS)}
        loads.result()
