"""A real Kafka broker that tests can kill, freeze and trim.

with Kafka(folder) as kafka, Cluster(other_folder, kafka=kafka.address) as cluster:
    (topic,) = kafka.topics()
    with kafka.frozen():
        ...
    kafka.trim(topic, 0)
"""

import io
import shutil
import socket
import struct
import sys
from pathlib import Path
from typing import Any

import harness
from cluster_rig import Daemon, reserve_port, wait_for

JARS = Path(sys.prefix) / "kafka"  # where scripts/install.sh puts them
# A request's key and version. Kafka's own tools would take seconds to start for each.
LIST_OFFSETS, METADATA, DELETE_TOPICS, DELETE_RECORDS = (2, 1), (3, 1), (20, 1), (21, 1)
CREATE_TOPICS = (19, 2)
LATEST, EARLIEST = -1, -2
TIMEOUT_MS = 30_000


def string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def one_partition(topic: str, partition: int, number: int) -> bytes:
    return struct.pack(">i", 1) + string(topic) + struct.pack(">iiq", 1, partition, number)


class Reply(io.BytesIO):
    def take(self, layout: str) -> Any:
        """Reads the fields of a struct layout, and returns the last."""
        return struct.unpack(f">{layout}", self.read(struct.calcsize(f">{layout}")))[-1]

    def string(self) -> str:
        return self.read(max(self.take("h"), 0)).decode()


class Kafka(Daemon):
    """One broker on loopback, at `address`. It keeps its ports and its data when it is restarted.

    Each of `settings` is a broker's, such as "log.retention.check.interval.ms=100". With `tls_port`
    it also listens there, as they say.
    """

    def __init__(self, folder: Path, *settings: str, tls_port: int | None = None) -> None:
        assert JARS.is_dir(), f"Kafka is missing; run scripts/install.sh test {sys.prefix}"
        super().__init__(folder)
        self._settings = settings
        self.port = reserve_port(self._stack)
        self._controller_port = reserve_port(self._stack)
        self.address = f"127.0.0.1:{self.port}"
        if tls_port:
            self._settings += (
                f"listeners=PLAINTEXT://{self.address},SSL://127.0.0.1:{tls_port},"
                f"CONTROLLER://127.0.0.1:{self._controller_port}",
                "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT",
            )
        self.start()

    def _command(self) -> list[object]:
        script = harness.ROOT / "scripts" / "kafka.sh"
        return [script, JARS, self.folder, self.address, self._controller_port, *self._settings]

    def _is_ready(self) -> bool:
        """Whether every partition has its leader."""
        n_brokers, leaders = self._metadata()
        return n_brokers > 0 and all(-1 not in each for each in leaders.values())

    def _call(self, kind: tuple[int, int], body: bytes) -> Reply:
        request = struct.pack(">hhi", *kind, 0) + string("tests") + body
        with socket.create_connection(("127.0.0.1", self.port), harness.TIMEOUT_S) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            with connection.makefile("rb") as stream:
                if not (size := stream.read(4)):
                    raise ConnectionResetError("Kafka hung up")
                return Reply(stream.read(int.from_bytes(size))[4:])

    def _metadata(self) -> tuple[int, dict[str, list[int]]]:
        """The number of brokers, and the leaders of each topic's partitions."""
        reply = self._call(METADATA, struct.pack(">i", -1))
        for _ in range(n_brokers := reply.take("i")):
            reply.take("i"), reply.string(), reply.take("i"), reply.string()
        leaders: dict[str, list[int]] = {}
        for _ in range(reply.take("ii")):
            _, topic = reply.take("h"), reply.string()
            leaders[topic] = []
            for _ in range(reply.take("?i")):
                leaders[topic].append(reply.take("hii"))
                for _ in ("replicas", "in sync"):
                    reply.read(4 * reply.take("i"))
        return n_brokers, leaders

    def topics(self) -> dict[str, int]:
        """The number of partitions of each."""
        return {topic: len(leaders) for topic, leaders in self._metadata()[1].items()}

    def _offset(self, topic: str, partition: int, which: int) -> int:
        request = struct.pack(">i", -1) + one_partition(topic, partition, which)
        reply = self._call(LIST_OFFSETS, request)
        reply.take("i"), reply.string()
        assert (code := reply.take("iih")) == 0, f"Kafka answered with error {code}"
        return int(reply.take("qq"))

    def offsets(self, topic: str, partition: int) -> range:
        """Those of the records that the partition has."""
        return range(*(self._offset(topic, partition, which) for which in (EARLIEST, LATEST)))

    def trim(self, topic: str, partition: int, before: int = LATEST) -> None:
        """Discards the records before an offset, or else all."""
        request = one_partition(topic, partition, before) + struct.pack(">i", TIMEOUT_MS)
        reply = self._call(DELETE_RECORDS, request)
        reply.take("ii"), reply.string()
        assert (code := reply.take("iiqh")) == 0, f"Kafka answered with error {code}"

    def create(self, topic: str, n_partitions: int) -> None:
        """With the broker's default settings."""
        layout = struct.pack(">ihiii?", n_partitions, 1, 0, 0, TIMEOUT_MS, False)
        self._call(CREATE_TOPICS, struct.pack(">i", 1) + string(topic) + layout)
        wait_for(lambda: topic in self.topics(), f"{topic} to be created")

    def delete(self, topic: str) -> None:
        request = struct.pack(">i", 1) + string(topic) + struct.pack(">i", TIMEOUT_MS)
        self._call(DELETE_TOPICS, request)
        wait_for(lambda: topic not in self.topics(), f"{topic} to be deleted")

    def reset(self) -> None:
        """Leaves it running, and without topics."""
        self.resume()
        if not self.is_running:
            self.start()
        wait_for(self._answers, "Kafka to recover")
        for topic in self.topics():
            self.delete(topic)

    def wipe(self) -> None:
        """Kills it and removes all that it has stored."""
        self.kill()
        shutil.rmtree(self.folder / "data")
