"""A real etcd, and a cluster of real members around it, that tests can stop, freeze and wipe.

with Cluster(folder, nodes=3, replicas=2) as cluster:
    cluster["n1"].cli.run("load", "t", path)
    cluster["n2"].kill()
    cluster.add(role="coordinator").query("t{}")
"""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import harness
from certificates import Authority, Identity
from proxy import Proxy

T = TypeVar("T")

JOINED = re.compile(r"^promsel: cluster name=(\S+) role=\S+ node=\S+:(\d+).*\n", re.MULTILINE)
ROUTINE = re.compile(r"promsel: (ready|hbase|cluster) \w+=")
PATIENCE_S = 90  # only so that a wait ends


def wait_for(condition: Callable[[], T | None], what: str, pause_s: float = 0.05) -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE_S} s in vain for {what}"
        time.sleep(pause_s)
    return value


def reserve_port(stack: ExitStack) -> int:
    """A port that refuses connections until a server takes it, and that nobody gets by chance.

    Linux does not hand out a port that is bound, but lets a server share it while none listens.
    """
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])


class Freezable:
    process: subprocess.Popen[bytes]
    is_frozen = False

    @property
    def is_running(self) -> bool:
        """Frozen or not."""
        return self.process.poll() is None

    def freeze(self) -> None:
        """Returns once every thread has stopped."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.is_frozen = True

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.is_frozen = False

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.resume()


class Daemon(Freezable, ABC):
    """Another project's server, which keeps its log and its data in `folder`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._stack = ExitStack()

    @abstractmethod
    def _command(self) -> Sequence[object]: ...

    @abstractmethod
    def _is_ready(self) -> bool:
        """May raise OSError until it listens."""

    def _answers(self) -> bool:
        name = type(self).__name__
        assert self.is_running, f"{name} did not start:\n{(self.folder / 'log').read_text()}"
        with suppress(OSError):
            return self._is_ready()
        return False

    def start(self) -> None:
        """Returns once it is ready."""
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(list(map(str, self._command())), stdout=log, stderr=log)
        try:
            wait_for(self._answers, f"{type(self).__name__} to start", 0.02)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.is_frozen = False

    def restart(self) -> None:
        """Kills it first, if it is running."""
        self.kill()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._stack.close()
        shutil.rmtree(self.folder / "data", ignore_errors=True)  # etcd's takes 128 MB at least


class Etcd(Daemon):
    """One etcd on loopback, at `url`. It keeps its ports and its data when it is restarted.

    With `tls` it shows that identity, and demands a certificate of that authority.
    """

    def __init__(self, folder: Path, tls: tuple[Authority, Identity] | None = None) -> None:
        assert shutil.which("etcd"), "etcd is missing; install the package etcd-server"
        super().__init__(folder)
        self._tls = tls
        self.port = reserve_port(self._stack)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._peer_url = f"http://127.0.0.1:{reserve_port(self._stack)}"
        self.start()

    def _command(self) -> Sequence[object]:
        command = [
            "etcd", "--name", "only", "--data-dir", str(self.folder / "data"),
            "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
            "--listen-peer-urls", self._peer_url, "--initial-advertise-peer-urls", self._peer_url,
            "--initial-cluster", f"only={self._peer_url}",
            "--heartbeat-interval", "50", "--election-timeout", "250",
        ]  # fmt: skip
        return command + self._tls_flags(
            "--client-cert-auth --trusted-ca-file={} --cert-file={} --key-file={}"
        )

    def _tls_flags(self, pattern: str) -> list[str]:
        if not self._tls:
            return []
        authority, identity = self._tls
        return pattern.format(authority.cert, identity.cert, identity.key).split()

    def _is_ready(self) -> bool:
        return "header" in self.post("/v3/kv/range", {"key": "AA=="})

    def post(self, path: str, request: Any) -> Any:
        """One call to the JSON gateway."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=harness.TIMEOUT_S)
        if self._tls:
            context = self._tls[0].context(self._tls[1])
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        try:
            connection.request("POST", path, json.dumps(request))
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else {}
        finally:
            connection.close()

    def ctl(self, *args: str) -> str:
        """What etcdctl prints."""
        tls = self._tls_flags("--cacert={} --cert={} --key={}")
        command = ["etcdctl", "--endpoints", self.url, *tls, *args]
        return subprocess.check_output(command, text=True, errors="replace")

    def keys(self, prefix: str = "/promsel/") -> list[str]:
        return self.ctl("get", "--prefix", "--keys-only", prefix).split()

    def restore(self, snapshot: Path) -> None:
        """Goes back to what `ctl("snapshot", "save", ...)` wrote."""
        self.kill()
        shutil.rmtree(self.folder / "data")
        self.ctl(
            "snapshot", "restore", str(snapshot), "--name", "only",
            "--data-dir", str(self.folder / "data"),
            "--initial-advertise-peer-urls", self._peer_url,
            "--initial-cluster", f"only={self._peer_url}",
        )  # fmt: skip
        self.start()

    def stop(self) -> None:
        self.resume()
        self.process.terminate()
        self.process.wait(harness.TIMEOUT_S)


class Member(harness.Server, Freezable):
    """A Server in a cluster. Its name and its clients' ports stay the same when it is restarted."""

    incarnation: object = None  # new at each start; None from the moment that it is told to end

    def __init__(
        self, data: Path, name: str, role: str, *args: object, env: harness.Environment = None
    ) -> None:
        self.name, self.role, self.env = name, role, env
        self._stack = ExitStack()
        self.args = ["--name", name, "--role", role, *args]
        for service in ("thrift", "http", "hbase", "hbase2"):
            is_off = role == "node" and service.startswith("hbase")
            self.args += [f"--{service}-port", "off" if is_off else reserve_port(self._stack)]
        super().__init__(data, *self.args, env=env)
        self._await_joining()

    def _await_joining(self) -> None:
        self.node_port = int(self._await_line(JOINED)[2])
        self.incarnation = self.process

    def __repr__(self) -> str:
        return self.name

    def kill(self) -> None:
        """Fails if it had died by itself."""
        assert self._ended or self.is_running, f"{self.name} died:\n{self.log()}"
        self.incarnation = None
        super().kill()
        self.is_frozen = False

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        self.incarnation = None
        self.resume()
        super().stop(signal_number)

    def restart(self) -> None:
        """Kills it first, if it is running. It may then still be catching up."""
        self.kill()
        self._launch(self.args, self.env)
        self._await_joining()

    def wipe(self) -> None:
        """Kills it and removes its directory."""
        self.kill()
        shutil.rmtree(self.data)

    def whole_log(self) -> str:
        """What it has written to stderr since it was first started."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def segment_files(self, shard: int | None = None) -> list[Path]:
        return sorted(self.data.glob(f"shard-{'*' if shard is None else f'{shard:03}'}/*.sst"))

    def is_healthy(self) -> bool:
        assert self.is_running, f"{self.name} died:\n{self.log()}"
        return self.http("GET", "/healthz").status == 200

    def wait_until_healthy(self) -> None:
        wait_for(self.is_healthy, f"{self.name} to be healthy")

    def __exit__(self, *exception: object) -> None:
        for line in self.whole_log().splitlines():
            if not ROUTINE.match(line):
                print(f"{self.name}: {line}", file=sys.stderr)
        with self._stack:
            super().__exit__(*exception)


class Cluster:
    """An etcd, `cluster init`, and `nodes` settled members of the role "both": n1, n2 and so on.

    Each of `settings` is a flag of `cluster init`, such as fan_out=2 or repair_after="3s". Every
    member gets `args` and `env`. Leaving the `with` block demands a clean stop of those that run.
    With `kafka`, the address of a kafka_rig.Kafka that outlives it, members get --kafka.
    Unless `args` give a --result-cache there is none, so that a repeated query reaches the nodes.
    """

    def __init__(
        self,
        folder: Path,
        nodes: int = 3,
        args: tuple[object, ...] = (),
        env: harness.Environment = None,
        kafka: str | None = None,
        **settings: object,
    ) -> None:
        self.folder, self.env = folder, env
        self.args = ("--kafka", kafka, *args) if kafka else args
        self.members: dict[str, Member] = {}
        settings = {"shards": 6, "replicas": 2, "lease": "2s", "repair_after": "1h", **settings}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        with ExitStack() as self._stack:
            self.etcd = self._stack.enter_context(Etcd(folder / "etcd"))
            self.admin("init", *flags)
            for _ in range(nodes):
                self.add()
            if nodes:
                self.settle()
            self._stack = self._stack.pop_all()

    def __getitem__(self, name: str) -> Member:
        return self.members[name]

    @property
    def up(self) -> list[Member]:
        """The members that are running and not frozen."""
        return [m for m in list(self.members.values()) if m.is_running and not m.is_frozen]

    def add(self, *args: object, role: str = "both", name: str | None = None) -> Member:
        """Starts a member, n4 or c4 unless it is named, and does not wait for it to catch up."""
        name = name or f"{'c' if role == 'coordinator' else 'n'}{len(self.members) + 1}"
        flags = ("--etcd", self.etcd.url, "--result-cache", 0, *self.args, *args)
        member = Member(self.folder / name, name, role, *flags, env=self.env)
        self.members[name] = self._stack.enter_context(member)
        return member

    def add_behind_proxy(self, role: str = "both") -> tuple[Member, Proxy]:
        """Starts a member that the others reach only through the proxy."""
        port = reserve_port(self._stack)
        proxy = self._stack.enter_context(Proxy(port))
        flags = ("--node-port", port, "--advertise", f"127.0.0.1:{proxy.port}")
        return self.add(*flags, role=role), proxy

    def add_with_etcd_proxy(self, role: str = "both") -> tuple[Member, Proxy]:
        """Starts a member that reaches etcd only through the proxy."""
        proxy = self._stack.enter_context(Proxy(self.etcd.port))
        return self.add("--etcd", f"http://127.0.0.1:{proxy.port}", role=role), proxy

    def admin(self, command: str, *args: object, **options: Any) -> harness.Outcome:
        """`promsel cluster COMMAND`, with the options of harness.run()."""
        return harness.run("cluster", command, "--etcd", self.etcd.url, *args, **options)

    def status(self) -> Any:
        """What `cluster status --format json` prints."""
        return self.admin("status", "--format", "json").json()

    def node(self, name: str) -> Any:
        """A member's entry in the status, or None."""
        return next((node for node in self.status()["nodes"] if node["name"] == name), None)

    def holders(self, shard: int) -> list[Member]:
        """The members that serve a shard."""
        return [self[name] for name in self.status()["shard_map"][shard]["serving"]]

    def wait_for_status(self, condition: Callable[[Any], object], what: str) -> Any:
        """Returns the first status for which condition(status) is true."""
        status = None

        def is_met() -> bool:
            nonlocal status
            for member in self.members.values():
                assert member._ended or member.is_running, f"{member} died:\n{member.log()}"
            status = self.status()
            return bool(condition(status))

        try:
            wait_for(is_met, what, 0.1)
        except AssertionError as failure:
            failure.add_note(f"the last status: {status}")
            raise
        return status

    def wait_until_down(self, member: Member) -> None:
        """Until its lease has ended."""
        self.wait_for_status(lambda s: member.name not in running(s), f"{member} to be down")

    def settle(self) -> Any:
        """Waits until each member in `up` is healthy and no shard is to move. Returns the status.

        A node that is down keeps this from happening until its shards have gone to others.
        """

        def is_settled(status: Any) -> bool:
            return (
                status["settled"]
                and running(status) == {member.name for member in self.up}
                and is_balanced(status)
                and all(member.is_healthy() for member in self.up)
            )

        return self.wait_for_status(is_settled, "the cluster to settle")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in (self.etcd, *self.members.values()):
            process.resume()
        self._stack.close()


def running(status: Any) -> set[str]:
    return {node["name"] for node in status["nodes"] if node["state"] != "down"}


def is_balanced(status: Any) -> bool:
    """False in the moment between a node's joining and its being given shards."""
    nodes = [node for node in status["nodes"] if node["role"] != "coordinator"]
    counts = [len(n["assigned"]) for n in nodes if n["state"] in ("up", "catching-up")]
    return not counts or max(counts) - min(counts) <= 1
