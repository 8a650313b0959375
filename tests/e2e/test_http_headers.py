"""Conditional requests, compression and CORS."""

import gzip
import http.client
import json
from contextlib import closing

import pytest

import harness

QUERY = {"selector": "t", "records": {"limit": 200}}
SHOP, OTHER = "https://shop.example.com", "http://localhost:3000"
TAGGED = [
    ("POST", "/v1/query", QUERY),
    ("GET", "/v1/query?selector=t", None),
    ("POST", "/v1/sql", {"sql": "SELECT n FROM t"}),
    ("POST", "/v1/batch", {"queries": [QUERY]}),
    ("GET", "/v1/tables", None),
    ("GET", "/v1/tables/t", None),
    ("GET", "/v1/tables/t/history", None),
    ("GET", "/openapi.json", None),
    ("GET", "/", None),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    origins = f"HTTPS://Shop.example.com:443/, {OTHER}"
    with harness.Server(tmp_path_factory.mktemp("site") / "d", "--cors-origin", origins) as server:
        server.cli.run("load", "t", "-", stdin="n\n" + "".join(f"{n}\n" for n in range(200)))
        yield server


@pytest.mark.parametrize("call", TAGGED, ids=lambda call: f"{call[0]} {call[1]}")
def test_a_client_that_holds_the_reply_gets_304(site, call):
    first = site.http(*call)
    tag = first.headers["ETag"]
    assert first.headers["Cache-Control"] == "no-cache"
    for held in (tag, tag.removeprefix("W/"), f'"a", W/"b,c" , {tag}', "*"):
        reply = site.http(*call, {"If-None-Match": held, "Cache-Control": "no-cache"})
        assert (reply.status, reply.body, reply.headers["Content-Length"]) == (304, b"", None)
        for name in ("ETag", "Cache-Control", "Vary"):
            assert reply.headers[name] == first.headers[name]
    others = [site.http(*other).headers["ETag"] for other in TAGGED if other != call]
    for held in (", ".join(others), tag[:-2] + '"', '"*"', ""):
        assert site.http(*call, {"If-None-Match": held}).status == 200
    assert site.http(*call, {"Cache-Control": "no-store"}).headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("call", "status"),
    [
        (("POST", "/v1/query", {**QUERY, "explain": True}), 200),
        (("POST", "/v1/batch", {"queries": [QUERY, {**QUERY, "explain": True}]}), 200),
        (("POST", "/v1/query", {"selector": "t{m=1}"}), 400),
        (("GET", "/v1/tables/u", None), 404),
        (("GET", "/healthz", None), 200),
    ],
)
def test_what_has_no_tag_may_not_be_stored(site, call, status):
    reply = site.http(*call, {"If-None-Match": "*"})
    assert reply.status == status
    assert (reply.headers["ETag"], reply.headers["Cache-Control"]) == (None, "no-store")


def test_a_connection_outlasts_replies_without_a_body(site):
    preflight = {"Origin": SHOP, "Access-Control-Request-Method": "POST"}
    steps = [("POST", {"If-None-Match": "*"}, 304), ("OPTIONS", preflight, 204), ("POST", {}, 200)]
    with closing(http.client.HTTPConnection("127.0.0.1", site.http_port)) as connection:
        connection.connect()
        first = connection.sock
        for method, headers, status in steps * 2:
            connection.request(method, "/v1/query", json.dumps(QUERY), headers)
            response = connection.getresponse()
            response.read()
            assert (response.status, connection.sock) == (status, first)


@pytest.mark.parametrize(
    ("accepted", "coding"),
    [
        ("gzip", "gzip"),
        ("br, GZIP;q=0.5, deflate", "gzip"),
        ("*", "gzip"),
        ("identity;q=0.1, gzip;q=0.2", "gzip"),
        ("gzip;q=0.1, identity", None),
        ("gzip;q=0", None),
        ("*, gzip;q=0.0", None),
        ("br", None),
        ("", None),
    ],
)
def test_gzip_is_for_those_who_prefer_it(site, accepted, coding):
    query = {**QUERY, "conditions": [{"column": "n", "op": "<", "values": [200 + len(accepted)]}]}
    for _ in range(3):  # a miss, the hit that is encoded, and one that reuses that
        reply = site.http("POST", "/v1/query", query, {"Accept-Encoding": accepted})
        assert reply.headers["Content-Encoding"] == coding
        assert "Accept-Encoding" in reply.headers["Vary"]
        answer = json.loads(gzip.decompress(reply.body) if coding else reply.body)
        assert answer["records"]["rows"] == [[n] for n in range(200)]
    plain, reply = (
        site.http("GET", "/openapi.json", None, {"Accept-Encoding": header})
        for header in ("identity", accepted)
    )
    assert (gzip.decompress(reply.body) if coding else reply.body) == plain.body


def test_a_short_reply_is_not_compressed(site):
    reply = site.http("GET", "/v1/query?selector=t", None, {"Accept-Encoding": "gzip"})
    assert (reply.headers["Content-Encoding"], reply.json()["rows"]) == (None, [[200]])


def preflight(server, origin):
    headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    return server.http("OPTIONS", "/v1/query", None, headers)


@pytest.mark.parametrize("origin", [SHOP, OTHER])
def test_a_listed_origin_may_read_replies_and_errors(site, origin):
    reply = preflight(site, origin)
    assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (204, origin)
    assert "POST" in reply.headers["Access-Control-Allow-Methods"]
    allowed = reply.headers["Access-Control-Allow-Headers"].split(", ")
    assert {"Authorization", "If-None-Match"} <= set(allowed)  # * does not cover the first
    for body, headers, status in [
        (QUERY, {}, 200),
        (QUERY, {"If-None-Match": "*"}, 304),
        ({}, {}, 400),
        ("", {"Content-Length": "99999999"}, 413),
    ]:
        reply = site.http("POST", "/v1/query", body, {"Origin": origin, **headers})
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, origin)
        assert status == 413 or reply.headers["Access-Control-Expose-Headers"] == "ETag"


@pytest.mark.parametrize("origin", [f"{SHOP}.example.org", "http://localhost", "null", "*"])
def test_other_origins_may_not(site, origin):
    reply = site.http("POST", "/v1/query", QUERY, {"Origin": origin})
    assert reply.headers["Access-Control-Allow-Origin"] is None
    assert "Origin" in reply.headers["Vary"]
    assert preflight(site, origin).status == 405


def test_cors_is_off_unless_configured(serve, write):
    closed = serve()
    reply = closed.http("GET", "/v1/tables", None, {"Origin": SHOP})
    assert reply.headers["Access-Control-Allow-Origin"] is None
    assert preflight(closed, SHOP).status == 405
    closed.stop()
    server = serve("--config", write("promsel.conf", "cors-origin = *\n"))
    assert preflight(server, SHOP).headers["Access-Control-Allow-Origin"] == "*"


@pytest.mark.parametrize("text", ["shop.example.com", f"{SHOP}/app", "https://*.example.com", ","])
def test_what_is_no_origin_is_refused(cli, text):
    assert "origins such as https://" in cli.run("serve", "--cors-origin", text, code=2).stderr
