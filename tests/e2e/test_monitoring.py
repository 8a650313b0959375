"""Metrics, the log in both formats, and the slow-query log."""

import errno
import fcntl
import json
import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
from cluster_rig import wait_for
from fuse import Fuse

ROWS = "n,text\n" + "".join(f"{n},{n * 7919:040x}\n" for n in range(100_000))
REQUESTS = "promsel_requests_total"
DOCS = (harness.ROOT / "docs" / "monitoring.md").read_text()
TOKEN = "hush-admin-0123456789"
ANY_PORTS = ["--thrift-port=0", "--http-port=0", "--hbase-port=0", "--hbase2-port=0"]


def test_only_a_load_makes_a_table_fresh(server):
    def times():
        kinds = ("loaded", "published")
        return [server.metric(f"promsel_table_{kind}_timestamp_seconds") for kind in kinds]

    server.cli.run("load", "t", "-", "--partition-by=day", stdin="day,n\n1,1\n2,1\n")
    loaded, published = times()
    assert loaded == published
    server.cli.run("drop", "t", "--partition", 1)
    assert times()[0] == loaded < times()[1]
    server.cli.run("load", "t", "-", "--append", stdin="day,n\n3,1\n")
    assert loaded < times()[0] == times()[1]


def test_requests_are_counted_by_call_and_outcome(server, happy, idl):
    before = time.time()
    server.cli.run("load", "t", "-", stdin="n\n1\n2\n")
    for _ in range(3):
        server.query("t")
    server.http("GET", "/v1/tables/absent")
    server.http("GET", "/made/up")
    server.http("POST", "/v1/query", b"", {"Content-Length": str(1 << 30)})
    server.cli.run("query", "absent", code=1)
    with pytest.raises(Exception, match="TableNotFound"):
        happy.table("absent").row(b"r")

    wait_for(lambda: server.metric(REQUESTS, call="other", outcome="limit"), "the refusal")
    counts = {tuple(s.labels.values()): s.value for s in server.metrics() if s.name == REQUESTS}
    assert counts.items() >= {
        ("http", "/v1/query", "ok"): 3,
        ("http", "/v1/tables/TABLE", "not_found"): 1,
        ("http", "other", "not_found"): 1,
        ("selector", "publish_load", "ok"): 1,
        ("selector", "batch", "not_found"): 1,
        ("thrift1", "getRowWithColumns", "rejected"): 1,
    }.items()  # fmt: skip
    assert server.metric("promsel_queries_total", source="computed") == 1
    assert server.metric("promsel_queries_total", source="cache") == 2
    assert server.metric("promsel_table_version", table="t") == 1
    assert before <= server.metric("promsel_table_published_timestamp_seconds") <= time.time()
    wait_for(lambda: server.metric("promsel_connections", protocol="thrift") == 1, "closing")

    name = "promsel_request_duration_seconds"
    own = [s for s in server.metrics() if s.labels.get("call") == "/v1/query"]
    buckets = [(float(s.labels["le"]), s.value) for s in own if s.name == f"{name}_bucket"]
    assert buckets == sorted(buckets) == sorted(buckets, key=lambda bucket: bucket[1])
    assert buckets[-1] == (float("inf"), 3)
    total = server.metric(f"{name}_sum", call="/v1/query")
    assert 0 < total <= 3 * min(bound for bound, count in buckets if count == 3)


def test_the_process_metrics_are_the_kernels(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    resident = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024
    assert resident / 2 < server.metric("process_resident_memory_bytes") < resident * 2
    n_open = len(os.listdir(f"/proc/{server.process.pid}/fd"))
    assert abs(server.metric("process_open_fds") - n_open) <= 5


def test_members_report_on_their_cluster_and_the_manual_has_every_metric(make_cluster):
    cluster = make_cluster(nodes=2, shards=2, replicas=2)
    first = cluster["n1"]
    first.cli.run("load", "t", "-", stdin="n\n1\n")
    wait_for(lambda: first.metric("promsel_cluster_fewest_replicas") == 2, "both replicas")
    assert cluster["n2"].metric(REQUESTS, api="node") > 0
    cluster["n2"].stop()
    wait_for(lambda: first.metric("promsel_cluster_members", state="down") == 1, "the loss")
    wait_for(lambda: first.metric("promsel_cluster_fewest_replicas") == 1, "one replica")
    exposed = set(re.findall(r"# TYPE (\w+)", first.http("GET", "/metrics").body.decode()))
    assert exposed == set(re.findall(r"`((?:promsel|process)_\w+)[`{]", DOCS))


def test_the_manual_has_every_event():
    sources = (path.read_text() for path in harness.ROOT.glob("s*/**/*.c"))
    pattern = re.compile(r'PS_(?:INFO|WARNING|ALARM),\s*"(\w+)"')
    events = {event for source in sources for event in pattern.findall(source)}
    table = DOCS.partition("| Event |")[2].partition("\n\n")[0]
    names = " ".join(row.split("|")[1] for row in table.splitlines()[2:])
    assert events == set(re.findall(r"`(\w+)`", names))


def test_metrics_need_a_token_where_there_are_tokens(serve, write):
    server = serve("--tokens", write("tokens", f"read {TOKEN}\n"))
    assert server.http("GET", "/metrics").status == 401
    assert server.metrics({"Authorization": f"Bearer {TOKEN}"})


def slow_sql(marker):
    """It takes far more than the millisecond that these tests call slow."""
    return f"SELECT count(DISTINCT replace(text, '1', 'x') || n) FROM t WHERE text <> '{marker}'"


def test_slow_queries_are_logged_one_to_a_line_without_parameters(serve):
    server = serve("--slow-query", "1ms")
    server.cli.run("load", "t", "-", stdin=ROWS)
    assert "promsel: changed table=t action=load version=1 added=100000" in server.log()
    forgery = '\npromsel: ready \x1b[2J"\\'
    request = {"sql": slow_sql(forgery) + " AND text <> ?", "parameters": ["private"]}
    assert server.http("POST", "/v1/sql", request).status == 200
    server.cli.run("query", "t{n>5}", "--by=text", "--metric=median(n)", "--limit=100000")
    first, second = (line for line in server.log().splitlines() if "slow query" in line)
    opening = r"promsel: slow query elapsed_ms=\d+ api=(\S+) call=(\S+) client=127.0.0.1:\d+ "
    assert re.match(opening + "outcome=ok", first).groups() == ("http", "/v1/sql")
    assert json.loads(first.partition(" query=")[2]) == request["sql"]
    assert second.endswith(' query="t{n>5} --metric median(n) --by text --limit 100000"')
    assert "private" not in server.log()
    assert server.metric("promsel_slow_queries_total") == 2


def test_nothing_is_slow_when_that_log_is_off(serve):
    server = serve("--slow-query", 0)
    server.cli.run("load", "t", "-", stdin=ROWS)
    server.cli.run("sql", slow_sql(""))
    assert "slow" not in server.log()


def test_every_line_is_json_when_asked(cli, write, tmp_path):
    fuse, log = Fuse(tmp_path), tmp_path / "log"
    config = write("promsel.conf", "log-format = json\nslow-query = 1ms\ntokens = tokens\n")
    write("tokens", f"admin {TOKEN}\n")

    def events():
        whole_lines = log.read_text().split("\n")[:-1]
        return {event["event"]: event for event in map(json.loads, whole_lines)}

    cli.env = fuse.env
    with (
        log.open("wb") as file,
        cli.spawn("serve", "--config", config, *ANY_PORTS, stderr=file) as server,
    ):
        try:
            ready = wait_for(lambda: events().get("ready"), "the server")
            client = harness.Cli("--server", ready["thrift"], {"PROMSEL_TOKEN": TOKEN})
            client.run("load", "t", "-", stdin=ROWS)
            with fuse.failing("read", errno.EIO, "/shard-"):
                assert "Input/output error" in client.run("sql", slow_sql("é"), code=1).stderr
            client.run("sql", slow_sql("é\n"))
            taken = cli.run("serve", "--config", config, *ANY_PORTS, code=75)
        finally:
            server.terminate()
    assert server.returncode == 0
    assert json.loads(taken.stderr)["event"] == "start_failed"
    found = events()
    assert found["stopping"]["level"] == "info"
    assert found["table_changed"].items() >= {"table": "t", "added": 100_000}.items()
    assert found["request_failed"].items() >= {"level": "error", "outcome": "io"}.items()
    assert found["slow_query"]["query"] == slow_sql("é\n")
    assert abs(datetime.fromisoformat(ready["time"]).timestamp() - log.stat().st_mtime) < 3600
    assert TOKEN not in log.read_text()


def test_a_log_that_nobody_reads_holds_up_no_request(cli):
    cli.run("load", "t", "-", stdin=ROWS)
    with cli.spawn("serve", "--slow-query=1ms", *ANY_PORTS, stderr=subprocess.PIPE) as server:
        try:
            port = harness.READY.search(server.stderr.readline().decode())[1]
            fcntl.fcntl(server.stderr, fcntl.F_SETPIPE_SZ, 4096)
            for number in range(4):
                harness.Cli("--server", f"127.0.0.1:{port}").run("sql", slow_sql(f"{number:7000}"))
        finally:
            server.terminate()
            assert server.wait(harness.TIMEOUT_S) == 0


@pytest.mark.parametrize("flag", ["--log-format=xml", "--max-pending=0", "--slow-query=soon"])
def test_bad_settings_are_named(cli, flag):
    assert flag.partition("=")[0] in cli.run("serve", flag, *ANY_PORTS, code=2).stderr
