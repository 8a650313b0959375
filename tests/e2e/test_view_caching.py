"""What views batch and keep, and that none of it is stale or mixes two states."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster_rig import wait_for
from view_rig import BATCHED, OSLO, ROME, SALES, SHOP, SINGLE, get, max_age, refusal, rows


def test_keys_are_batched_and_cached_one_by_one(serve_views, products):
    server = serve_views(SHOP + BATCHED + "batch = 2\n")
    assert rows(server, "shop") == OSLO
    assert sorted(call.ids for call in products.calls) == [["1", "2"], ["9"]]
    assert rows(server, "shop") == OSLO
    assert rows(server, "shop?city=Rome") == ROME
    assert [call.ids for call in products.calls[2:]] == [["3"]]


def test_single_keys_go_a_few_at_a_time(serve_views, products):
    server = serve_views(SHOP + SINGLE + "concurrency = 2\ntimeout = 1h\n")
    with ThreadPoolExecutor() as pool:
        with products.holding():
            pending = pool.submit(rows, server, "shop")
            wait_for(lambda: len(products.calls) == 2, "two calls at once")
            assert server.query("sales")["rows"] == [[5]]
            assert len(products.calls) == 2
        assert pending.result() == OSLO
    assert rows(server, "shop") == OSLO
    assert sorted(call.url[-2:] for call in products.calls) == ["/1", "/2", "/9"]


def test_identical_misses_call_once_and_hold_up_nobody(serve_views, products):
    server = serve_views(
        "[view plain]\nfrom = sold\n" + SHOP + BATCHED + "timeout = 1h\nlifetime = 1h"
    )
    assert rows(server, "shop?city=Rome") == ROME
    tasks = Path(f"/proc/{server.process.pid}/task")
    with ThreadPoolExecutor(200) as pool:
        with products.holding():
            pending = [pool.submit(rows, server, "shop") for _ in range(200)]
            wait_for(lambda: len(list(tasks.iterdir())) > 200, "all requests to wait")
            assert server.query("sales")["rows"] == [[5]]
            assert len(rows(server, "plain")) == 3
            assert rows(server, "shop?city=Rome") == ROME
        assert [reply.result() for reply in pending] == [OSLO] * 200
    assert sorted(key for call in products.calls for key in call.ids) == ["1", "2", "3", "9"]


def test_lifetimes_and_cache_control(serve_views, products):
    server = serve_views(SHOP + BATCHED + "lifetime = 1000s\nempty_lifetime = 5m\n")
    assert 600 < max_age(get(server, "shop?city=Rome")) <= 1000
    assert 100 < max_age(get(server, "shop")) <= 300  # product 9 is unknown
    assert len({max_age(get(server, "shop?city=Rome", "no-cache")) // 20 for _ in range(20)}) > 2

    def calls_for(cache_control):
        products.calls.clear()
        assert rows(server, "shop?city=Rome", cache_control) == ROME
        return [call.headers["Cache-Control"] for call in products.calls]

    assert calls_for("max-age=900") == []
    assert calls_for("no-cache") == calls_for("max-age=0") == ["no-cache"]
    assert wait_for(lambda: calls_for("max-age=1"), "the rows to be too old") == ["max-age=1"]
    assert calls_for("no-store") == ["no-cache, no-store"]
    assert calls_for(None) == [None]

    products.reply_headers = {"Cache-Control": "public, Max-Age=500", "Age": "300"}
    assert 60 < max_age(get(server, "shop?city=Rome", "no-cache")) <= 200
    for told, tells in [("no-store", "no-store"), ("max-age=0", "no-cache")]:
        products.reply_headers = {"Cache-Control": told}
        assert get(server, "shop?city=Rome", "no-cache").headers["Cache-Control"] == tells
        assert calls_for(None) == [None]


def test_rows_lapse(serve_views, products):
    server = serve_views(SHOP + BATCHED + "lifetime = 1h\nempty_lifetime = 50ms\n")
    wait_for(lambda: rows(server, "shop") == OSLO and len(products.calls) > 1, "another call")
    assert products.calls[1].ids == ["9"]


def test_a_load_or_rollback_shows_at_once(serve_views, write):
    server = serve_views(SHOP.replace("lifetime = 1h\n", "") + BATCHED)
    first = get(server, "shop")
    assert first.headers["Cache-Control"] == "no-cache"
    held = {"If-None-Match": first.headers["ETag"]}
    assert server.http("GET", "/v1/views/shop", headers=held).status == 304
    server.cli.run("load", "sales", write("new.csv", SALES.replace("1,Oslo", "4,Oslo")))
    assert server.http("GET", "/v1/views/shop", headers=held).json()["rows"][0] == [4, "Tray"]
    server.cli.run("rollback", "sales")
    assert rows(server, "shop") == OSLO


def test_all_queries_read_one_version(serve_views, write, products):
    config = "[source again]\ntable = sales\ngroup_by = product_id\n"
    config += "[view v]\nfrom = shop\njoin again on product_id = product_id\n"
    server = serve_views(config + SHOP + BATCHED + "timeout = 1h\n")
    with ThreadPoolExecutor() as pool:
        with products.holding():
            pending = pool.submit(get, server, "v")
            wait_for(lambda: products.calls, "the call between the queries")
            server.cli.run("load", "sales", write("more.csv", SALES + "1,Rome,1\n"))
        reply = pending.result().json()
    assert (reply["rows"][0], reply["versions"]) == ([1, "Kettle", 1], {"sales": 1})
    assert rows(server, "v")[0] == [1, "Kettle", 2]


def add_sale(server):
    sale = {"product_id": 1, "city": "Rome", "quantity": 1}
    reply = server.http("POST", "/v1/tables/sales/records", {"insert": [sale]})
    assert reply.status == 200, reply.body


def test_all_queries_read_one_snapshot(serve_views, products):
    config = "[source again]\ntable = sales\ngroup_by = product_id\n"
    config += "[view v]\nfrom = shop\njoin again on product_id = product_id\n"
    server = serve_views(config + SHOP + BATCHED + "timeout = 1h\n")
    for n_sales, compacts in enumerate([False, False, True, True], 1):
        products.calls.clear()
        with ThreadPoolExecutor() as pool:
            with products.holding():
                pending = pool.submit(rows, server, "v", "no-cache")
                wait_for(lambda: products.calls, "the call between the queries")
                add_sale(server)
                if compacts:
                    assert server.http("POST", "/v1/tables/sales/compact", {}).status == 200
            assert pending.result()[0] == [1, "Kettle", n_sales]
        assert rows(server, "v")[0] == [1, "Kettle", n_sales + 1]


def test_a_write_shows_at_once(serve_views):
    server = serve_views("[source all]\ntable = sales\n[view v]\nfrom = all\n")
    for n_sales in (6, 7):
        held = {"If-None-Match": get(server, "v").headers["ETag"]}
        add_sale(server)
        assert server.http("GET", "/v1/views/v", headers=held).json()["rows"] == [[n_sales]]


def test_a_view_does_not_mix_a_table_with_one_made_anew(serve_views, write, products):
    config = "[source again]\ntable = sales\ngroup_by = product_id\n"
    config += "[view v]\nfrom = shop\njoin again on product_id = product_id\n"
    server = serve_views(config + SHOP + BATCHED + "timeout = 1h\n")
    with ThreadPoolExecutor() as pool:
        with products.holding():
            pending = pool.submit(refusal, server, "v", 503)
            wait_for(lambda: products.calls, "the call between the queries")
            server.cli.run("drop", "sales")
            server.cli.run("load", "sales", write("more.csv", SALES + "1,Rome,1\n"))
        assert "dropped and made again" in pending.result()
    assert rows(server, "v")[0] == [1, "Kettle", 2]
