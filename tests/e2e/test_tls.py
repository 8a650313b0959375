"""TLS on the clients' ports, between members, and towards etcd and Kafka."""

import http.client
import json
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from thrift.protocol import TBinaryProtocol
from thrift.transport import THttpClient, TSSLSocket, TTransport

import harness
from certificates import Authority
from cluster_rig import Etcd, Member, reserve_port, wait_for
from kafka_rig import Kafka

TOKEN = "hush-admin-0123456789"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
N_ROWS = 30_000
ROWS = "id,text\n" + "".join(f"{i},{i * 7919:0200x}\n" for i in range(N_ROWS))
PING = b"\0\0\0\x11\x80\1\0\1\0\0\0\4ping" + bytes(5)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ours, clients = Authority(folder, "ours"), Authority(folder, "clients")
    (folder / "tokens").write_text(f"admin {TOKEN}\n")
    return SimpleNamespace(
        ours=ours,
        clients=clients,
        server=ours.issue("server"),
        misnamed=ours.issue("misnamed", "DNS:other.example"),
        client=clients.issue("client"),
        tokens=folder / "tokens",
        env={"PROMSEL_TOKEN": TOKEN, "PROMSEL_TLS_CA": str(ours.cert)},
    )


@pytest.fixture(scope="module")
def site(pki, sanitizer_reports):
    config = pki.tokens.with_name("promsel.conf")
    config.write_text(
        "tokens = tokens\ntls-cert = server.pem\ntls-key = server.key\n"
        "hbase-client-ca = clients.pem"
    )
    with harness.Server(config.with_name("data"), "--config", config) as server:
        server.cli.run("load", "t", "-", "--key=id", stdin=ROWS, env=pki.env)
        yield server


def https(pki, port):
    return closing(http.client.HTTPSConnection("127.0.0.1", port, context=pki.ours.context()))


def thrift_over_tls(idl, port, context, stack):
    secured = TSSLSocket.TSSLSocket(
        "127.0.0.1", port, ssl_context=context, validate_callback=lambda *_: None
    )  # the context has checked the name
    transport = stack.enter_context(closing(TTransport.TBufferedTransport(secured)))
    transport.open()
    return idl.Client(TBinaryProtocol.TBinaryProtocol(transport))


def test_large_requests_and_replies_pass_whole(site, pki):
    texts = sorted(line.split(",")[1] for line in ROWS.split()[1:])
    query = {"table": "t", "group_by": ["text"], "order_by": ["text"]}
    with https(pki, site.http_port) as connection:
        for padding in [0, 16384, 1 << 20]:
            connection.request("POST", "/v1/query", json.dumps(query) + " " * padding, BEARER)
            assert [row[0] for row in json.load(connection.getresponse())["rows"]] == texts
    rows = site.cli.json("query", "t", "--by=text", "--order=text", env=pki.env)["rows"]
    assert [row[0] for row in rows] == texts


def test_pipelined_requests_are_all_answered(site, pki):
    request = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
    with (
        socket.create_connection(("127.0.0.1", site.http_port)) as plain,
        pki.ours.context().wrap_socket(plain, server_hostname="127.0.0.1") as secured,
    ):
        secured.sendall(request * 600 + b"GET /healthz HTTP/1.0\r\n\r\n")
        assert secured.makefile("rb").read().count(b" 200 OK") == 601


def test_thrift_clients_need_a_token_and_hbase_clients_a_certificate(site, pki, idl, idl1, idl2):
    certified = pki.ours.context(pki.client)
    with ExitStack() as stack:
        selector = thrift_over_tls(idl, site.thrift_port, certified, stack)
        with pytest.raises(idl.ttypes.SelectorError, match="needs a token"):
            selector.tables()
        selector.authenticate(TOKEN)
        assert selector.ping("x" * 3_000_000) == "x" * 3_000_000
        assert b"t" in thrift_over_tls(idl1, site.hbase_port, certified, stack).getTableNames()
        assert thrift_over_tls(idl2, site.hbase2_port, certified, stack).listNamespaces()
        with pytest.raises(idl1.ttypes.IOError, match="no certificate"):
            thrift_over_tls(idl1, site.hbase_port, pki.ours.context(), stack).getTableNames()
        with pytest.raises(TTransport.TTransportException):
            foreign = pki.ours.context(pki.server)
            thrift_over_tls(idl1, site.hbase_port, foreign, stack).getTableNames()
        url = f"https://127.0.0.1:{site.hbase_port}/"
        posting = stack.enter_context(closing(THttpClient.THttpClient(url, ssl_context=certified)))
        assert b"t" in idl1.Client(TBinaryProtocol.TBinaryProtocol(posting)).getTableNames()


def test_plain_clients_are_told_to_use_tls(site, idl1):
    reply = site.http("GET", "/v1/tables", None, BEARER)
    assert (reply.status, b"https://" in reply.body) == (400, True)
    assert "--tls" in site.cli.run("tables", env={"PROMSEL_TOKEN": TOKEN}, code=1).stderr
    for transport in ["buffered", "framed", "http"]:
        with (
            harness.thrift_client(idl1, site.hbase_port, transport) as client,
            pytest.raises(Exception, match="uses TLS"),
        ):
            client.getClusterId()


def test_the_command_line_verifies_the_server(site, pki, serve, tmp_path):
    def refusal(address, *flags):
        return harness.run("tables", "--server", address, *flags, code=1).stderr

    assert "local issuer" in refusal(site.address, "--tls-ca", pki.clients.cert)
    assert "local issuer" in refusal(site.address, "--tls")
    assert "mismatch" in refusal(f"localhost:{site.thrift_port}", "--tls-ca", pki.ours.cert)
    misnamed = serve(*pki.misnamed.flags())
    assert "mismatch" in refusal(misnamed.address, "--tls-ca", pki.ours.cert)
    assert "may not use TLS" in refusal(serve(data=tmp_path / "plain").address, "--tls")
    system = {"PROMSEL_TOKEN": TOKEN, "SSL_CERT_FILE": str(pki.ours.cert)}
    site.cli.run("tables", "--tls", env=system)


def test_an_import_takes_the_token_and_tls_to_its_destination(site, pki, server, happy, idl1):
    happy.create_table("p", {"f": {}})
    happy.table("p").put(b"r", {b"f:a": b"1"})
    source = f"127.0.0.1:{server.hbase2_port}"
    site.cli.run("import-hbase", source, "p", env=pki.env)
    with ExitStack() as stack:
        client = thrift_over_tls(idl1, site.hbase_port, pki.ours.context(pki.client), stack)
        assert client.get(b"p", b"r", b"f:a", {})[0].value == b"1"


def test_unfinished_handshakes_hold_no_worker(site, pki):
    def count_threads():
        return len(list(Path(f"/proc/{site.process.pid}/task").iterdir()))

    before = count_threads()
    with ExitStack() as stack:
        for port in [site.thrift_port, site.http_port] * 150:
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"\x16\3\1\2")
        site.cli.run("tables", env=pki.env)
        with https(pki, site.http_port) as connection:
            connection.request("GET", "/v1/tables", headers=BEARER)
            assert connection.getresponse().status == 200
        assert count_threads() < before + 20


def test_a_key_must_be_the_certificates(pki):
    outcome = harness.run(
        "serve", "--tls-cert", pki.server.cert, "--tls-key", pki.client.key, code=2
    )
    assert "the certificate's key" in outcome.stderr


@pytest.mark.parametrize(
    "pasted",
    [
        f"admin {TOKEN}",
        "MIGHhush/AgEAMBMGByqGSM49+AgEG",
        "-----BEGIN PRIVATE KEY-----\nMIGHhush\n-----END PRIVATE KEY-----",
        f"read -{TOKEN}",
    ],
)
def test_a_secret_in_a_paths_place_is_not_shown(pki, write, pasted):
    def refuse(*args, env=None):
        outcome = harness.run(*args, env=env, code=2)
        assert "hush" not in outcome.stdout + outcome.stderr

    cert, key = pki.server.cert, pki.server.key
    tls = ["--tls-cert", cert, "--tls-key", key]
    with ExitStack() as stack:
        nowhere = f"127.0.0.1:{reserve_port(stack)}"
        etcd = ["--etcd", f"https://{nowhere}"]
        for option, others in {
            "tokens": [],
            "tls-cert": ["--tls-key", key],
            "tls-key": ["--tls-cert", cert],
            "hbase-client-ca": tls,
            "cluster-key": etcd,
            "cluster-ca": tls + etcd,
            "kafka-config": etcd,
            "etcd-ca": etcd,
            "etcd-cert": [*etcd, "--etcd-key", key],
            "etcd-key": [*etcd, "--etcd-cert", cert],
        }.items():
            refuse("serve", *others, f"--{option}", pasted)
            refuse("serve", *others, f"--{option}", *pasted.split())
            refuse("serve", *others, "--config", write("f", f"{option} = {pasted}"))
        refuse("serve", "--config", pasted)
        refuse("serve", *f"--config={pasted}".split())
        for name in ["ca", "key", "certificate", "keystore", "crl"]:
            settings = (
                f"security.protocol=ssl\nssl.keystore.password=x\nssl.{name}.location={pasted}"
            )
            refuse("serve", *etcd, "--kafka-config", write("f", settings))
        refuse("cluster", "status", *etcd, "--etcd-cert", cert, "--etcd-key", pasted)
        refuse("tables", "--server", nowhere, "--tls-ca", pasted)
        refuse("tables", "--server", nowhere, "--token-file", *pasted.split())
        refuse("tables", "--server", nowhere, env={"PROMSEL_TLS_CA": pasted})


def test_a_missing_key_file_is_named(pki):
    flags = ["--tls-cert", pki.server.cert, "--tls-key", "private/absent-server.pem"]
    assert "private/absent-server.pem" in harness.run("serve", *flags, code=2).stderr


def is_answered(port, context):
    """Whether a node port takes a call, be it only to find fault with the arguments."""
    try:
        with socket.create_connection(("127.0.0.1", port)) as plain:
            link = context.wrap_socket(plain, server_hostname="127.0.0.1") if context else plain
            with link:
                link.sendall(PING)
                return b"cannot read the call to ping" in link.recv(1000)
    except (ssl.SSLError, ConnectionError):
        return False


class SecureCluster:
    """Members with tokens, around an etcd that demands certificates."""

    def __init__(self, pki, folder, stack):
        self.pki, self.folder, self.stack, self.members = pki, folder, stack, []
        self.etcd = stack.enter_context(Etcd(folder / "etcd", (pki.ours, pki.server)))
        self.flags = [
            "--etcd",
            self.etcd.url,
            "--etcd-ca",
            pki.ours.cert,
            *pki.server.flags("etcd"),
        ]
        harness.run("cluster", "init", *self.flags, "--shards=2", "--replicas=2", "--lease=2s")

    def add(self, *flags):
        name = f"n{len(self.members)}"
        flags = [*self.flags, "--tokens", self.pki.tokens, *flags]
        self.members.append(
            self.stack.enter_context(Member(self.folder / name, name, "both", *flags))
        )
        return self.members[-1]

    def status(self):
        return harness.run("cluster", "status", *self.flags, "--format=json").json()

    def check_service(self, env):
        def is_settled():
            return all(len(shard["serving"]) == 2 for shard in self.status()["shard_map"])

        wait_for(is_settled, "two copies of each shard")
        self.members[0].cli.run("load", "t", "-", "--key=id", stdin=ROWS, env=env)
        for member in self.members:
            assert member.cli.json("query", "t", env=env)["rows"] == [[N_ROWS]]

    def check_secrets(self):
        key_line = self.pki.server.key.read_text().splitlines()[1]
        shown = [self.etcd.ctl("get", "--prefix", ""), str(self.status())]
        assert "/promsel/" in shown[0]
        for text in shown + [member.whole_log() for member in self.members]:
            assert "hush" not in text
            assert key_line not in text

    def try_to_join(self, *flags):
        """Starts a coordinator. Returns: what waits for it to be refused, and gives its message."""
        ports = [f"--{name}-port=0" for name in ("thrift", "http", "hbase", "hbase2")]
        command = harness.command_line(["serve", "--role=coordinator", *ports, *self.flags, *flags])
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)

        def await_refusal():
            message = process.communicate(timeout=harness.TIMEOUT_S)[1]
            assert (process.returncode, "hush" in message) == (75, False)
            return message

        return await_refusal


@pytest.fixture
def cluster(pki, tmp_path):
    with ExitStack() as stack:
        yield SecureCluster(pki, tmp_path, stack)


def test_members_with_a_shared_key(cluster, pki, write):
    for _ in range(2):
        member = cluster.add("--cluster-key", write("key", "hush-cluster-0123456789\n"))
    wrong = cluster.try_to_join("--cluster-key", write("other", "hush-cluster-9876543210"))
    keyless = cluster.try_to_join()
    cluster.check_service({"PROMSEL_TOKEN": TOKEN})
    assert not is_answered(member.node_port, None)
    assert not is_answered(member.node_port, pki.ours.context(pki.server))

    status = ["cluster", "status", "--etcd", cluster.etcd.url]
    identity = pki.server.flags("etcd")
    by_name = ["--etcd", cluster.etcd.url.replace("127.0.0.1", "localhost")]
    for flags in [
        ["--etcd-ca", pki.ours.cert],
        ["--etcd-ca", pki.clients.cert, *identity],
        ["--etcd-ca", pki.ours.cert, *identity, *by_name],
        identity,
    ]:
        assert "--etcd-ca" in harness.run(*status, *flags, code=75).stderr
    assert "give it the same --cluster-key" in wrong()
    assert "--cluster-key" in keyless()
    cluster.check_secrets()


def test_members_with_certificates_and_kafka_over_tls(cluster, pki, write, tmp_path):
    port = reserve_port(cluster.stack)
    store = write("broker.pem", pki.server.key.read_text() + pki.server.cert.read_text())
    settings = [
        "ssl.keystore.type=PEM", f"ssl.keystore.location={store}", "ssl.client.auth=required",
        "ssl.truststore.type=PEM", f"ssl.truststore.location={pki.ours.cert}",
    ]  # fmt: skip
    kafka = cluster.stack.enter_context(Kafka(tmp_path / "kafka", *settings, tls_port=port))
    security = write(
        "kafka.conf",
        f"security.protocol = ssl\nssl.ca.location={pki.ours.cert}\nssl.key.password=hush\n"
        f"ssl.certificate.location={pki.server.cert}\nssl.key.location={pki.server.key}\n",
    )
    trust = ["--cluster-ca", pki.ours.cert]
    for _ in range(2):
        member = cluster.add(
            *pki.server.flags(), *trust, "--kafka", f"127.0.0.1:{port}", "--kafka-config", security
        )
    misnamed = cluster.try_to_join(*pki.misnamed.flags(), *trust)
    foreign = cluster.try_to_join(*pki.client.flags(), *trust)
    cluster.check_service(pki.env)
    member.cli.run("write", "t", "-", stdin="id,text\n-1,new\n", env=pki.env)
    assert cluster.members[0].cli.json("query", "t", env=pki.env)["rows"] == [[N_ROWS + 1]]
    assert len(kafka.topics()) == 1
    assert is_answered(member.node_port, pki.ours.context(pki.server))
    for context in [None, pki.ours.context(), pki.ours.context(pki.client)]:
        assert not is_answered(member.node_port, context)
    assert "mismatch" in misnamed()
    assert "cannot join" in foreign()

    member.args += ["--kafka", f"localhost:{port}"]  # which the broker's certificate does not name
    member.restart()
    wait_for(lambda: "certificate verify failed" in member.log(), "the broker to be refused")
    cluster.check_secrets()
