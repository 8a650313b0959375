"""Views whose services are slow, broken or down, and the limits on a view."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import harness
from cluster_rig import reserve_port, wait_for
from product_service import ProductService, catalog
from proxy import Proxy
from view_rig import BATCHED, OSLO, SALES, SECRET, SHOP, SINGLE, get, refusal, rows


def test_an_odd_key_fails_alone(serve_views, products):
    config = SHOP + SINGLE + "[source lax]\noptional = true\n" + SINGLE
    config += "[view v]\nfrom = sold\nleft join lax on product_id = id\ncolumns = title\n"
    server = serve_views(config, sales="product_id,city,quantity\n1,Oslo,5\nB/2,Oslo,4\n3,Oslo,1\n")
    assert 'source "products": a key is "B/2"' in refusal(server, "shop", 500)
    reply = get(server, "v").json()
    assert reply["rows"] == [["Kettle"], [None], ["Mug"]]
    assert "B/2" in reply["failures"][0]["message"]
    assert {call.url for call in products.calls} == {"/v2/products/1", "/v2/products/3"}


def test_a_row_with_none_of_the_columns_is_a_failure(serve_views, products):
    config = "[source all]\nurl = URL/all\ncolumns = id\n[view v]\nfrom = all\n"
    server = serve_views(config + SHOP + SINGLE + "failure_lifetime = 0\n")
    for body in [{"error": SECRET}, {"data": {"title": "Mug"}}, [1, 2, 3]]:
        products.answer = lambda call, body=body: (200, body)
        assert "none of its columns" in refusal(server, "shop", 500)
    assert "none of its columns" in refusal(server, "v", 500)
    products.answer = lambda call: (200, {"title": None})
    assert rows(server, "shop?city=Rome") == [[2, None], [3, None]]


@pytest.mark.parametrize("status", [500, 503])
def test_a_failed_refresh_keeps_the_rows(serve_views, products, status):
    server = serve_views(SHOP + BATCHED)
    assert rows(server, "shop") == OSLO
    products.answer = lambda call: (status, {})
    assert get(server, "shop", "no-cache").status == status
    assert rows(server, "shop") == OSLO
    assert len(products.calls) == 2


def test_a_requests_deadline_is_no_failure_of_the_service(serve_views, products):
    settings = "timeout = 2s\nconcurrency = 1\nfailure_lifetime = 5m\n"
    server = serve_views(SHOP + SINGLE + settings, sales=SALES + "2,Riga,1\n9,Riga,1\n")
    first_has_left = threading.Event()

    def answer(call):
        if call.url[-1] in "12":  # the first takes half of the time, and the second outlasts it
            first_has_left.wait(1 if call.url[-1] == "1" else harness.TIMEOUT_S)
        return catalog(call)

    products.answer = answer
    with ThreadPoolExecutor() as pool:
        first = pool.submit(refusal, server, "shop", 504)
        wait_for(lambda: len(products.calls) == 2, "the second call")
        second = pool.submit(rows, server, "shop?city=Riga")  # shares that, and one still queued
        assert "within 2s" in first.result()
        first_has_left.set()
        assert second.result() == [[2, "Teapot"], [9, None]]
    assert [call.url[-1] for call in products.calls] == ["1", "2", "9"]


def test_no_redirect_or_proxy_is_followed(serve_views, products):
    with ProductService() as other:
        proxies = {"http_proxy": other.url, "all_proxy": other.url, "no_proxy": ""}
        server = serve_views(SHOP + BATCHED, env=proxies)
        assert rows(server, "shop") == OSLO
        products.reply_headers = {"Location": f"{other.url}/v2/products?ids=3"}
        products.answer = lambda call: (302, {})
        assert "redirects" in refusal(server, "shop?city=Rome", 500)
        assert other.calls == []


@pytest.mark.parametrize(
    ("answer", "status", "advice"),
    [
        ((503, SECRET), 503, "answers 503"),
        ((401, SECRET), 500, "answers 401"),
        ((404, SECRET), 500, "answers 404"),
        ((200, b"<html>s3cr3t"), 500, "cannot read its reply"),
        ((200, {"items": []}), 500, 'at "data.items"'),
        ((200, {"data": {"items": [{"sku": 1}]}}), 500, 'no single "id"'),
        ((200, {"data": {"items": [{"id": 1, "title": {}}]}}), 500, '"title" holds objects'),
        ((200, b" " * 300_000), 422, "max_reply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_is_named_and_remembered(serve_views, products, answer, status, advice):
    server = serve_views(SHOP + BATCHED + "max_reply = 100KB\nfailure_lifetime = 5m\n")
    products.answer = lambda call: answer
    message = refusal(server, "shop", status)
    assert message.startswith('source "products": ')
    assert advice in message
    products.answer = catalog
    assert refusal(server, "shop", status) == message
    assert len(products.calls) == 1
    assert rows(server, "shop", "no-cache") == OSLO


def test_a_reply_is_measured_unpacked(serve_views, products):
    server = serve_views(SHOP + BATCHED + "max_reply = 100KB\n")
    products.reply_headers = {"Content-Encoding": "gzip"}
    products.answer = lambda call: (200, gzip.compress(b" " * 1_000_000))
    assert "max_reply" in refusal(server, "shop", 422)


def test_a_slow_source_times_out_and_recovers(serve_views, products):
    server = serve_views(SHOP + BATCHED + "timeout = 300ms\nfailure_lifetime = 100ms\n")
    with products.holding():
        assert "within 0.3s" in refusal(server, "shop", 504)
    assert wait_for(lambda: get(server, "shop").json().get("rows"), "recovery") == OSLO


def test_a_reply_that_stalls_or_never_ends(serve_views, products):
    server = serve_views(SHOP + BATCHED + "timeout = 1s\nmax_reply = 100KB\n")
    products.reply_headers = {"Content-Length": "999999999"}
    assert "within 1s" in refusal(server, "shop", 504)
    server.stop()
    server = serve_views(SHOP + BATCHED + "timeout = 1h\nmax_reply = 100KB\n")
    products.answer = lambda call: (200, b" " * 300_000)
    assert "max_reply" in refusal(server, "shop", 422)


def test_many_calls_share_few_connections(serve_views, products):
    server = serve_views(SHOP + SINGLE + "timeout = 1h\nconcurrency = 4\n")
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: rows(server, "shop", "no-cache"), range(100)))
    assert replies == [OSLO] * 100
    assert len(products.calls) == 300
    assert len({call.port for call in products.calls}) <= 4


def test_a_view_has_limits(serve_views):
    config = "[source s]\ntable = t\nrecords = *\n[view square]\nfrom = s\njoin s on one = one\n"
    config += "[view wide]\nfrom = s\njoin products on n = id\n[source products]\n"
    server = serve_views(config + BATCHED, t="n,one\n" + "".join(f"{n},1\n" for n in range(10_001)))
    assert "over 4000000 cells" in refusal(server, "square", 422)
    assert "10001 keys" in refusal(server, "wide", 422)


def test_an_optional_source_may_fail(serve_views, products):
    server = serve_views(SHOP + BATCHED + "optional = true\n")
    assert "failures" not in get(server, "shop?city=Rome").json()
    products.answer = lambda call: (503, {})
    reply = get(server, "shop")
    assert reply.json()["rows"] == [[1, None], [2, "Teapot"], [9, None]]
    assert [failure["source"] for failure in reply.json()["failures"]] == ["products"]
    assert reply.headers["Cache-Control"] == "no-store"
    assert 'without source "products"' in server.cli.run("view", "shop").stderr


def test_a_source_that_is_down(serve_views):
    with ExitStack() as stack:
        address = f"127.0.0.1:{reserve_port(stack)}"
        config = f"[source h]\nhbase = t\ngateway = {address}\ncolumns = d:a\n[view h2]\nfrom = h\n"
        server = serve_views(config + SHOP + BATCHED.replace("URL", f"http://{address}"))
        of_service, of_gateway = refusal(server, "shop", 503), refusal(server, "h2", 503)
        assert 'source "products": the call failed (the connection was refused)' in of_service
        assert 'source "h": its gateway is down' in of_gateway
        assert "127.0.0.1" not in of_service + of_gateway


def test_a_server_stops_while_its_sources_hang(serve_views, products):
    with Proxy(products.server_address[1]) as silent, silent.holding(), products.holding():
        config = f"[source h]\nhbase = t\ngateway = 127.0.0.1:{silent.port}\ncolumns = d:a\n"
        config += "timeout = 1h\n[view h2]\nfrom = h\n"
        server = serve_views(config + SHOP + BATCHED + "timeout = 1h\n")
        with ThreadPoolExecutor() as pool:
            pending = [pool.submit(get, server, view) for view in ("shop", "h2")]
            wait_for(lambda: products.calls and silent.n_connections, "both calls")
            server.stop()
            assert all(b"is stopping" in reply.result().body for reply in pending)
