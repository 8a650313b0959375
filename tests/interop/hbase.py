"""A real standalone HBase with both Thrift gateways, on free loopback ports.

Run as a program, it prints the gateways' ports and serves until it is interrupted."""

import filecmp
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from xml.etree import ElementTree
from xml.sax.saxutils import escape

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).resolve().parents[2] / "build" / "hbase"
START_TIMEOUT_S = 600  # only so that a hang ends

OPENED = ["java.io", "java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect"]
OPENED += ["jdk.internal.ref", "java.util", "java.util.concurrent"]
EXPORTED = ["jdk.internal.misc", "sun.net.dns", "sun.net.util"]
JVM_FLAGS = [
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED),
    *(f"--add-exports=java.base/{package}=ALL-UNNAMED" for package in EXPORTED),
    "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
    "--add-modules=jdk.unsupported",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
]
LOGGING = """\
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d %p %c{1} %m%n%ex{1}
rootLogger.level = INFO
rootLogger.appenderRef.out.ref = out
"""

# For comparing replies. A flush drops hidden versions, so none may happen by the clock; and the
# gateways should not wait long between their polls of a schema change.
PREDICTABLE = {"hbase.regionserver.optionalcacheflushinterval": 0, "hbase.client.pause": 10}


def class_path() -> str:
    """HBase's jars, which Maven fetches whenever pom.xml has changed."""
    jars, fetched = CACHE / "jars", CACHE / "fetched.xml"
    if not (fetched.exists() and filecmp.cmp(POM, fetched, shallow=False)):
        print(f"Fetching HBase into {jars}", file=sys.stderr)
        shutil.rmtree(jars, ignore_errors=True)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        subprocess.run(
            ["mvn", "-B", "-q", "-f", POM, *goal, f"-DoutputDirectory={jars}"], check=True
        )
        shutil.copy(POM, fetched)
    return f"{jars}/*"


def version() -> str:
    return ElementTree.parse(POM).findtext("{*}properties/{*}hbase.version", "")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def standalone_settings(folder: Path) -> dict[str, object]:
    return {
        "hbase.cluster.distributed": "false",
        "hbase.tmp.dir": folder,
        "hbase.rootdir": (folder / "hbase").as_uri(),
        "hadoop.tmp.dir": folder / "hadoop",
        "hbase.unsafe.stream.capability.enforce": "false",
        "hbase.wal.provider": "filesystem",
        "hbase.zookeeper.quorum": "127.0.0.1",
        "hbase.zookeeper.property.clientPortAddress": "127.0.0.1",
        "hbase.zookeeper.property.clientPort": free_port(),
        "zookeeper.session.timeout.localHBaseCluster": 120_000,
        "hbase.master.hostname": "localhost",
        "hbase.master.ipc.address": "127.0.0.1",
        "hbase.master.port": 0,
        "hbase.master.info.port": -1,
        "hbase.unsafe.regionserver.hostname": "localhost",
        "hbase.regionserver.ipc.address": "127.0.0.1",
        "hbase.regionserver.port": 0,
        "hbase.regionserver.info.port": -1,
        "hbase.regionserver.thrift.ipaddress": "127.0.0.1",
        "hbase.thrift.info.port": -1,
        "hbase.thrift.server.socket.read.timeout": 0,
    }


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class HBase:
    """Starts empty, and serves for the length of its `with` block, which removes its data.

    `ports` and `gateways` are those of thrift1 and thrift2. `master` also holds the one region
    server, and ZooKeeper."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        self._settings = settings

    def __enter__(self) -> Self:
        self._class_path = class_path()
        with ExitStack() as self._cleanup:
            self.folder = Path(self._cleanup.enter_context(TemporaryDirectory(dir=CACHE)))
            self._configure()
            self.master = self._spawn("master.HMaster", "1g", "start")
            self._await("master.HMaster", self.master, self._is_initialized)
            self.ports = (free_port(), free_port())
            names = ["thrift.ThriftServer", "thrift2.ThriftServer"]
            self.gateways = [
                self._spawn(name, "256m", "-b", "127.0.0.1", "-p", str(port))
                for name, port in zip(names, self.ports, strict=True)
            ]
            for name, gateway, port in zip(names, self.gateways, self.ports, strict=True):
                self._await(name, gateway, partial(is_listening, port))
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _configure(self) -> None:
        settings = {**standalone_settings(self.folder), **self._settings}
        properties = "".join(
            f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
            for name, value in settings.items()
        )
        conf = self.folder / "conf"
        conf.mkdir()
        (conf / "hbase-site.xml").write_text(f"<configuration>\n{properties}</configuration>\n")
        (conf / "log4j2.properties").write_text(LOGGING)

    def _spawn(self, name: str, heap: str, *args: str) -> subprocess.Popen[bytes]:
        paths = f"{self.folder / 'conf'}:{self._class_path}"
        main = f"org.apache.hadoop.hbase.{name}"
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                ["java", f"-Xmx{heap}", *JVM_FLAGS, "-cp", paths, main, *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)  # a clean stop is slow, and the data is not kept
        return process

    def _log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def _is_initialized(self) -> bool:
        return "Master has completed initialization" in self._log("master.HMaster")

    def _await(
        self, name: str, process: subprocess.Popen[bytes], is_ready: Callable[[], bool]
    ) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"HBase's {name} did not start:\n{self._log(name)[-4000:]}")
            time.sleep(0.2)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), HBase(PREDICTABLE) as hbase:
        print(f"HBase is ready: --hbase {hbase.ports[0]},{hbase.ports[1]}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
