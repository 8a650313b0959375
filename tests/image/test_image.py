"""Follows docker/Dockerfile in chroots of a fresh Debian 12, and runs what it makes. Needs root."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import dockerfile
import harness
from cluster_rig import reserve_port, wait_for

STAGES = dockerfile.read_stages()
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LOCAL_AUTHORITIES = "usr/local/share/ca-certificates"


class Root:
    """One stage of the build, as a folder."""

    def __init__(self, path):
        self.path, self.user, self.workdir = path, "0:0", "/"

    def command(self, *words):
        """With a /proc, which Java needs. The mount is private, and ends with the command."""
        mount = ["unshare", "--mount", f"--mount-proc={self.path}/proc"]
        enter = [*mount, "chroot", f"--userspec={self.user}", self.path]
        return [*enter, "env", "-i", "-C", self.workdir, f"PATH={PATH}", *map(str, words)]

    def run(self, *words, **options):
        return subprocess.check_output(self.command(*words), text=True, **options)

    def follow(self, instruction, text, earlier):
        if instruction == "RUN":
            subprocess.run(self.command("sh", "-c", text), check=True)
        elif instruction == "COPY":
            self.copy(text.split(), earlier)
        elif instruction == "WORKDIR":
            self.workdir = text
            (self.path / text[1:]).mkdir(parents=True, exist_ok=True)
        elif instruction == "USER":
            self.user = text
        else:
            assert instruction in ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "VOLUME")

    def copy(self, words, earlier):
        context = harness.ROOT
        if words[0].startswith("--from="):
            context = earlier[words.pop(0).removeprefix("--from=")].path
        source, target = words
        source = context / source.lstrip("/")
        path = self.path / (target[1:] if target[0] == "/" else f"{self.workdir[1:]}/{target}")
        if source.is_dir():
            shutil.copytree(source, path)
        else:
            (path if target.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, path)

    def megabytes(self):
        return int(subprocess.check_output(["du", "-sB1MB", self.path]).split()[0])


def bootstrap(path):
    """Like Docker's Debian, it starts no services, and keeps no packages or manuals."""
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", path], check=True)
    (path / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (path / "usr/sbin/policy-rc.d").chmod(0o755)
    (path / "etc/apt/apt.conf.d/no-cache").write_text(
        'APT::Keep-Downloaded-Packages "false";\n'
        'Dir::Cache::pkgcache "";\nDir::Cache::srcpkgcache "";\n'
    )
    if Path(f"/{LOCAL_AUTHORITIES}").is_dir():  # Maven may be behind a proxy that needs them
        shutil.copytree(f"/{LOCAL_AUTHORITIES}", path / LOCAL_AUTHORITIES, dirs_exist_ok=True)
    unwanted = [f"/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man")]
    rules = "".join(f"path-exclude {pattern}\n" for pattern in unwanted)
    (path / "etc/dpkg/dpkg.cfg.d/slim").write_text(rules)
    Root(path).run("sh", "-c", f"apt-get clean; rm -rf /var/lib/apt/lists/* {' '.join(unwanted)}")


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    roots = {"base": Root(folder / "base")}
    bootstrap(roots["base"].path)
    for name, stage in STAGES.items():
        assert stage.base == "debian:12-slim"
        subprocess.run(["cp", "-a", roots["base"].path, folder / name], check=True)
        roots[name] = Root(folder / name)
        for instruction, text in stage.steps:
            roots[name].follow(instruction, text, roots)
    yield roots
    shutil.rmtree(folder)


@contextmanager
def container(roots, name, port, *args):
    """Runs a stage's entry point until its own health check, aimed at `port`, passes."""
    root, stage = roots[name], STAGES[name]
    check, _, path = stage.command("HEALTHCHECK")

    def is_healthy():
        assert process.poll() is None
        return subprocess.run(root.command(check, port, path), check=False).returncode == 0

    with subprocess.Popen(root.command(*stage.command("ENTRYPOINT"), *args)) as process:
        try:
            wait_for(is_healthy, f"{name} to be healthy", 0.2)
            yield process
        finally:
            process.terminate()


@pytest.fixture
def port():
    with ExitStack() as stack:
        yield lambda: reserve_port(stack)


def serve_and_ask(roots, port, *args):
    root, thrift, http = roots["promsel"], port(), port()
    serve = [*STAGES["promsel"].command("CMD"), "--listen", "127.0.0.1", *args]
    serve += ["--thrift-port", thrift, "--http-port", http, "--hbase-port", 0, "--hbase2-port", 0]
    remote = ["--server", f"127.0.0.1:{thrift}", "--format", "json"]
    with container(roots, "promsel", http, *serve) as process:
        rows = "at,n\n2025-11-14T23:30:00Z,1\n"
        root.run("promsel", "load", "t", "-", "--timezone", "Asia/Tokyo", *remote, input=rows)
        answer = json.loads(root.run("promsel", "query", "t", "--by", "day(at)", *remote))
    assert answer["rows"] == [["2025-11-15", 1]]
    assert process.returncode == 0


def test_a_server_keeps_its_data_in_the_volume_and_is_not_root(roots, port):
    serve_and_ask(roots, port)
    volume = roots["promsel"].path / STAGES["promsel"].last("VOLUME")[1:]
    assert {path.stat().st_uid for path in volume.rglob("*")} == {10001}


def test_a_node_joins_the_etcd_of_the_other_image(roots, port):
    client = port()
    url, peer = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{port()}"
    flags = [
        "--data-dir", "/var/lib/etcd/data", "--initial-cluster", f"default={peer}",
        "--listen-client-urls", url, "--advertise-client-urls", url,
        "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
    ]  # fmt: skip
    with container(roots, "etcd", client, *flags):
        init = ["cluster", "init", "--etcd", url, "--shards", 2, "--replicas", 1]
        roots["promsel"].run("promsel", *init)
        serve_and_ask(roots, port, "--etcd", url, "--data", "/tmp/node")


def test_the_kafka_image_starts_a_broker(roots, port):
    words = [*STAGES["kafka"].command("ENTRYPOINT"), f"127.0.0.1:{port()}", port()]
    with subprocess.Popen(roots["kafka"].command(*words), stderr=subprocess.PIPE) as broker:
        try:
            assert any(b"Kafka Server started" in line for line in broker.stderr)
        finally:
            broker.kill()


def test_the_image_has_no_build_tools(roots, capsys):
    with capsys.disabled():
        print("\nMB on disk:", {name: root.megabytes() for name, root in roots.items()})
    packages = roots["promsel"].run("dpkg-query", "--show", "--showformat=${Package}\n").split()
    assert [p for p in packages if p.endswith("-dev") or p in ("gcc", "python3", "systemd")] == []
