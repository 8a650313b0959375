"""The cache of whole responses: what shares an entry, what never does, and who waits for whom."""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

import harness
from cluster_rig import Cluster, wait_for

CACHE = ("--result-cache", "16MiB")
SHIRTS = "id,colour,size,price\n1,red,S,5\n2,red,M,7\n3,blue,S,11\n4,green,L,13\n"
COLOUR = {"column": "colour", "op": "=", "values": ["red", "blue"]}
PRICE = {"column": "price", "op": ">", "values": [5]}
BASE = {"table": "shirts", "conditions": [COLOUR, PRICE], "facets": ["size"]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("shop") / "data") as server:
        for table in ("shirts", "others"):
            server.cli.run("load", table, "-", "--key", "id", stdin=SHIRTS)
        yield server


def ask(server, request, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.http("POST", "/v1/query", request, headers)


def is_cached(reply):
    assert reply.status == 200, reply.body
    return reply.json()["stats"]["cached"]


def content(reply):
    return {name: value for name, value in reply.json().items() if name != "stats"}


def test_spellings_of_one_query_share_an_entry_and_a_tag(shop, idl):
    first = ask(shop, BASE)
    assert not is_cached(first)
    for same in [
        dict(reversed(BASE.items())),
        {**BASE, "conditions": [PRICE, {**COLOUR, "values": ["blue", "red"]}]},
        {"selector": ' shirts { price > 5, colour == [blue,"red"] }', "facets": ["size"]},
        {"selector": "shirts{price>5}", "conditions": [COLOUR], "facets": [{"column": "size"}]},
        {**BASE, "timeout_ms": 9000, "offset": 0, "facet_limit": 10, "limit": None},
        {**BASE, "as_of": 1},
        {**BASE, "as_of": "2999-01-01"},
    ]:
        reply = ask(shop, same)
        assert is_cached(reply), same
        assert (content(reply), reply.headers["ETag"]) == (content(first), first.headers["ETag"])

    batch = shop.http("POST", "/v1/batch", {"queries": [{**BASE, "limit": 7}, BASE]}).json()
    assert [result["stats"]["cached"] for result in batch["results"]] == [False, True]
    with harness.thrift_client(idl, shop.thrift_port) as client:
        query = idl.ttypes.Query(selector="shirts{colour=[red,blue]}")
        assert [client.query(query).stats.cached for _ in range(2)] == [False, True]
    assert shop.query(table="shirts", conditions=[COLOUR])["stats"]["cached"]


def test_every_other_field_tells_queries_apart(shop):
    changes = [
        {"table": "others"},
        {"conditions": [COLOUR]},
        {"conditions": [{**COLOUR, "op": "!="}]},
        {"conditions": [{**COLOUR, "column": "size"}]},
        {"conditions": [{**COLOUR, "values": ["red", "blue", None]}]},
        {"conditions": [{**COLOUR, "values": ["red", "blue", "null"]}]},
        {"conditions": [{**COLOUR, "values": ["blue,red"]}]},
        {"scope": [COLOUR]},
        {"metrics": ["sum(price)", "count"]},
        {"metrics": ["count", "sum(price)"]},
        {"metrics": ["count", "SUM( price )"]},
        {"group_by": ["size", "colour"]},
        {"group_by": ["colour", "size"]},
        {"order_by": ["count"]},
        *({name: 2} for name in ("limit", "offset", "facet_limit", "max_facets")),
        {"no_total": True},
    ]
    facet = {"name": "p", "limit": 1, "offset": 1, "order": "value", "search": "1", "missing": True}
    facet |= {"edges": [6], "interval": 6, "buckets": 6, "column": "size"}
    records = {"columns": ["id"], "order_by": ["id"], "limit": 1, "offset": 1}
    changes += [{"facets": [{"column": "price", n: v}]} for n, v in facet.items()]
    changes += [{"records": {n: v}} for n, v in records.items()]
    changes += [{}, {"facets": ["price"]}, {"records": {}}]

    schemas = shop.http("GET", "/openapi.json").json()["components"]["schemas"]
    fields = schemas["Query"]["properties"]
    neutral = {"selector", "as_of", "timeout_ms", "explain", "no_cache", "allow_stale"}
    assert {name for change in changes for name in change} == set(fields) - neutral
    assert set(facet) == set(schemas["Facet"]["properties"])
    assert set(records) == set(fields["records"]["properties"])

    tags = set()
    for change in changes:
        request = {"table": "shirts", "facet_limit": 9, **change}
        miss, *hits = (ask(shop, request) for _ in range(3))
        assert [is_cached(reply) for reply in (miss, *hits)] == [False, True, True], change
        assert content(miss) == content(hits[0]) == content(hits[1])
        tags.add(miss.headers["ETag"])
    assert len(tags) == len(changes)


def test_a_cached_answer_hides_no_error(shop):
    shop.query('shirts{size>"5"}')
    shop.query("shirts{price>7}")
    for selector in ["shirts{size>5}", "shirts{price>[7,7]}", "shirts{price>[7,null]}"] * 2:
        assert ask(shop, {"selector": selector}).status == 400


@pytest.mark.parametrize(
    ("fields", "headers"),
    [
        ({"no_cache": True}, {}),
        ({"explain": True}, {}),
        ({}, {"Cache_Control": "No-Cache"}),
        ({}, {"Cache_Control": "no-transform, no-store"}),
        ({}, {"Cache_Control": "max-age=0"}),
        ({}, {"Cache_Control": "max-age=soon"}),
        ({}, {"Pragma": "no-cache"}),
    ],
)
def test_ways_past_the_cache(shop, request, fields, headers):
    name = {"column": "colour", "op": "!=", "values": [request.node.name]}
    query = {"table": "shirts", "conditions": [name], "facets": ["size"]}
    assert not is_cached(ask(shop, query | fields, **headers))
    assert [is_cached(ask(shop, query)) for _ in range(2)] == [False, True]
    assert not is_cached(ask(shop, query | fields, **headers))
    assert is_cached(ask(shop, query, Cache_Control="max-age=3600"))
    plan = ask(shop, query | fields | {"explain": True}, **headers).json()["plan"]
    assert (", 0 from the cache" in plan) == ("explain" not in fields)


def test_max_age_refuses_an_older_response(shop):
    query = {"selector": "shirts{id=3}"}
    ask(shop, query)
    wait_for(lambda: not is_cached(ask(shop, query, Cache_Control="max-age=1")), "it to age")


def test_a_size_of_0_keeps_nothing_and_still_gives_tags(serve):
    server = serve("--result-cache", 0)
    server.cli.run("load", "shirts", "-", stdin=SHIRTS)
    first, second = ask(server, BASE), ask(server, BASE)
    assert not is_cached(second)
    assert ask(server, BASE, If_None_Match=first.headers["ETag"]).status == 304


WIDE = "n,text\n" + "".join(f"{n},{n:x>100}\n" for n in range(300))


def page(table, number):
    """About 50 kB of answer."""
    return {"selector": f"{table}{{n!={number}}}", "records": {"limit": 300}}


def test_the_least_recently_used_goes_when_the_budget_is_full(serve):
    server = serve("--result-cache", "2MiB")
    server.cli.run("load", "t", "-", stdin=WIDE)
    for number in range(40):
        ask(server, page("t", number))
        assert is_cached(ask(server, page("t", 0)))
    assert [is_cached(ask(server, page("t", number))) for number in (39, 1)] == [True, False]


@pytest.mark.parametrize("change", [["load", "t", "-", "--append"], ["drop", "t"]])
def test_a_superseded_version_does_not_crowd_out_live_ones(serve, change):
    server = serve("--result-cache", "2MiB")
    for table in ("t", "u"):
        server.cli.run("load", table, "-", stdin=WIDE)
    ask(server, page("u", 0))
    for number in range(11):
        ask(server, page("t", number))
    server.cli.run(*change, stdin="n,text\n300,y\n")
    for number in range(1, 12):
        ask(server, page("u", number))
    assert is_cached(ask(server, page("u", 0)))


def test_cached_answers_count_against_a_batchs_memory(serve):
    server = serve("--query-memory", "2MiB")
    server.cli.run("load", "t", "-", stdin=WIDE)
    assert not is_cached(ask(server, page("t", 0)))
    assert server.http("POST", "/v1/batch", {"queries": [page("t", 0)] * 100}).status == 422


def numbers(*values):
    return "n\n" + "".join(f"{value}\n" for value in values)


# Each change, and the sum of n after it. The last two make version 1 of "t" again.
CHANGES = [
    (["load", "t", "-"], numbers(1, 2), 3),
    (["load", "t", "-"], numbers(10, 20), 30),
    (["load", "t", "-", "--append"], numbers(400), 430),
    (["rollback", "t"], "", 30),
    (["drop", "t"], "", None),
    (["load", "t", "-"], numbers(5, 6), 11),
    (["drop", "t"], "", None),
    (["load", "t", "-"], numbers(1, 2), 3),
]
SUM = {"selector": "t", "metrics": ["sum(n)"]}


def check_never_stale(servers, idl):
    """Readers keep every cache hot. Each must see at least what was done before it asked."""
    sums = [None, *(total for *_, total in CHANGES)]
    n_begun = n_done = 0
    is_over = threading.Event()

    def by_http(server):
        reply = ask(server, SUM)
        return None if reply.status == 404 else reply.json()["rows"][0][0]

    def by_thrift(server):
        with harness.thrift_client(idl, server.thrift_port) as client:
            try:
                answer = client.query(idl.ttypes.Query(**SUM))
            except idl.ttypes.SelectorError as error:
                assert "unknown table" in error.message
                return None
        return answer.rows.columns[0].integers[0]

    def read(way, server):
        while not is_over.wait(0.002):
            least = n_done
            total = way(server)
            assert total in sums[least : n_begun + 1], (least, total)

    ways = [(way, server) for way in (by_http, by_thrift) for server in servers]
    tags = []
    with ThreadPoolExecutor(len(ways)) as pool:
        readers = [pool.submit(read, *way) for way in ways]
        try:
            for command, text, total in CHANGES:
                n_begun += 1
                servers[n_begun % len(servers)].cli.run(*command, stdin=text)
                n_done += 1
                assert [way(server) for way, server in ways] == [total] * len(ways)
                replies = [ask(s, SUM, If_None_Match=", ".join(['"0"', *tags])) for s in servers]
                if total is not None:
                    assert all(map(is_cached, replies))
                    (tag,) = {reply.headers["ETag"] for reply in replies}
                    assert {ask(s, SUM, If_None_Match=tag).status for s in servers} == {304}
                    tags.append(tag)
        finally:
            is_over.set()
        for reader in readers:
            reader.result()


def test_no_response_after_a_change_is_stale(server, idl):
    check_never_stale([server], idl)


def test_a_load_brings_popular_answers_up_to_date_before_it_is_seen(server):
    server.cli.run("load", "t", "-", stdin=numbers(1, 2))
    popular = {"selector": "t{n>1, n!=[null, 7]}", "metrics": ["sum(n)"], "facets": ["n"]}
    ask(server, SUM)
    ask(server, popular)
    for pause_s in (1, 1, 0):
        assert is_cached(ask(server, popular))
        time.sleep(pause_s)
    server.cli.run("load", "t", "-", "--append", stdin=numbers(7, 40))
    reply = ask(server, popular)
    assert is_cached(reply)
    assert (reply.json()["version"], reply.json()["rows"]) == (2, [[42]])
    assert content(reply) == content(ask(server, {**popular, "no_cache": True}))
    assert not is_cached(ask(server, SUM))


def test_a_tag_does_not_rest_on_ids_and_numbers(serve, tmp_path):
    """Two directories give the same ones to other records, as a restored etcd does."""
    servers = [serve(data=tmp_path / name) for name in "ab"]
    for number, server in enumerate(servers):
        server.cli.run("load", "t", "-", stdin=numbers(number, 2))
    assert len({ask(server, SUM).headers["ETag"] for server in servers}) == 2


def test_no_coordinator_is_stale_and_none_caches_without_etcd(make_cluster, idl):
    cluster = make_cluster(nodes=2, shards=2, args=CACHE)
    cluster.add(role="coordinator")
    check_never_stale(cluster.up, idl)

    server = cluster["n1"]
    tag = ask(server, SUM).headers["ETag"]
    cluster.etcd.kill()
    wait_for(lambda: "unconfirmed" in server.query(**SUM)["stats"], "the lease to lapse")
    reply = ask(server, SUM, If_None_Match=tag)
    assert not is_cached(reply)
    assert (reply.headers["ETag"], reply.headers["Cache-Control"]) == (None, "no-store")


@pytest.fixture(scope="module")
def distant(tmp_path_factory):
    """A coordinator, and the proxy that can keep its only node from answering."""
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder, nodes=0, args=CACHE, shards=1, replicas=1, lease="30s") as cluster:
        _, proxy = cluster.add_behind_proxy(role="node")
        server = cluster.add(role="coordinator")
        cluster.settle()
        server.cli.run("load", "shirts", "-", stdin=SHIRTS)
        yield server, proxy


@pytest.fixture
def send():
    """send(server, request) returns at once, with a function that waits for the reply."""
    with ExitStack() as stack:

        def start(server, request):
            link = http.client.HTTPConnection("127.0.0.1", server.http_port, harness.TIMEOUT_S)
            stack.enter_context(closing(link)).request("POST", "/v1/query", json.dumps(request))

            def finish():
                response = link.getresponse()
                return harness.Reply(response.status, response.headers, response.read())

            return finish

        yield start


def test_200_identical_requests_compute_once_and_hold_up_nobody(distant, send, idl):
    server, proxy = distant
    request = {"selector": "shirts{colour=red}"}
    with ExitStack() as stack:
        clients = [
            stack.enter_context(harness.thrift_client(idl, server.thrift_port)) for _ in range(101)
        ]
        with proxy.holding():
            pending = [send(server, request) for _ in range(200)]
            for client in clients[1:]:
                client.send_query(idl.ttypes.Query(**request))
            assert ask(server, {**request, "timeout_ms": 300}).status == 504
            assert server.http("GET", "/v1/tables").status == 200
            assert clients[0].ping("there?") == "there?"
        replies = [finish() for finish in pending]
        flags = [*map(is_cached, replies), *(c.recv_query().stats.cached for c in clients[1:])]
    assert flags.count(False) == 1
    assert all(reply.json()["rows"] == [[2]] for reply in replies)


def test_a_hit_does_not_queue_behind_misses(distant, send):
    server, proxy = distant
    tag = ask(server, BASE).headers["ETag"]
    with proxy.holding():
        pending = [send(server, {"selector": f"shirts{{id={n}}}"}) for n in range(100)]
        assert is_cached(ask(server, BASE))
        assert ask(server, {**BASE, "no_cache": True}, If_None_Match=tag).status == 304
    assert not any(is_cached(finish()) for finish in pending)


def test_one_callers_timeout_is_not_anothers(distant, send):
    server, proxy = distant
    request = {"selector": "shirts{colour=blue}"}
    with proxy.holding():
        n_bytes = proxy.n_bytes
        hasty = send(server, {**request, "timeout_ms": 500})
        wait_for(lambda: proxy.n_bytes > n_bytes, "the first to call the node", 0.005)
        patient = [send(server, request) for _ in range(3)]
        assert hasty().status == 504
    assert sorted(is_cached(finish()) for finish in patient) == [False, True, True]


def test_a_stop_answers_those_who_wait(make_cluster, send):
    cluster = make_cluster(nodes=0, args=CACHE, shards=1, replicas=1, lease="30s")
    _, proxy = cluster.add_behind_proxy(role="node")
    server = cluster.add(role="coordinator")
    cluster.settle()
    server.cli.run("load", "shirts", "-", stdin=SHIRTS)
    with proxy.holding():
        pending = [send(server, BASE) for _ in range(20)]
        with closing(http.client.HTTPConnection("127.0.0.1", server.http_port)) as leaver:
            leaver.request("POST", "/v1/query", json.dumps(BASE))
        assert ask(server, {**BASE, "timeout_ms": 300}).status == 504
        server.stop()
    assert {finish().status for finish in pending} == {503}
