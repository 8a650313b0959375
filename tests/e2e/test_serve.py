"""`promsel serve`: its options, its configuration file, starting and stopping."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

import harness
from cluster_rig import Cluster, reserve_port, wait_for

HBASE_PORTS = ["--hbase-port", 0, "--hbase2-port", 0]
ANY_PORTS = ["--thrift-port", 0, "--http-port", 0, *HBASE_PORTS]
MANY = "n,text\n" + "".join(f"{n},{n:x>200}\n" for n in range(60_000))


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_stops_cleanly_and_starts_again_on_the_same_ports(serve, signal_number):
    if signal_number == signal.SIGHUP and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        pytest.skip("under nohup, the server too ignores it")
    first = serve()
    first.cli.run("load", "t", "-", stdin="n\n1\n2\n")
    assert first.query("t")["rows"] == [[2]]
    first.stop(signal_number)
    ready = f"promsel: ready thrift={first.address} http=127.0.0.1:{first.http_port}\n"
    hbase = f"thrift1=127.0.0.1:{first.hbase_port} thrift2=127.0.0.1:{first.hbase2_port}"
    ready += f"promsel: hbase {hbase}\n"
    loaded = "promsel: changed table=t action=load version=1 added=2 removed=0 records=2\n"
    assert first.log() == ready + loaded + "promsel: stopping\n"

    second = serve(
        "--thrift-port",
        first.thrift_port,
        "--http-port",
        first.http_port,
        "--hbase-port",
        first.hbase_port,
        "--hbase2-port",
        first.hbase2_port,
    )
    assert second.log() == ready
    assert second.query("t")["rows"] == [[2]]


def test_a_reply_under_way_survives_a_stop(server):
    server.cli.run("load", "t", "-", stdin=MANY)
    connection = http.client.HTTPConnection("127.0.0.1", server.http_port)
    connection.request("POST", "/v1/query", '{"selector": "t", "records": {"limit": 60000}}')
    response = connection.getresponse()
    server.process.terminate()
    assert len(json.load(response)["records"]["rows"]) == 60_000
    assert server.process.wait() == 0
    server.kill()
    connection.close()


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (["--cache-memory=512"], "--cache-memory is only 512 bytes; give a unit"),
        (["--write-memory=900000GiB"], "--write-memory is more than the"),
        (["--query-memory=8MiB", "--total-query-memory=4MiB"], "no query can reach"),
    ],
)
def test_unlikely_memory_settings_get_a_note(serve, options, note):
    assert f"note: {note}" in serve(*options).log()


def test_limits_reach_the_engine(cli, serve):
    cli.run("load", "t", "-", stdin=MANY)
    server = serve("--query-memory", "1MiB", "--cache-memory", "1MiB", "--threads", 1)
    reply = server.http("POST", "/v1/query", {"selector": "t", "group_by": ["text"]})
    assert (reply.status, reply.json()["error"]["code"]) == (422, "limit")
    assert server.query("t{n<10}")["rows"] == [[10]]


@pytest.mark.parametrize("option", ANY_PORTS[::2])
def test_a_port_that_is_taken_exits_75(cli, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = cli.run("serve", *ANY_PORTS, option, port, code=75).stderr
    assert option in message
    assert str(port) in message
    assert "ready thrift" not in message


def test_a_directory_has_one_server(server, cli):
    assert str(server.data) in cli.run("serve", *ANY_PORTS, code=75).stderr
    assert server.http("GET", "/healthz").status == 200


def test_an_hbase_port_can_be_off(serve, idl2):
    server = serve("--hbase-port", "off")
    assert f"hbase thrift1=off thrift2=127.0.0.1:{server.hbase2_port}\n" in server.log()
    with harness.thrift_client(idl2, server.hbase2_port) as client:
        assert client.getThriftServerType() == 2


def test_a_default_hbase_port_that_is_taken_is_done_without(cli):
    try:
        taken = socket.create_server(("127.0.0.1", 9091))
    except OSError:
        pytest.skip("another program has port 9091, and might let go of it")
    with taken, cli.spawn("serve", *ANY_PORTS[:-2], stderr=subprocess.PIPE) as process:
        lines = [process.stderr.readline().decode() for _ in range(2)]
        process.terminate()
        rest = process.stderr.read().decode()
    assert lines[0].startswith("promsel: ready thrift=")
    assert lines[1].endswith(" thrift2=off\n")
    assert "going on without --hbase2-port: cannot listen on 127.0.0.1 port 9091" in rest
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--http-port", 65536], "0 to 65535"),
        (["--http-port", 7, "--thrift-port", 7], "both 7"),
        (["--listen", ""], "empty"),
        (["--cache-memory", "lots"], "such as 512MiB"),
        (["--load-lease", "0"], "from 1s"),
        (["--scanner-lease", "25h"], "--scanner-lease takes from 1s"),
        (["--hbase-port", "none"], "0 to 65535"),
        (["--server", "127.0.0.1"], "unknown option"),
        (["--config", "absent.conf"], "absent.conf"),
        (["--role", "both"], "--role is for a member of a cluster; add --etcd"),
        (["--name", "n1"], "--name is for a member"),
        (["--node-port", 0], "--node-port is for a member"),
        (["--advertise", "n1"], "--advertise is for a member"),
        (["--etcd-wait", "1s"], "--etcd-wait is for a member"),
        (["--etcd", ""], "--etcd is empty"),
    ],
)
def test_misuse_starts_nothing(cli, data_dir, args, advice):
    assert advice in cli.run("serve", *ANY_PORTS, *args, code=2).stderr
    assert not data_dir.exists()


@pytest.mark.parametrize(
    "text",
    [
        "data = my data\nhttp-port = {port}\nthrift-port = {port}\n",
        '\ufeff# mine\r\n[serve]\r\n\r\n  data="my data"  \r\nHTTP_PORT={port} # public\r\n',
    ],
)
def test_the_file_applies_unless_overridden(write, tmp_path, text):
    """The server gets as far as the file's HTTP port, which is taken."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        path = write("etc/promsel.conf", text.format(port=port))
        message = harness.run(
            "serve", "--config", path, "--thrift-port", 0, *HBASE_PORTS, code=75
        ).stderr
    assert "--http-port" in message
    assert str(port) in message
    assert (tmp_path / "etc" / "my data").is_dir()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("htp-port = 1", 'did you mean "http-port"?'),
        ("threads = many", "whole number"),
        ("threads =", "no value"),
        ("threads = 1\nthreads = 2", "twice"),
        ("threads: 2", "name = value"),
        ("[server]\nthreads = 2", "unknown section [server]"),
        ("threads = 2".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named(cli, write, text, advice):
    message = cli.run("serve", *ANY_PORTS, "--config", write("my.conf", text), code=2).stderr
    assert "my.conf: " in message
    assert advice in message


@pytest.fixture
def no_etcd():
    """A URL at which nothing listens."""
    with ExitStack() as stack:
        yield f"http://127.0.0.1:{reserve_port(stack)}"


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--shards", 4], "cluster init"),
        (["--role", "master"], "both, node or coordinator"),
        (["--role", "node"], "remove --hbase-port"),
        (["--name", "my node"], "my node"),
        (["--advertise", "http://n1"], "HOST or HOST:PORT"),
        (["--advertise", "0.0.0.0:9200"], "give this one's name or address"),
        (["--node-port", 7, "--http-port", 7], "--http-port and --node-port are both 7"),
    ],
)
def test_misuse_joins_nothing(cli, data_dir, no_etcd, args, advice):
    assert advice in cli.run("serve", *ANY_PORTS, "--etcd", no_etcd, *args, code=2).stderr
    assert not data_dir.exists()


@contextmanager
def waiting_server(*args, **popen):
    """A server that has said that it waits. SIGTERM must stop it cleanly."""
    command = harness.command_line(["serve", *ANY_PORTS, *args])
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            assert process.stderr.readline().startswith("promsel: waiting up to 30s: ")
            yield process
        finally:
            process.terminate()
        assert process.stderr.read() == "promsel: stopping\n"
    assert process.returncode == 0


def test_the_wait_for_etcd_ends_with_a_signal_or_in_time(cli, no_etcd):
    with waiting_server("--etcd", no_etcd):
        pass
    outcome = cli.run("serve", *ANY_PORTS, "--etcd", no_etcd, "--etcd-wait", "600ms", code=75)
    waiting, failure = outcome.stderr.splitlines()
    assert waiting.startswith("promsel: waiting up to 0.6s: ")
    assert no_etcd in failure


def test_a_coordinator_waits_for_its_cluster_and_leaves_no_files(etcd, cli, write, tmp_path):
    outcome = cli.run("serve", *ANY_PORTS, "--etcd", etcd.url, "--etcd-wait", 0, code=1)
    assert "cluster init" in outcome.stderr

    config = write("c.conf", f"etcd = {etcd.url}\nrole = coordinator\nname = c1\n")
    home = tmp_path / "home"
    home.mkdir()
    with waiting_server("--config", config, cwd=home, env=os.environ | {"TMPDIR": home}) as process:
        harness.run("cluster", "init", "--etcd", etcd.url, "--shards", 2, "--replicas", 1)
        ready, _, member = (process.stderr.readline() for _ in range(3))
        assert harness.READY.match(ready)
        assert re.fullmatch(
            r"promsel: cluster name=c1 role=coordinator node=127.0.0.1:\d+\n", member
        )
        assert [path.name[:20] for path in home.iterdir()] == ["promsel-coordinator-"]
    assert list(home.iterdir()) == []


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The nodes n1 and n2, which each hold all of the table t, and the coordinator c3."""
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=0, shards=2) as cluster:
        cluster.add(role="node")
        cluster.add(role="node")
        cluster.add("--load-lease", "1s", role="coordinator")
        cluster.settle()
        cluster["c3"].cli.run("load", "t", "-", stdin="n\n1\n2\n")
        yield cluster


def test_a_node_sends_clients_to_a_coordinator(cluster, idl):
    node = cluster["n1"]
    assert "hbase thrift1=off thrift2=off\n" in node.log()
    for path in ("/v1/query?selector=t", "/v1/tables"):
        reply = node.http("GET", path)
        assert (reply.status, reply.json()["error"]["code"]) == (409, "refused")
    for command in (["query", "t"], ["tables"], ["drop", "t"], ["load", "u", "-"]):
        assert "role is coordinator" in node.cli.run(*command, stdin="n\n1\n", code=1).stderr
    with harness.thrift_client(idl, node.thrift_port) as client:
        assert client.ping("there?") == "there?"
    assert cluster["c3"].query("t")["rows"] == [[2]]


def test_a_member_that_cannot_take_its_ports_does_not_join(cluster, cli):
    flags = ["--etcd", cluster.etcd.url, "--name", "late", "--http-port", cluster["n1"].http_port]
    assert "--http-port" in cli.run("serve", *ANY_PORTS, *flags, code=75).stderr
    assert cluster.node("late") is None


@pytest.mark.parametrize("name", ["n1", "c3"])
def test_every_member_tells_the_status_on_both_ports(cluster, idl, name):
    member = cluster[name]

    def all_agree():
        remote = harness.run("cluster", "status", "--server", member.address, "--format", "json")
        return remote.json() == member.http("GET", "/v1/cluster").json() == cluster.status()

    wait_for(all_agree, "the same status everywhere")
    with harness.thrift_client(idl, member.thrift_port) as client:
        nodes = json.loads(client.cluster_status())["nodes"]
    assert {node["name"]: node["assigned"] for node in nodes} == {
        "n1": [0, 1],
        "n2": [0, 1],
        "c3": [],
    }


def test_a_slow_load_outlasts_its_lease_and_a_node_is_unhealthy_until_it_has_it(cluster):
    """The load waits for the frozen node for the cluster's lease, which is twice its own."""
    with cluster["n2"].frozen():
        cluster["c3"].cli.run("load", "slow", "-", stdin="n\n1\n2\n3\n")
        cluster["n2"].kill()
    with cluster["n1"].frozen():
        cluster["n2"].restart()
        reply = cluster["n2"].http("GET", "/healthz")
        assert (reply.status, reply.json()["error"]["code"]) == (503, "unavailable")
        assert reply.headers["Retry-After"] == "1"
    cluster.settle()
    assert cluster["c3"].query("slow")["rows"] == [[3]]


def test_without_etcd_answers_are_marked_and_changes_exit_75(cluster, idl):
    server, request = cluster["c3"], {"selector": "t"}
    assert server.http("POST", "/v1/query", request).headers["Cache-Control"] == "no-cache"
    assert server.cli.run("query", "t").stderr == ""
    cluster.etcd.kill()
    wait_for(lambda: "unconfirmed" in server.query("t")["stats"], "the lease to lapse")

    for path, body in (("/v1/query", request), ("/v1/batch", {"queries": [request]})):
        reply = server.http("POST", path, body)
        assert reply.headers["Cache-Control"] == "no-store"
        assert b'"unconfirmed":true' in reply.body
    with harness.thrift_client(idl, server.thrift_port) as client:
        assert client.query(idl.ttypes.Query(selector="t")).stats.unconfirmed is True
    outcome = server.cli.run("query", "t", "--format", "json")
    assert (outcome.json()["rows"], outcome.json()["stats"]["unconfirmed"]) == ([[2]], True)
    assert "warning: the server is out of touch with etcd" in outcome.stderr
    for command in (["load", "t", "-"], ["drop", "t"]):
        assert "etcd" in server.cli.run(*command, stdin="n\n7\n8\n", code=75).stderr
    assert server.http("GET", "/healthz").status == 200
    cluster.etcd.start()
    cluster.settle()
