"""Clients that leave, and more work than a server will take."""

import json
import select
import socket
from contextlib import ExitStack, closing, contextmanager

import happybase
import pytest

import harness
from certificates import Authority
from cluster_rig import wait_for
from thrift_wire import VARIANTS, Connection, encode

N_ROWS = 200_000
ROWS = "n,text\n" + "".join(f"{n},{n * 7919:040x}\n" for n in range(N_ROWS))
COSTLY = " + ".join(f"length(replace(text || n, '{k}', 'xyz'))" for k in range(40))
# Far more work than any test waits for.
ENDLESS = " UNION ALL ".join(f"SELECT sum({COSTLY} + {k}) FROM t" for k in range(60))
GROUPS = {"table": "t", "group_by": ["text"], "metrics": ["count", "sum(n)"], "no_cache": True}
REQUESTS = "promsel_requests_total"
PENDING = "promsel_requests_pending"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, sanitizer_reports):
    data = tmp_path_factory.mktemp("overload") / "data"
    harness.Cli("--data", data).run("load", "t", "-", stdin=ROWS)
    return data


@pytest.fixture
def start(serve, loaded):
    return lambda *args: serve("--timeout", 0, *args, data=loaded)


def post(path, request):
    body = json.dumps(request).encode()
    return b"POST %b HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % (path, len(body)) + body


def endless(**fields):
    return post(b"/v1/sql", {"sql": ENDLESS, **fields})


def send(server, request):
    client = socket.create_connection(("127.0.0.1", server.http_port), harness.TIMEOUT_S)
    client.sendall(request)
    return client


def await_pending(server, count):
    """Besides the request for the metrics."""
    wait_for(lambda: server.metric(PENDING) == count + 1, f"{count} pending requests")


def await_abandoned(server, count, **labels):
    labels["outcome"] = "abandoned"
    wait_for(lambda: server.metric(REQUESTS, **labels) == count, "cancelling")
    await_pending(server, 0)


def test_running_and_queued_queries_end_when_their_http_clients_leave(start):
    server = start()
    with ExitStack() as clients:
        for _ in range(12):
            clients.enter_context(send(server, endless(no_cache=True)))
        await_pending(server, 12)
    await_abandoned(server, 12, call="/v1/sql")
    assert server.query("t")["rows"] == [[N_ROWS]]


def test_a_query_ends_when_its_thrift_client_leaves(start, idl):
    server = start()
    with ExitStack() as clients:  # all but one wait for that one's answer
        for variant in VARIANTS:
            connection = Connection(idl, server.thrift_port, *variant)
            clients.enter_context(connection).send("sql", ENDLESS)
        await_pending(server, len(VARIANTS))
    await_abandoned(server, len(VARIANTS), api="selector", call="sql")


def test_whoever_awaits_the_same_answer_does_not_hear_of_a_client_that_left(start, idl):
    server = start()
    with Connection(idl, server.thrift_port, "framed", "binary") as first:
        first.send("sql", ENDLESS)
        await_pending(server, 1)
        second = send(server, endless())
        await_pending(server, 2)
    with second:
        await_pending(server, 1)
        assert server.metric(REQUESTS, outcome="abandoned") == 1
        assert server.metric(REQUESTS, call="/v1/sql") == 0
    await_abandoned(server, 2)


def test_long_identical_requests_all_get_the_answer(start):
    server = start()
    request = post(
        b"/v1/sql", {"sql": f"SELECT sum({COSTLY}) FROM t WHERE n < 50000" + " " * 70_000}
    )
    with ExitStack() as stack:
        clients = [stack.enter_context(send(server, request)) for _ in range(4)]
        assert [client.makefile("rb").read(12) for client in clients] == [b"HTTP/1.1 200"] * 4


def test_a_client_that_has_only_finished_sending_gets_its_whole_reply(start, idl):
    server = start("--timeout", "400ms")
    with send(server, endless() * 2) as client:
        client.shutdown(socket.SHUT_WR)
        replies = client.makefile("rb").read()
    assert replies.startswith(b"HTTP/1.1 504 ")
    assert replies.count(b"\nHTTP/1.1 504 ") == 1
    assert replies.count(b"more than its 400 ms") == 2
    with ExitStack() as stack:
        clients = [stack.enter_context(Connection(idl, server.thrift_port, *v)) for v in VARIANTS]
        for client in clients:
            client.send("sql", ENDLESS)
            client.socket.shutdown(socket.SHUT_WR)
        for client in clients:
            assert "more than its 400 ms" in client.receive()[1].failure.message
            assert client.stream.read() == b""
    with Connection(idl, server.thrift_port, "buffered", "binary") as client:
        old_header = b"\0\0\0\3sql\1" + bytes(4)
        client.socket.sendall(old_header + client.request("sql", ENDLESS)[15:])
        client.socket.shutdown(socket.SHUT_WR)
        assert "more than its 400 ms" in client.receive()[1].failure.message


def test_a_query_ends_when_its_tls_client_leaves(start, tmp_path):
    authority = Authority(tmp_path, "ours")
    server = start(*authority.issue("server").flags(), "--slow-query", "1ms")
    plain = socket.create_connection(("127.0.0.1", server.http_port), harness.TIMEOUT_S)
    with authority.context().wrap_socket(plain, server_hostname="127.0.0.1") as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        while not client.recv(4096).endswith(b"}\n"):  # with unread bytes, closing would reset
            pass
        client.sendall(endless())
    wait_for(lambda: "outcome=abandoned" in server.log(), "cancelling")


def test_nodes_stop_when_the_coordinators_client_leaves(make_cluster):
    cluster = make_cluster(nodes=1, shards=2, replicas=1, args=("--timeout", 0))
    node, coordinator = cluster["n1"], cluster.add(role="coordinator")
    coordinator.wait_until_healthy()
    coordinator.cli.run("load", "t", "-", stdin=ROWS)
    sums = ", ".join(f"sum({COSTLY} + {k})" for k in range(60))
    with send(coordinator, post(b"/v1/sql", {"sql": f"SELECT {sums} FROM t"})):
        wait_for(lambda: all(node.metric(PENDING) > 1 for _ in range(20)), "the node to work")
    await_abandoned(coordinator, 1)
    wait_for(lambda: node.metric(REQUESTS, outcome="abandoned"), "the node to stop")


def test_a_filtered_scan_ends_when_its_client_leaves(server, happy, idl1):
    happy.create_table("p", {"f": {}})
    with happy.table("p").batch() as batch:
        for row in range(20_000):
            batch.put(b"%d" % row, {b"f:q": b"a" * 21 + b"b"})
    scan = idl1.ttypes.TScan(filterString=b"ValueFilter(=, 'regexstring:^(a+)+$')")
    with Connection(idl1, server.hbase_port, "buffered", "binary") as client:
        scanner = client.call("scannerOpenWithScan", b"p", scan, {}).success
        assert server.metric("promsel_scanners") == 1
        client.send("scannerGetList", scanner, 1)
        await_pending(server, 1)
    await_abandoned(server, 1, api="thrift1", call="scannerGetList")
    with closing(happybase.Connection("127.0.0.1", server.hbase_port)) as other:
        with pytest.raises(Exception, match="hung up"):  # rows were skipped, so it cannot go on
            other.client.scannerGetList(scanner, 1)
        other.client.scannerClose(scanner)
    assert server.metric("promsel_scanners") == 0


@pytest.fixture
def slow_changes(serve):
    """A server of its own, with a table whose keys are to be looked up in two partitions."""
    rows = "".join(f"{n},{n % 2},{n * 7919:040x}\n" for n in range(30_000))
    server = serve()
    server.cli.run("load", "t", "-", "--key=n", "--partition-by=day", stdin=f"n,day,text\n{rows}")
    return server


SLOW_SELECTOR = 't{text=~".*[0-9].*[xy]z|.*"}'


@pytest.mark.parametrize("purge", [False, True])
def test_a_deletion_goes_on_when_its_client_leaves(slow_changes, purge):
    send(slow_changes, post(b"/v1/delete", {"selector": SLOW_SELECTOR, "purge": purge})).close()
    wait_for(lambda: slow_changes.metric(REQUESTS, call="/v1/delete"), "its end")
    assert slow_changes.metric(REQUESTS, call="/v1/delete", outcome="ok") == 1
    assert slow_changes.query("t")["rows"] == [[0]]
    assert slow_changes.query("t", as_of=1)["rows"] == [[0 if purge else 30_000]]


def test_hbase_puts_go_on_when_their_client_leaves(slow_changes, idl1):
    put = [idl1.ttypes.Mutation(column=b"d:text", value=b"new")]
    rows = [idl1.ttypes.BatchMutation(b"%d" % n, put) for n in range(5000)]
    with Connection(idl1, slow_changes.hbase_port, "buffered", "binary") as client:
        client.send("mutateRows", b"t.records", rows, {})
    wait_for(lambda: slow_changes.metric(REQUESTS, call="mutateRows"), "its end")
    assert slow_changes.query('t{text="new"}')["rows"] == [[5000]]


def test_finding_what_to_delete_has_a_querys_time(start):
    server = start("--timeout", "50ms")
    reply = server.http("POST", "/v1/delete", {"selector": 't{text=~"(.*[0-9].*){2}zz|.*y"}'})
    assert "more than its 50 ms" in reply.json()["error"]["message"]


@contextmanager
def occupied(server, clients):
    with ExitStack() as stack:
        for client in clients:
            stack.enter_context(client)
        for _ in range(10):  # a request is pending a moment before it has its place
            await_pending(server, len(clients))
        yield
    await_pending(server, 0)


def test_http_sheds_queries_but_not_what_is_cached_or_of_another_kind(start):
    server = start("--max-pending", 2)
    server.query("t")
    server.cli.run("load", "w", "-", stdin="n\n0\n")
    with occupied(server, [send(server, endless(no_cache=True)) for _ in range(2)]):
        # Being pending, those two may still be on their way to the workers.
        def shed():
            reply = server.http("POST", "/v1/query", {"selector": "t{n<5}", "no_cache": True})
            return reply if reply.status != 200 else None

        reply = wait_for(shed, "shedding")
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert reply.json()["error"]["code"] == "unavailable"
        assert "2 queries pending; try again shortly, or raise --max-pending" in reply.body.decode()
        assert server.query("t")["rows"] == [[N_ROWS]]
        assert server.http("POST", "/v1/tables/w/records", {"insert": [{"n": 1}]}).status == 200
        assert server.http("GET", "/healthz").status == 200
    assert server.query("t{n<5}")["rows"] == [[5]]
    assert server.metric("promsel_requests_shed_total") >= 1
    assert "promsel: refusing requests, with 2 queries pending" in server.log()


def test_thrift_sheds_calls_with_each_services_own_exception(start, idl, idl2):
    server = start("--max-pending", 1)
    busy = Connection(idl, server.thrift_port, "framed", "binary")
    busy.send("sql", ENDLESS)
    with occupied(server, [busy]), Connection(idl, server.thrift_port, "framed", "binary") as other:
        failure = other.call("query", idl.ttypes.Query("t")).failure
        assert (failure.code, failure.retryable) == ("unavailable", True)
        assert "overloaded, with 1 calls running" in failure.message
        assert other.call("ping", "x").success == "x"
        assert other.call("abort_load", 1).failure is None
        with Connection(idl2, server.thrift_port, "framed", "binary") as hbase:
            hbase.send_message(multiplexed(idl2, "THBaseService", "getTableNamesByPattern"))
            refusal = hbase.receive()[1].io
            assert refusal.canRetry
            assert "overloaded" in refusal.message
    assert server.cli.rows("t") == [[N_ROWS]]


def multiplexed(idl, service, method):
    arguments = getattr(idl.service, f"{method}_args")(includeSysTables=False)
    return encode("binary", f"{service}:{method}", arguments)


def test_queries_wait_for_a_turn_within_their_time(start, idl):
    server = start("--total-query-memory", "64MiB", "--result-cache", 0)  # so there are four turns
    clients = [Connection(idl, server.thrift_port, "framed", "binary") for _ in range(4)]
    sums = ", ".join(f"sum({COSTLY} + {k})" for k in range(60))
    for client in clients:
        client.send("sql", f"SELECT {sums} FROM t")
    with occupied(server, clients):
        small = {"selector": "t{n<5}", "timeout_ms": 300}
        wait_for(lambda: server.http("POST", "/v1/query", small).status == 504, "a wait")
        waiting = send(server, post(b"/v1/query", {"selector": "t{n<5}"}))
    with waiting:
        assert waiting.makefile("rb").read(12) == b"HTTP/1.1 200"


def test_a_query_that_needs_more_than_all_may_have_is_refused_for_good(start):
    server = start("--total-query-memory", "2MiB")
    reply = server.http("POST", "/v1/query", GROUPS)
    assert reply.status == 422
    assert "2.0\xa0MiB of memory that all may have" in reply.json()["error"]["message"]
    assert server.metric("promsel_memory_bytes", use="queries") == 0
    assert server.query("t{n<100}", group_by=["text"])["total"] == 100


def test_what_a_part_of_a_union_holds_is_counted_once(start):
    server = start("--total-query-memory", "100MiB", "--threads", 1)
    parts = ["SELECT n FROM t", *(f"SELECT n FROM t WHERE n = {k}" for k in range(20))]
    reply = server.http("POST", "/v1/sql", {"sql": " UNION ALL ".join(parts)})
    assert reply.json().get("total") == N_ROWS + 20, reply.body[:200]


def test_the_query_that_outgrows_the_shared_memory_is_shed(start):
    server = start("--total-query-memory", "64MiB", "--threads", 1)
    holding = f"SELECT n FROM t UNION ALL {ENDLESS}"  # about 27 MiB
    request = post(b"/v1/sql", {"sql": holding, "no_cache": True})
    with ExitStack() as stack:
        clients = [stack.enter_context(send(server, request)) for _ in range(8)]
        answered, _, _ = select.select(clients, [], [], harness.TIMEOUT_S)
        assert answered[0].makefile("rb").read(12) == b"HTTP/1.1 503"
    await_pending(server, 0)
    assert server.metric("promsel_memory_bytes", use="queries") == 0
    assert server.metric("promsel_requests_shed_total") > 0
    assert "refusing requests, with 64 MiB held by queries" in server.log()
