"""What real Chromium lets the pages of other sites do to a local server, and the page's token."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright
from thrift.protocol import TBinaryProtocol
from thrift.transport import TTransport

import harness

TOKEN = "hush-read-0123456789"
UPSERT = '{"upsert": [{"id": 3, "n": "="}]}'
FETCH = """([url, bytes, mode]) =>
    fetch(url, bytes ? {method: "POST", body: new Uint8Array(bytes), mode} : {mode})
        .then(async (reply) => [reply.status, await reply.text()], () => "blocked")"""
SUBMIT = """([action, name, value]) => {
    const form = Object.assign(document.createElement("form"), {action, method: "POST", enctype: "text/plain"});
    form.append(Object.assign(document.createElement("input"), {name, value}));
    document.body.appendChild(form).submit();
}"""  # noqa: E501


@pytest.fixture(scope="module")
def page():
    """A tab in which every name under .test leads to this machine."""
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    args = ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP *.test 127.0.0.1"]
    env = {name: value for name, value in os.environ.items() if name != "G_DEBUG"}
    expect.set_options(timeout=harness.TIMEOUT_S * 1000 // 6)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=args, env=env).new_page()


@pytest.fixture(scope="module")
def site_port(tmp_path_factory):
    """Of another site, which serves an empty folder."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,)).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(scope="module")
def local(tmp_path_factory, site_port, sanitizer_reports):
    flags = ["--cors-origin", f"http://shop.test:{site_port}", "--allow-host", "proxy.test"]
    with harness.Server(tmp_path_factory.mktemp("origins") / "data", *flags) as server:
        server.cli.run("load", "t", "-", "--key=id", stdin="id,n\n1,a\n2,b\n")
        yield server


def encode(idl, method, *arguments):
    buffer = TTransport.TMemoryBuffer()
    getattr(idl.Client(TBinaryProtocol.TBinaryProtocol(buffer)), f"send_{method}")(*arguments)
    return list(buffer.getvalue())


@pytest.fixture(scope="module")
def changes(local, idl, idl1, idl2):
    """For each port, a path and a body that a program could change something with."""
    family = idl1.ttypes.ColumnDescriptor(b"f:")
    namespace = idl2.ttypes.TNamespaceDescriptor("made")
    return [
        (local.http_port, "/v1/tables/t/records", list(UPSERT.encode())),
        (local.thrift_port, "/", encode(idl, "drop_table", "t")),
        (local.hbase_port, "/", encode(idl1, "createTable", b"made", [family])),
        (local.hbase2_port, "/", encode(idl2, "createNamespace", namespace)),
    ]


@pytest.fixture
def unchanged(local, idl1, idl2):
    before = local.cli.rows("t")
    yield
    assert local.cli.rows("t") == before
    with harness.thrift_client(idl1, local.hbase_port) as client:
        assert b"made" not in client.getTableNames()
    with harness.thrift_client(idl2, local.hbase2_port) as client:
        assert "made" not in client.listNamespaces()


@pytest.mark.usefixtures("unchanged")
def test_another_site_can_neither_read_nor_write(page, local, site_port, changes):
    page.goto(f"http://other.test:{site_port}/")
    query = f"http://127.0.0.1:{local.http_port}/v1/query?table=t"
    assert page.evaluate(FETCH, [query, None, "cors"]) == "blocked"
    assert page.evaluate(FETCH, [query, None, "no-cors"]) in ("blocked", [0, ""])
    for port, path, body in changes:
        url = f"http://127.0.0.1:{port}{path}"
        assert page.evaluate(FETCH, [url, body, "cors"]) == "blocked"
        assert page.evaluate(FETCH, [url, body, "no-cors"]) in ("blocked", [0, ""])
    for port, path, _ in changes:
        page.goto(f"http://other.test:{site_port}/")
        with page.expect_navigation() as navigation:
            page.evaluate(SUBMIT, [f"http://127.0.0.1:{port}{path}", *UPSERT.split("=")])
        assert navigation.value.status == 403


@pytest.mark.usefixtures("unchanged")
def test_nor_can_one_whose_name_now_leads_here(page, local, changes):
    for port, path, body in changes:
        page.goto(f"http://rebound.test:{port}/healthz")  # the origin that its page would have
        assert page.evaluate(FETCH, [path, body, "same-origin"])[0] == 403
        if port == local.http_port:
            status, text = page.evaluate(FETCH, ["/v1/query?table=t", None, "same-origin"])
            assert (status, "--allow-host" in text) == (403, True)


def test_named_origins_and_hosts_work(page, local, site_port, changes):
    page.goto(f"http://shop.test:{site_port}/")
    port, path, body = changes[0]
    assert page.evaluate(FETCH, [f"http://127.0.0.1:{port}{path}", body, "cors"])[0] == 200
    assert local.cli.rows("t") == [[3]]
    page.goto(f"http://proxy.test:{port}/")
    expect(page.locator("#app")).to_contain_text("3 records")


def test_the_page_asks_for_a_token(page, cli, serve, write):
    cli.run("load", "t", "-", stdin="n\na\nb\n")
    server = serve("--tokens", write("tokens", f"read {TOKEN}"))
    page.goto(f"http://any.test:{server.http_port}/")
    for token, outcome in [("wrong", "does not know that token"), (TOKEN, "2 records")]:
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#app")).to_contain_text(outcome)
    page.reload()
    expect(page.locator("#app")).to_contain_text("2 records")
    assert TOKEN not in page.url + page.content()
