"""docker/ and scripts/cluster.sh, as far as they can be run without a Docker engine."""

import os
import re
import shlex
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest
import yaml

import dockerfile
import harness
from cluster_rig import reserve_port, wait_for
from kafka_rig import JARS

DOCKER = harness.ROOT / "docker"
STAGES = dockerfile.read_stages()
CLIENT_PORTS = {9190: "thrift", 9180: "http", 9090: "hbase", 9091: "hbase2"}
IN_THE_IMAGES = {
    "promsel": harness.BINARY,
    "kafka.sh": harness.ROOT / "scripts" / "kafka.sh",
    "/opt/kafka": JARS,
}


def read_compose(name):
    return yaml.safe_load((DOCKER / name).read_text())


def stage_of(service):
    return STAGES[service["build"].get("target", list(STAGES)[-1])]


class Composition:
    """Runs a compose file's services as processes. What would be a container's own port becomes a
    free one on loopback, its volume a folder, and its name 127.0.0.1."""

    def __init__(self, name, folder, stack):
        self.services, self.folder, self.stack = read_compose(name)["services"], folder, stack
        self.ports, self.processes = {}, {}

    def port(self, name, inside):
        if (name, inside) not in self.ports:
            self.ports[name, inside] = reserve_port(self.stack)
        return self.ports[name, inside]

    def localize(self, name, word):
        def url(match):
            owner = match[1] if match[1] in self.services else name
            return f"http://127.0.0.1:{self.port(owner, int(match[2]))}"

        word = re.sub(r"http://([\w.]+):(\d+)", url, word)
        word = re.sub(
            r"^kafka:(\d+)$", lambda m: f"127.0.0.1:{self.port('kafka', int(m[1]))}", word
        )
        word = word.replace(stage_of(self.services[name]).last("VOLUME"), str(self.folder / name))
        return "127.0.0.1" if word == "0.0.0.0" else word

    def command(self, name):
        service = self.services[name]
        stage = stage_of(service)
        words = shlex.split(service.get("command", "")) or stage.command("CMD")
        words = [self.localize(name, word) for word in stage.command("ENTRYPOINT") + words]
        if "--advertise" in words:
            at = words.index("--advertise") + 1
            assert words[at] == name, "only a service's own name leads to it"
            words[at] = "127.0.0.1"
        if words[:2] == ["promsel", "serve"]:
            words += [f"--{kind}-port={self.port(name, n)}" for n, kind in CLIENT_PORTS.items()]
        if name == "kafka":
            words[-1] = str(self.port(name, int(words[-1])))
        return [IN_THE_IMAGES.get(word, word) for word in words]

    def check_health(self, name):
        _, port, path = stage_of(self.services[name]).command("HEALTHCHECK")
        return check_health(self.port(name, int(port)), path)

    def wait_until_healthy(self, name):
        def is_healthy():
            assert self.processes[name].poll() is None, f"{name} ended"
            return self.check_health(name).returncode == 0

        wait_for(is_healthy, f"{name} to be healthy")

    def up(self):
        for name, service in self.services.items():
            for other, need in service.get("depends_on", {}).items():
                if need["condition"] == "service_healthy":
                    self.wait_until_healthy(other)
                elif need["condition"] == "service_completed_successfully":
                    assert self.processes[other].wait(harness.TIMEOUT_S) == 0
            (self.folder / name).mkdir(exist_ok=True)
            process = subprocess.Popen(self.command(name), cwd=self.folder / name)
            self.processes[name] = self.stack.enter_context(process)
            self.stack.callback(process.kill)
        for name, service in self.services.items():
            if "ports" in service:
                self.wait_until_healthy(name)

    def down(self):
        for name, process in reversed(self.processes.items()):
            process.terminate()
            assert process.wait(harness.TIMEOUT_S) == 0 or name in ("etcd", "kafka")

    def cli(self, name):
        return harness.Cli("--server", f"127.0.0.1:{self.port(name, 9190)}")


def check_health(port, path):
    command = [DOCKER / "healthcheck.sh", str(port), path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("file", "writer", "reader"),
    [("compose.yaml", "promsel", "promsel"), ("compose.cluster.yaml", "node1", "node3")],
)
def test_a_compose_files_commands_serve_and_resume(tmp_path, file, writer, reader):
    with ExitStack() as stack:
        composition = Composition(file, tmp_path, stack)
        composition.up()
        composition.cli(writer).run("load", "t", "-", stdin="n\n1\n2\n")
        insert = partial(composition.cli(writer).run, "write", "t", "-", stdin="n\n4\n", code=None)
        wait_for(lambda: insert("--request-id", "once").returncode == 0, "Kafka to take a write")
        composition.down()
        assert composition.check_health(reader).returncode == 1
        composition.up()
        ask = partial(composition.cli(reader).run, "query", "t", code=None)
        wait_for(lambda: ask().returncode == 0, "Kafka to be back")
        assert composition.cli(reader).rows("t", "--metric", "sum(n)") == [[7]]
        composition.down()


@pytest.mark.parametrize("file", ["compose.yaml", "compose.cluster.yaml"])
def test_a_compose_file_keeps_its_data_and_publishes_only_on_loopback(file):
    compose = read_compose(file)
    published, volumes = [], []
    for name, service in compose["services"].items():
        build, stage = service["build"], stage_of(service)
        assert (DOCKER / build["context"] / build["dockerfile"]).samefile(DOCKER / "Dockerfile")
        for port in service.get("ports", []):
            host, outside, inside = port.split(":")
            assert host == "127.0.0.1"
            assert inside in stage.last("EXPOSE").split()
            published.append(outside)
        if name != "init":
            volume, path = service["volumes"][0].split(":")
            assert path == stage.last("VOLUME")
            volumes.append(volume)
    assert len(set(published)) == len(published)
    assert volumes == list(compose["volumes"])


def test_the_health_check_fails_on_any_status_but_200(server):
    assert check_health(server.http_port, "/healthz").returncode == 0
    outcome = check_health(server.http_port, "/absent")
    assert (outcome.returncode, harness.parse_json(outcome.stdout)["error"]["code"]) == (
        1,
        "not_found",
    )


def test_the_build_context_is_what_the_dockerfile_copies():
    lines = (harness.ROOT / ".dockerignore").read_text().splitlines()
    copies = [text for stage in STAGES.values() for step, text in stage.steps if step == "COPY"]
    sources = {text.split()[0] for text in copies if not text.startswith("--from")}
    assert sources == {line[1:] for line in lines if line.startswith("!")}
    assert all((harness.ROOT / source).exists() for source in sources)


def test_the_image_installs_every_library_that_the_program_needs():
    if "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the names are those of Debian 12")
    dynamic = subprocess.check_output(["readelf", "--dynamic", harness.BINARY], text=True)
    patterns = [f"*/{name}" for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)]
    owners = subprocess.check_output(["dpkg-query", "--search", *patterns], text=True)
    needed = set(re.findall(r"^([\w.+-]+):amd64", owners, re.MULTILINE))
    assert needed - set(STAGES["promsel"].last("RUN").split()) - {"libasan8", "libubsan1"} == {
        "libc6"
    }


def script_command(folder):
    return [harness.ROOT / "scripts" / "cluster.sh", harness.BINARY, JARS, folder]


@contextmanager
def local_cluster(folder, thrift_port=0):
    """Yields what the script printed. Then presses Ctrl-C, which must end all that it started."""
    ports = {"ETCD": 0, "KAFKA": 0, "HTTP": 0, "HBASE": 0, "THRIFT": thrift_port}
    env = os.environ | {f"PROMSEL_{kind}_PORT": str(port) for kind, port in ports.items()}
    command = ["env", "--default-signal=INT", *script_command(folder)]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, text=True, process_group=0
    ) as script:
        try:
            text = ""
            while "Ctrl-C" not in text:
                line = script.stdout.readline()
                assert line, f"the script ended:\n{text}"
                text += line
            yield text
        finally:
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGINT)
        assert script.wait(harness.TIMEOUT_S) == 0
    pids = re.findall(r"pid=(\d+)", text)
    assert [Path("/proc", pid).exists() for pid in pids] == [False] * 5


def test_the_local_cluster_avoids_a_taken_port_runs_its_examples_and_resumes(tmp_path):
    folder = tmp_path / "my cluster"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with local_cluster(folder, port) as text:
            assert f":{port} " not in text
            examples = [line for line in text.splitlines() if line.startswith("  ")]
            outputs = [subprocess.check_output(line, shell=True, text=True) for line in examples]
            assert re.search(r"Oslo +15", outputs[1])
            assert '["Oslo",2]' in outputs[2]
            assert "node3" in outputs[3]
            second = subprocess.run(script_command(folder), capture_output=True, check=False)
            assert (second.returncode, b"already running" in second.stderr) == (1, True)

    with local_cluster(folder) as text:
        pid, *_ = re.findall(r"^node\d +pid=(\d+)", text, re.MULTILINE)
        os.kill(int(pid), signal.SIGKILL)
        address = re.findall(r" thrift=(\S+)", text)[2]
        assert harness.Cli("--server", address).rows("trial", "--metric", "sum(amount)") == [[22]]
