"""What the soak's clients have in common."""

import http.client
import json
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random
from types import SimpleNamespace
from typing import Any

import harness


@dataclass
class Site:
    """The server, and the generated code of its Thrift services."""

    server: harness.Server
    selector: SimpleNamespace
    hbase1: SimpleNamespace
    hbase2: SimpleNamespace


class Client:
    """Takes one random step at a time, on its own thread. A step that goes wrong raises."""

    pause_s: float  # between the starts of two steps

    def __init__(self, site: Site, seed: str) -> None:
        self.site, self.rng = site, Random(seed)
        self.taken: Counter[str] = Counter()
        self.connections = ExitStack()
        self.connect()

    def steps(self) -> Mapping[Callable[[], None], float]:
        """Each with its weight."""
        raise NotImplementedError

    def take_step(self) -> None:
        steps = self.steps()
        (step,) = self.rng.choices(list(steps), list(steps.values()))
        step()
        self.taken[step.__name__] += 1

    def connect(self) -> None:
        """Replaces its lasting connections."""
        self.connections.close()
        site, server = self.site, self.site.server
        self.web = http.client.HTTPConnection("127.0.0.1", server.http_port, harness.TIMEOUT_S)
        self.connections.callback(self.web.close)
        self.selector = self.open(site.selector, server.thrift_port)
        self.hbase1 = self.open(site.hbase1, server.hbase_port)
        self.hbase2 = self.open(site.hbase2, server.hbase2_port)

    def open(self, idl: SimpleNamespace, port: int) -> Any:
        transport = self.rng.choice(["buffered", "framed", "http"])
        protocol = self.rng.choice(["binary", "compact"])
        return self.connections.enter_context(harness.thrift_client(idl, port, transport, protocol))

    def send(self, method: str, path: str, body: object) -> harness.Reply:
        self.web.request(method, path, json.dumps(body))
        response = self.web.getresponse()
        return harness.Reply(response.status, response.headers, response.read())

    def call(self, method: str, path: str, body: object) -> Any:
        reply = self.send(method, path, body)
        assert reply.status == 200, f"{method} {path} got {reply.status}: {reply.body!r}"
        return reply.json()
