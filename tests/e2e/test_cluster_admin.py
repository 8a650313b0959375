"""An operator's commands and mistakes: `promsel cluster`, and how a member starts."""

import csv
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest

import harness
from cluster_rig import Cluster, reserve_port, wait_for

ANY_PORTS = [f"--{kind}-port=0" for kind in ("thrift", "http", "hbase", "hbase2")]
INIT = ["init", "--shards", 4, "--replicas", 2]


@pytest.fixture
def closed_port():
    with ExitStack() as stack:
        yield reserve_port(stack)


def complaint(*args, code):
    outcome = harness.run("cluster", *args, code=code)
    assert outcome.stdout == ""
    return outcome.stderr


def joining(cluster, *args):
    return ["serve", *ANY_PORTS, "--etcd", cluster.etcd.url, *args]


def node_table(cluster):
    """The rows of the status's table of nodes, by name."""
    header, _, *lines = cluster.admin("status").stdout.split("\n\n")[2].splitlines()
    rows = [dict(zip(header.split(), re.split(r"  +", line), strict=True)) for line in lines]
    return {row["name"]: row for row in rows}


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ([], "promsel cluster --help"),
        (["stats"], 'did you mean "status"?'),
        (["--etcd", "URL", "status"], "the command comes first"),
        (["status"], "--etcd URL, or --server HOST"),
        (["status", "--etcd", "URL", "--server", "URL"], "give one"),
        (["status", "--data", "here"], "--verify, --format, --server"),
        (["status", "--etcd", ""], "its client URLs, such as"),
        (INIT, "needs --etcd"),
        (["init", "--etcd", "URL", "--replicas", 1], "needs --shards"),
        (["init", "--etcd", "URL", "--shards", 1], "needs --replicas"),
        ([*INIT, "--etcd", "URL", "--shards", 257], "from 1 to 256"),
        ([*INIT, "--etcd", "URL", "--replicas", 0], "from 1 to 7"),
        ([*INIT, "--etcd", "URL", "--fan-out", 1], "from 2 to"),
        ([*INIT, "--etcd", "URL", "--lease", "2500ms"], "whole seconds from 2 to 600"),
        ([*INIT, "--etcd", "URL", "--repair-after", "soon"], "a time such as"),
        (["drain", "--etcd", "URL"], "needs NODE"),
        (["drain", "n1", "--etcd", "URL", "--wait", "--cancel"], "give one"),
        (["remove", "n1"], "needs --etcd"),
    ],
)
def test_misuse_is_explained(closed_port, args, advice):
    args = [f"127.0.0.1:{closed_port}" if arg == "URL" else arg for arg in args]
    assert advice in complaint(*args, code=2)


@pytest.mark.parametrize("command", [INIT, ["status"], ["drain", "n1"], ["remove", "n1"]])
def test_an_absent_etcd_is_named(closed_port, command):
    url = f"http://127.0.0.1:{closed_port}"
    message = complaint(*command, "--etcd", url, code=75)
    assert f"{url} (Connection refused); check that it is running" in message


def test_a_single_server_is_neither_etcd_nor_a_member(server):
    assert "started with --etcd" in complaint("status", "--server", server.address, code=1)
    assert server.http("GET", "/v1/cluster").status == 409
    for port in (server.thrift_port, server.http_port):
        assert "address in --etcd" in complaint("status", "--etcd", f"127.0.0.1:{port}", code=75)


def test_a_cluster_is_created_once(etcd, closed_port):
    where = ["--etcd", f"127.0.0.1:{closed_port},{etcd.url}"]
    for command in (["status"], ["drain", "n1"], ["remove", "n1"]):
        assert "create one with `promsel cluster init`" in complaint(*command, *where, code=1)

    init = ["cluster", *INIT, *where, "--fan-out", 3, "--lease", 7, "--repair-after", "2m"]
    created = harness.run(*init).stdout
    assert "nothing changed" in harness.run(*init).stdout
    settings = "--shards 4 --replicas 2 --fan-out 3 --lease 7s --repair-after 120s"
    assert settings in complaint(*INIT, *where, code=1)

    status = harness.run("cluster", "status", *where, "--format", "json").json()
    assert created.startswith(f"Created cluster {status['id']} ({settings}).")
    fields = ("shards", "replicas", "fan_out", "lease_s", "repair_after_s", "health", "nodes")
    assert [status[field] for field in fields] == [4, 2, 3, 7, 120, "unavailable", []]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """n1, which has all of the table t, and the coordinator c2."""
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=1, shards=2, replicas=1) as cluster:
        cluster.add(role="coordinator").cli.run("load", "t", "-", stdin="n\n1\n2\n")
        cluster.wait_for_status(lambda status: status["nodes"][1]["bytes"], "the sizes")
        cluster.settle()
        yield cluster


def test_the_status_says_the_same_in_every_format(cluster):
    status, member = cluster.status(), cluster["n1"]
    n_bytes = sum(shard["bytes"] for shard in status["shard_map"])
    assert (status["health"], status["problems"]) == ("ok", [])
    assert status["nodes"][1]["bytes"] == n_bytes > 0

    rows = list(csv.DictReader(cluster.admin("status", "--format", "csv").stdout.splitlines()))
    assert [(row["name"], row["serving"], row["cells"], row["bytes"]) for row in rows] == [
        ("c2", "", "", "0"),
        ("n1", "0-1", "", str(n_bytes)),
    ]

    table = node_table(cluster)
    assert [(row["serving"], row["cells"]) for row in table.values()] == [("-", "-"), ("0-1", "-")]
    assert table["n1"]["address"] == f"127.0.0.1:{member.node_port}"
    assert table["n1"]["client_address"] == member.address
    assert cluster.admin("status").stdout.endswith("\nHealth: ok, settled\n")


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["drain", "n11"], 'did you mean "n1"?'),
        (["drain", "c2"], "is a coordinator"),
        (["remove", "c2"], "is a coordinator"),
        (["drain", "n1"], "start another first"),
        (["remove", "n1"], "`promsel cluster drain n1 --wait` first"),
        (["remove", "n1", "--force"], "is running"),
    ],
)
def test_an_unsafe_change_is_refused(cluster, args, advice):
    before = cluster.status()["generation"]
    assert advice in cluster.admin(*args, code=1).stderr
    assert cluster.status()["generation"] == before


def test_a_member_takes_nothing_that_is_anothers(cluster, cli, data_dir):
    n1 = cluster["n1"]
    for args, code, advice in [
        (["--data", n1.data], 75, "a second server needs a directory of its own"),
        (["--data", "a", "--node-port", n1.node_port], 75, "--node-port: cannot listen"),
        (["--data", "a", "--name", "c2"], 1, f"already running at {cluster['c2'].address}"),
        (["--role", "coordinator", "--name", "n1"], 1, "n1 is a node of this cluster"),
    ]:
        assert advice in harness.run(*joining(cluster, *args), code=code).stderr

    cli.run("load", "alone", "-", stdin="n\n1\n")
    message = harness.run(*joining(cluster, "--data", data_dir), code=1).stderr
    assert "ran alone; give --data a new or empty directory" in message
    assert "--server" in harness.run("query", "t", "--data", n1.data, code=1).stderr
    wrong_port = harness.run("query", "t", "--server", f"127.0.0.1:{n1.node_port}", code=1)
    assert "check the port" in wrong_port.stderr
    assert list(node_table(cluster)) == ["c2", "n1"]


def test_a_newcomer_stays_out_unless_it_and_a_member_reach_each_other(
    cluster, make_cluster, closed_port
):
    nowhere, taken = f"127.0.0.1:{closed_port}", f"127.0.0.1:{cluster['n1'].node_port}"
    astray = make_cluster(nodes=0)
    astray.add("--advertise", nowhere)  # the first has nobody to ask
    cases = [
        (cluster, ["--advertise", nowhere], f"new0 cannot be reached at {nowhere}"),
        (cluster, ["--advertise", taken, "--role", "coordinator"], "n1 answers there"),
        (astray, [], "check the --listen and --advertise of n1"),
    ]
    with ExitStack() as stack:
        processes = []
        for i, (target, args, _) in enumerate(cases):
            command = joining(target, "--name", f"new{i}", "--data", f"new{i}", *args)
            process = subprocess.Popen(harness.command_line(command), stderr=subprocess.PIPE)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process, (_, _, advice) in zip(processes, cases, strict=True):
            assert advice in process.communicate(timeout=harness.TIMEOUT_S)[1].decode()
            assert process.returncode == 75
    assert (list(node_table(cluster)), list(node_table(astray))) == (["c2", "n1"], ["n1"])

    astray["n1"].kill()  # its lease is left, and is waited out
    astray.add().wait_until_healthy()


def test_a_member_stays_out_of_a_cluster_that_replaces_its_own(make_cluster):
    cluster = make_cluster(nodes=1, shards=2, replicas=1)
    old = cluster["n1"]
    old.cli.run("load", "t", "-", stdin="n\n1\n")
    with old.frozen():
        cluster.etcd.kill()
        shutil.rmtree(cluster.etcd.folder / "data")
        cluster.etcd.start()
        cluster.admin("init", "--shards", 2, "--replicas", 1)
        new = cluster.add()
    wait_for(lambda: "unconfirmed" in old.query("t")["stats"], "it to notice")
    assert "no longer holds cluster" in old.cli.run("drop", "t", code=75).stderr
    new.wait_until_healthy()
    new.cli.run("load", "u", "-", stdin="n\n1\n")
    assert list(node_table(cluster)) == ["n2"]


def test_the_status_leads_from_a_first_node_to_a_lost_one(make_cluster):
    cluster = make_cluster(nodes=0, shards=2)

    def await_verdict(health, *problems):
        def is_given(status):
            told = status["problems"]
            return (status["health"], len(told)) == (health, len(problems)) and all(
                part in sentence for part, sentence in zip(problems, told, strict=True)
            )

        cluster.wait_for_status(is_given, f"{health}: {problems}")

    coordinator = cluster.add(role="coordinator", name="c")
    await_verdict("unavailable", "has no node; start one")
    n1 = cluster.add(role="node", name="n1")
    await_verdict("degraded", "start 1 more")
    n2 = cluster.add(role="node", name="n2")
    await_verdict("ok")
    coordinator.cli.run("load", "t", "-", stdin="n\n1\n2\n")

    assert "nothing changed" in cluster.admin("drain", "n2", "--cancel").stdout
    assert "too few for 2 copies" in cluster.admin("drain", "n2").stderr
    assert "no longer draining" in cluster.admin("drain", "n2", "--cancel").stdout
    await_verdict("ok")
    next_step = cluster.admin("drain", "n2", "--wait").stdout.partition("run: promsel ")[2]
    await_verdict("degraded", "start 1 more", "n2 is drained; stop it")
    assert "still running" in harness.run(*shlex.split(next_step)).stdout
    await_verdict("degraded", "start 1 more", "n2 has been removed and is still running")
    n2.stop()
    assert coordinator.query("t")["rows"] == [[2]]

    n1.stop()
    await_verdict("unavailable", "shards 0-1", "start 2 more", "n1 is down")
    row = node_table(cluster)["n1"]
    assert [row[key] for key in ("state", "assigned", "serving", "lag")] == [
        "down",
        "0-1",
        "-",
        "-",
    ]
    wait_for(lambda: coordinator.http("GET", "/v1/cluster").json() == cluster.status(), "the news")
    for flags, advice in [
        ([], "serve it with --etcd"),
        (["--etcd", cluster.etcd.url, "--name", "other"], "directory of member n1"),
    ]:
        assert advice in harness.run("serve", *ANY_PORTS, "--data", n1.data, *flags, code=1).stderr

    for command in ("drain", "remove"):
        assert cluster.admin(command, "n1", code=1).stdout == ""
    assert "only copy of shards 0-1" in cluster.admin("remove", "n1", code=1).stderr
    assert "drop the tables" in cluster.admin("remove", "n1", "--force").stderr
    replacement = cluster.add(role="node", name="n3")
    await_verdict("unavailable", "shards 0-1", "start 1 more", "version 1 of t", "n3 is copying")
    assert replacement.http("GET", "/healthz").status == 503
    assert coordinator.http("GET", "/v1/query?selector=t&metrics=sum(n)").status == 503

    coordinator.cli.run("drop", "t")
    await_verdict("degraded", "start 1 more")
    coordinator.cli.run("load", "t", "-", stdin="n\n5\n")
    assert coordinator.cli.rows("t", "--metric", "sum(n)") == [[5]]
    coordinator.stop()
    await_verdict("degraded", "start 1 more", "No running member takes queries")
