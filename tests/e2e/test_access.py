"""Tokens, the HBase allow-list, host names, and what may not be left open or be shown."""

import http.client
import inspect
import re

import happybase
import pytest
from thrift.protocol import TBinaryProtocol
from thrift.protocol.TMultiplexedProtocol import TMultiplexedProtocol
from thrift.Thrift import TApplicationException
from thrift.transport import THttpClient

import harness
from harness import thrift_client

LEVELS = ["read", "write", "admin"]
TOKENS = {level: f"hush-{level}-0123456789" for level in LEVELS}
WRONG = "hush-wrong-0123456789"
ROWS = "id,n\n1,10\n2,20\n"
VIEW = "[source s]\nselector = t\n[view v]\nfrom = s\n"
SELECTOR_LEVELS = {
    "none": "ping",
    "read": "query sql batch views view tables plain_tables describe history cluster_status",
    "write": "write delete_where preview_load begin_load renew_load upload add_segment "
    "publish_load abort_load",
}
HBASE_WRITES = r"put|mutate|delete(All|Single|Multiple)|increment|atomicIncrement|append|checkAnd"
HBASE_READS = r"get(?!SlowLog)|exists|is|list|tableExists|.*[sS]canner"


def bearer(level):
    return {"Authorization": f"Bearer {TOKENS[level]}"}


def cli_of(server, level):
    return harness.Cli("--server", server.address, {"PROMSEL_TOKEN": TOKENS[level]})


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    path = tmp_path_factory.mktemp("access") / "tokens"
    path.write_text("# Ours\n\n" + "".join(f"{k}\t{v}  # a note\r\n" for k, v in TOKENS.items()))
    return path


@pytest.fixture(scope="module")
def guarded(tokens, sanitizer_reports):
    config = tokens.with_name("promsel.conf")
    config.write_text(f"tokens = tokens\ncors-origin = https://shop.example\n{VIEW}")
    with harness.Server(tokens.with_name("data"), "--config", config) as server:
        cli_of(server, "write").run("load", "t", "-", "--key=id", stdin=ROWS)
        yield server
        assert "hush" not in server.log()


@pytest.mark.parametrize(
    ("needed", "method", "path", "body"),
    [
        ("read", "GET", "/v1/query?table=t", None),
        ("read", "POST", "/v1/sql", {"sql": "SELECT 1"}),
        ("read", "POST", "/v1/batch", {"queries": [{"table": "t"}]}),
        ("read", "HEAD", "/v1/tables", None),
        ("read", "GET", "/v1/tables/t", None),
        ("read", "GET", "/v1/tables/t/history", None),
        ("read", "GET", "/v1/views", None),
        ("read", "GET", "/v1/views/v", None),
        ("write", "POST", "/v1/tables/t/records", {"upsert": [{"id": 2, "n": 20}]}),
        ("write", "POST", "/v1/delete", {"selector": "t{id=9}"}),
        ("admin", "POST", "/v1/delete", {"selector": "t{id=9}", "purge": True}),
        ("admin", "PUT", "/v1/tables/u", {"columns": [{"name": "a", "type": "text"}]}),
        ("admin", "PATCH", "/v1/tables/t", {"keep_versions": 9}),
        ("admin", "POST", "/v1/tables/t/compact", None),
    ],
)
def test_a_route_needs_its_level(guarded, needed, method, path, body):
    right = TOKENS["admin"]
    for header in [None, f"Bearer {WRONG}", f"Bearer {right[:-1]}", f"Basic {right}", "Bearer"]:
        reply = guarded.http(method, path, body, header and {"Authorization": header})
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, 'Bearer realm="promsel"')
        assert b"hush" not in reply.body
    for level in LEVELS:
        reply = guarded.http(method, path, body, bearer(level))
        assert reply.status == (200 if LEVELS.index(level) >= LEVELS.index(needed) else 403)


def test_only_health_and_fixed_files_are_open(guarded):
    paths = guarded.http("GET", "/openapi.json").json()["paths"]
    gets = [re.sub(r"{\w+}", "app.js", path) for path, item in paths.items() if "get" in item]
    opened = {path for path in gets if guarded.http("GET", path).status != 401}
    assert opened == {"/healthz", "/openapi.json", "/", "/page/app.js"}


def test_no_cache_tag_or_connection_stands_in_for_a_token(guarded):
    connection = http.client.HTTPConnection("127.0.0.1", guarded.http_port)

    def get(headers):
        connection.request("GET", "/v1/query?table=t", headers=headers)
        with connection.getresponse() as reply:
            reply.read()
            return reply

    first = get(bearer("read"))
    held = {"If-None-Match": first.headers["ETag"]}
    assert "Authorization" in ",".join(first.headers.get_all("Vary"))
    assert get(bearer("read") | held).status == 304
    for headers in [{}, held, {"If-None-Match": "*"}]:
        refusal = get(headers)
        assert (refusal.status, refusal.headers["ETag"]) == (401, None)
    connection.close()


def test_a_preflight_needs_no_token(guarded):
    origin = {"Origin": "https://shop.example"}
    asking = origin | {"Access-Control-Request-Method": "POST"}
    assert guarded.http("OPTIONS", "/v1/query", None, asking).status == 204
    refusal = guarded.http("GET", "/v1/tables", None, origin)
    assert (refusal.status, refusal.headers["Access-Control-Allow-Origin"]) == (
        401,
        *origin.values(),
    )


def refused_methods(idl, client, sign):
    """Calls every method without its arguments, which are read only once a call is admitted."""
    names = {name for name in vars(idl.service.Iface) if not name.startswith("_")}
    refused = set()
    for name in names - {"authenticate"}:
        call = getattr(client, name)
        try:
            call(*[None] * len(inspect.signature(call).parameters))
        except Exception as failure:
            if re.search(sign, str(failure.message)):
                refused.add(name)
    return names - {"authenticate"}, refused


def test_every_selector_method_needs_its_level(guarded, idl):
    allowed = set()
    with thrift_client(idl, guarded.thrift_port) as client:
        for level, more in SELECTOR_LEVELS.items():
            allowed |= set(more.split())
            assert level == "none" or client.authenticate(TOKENS[level]) == level
            names, refused = refused_methods(idl, client, r"needs (a token|the \w+ level)")
            assert refused == names - allowed
        with pytest.raises(idl.ttypes.SelectorError, match="does not know that token"):
            client.authenticate(WRONG)
        with pytest.raises(idl.ttypes.SelectorError, match="does not know that token"):
            client.tables()


def test_over_http_each_thrift_call_has_its_own_token(guarded, idl):
    transport = THttpClient.THttpClient(f"http://127.0.0.1:{guarded.thrift_port}/")
    client = idl.Client(TBinaryProtocol.TBinaryProtocol(transport))
    transport.setCustomHeaders(bearer("read"))
    assert client.describe("t").name == "t"
    transport.close()

    def call(name):
        return b"\x80\1\0\1" + len(name).to_bytes(4) + name + bytes(5)

    connection = http.client.HTTPConnection("127.0.0.1", guarded.thrift_port)
    for headers in [bearer("admin"), {}]:
        connection.request("POST", "/", call(b"tables"), headers)
        assert (b"needs a token" in connection.getresponse().read()) == (not headers)
    connection.close()


def test_the_command_line_takes_a_token_from_a_file_or_the_environment(guarded, write):
    reader, writer = cli_of(guarded, "read"), cli_of(guarded, "write")
    assert "--token-file" in guarded.cli.run("tables", code=1).stderr
    assert guarded.cli.rows("t", "--token-file", write("mine", TOKENS["read"] + "\n")) == [[2]]
    saved_on_windows = write("windows", f"\ufeff{TOKENS['read']}\r\n")
    assert guarded.cli.rows("t", "--token-file", saved_on_windows) == [[2]]
    assert reader.json("view", "v")["rows"] == [[2]]
    assert "write level" in reader.run("load", "w", "-", stdin=ROWS, code=1).stderr
    writer.run("load", "w", "-", stdin=ROWS)
    for command in [("drop", "w"), ("rollback", "w"), ("delete", "w{id=1}", "--purge")]:
        assert "admin level" in writer.run(*command, code=1).stderr
    assert reader.rows("w") == [[2]]
    cli_of(guarded, "admin").run("drop", "w")
    refusal = guarded.cli.run("tables", env={"PROMSEL_TOKEN": WRONG}, code=1).stderr
    assert "does not know that token" in refusal
    assert "hush" not in refusal


def test_tokens_close_the_hbase_services(guarded, idl, idl1, idl2):
    for service, port in [(idl1, guarded.hbase_port), (idl2, guarded.hbase2_port)]:
        with thrift_client(service, port) as client:
            names, refused = refused_methods(service, client, "AccessDeniedException.*hbase-allow")
            assert names - refused == {"getThriftServerType", "getClusterId"}
    with thrift_client(idl, guarded.thrift_port) as client:
        hbase = idl1.Client(TMultiplexedProtocol(client._oprot, "Hbase"))
        with pytest.raises(idl1.ttypes.IOError, match="AccessDeniedException"):
            hbase.getTableNames()
        with pytest.raises(TApplicationException, match="Invalid method name"):
            idl1.Client(client._oprot).getTableNames()
        client.authenticate(TOKENS["read"])
        assert b"t" in hbase.getTableNames()


@pytest.mark.parametrize(
    ("level", "allowed"), [("read", HBASE_READS), ("write", f"{HBASE_READS}|{HBASE_WRITES}")]
)
def test_listed_hbase_clients_have_their_level(serve, tokens, idl1, idl2, level, allowed):
    flags = ["--hbase-allow", "fd00::/8, 127.0.0.0/31", "--hbase-level", level]
    server = serve("--tokens", tokens, *flags)
    for service, port in [(idl1, server.hbase_port), (idl2, server.hbase2_port)]:
        with thrift_client(service, port) as client:
            names, refused = refused_methods(service, client, "AccessDeniedException")
            assert refused == {name for name in names if not re.match(allowed, name)}
    assert server.http("GET", "/v1/tables").status == 401


@pytest.mark.parametrize("network", ["127.0.0.1", "127.0.0.2/31"])
def test_the_allow_list_goes_by_address(serve, network):
    connection = happybase.Connection("127.0.0.1", serve("--hbase-allow", network).hbase_port)
    if network == "127.0.0.1":
        connection.create_table("p", {"f": {}})
        assert connection.tables() == [b"p"]
    else:
        with pytest.raises(Exception, match="add its address"):
            connection.tables()
    connection.close()


def test_only_known_host_names_are_answered(serve, guarded):
    server = serve("--allow-host", "Sales.example.com")
    known = ["localhost:1", "LOCALHOST.", "a.localhost", "node1:9", "10.1.2.3:80", "[::1]:9180"]
    strange = ["rebound.example", "127.0.0.1.example:80", "localhost.example", "tld."]
    for host in [*known, "sales.example.com.:443", *strange]:
        reply = server.http("GET", "/v1/tables", None, {"Host": host})
        assert reply.status == (403 if host in strange else 200), host
        assert (b"--allow-host" in reply.body) == (host in strange)
        assert server.http("GET", "/healthz", None, {"Host": host}).status == 200
        assert (
            guarded.http("GET", "/v1/tables", None, {"Host": host} | bearer("read")).status == 200
        )
        for port in [server.thrift_port, server.hbase_port, server.hbase2_port]:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("POST", "/", b"\x80\1\0\1\0\0\0\4ping" + bytes(5), {"Host": host})
            assert connection.getresponse().status == (403 if host in strange else 200)
            connection.close()


ETCD = ["--etcd", "http://127.0.0.1:1"]  # never called: each of these is refused first


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        (["--listen", "0.0.0.0"], "", "add --tokens FILE.*--insecure"),
        (["--listen", "::", "--hbase-allow", "10.0.0.0/8"], "", "add --tokens FILE"),
        (["--listen", "0.0.0.0", "--config", "f"], "insecure = false", "add --tokens FILE"),
        (["--config", "f"], "insecure = yes", "true or false"),
        (["--tokens", "f", *ETCD], f"read {WRONG}", "--cluster-key FILE, or --cluster-ca"),
        (["--tokens", WRONG], "", "cannot read the file of --tokens"),
        (["--tokens", "f"], "# none\n", "has none"),
        (["--tokens", "f"], f"\n{WRONG}", "line 2 .*read, write or admin"),
        (["--tokens", "f"], f"{WRONG} read", "line 1 .*read, write or admin"),
        (["--tokens", "f"], f"read {WRONG} hush", "line 1"),
        (["--tokens", "f"], "admin hush", "16 to 1024"),
        (["--tokens", "f"], f"read {WRONG}\nadmin {WRONG}", "line 2 .*same token"),
        ([f"--token={WRONG}"], "", "unknown option --token;"),
        (["--hbase-allow", "10.0.0.1/8"], "", "zeros past the prefix"),
        (["--config", "f"], "hushAx7Qm29Zk04Lp5RtVw==", "unknown setting"),
        (["--config", "f"], "total-query-memmory = 1GiB", "total-query-memmory"),
        (["--hbase-allow", ""], "", "addresses and networks"),
        (["--hbase-level", "read"], "", "add one of those"),
        (["--allow-host", "https://me:hush@a.example"], "", "no scheme"),
        (["--tls-cert", "f"], "", "give both"),
        (["--tls-cert", "f", "--tls-key", "f"], WRONG, "give a PEM file"),
        (["--hbase-client-ca", "f"], "", "needs TLS"),
        (
            ["--tls-cert=c", "--tls-key=k", "--cluster-ca=f", "--hbase-client-ca=./f", *ETCD],
            "an authority",
            "could pass for a member",
        ),
        (["--cluster-key", "f"], WRONG, "add --etcd"),
        (["--cluster-key", "f", *ETCD], "hush", "16 to 1024"),
        (["--etcd-ca", "f", *ETCD], "", "https://"),
        (["--etcd", "http://me:hush,hush@127.0.0.1:1"], "", "password is not an address"),
        (["--etcd", "http://127.0.0.1:1?password=hush"], "", "not an address of etcd"),
        (["--kafka", "me:hush@127.0.0.1:1", *ETCD], "", "not a list of Kafka brokers"),
        (["--kafka-config", "f", *ETCD], "acks=hush", "line 1 .*security.protocol"),
        (["--kafka-config", "f", *ETCD], "security.protocol=hush", "refuses the value"),
        (["--kafka-config", "f", *ETCD], "sasl.pasword=hush", "no setting sasl.pasword"),
        (
            ["--kafka-config", "f", *ETCD],
            "security.protocol=ssl\nssl.key.password=hush\nssl.ca.location=absent",
            "ssl.ca.location",
        ),
        (
            ["--config", "f"],
            "[source s]\nurl = http://me:hush@127.0.0.1:1/\ncolumns = a",
            "user's name",
        ),
        (
            ["--config", "f"],
            "[source s]\nhbase = p\ngateway = me:hush@127.0.0.1:1\ncolumns = f:a",
            "not a server's address",
        ),
    ],
)
def test_a_bad_setting_is_refused_without_its_secret(write, flags, text, message):
    write("f", text)
    outcome = harness.run("serve", *flags, code=2)
    assert re.search(message, outcome.stderr), outcome.stderr
    assert "hush" not in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("flags", [["--insecure"], ["--config", "f"], ["--tokens", "t"]])
def test_listening_widely_takes_tokens_or_a_flag(write, flags):
    """It gets as far as its data directory, which is a file, so that no port is ever opened."""
    write("f", "insecure = true")
    write("t", f"read {WRONG}")
    assert (
        "--listen"
        not in harness.run("serve", "--listen=0.0.0.0", "--data=f", *flags, code=1).stderr
    )


def test_a_client_shows_no_secret(write):
    for flags, env in [
        (["--server", "me:hush@127.0.0.1:1"], None),
        (["--server", "127.0.0.1:1", "--token-file", WRONG], None),
        (["--server", "127.0.0.1:1", "--token-file", write("f", f"read {WRONG}")], None),
        (["--server", "127.0.0.1:1"], {"PROMSEL_TOKEN": "hush"}),
    ]:
        assert "hush" not in harness.run("tables", *flags, env=env, code=2).stderr
