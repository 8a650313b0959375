"""`promsel serve`: its options, its configuration file, starting and stopping."""

import http.client
import json
import signal
import socket
import subprocess

import pytest

import harness

HBASE_PORTS = ["--hbase-port", 0, "--hbase2-port", 0]
ANY_PORTS = ["--thrift-port", 0, "--http-port", 0, *HBASE_PORTS]
MANY = "n,text\n" + "".join(f"{n},{n:x>200}\n" for n in range(60_000))


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_stops_cleanly_and_starts_again_on_the_same_ports(serve, signal_number):
    first = serve()
    first.cli.run("load", "t", "-", stdin="n\n1\n2\n")
    assert first.query("t")["rows"] == [[2]]
    first.stop(signal_number)
    ready = f"promsel: ready thrift={first.address} http=127.0.0.1:{first.http_port}\n"
    hbase = f"thrift1=127.0.0.1:{first.hbase_port} thrift2=127.0.0.1:{first.hbase2_port}"
    ready += f"promsel: hbase {hbase}\n"
    assert first.log() == ready + "promsel: stopping\n"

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
