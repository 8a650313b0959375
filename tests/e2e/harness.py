"""Runs the real promsel program for the end-to-end tests: commands, servers, HTTP and Thrift."""

import http.client
import importlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample
from thrift.protocol import TBinaryProtocol, TCompactProtocol
from thrift.transport import THttpClient, TSocket, TTransport

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PROMSEL_BIN", ROOT / "build" / "promsel")).resolve()
SHARED_DATA = ROOT.parent / "shared" / "data"
TIMEOUT_S = 180  # only so that a hang ends; no test depends on speed

READY = re.compile(r"^promsel: ready thrift=\S+:(\d+) http=\S+:(\d+).*\n", re.MULTILINE)
HBASE_READY = re.compile(r"^promsel: hbase thrift1=(\S+) thrift2=(\S+)\n", re.MULTILINE)
KERNEL_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512vl", "avx512_vbmi2", "avx512_vpopcntdq"},
    "avx2": {"avx2", "bmi2"},
    "portable": set(),
}

Environment = Mapping[str, str] | None


def cpu_supports(kernels: str) -> bool:
    return KERNEL_FLAGS[kernels] <= set(Path("/proc/cpuinfo").read_text().split())


def json_lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def parse_json(text: str | bytes) -> Any:
    """Numbers with a point or an exponent become Decimal, so that no digit is lost."""
    return json.loads(text, parse_float=Decimal)


@dataclass
class Outcome:
    returncode: int
    stdout: str
    stderr: str

    def json(self) -> Any:
        return parse_json(self.stdout)


def command_line(args: Iterable[object]) -> list[str]:
    return [str(BINARY), *map(str, args)]


def run(
    *args: object,
    code: int | None = 0,
    stdin: str | bytes = b"",
    env: Environment = None,
    cwd: Path | None = None,
) -> Outcome:
    """Runs promsel, which must exit with `code`; None accepts any end but a crash."""
    done = subprocess.run(
        command_line(args),
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=TIMEOUT_S,
        check=False,
    )
    outcome = Outcome(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
    allowed = (0, 1, 2, 75) if code is None else (code,)
    assert outcome.returncode in allowed, f"{done.args} exited {done.returncode}:\n{outcome.stderr}"
    return outcome


class Cli:
    """The command line, aimed at one data directory or server: Cli("--data", path)."""

    def __init__(self, option: str, target: object, env: Environment = None) -> None:
        self.target = (option, str(target))
        self.env = env

    def run(self, command: str, *args: object, **options: Any) -> Outcome:
        """Takes the options of the module's run()."""
        return run(command, *self.target, *args, **{"env": self.env, **options})

    def json(self, command: str, *args: object, **options: Any) -> Any:
        return self.run(command, "--format", "json", *args, **options).json()

    def rows(self, selector: str, *args: object) -> Any:
        """The rows that `promsel query` answers."""
        return self.json("query", selector, *args)["rows"]

    def spawn(self, command: str, *args: object, **popen: Any) -> subprocess.Popen[bytes]:
        """Starts a command without waiting for it; the caller must."""
        argv = command_line([command, *self.target, *args])
        return subprocess.Popen(argv, env={**os.environ, **(self.env or {})}, **popen)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return parse_json(self.body)


class Server:
    """`promsel serve` on free loopback ports. Leaving its `with` block demands a clean stop."""

    def __init__(self, data: Path, *args: object, env: Environment = None) -> None:
        self.data = data
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by __exit__
        self._launch(args, env)

    def _launch(self, args: Iterable[object], env: Environment) -> None:
        self._ended = False
        self._log_start = os.fstat(self._log.fileno()).st_size
        self.process = Cli("--data", self.data, env).spawn(
            "serve", "--thrift-port", 0, "--http-port", 0, "--hbase-port", 0, "--hbase2-port", 0,
            *args,
            stdin=subprocess.DEVNULL, stderr=self._log,
        )  # fmt: skip
        ready = self._await_line(READY)
        self.thrift_port, self.http_port = int(ready[1]), int(ready[2])
        self.address = f"127.0.0.1:{self.thrift_port}"
        self.cli = Cli("--server", self.address)

    def _await_line(self, pattern: re.Pattern[str]) -> re.Match[str]:
        deadline = time.monotonic() + TIMEOUT_S
        while not (line := pattern.search(self.log())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                Server.kill(self)
                raise AssertionError(f"the server did not start:\n{self.log()}")
            time.sleep(0.01)
        return line

    def _hbase_port(self, service: int) -> int:
        line = HBASE_READY.search(self.log())
        assert line and line[service] != "off", f"thrift{service} is not open:\n{self.log()}"
        return int(line[service].rpartition(":")[2])

    @property
    def hbase_port(self) -> int:
        return self._hbase_port(1)

    @property
    def hbase2_port(self) -> int:
        return self._hbase_port(2)

    def log(self) -> str:
        """All that the latest process has written to stderr."""
        descriptor = self._log.fileno()
        size = os.fstat(descriptor).st_size
        return os.pread(descriptor, size, self._log_start).decode(errors="replace")

    def http(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """One request on a new connection. A body that is not str or bytes is sent as JSON."""
        if not isinstance(body, str | bytes | None):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        defaults = {} if body is None else {"Content-Type": "application/json"}
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=TIMEOUT_S)
        try:
            connection.request(method, path, body, {**defaults, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def metrics(self, headers: Mapping[str, str] | None = None) -> list[Sample]:
        """GET /metrics, as Prometheus's own client reads it."""
        reply = self.http("GET", "/metrics", headers=headers)
        assert reply.status == 200, reply.body
        families = text_string_to_metric_families(reply.body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples of that name that have those labels."""
        return sum(
            sample.value
            for sample in self.metrics()
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def query(self, selector: str | None = None, **fields: Any) -> Any:
        """The reply to POST /v1/query, which must succeed."""
        request = fields if selector is None else {"selector": selector, **fields}
        reply = self.http("POST", "/v1/query", request)
        assert reply.status == 200, f"{request} got {reply.status}: {reply.body!r}"
        return reply.json()

    def kill(self) -> None:
        self._ended = True
        self.process.kill()
        self.process.wait()

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        """Fails unless the server was still running and exits 0."""
        if self._ended:
            return
        assert self.process.poll() is None, f"the server died:\n{self.log()}"
        self.process.send_signal(signal_number)
        try:
            code = self.process.wait(TIMEOUT_S)
        finally:
            Server.kill(self)
        assert code == 0, f"the server exited {code}:\n{self.log()}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._log:
            self.stop()


def generate_thrift_client(directory: Path, name: str = "promsel") -> SimpleNamespace:
    """Runs the stock compiler on thrift/NAME.thrift, into an empty directory.

    Returns `ttypes`, the service's module under its own name and as `service`, and its `Client`.
    """
    idl = ROOT / "thrift" / f"{name}.thrift"
    subprocess.run(["thrift", "--gen", "py", "-out", directory, idl], check=True)
    (service,) = directory.rglob("[A-Z]*.py")
    package = ".".join(service.parent.relative_to(directory).parts)
    sys.path.insert(0, str(directory))
    modules = {n: importlib.import_module(f"{package}.{n}") for n in (service.stem, "ttypes")}
    module = modules[service.stem]
    return SimpleNamespace(**modules, service=module, Client=module.Client)


@contextmanager
def thrift_client(
    idl: SimpleNamespace, port: int, transport: str = "buffered", protocol: str = "binary"
) -> Iterator[Any]:
    """An open client of `idl`'s service: buffered, framed or http; binary or compact."""
    if transport == "http":
        channel = THttpClient.THttpClient(f"http://127.0.0.1:{port}/")
        channel.setTimeout(TIMEOUT_S * 1000)
    else:
        socket = TSocket.TSocket("127.0.0.1", port)
        socket.setTimeout(TIMEOUT_S * 1000)
        wrap = {"buffered": TTransport.TBufferedTransport, "framed": TTransport.TFramedTransport}
        channel = wrap[transport](socket)
    codec = {
        "binary": TBinaryProtocol.TBinaryProtocol,
        "compact": TCompactProtocol.TCompactProtocol,
    }
    channel.open()
    try:
        yield idl.Client(codec[protocol](channel))
    finally:
        channel.close()
