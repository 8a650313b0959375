"""Clients that write and read a few keys through every server, and record what each saw.

There are four tables, and a client for each. Every key's history must be linearizable, which
also rules out an acknowledged write that is lost or applied twice.
"""

import http.client
import itertools
import json
import logging
import re
import struct
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from random import Random
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from thrift.transport.TTransport import TTransportException

import harness
from cluster_rig import PATIENCE_S, wait_for
from linearizability import UNTOLD, Action, Operation, Result, Value, Verb, find_violation

logging.getLogger("thrift").setLevel(logging.CRITICAL)  # or it logs each refused connection

N_HOT_KEYS = 3
READ = Action("read")
fresh_values = itertools.count(2)  # so that a read tells which write it saw

Batch = dict[int, Action]  # by key; all have one verb


class Unanswered(Exception):
    """The request may or may not take effect."""


class Refused(Unanswered):
    """It certainly will not."""


class Client:
    """One thread's way to one table. It starts each request at its `home`."""

    table: str
    verbs: Sequence[Verb]
    most_keys = 1  # in a request

    def __init__(
        self, servers: Sequence[harness.Server], home: int, idl2: SimpleNamespace, rng: Random
    ) -> None:
        self.servers, self.home, self.idl2, self.rng = servers, home, idl2, rng
        self._connection = ExitStack()

    def close(self) -> None:
        """The next request connects again."""
        self._connection.close()

    def create_table(self) -> None:
        raise NotImplementedError

    def draw(self, verb: Verb, last_seen: Value) -> Action:
        value = None if verb in ("read", "delete") else next(fresh_values)
        return Action(verb, value, last_seen if verb == "swap" else None)

    def read(self, keys: Sequence[int]) -> list[Result]:
        raise NotImplementedError

    def write(self, batch: Batch) -> list[Result]:
        raise NotImplementedError

    def find_violation(self, history: list[Operation]) -> str | None:
        return find_violation(history)


class Records(Client):
    """A table with a key, over HTTP. A write is sent, with one id, until some server answers."""

    table = "accounts"
    verbs: Sequence[Verb] = ("write", "insert", "update", "delete")
    most_keys = N_HOT_KEYS
    key: Sequence[str] = ("k",)

    def create_table(self) -> None:
        columns = [
            {"name": "k", "type": "integer"},
            {"name": "n", "type": "integer", "role": "measure"},
        ]
        definition = {"columns": columns, "key": self.key}
        reply = self.servers[0].http("PUT", f"/v1/tables/{self.table}", definition)
        assert reply.status in (200, 201), reply.body

    def post(self, server: int, path: str, request: Any, timeout_s: float) -> Any:
        port = self.servers[server % len(self.servers)].http_port
        try:
            with closing(
                http.client.HTTPConnection("127.0.0.1", port, timeout=timeout_s)
            ) as connection:
                headers = {"Content-Type": "application/json"}
                connection.request("POST", path, json.dumps(request), headers)
                response = connection.getresponse()
                status, reply = response.status, json.loads(response.read())
        except (OSError, http.client.HTTPException) as failure:
            raise Unanswered(repr(failure)) from failure
        if status in (503, 504):
            raise Unanswered(reply["error"]["message"])
        assert status == 200, f"{request} got {status}: {reply}"
        return reply

    def read(self, keys: Sequence[int]) -> list[Result]:
        request = {"selector": self.table, "group_by": ["k"], "metrics": ["sum(n)"], "limit": 1000}
        sums = dict(self.post(self.home, "/v1/query", request, harness.TIMEOUT_S)["rows"])
        return [sums.get(key) for key in keys]

    def send(self, request: Any) -> Any:
        """Gives up early on a silent server, which then gets to its copy of the request late."""
        path, deadline = f"/v1/tables/{self.table}/records", time.monotonic() + PATIENCE_S
        attempt = 0
        while True:
            try:
                return self.post(self.home + attempt, path, request, 1 + attempt)
            except Unanswered as failure:
                assert time.monotonic() < deadline, f"no server took {request}: {failure}"
            attempt += 1
            time.sleep(0.05)

    def write(self, batch: Batch) -> list[Result]:
        (verb,) = {action.verb for action in batch.values()}
        name = {"write": "upsert", "add": "insert"}.get(verb, verb)
        rows = [{"k": k} if a.value is None else {"k": k, "n": a.value} for k, a in batch.items()]
        request = {"request_id": uuid4().hex, name: rows}
        reply = self.send(request)
        if self.rng.random() < 0.1:
            again = self.send(request)
            assert again["repeated"], f"{request} was applied again: {again}"
            assert (again["skipped"], again["inserted"]) == (reply["skipped"], reply["inserted"])
        if verb == "write":
            told: dict[int, Result] = {0: False, len(rows): True}
            return [told.get(reply["replaced"], UNTOLD)] * len(rows)
        skipped = {entry["index"] for entry in reply["skipped"]}
        return [UNTOLD if verb == "add" else index not in skipped for index in range(len(rows))]


class KeylessRecords(Records):
    """Each insert adds to the sum of a group, so that one which is doubled shows for ever."""

    table = "events"
    verbs = ("add",)
    key = ()

    def find_violation(self, history: list[Operation]) -> str | None:
        """A group's records lie in many shards, and a query may see any of the inserts that run
        while it does. But it must see all before it, and all that an earlier query saw."""
        inserts = [o for o in history if o.action != READ]
        sums = {
            o: o.result if isinstance(o.result, int) else 0 for o in history if o.action == READ
        }
        for read, total in sums.items():
            least = sum(o.action.value or 0 for o in inserts if o.end < read.start)
            least = max([least, *(n for o, n in sums.items() if o.end < read.start)])
            most = sum(o.action.value or 0 for o in inserts if o.start <= read.end)
            if not least <= total <= most:
                return f"the sum had to be from {least} to {most}\n> {read}"
        return None


class Cells(Client):
    """A plain table, over thrift2. Its requests have no ids, so none can be sent again."""

    table = "cells"
    verbs: Sequence[Verb] = ("write", "swap", "swap", "delete")
    _client: Any = None

    def create_table(self) -> None:
        types = self.idl2.ttypes
        name = types.TTableName(qualifier=self.table.encode())
        families = [types.TColumnFamilyDescriptor(b"d")]
        with harness.thrift_client(self.idl2, self.servers[0].hbase2_port) as client:
            client.createTable(types.TTableDescriptor(name, families), [])

    def close(self) -> None:
        self._client = None
        super().close()

    def call(self, method: str, *arguments: object) -> Any:
        try:
            if self._client is None:
                port = self.servers[self.home].hbase2_port
                self._client = self._connection.enter_context(
                    harness.thrift_client(self.idl2, port)
                )
        except (TTransportException, AssertionError) as failure:  # or it has yet to log its port
            raise Refused("no connection") from failure
        try:
            return getattr(self._client, method)(self.table.encode(), *arguments)
        except self.idl2.ttypes.TIOError as failure:
            kind = Unanswered if "may or may not" in failure.message else Refused
            raise kind(failure.message) from failure
        except (TTransportException, OSError) as failure:
            self.close()
            raise Unanswered(repr(failure)) from failure

    def read(self, keys: Sequence[int]) -> list[Result]:
        gets = [self.idl2.ttypes.TGet(b"%d" % key) for key in keys]
        return [number_in(row) for row in self.call("getMultiple", gets)]

    def write(self, batch: Batch) -> list[Result]:
        ((key, (verb, value, expected)),) = batch.items()
        types, row = self.idl2.ttypes, b"%d" % key
        put = types.TPut(row, [types.TColumnValue(b"d", b"n", encode(value))])
        if verb == "swap":
            return [self.call("checkAndPut", row, b"d", b"n", encode(expected), put)]
        if verb == "add":
            increment = types.TIncrement(row, [types.TColumnIncrement(b"d", b"n", value)])
            return [number_in(self.call("increment", increment))]
        if verb == "delete":
            self.call("deleteSingle", types.TDelete(row))
        else:
            self.call("put", put)
        return [UNTOLD]


class Counters(Cells):
    table = "counters"
    verbs = ("add",)

    def draw(self, verb: Verb, last_seen: Value) -> Action:
        """Few amounts, since the checker tries every sum of the unanswered ones."""
        return Action(verb, 1000**self.home)


def encode(value: Value) -> bytes | None:
    return None if value is None else struct.pack(">q", value)


def number_in(row: Any) -> Value:
    return struct.unpack(">q", row.columnValues[0].value)[0] if row.columnValues else None


class Traffic:
    """A thread for each of `kinds` of client at each server."""

    def __init__(
        self,
        servers: Sequence[harness.Server],
        idl2: SimpleNamespace,
        kinds: Sequence[type[Client]],
        seed: object,
        pool: ThreadPoolExecutor,
    ) -> None:
        self.servers = servers
        self.clients = [
            kind(servers, home, idl2, Random(f"{seed} {kind.table} {home}"))
            for home in range(len(servers))
            for kind in kinds
        ]
        for client in self.clients[: len(kinds)]:
            client.create_table()
        self.histories: dict[tuple[str, int], list[Operation]] = defaultdict(list)
        self.n_answered: Counter[tuple[Client, bool]] = Counter()  # by whether they were reads
        self.n_failed: Counter[Client] = Counter()
        self.failures: Counter[str] = Counter()
        self.first_hot_key = self.n_unknown = 0
        self.is_ending = threading.Event()
        self._epoch = time.monotonic()
        self.threads = [pool.submit(self._run, client) for client in self.clients]

    def now(self) -> float:
        return time.monotonic() - self._epoch

    def retire_a_key(self) -> None:
        """It is only read from now on, so that no later write can hide the loss of its last."""
        self.first_hot_key += 1

    def _run(self, client: Client) -> None:
        last_seen: dict[int, Value] = {}
        with closing(client):
            while not self.is_ending.wait(client.rng.uniform(0, 0.03)):
                if client.rng.random() < 0.4:
                    last_seen |= self._read(client, client.rng.random() < 0.1)
                    continue
                hot_keys = [self.first_hot_key + step for step in range(N_HOT_KEYS)]
                keys = client.rng.sample(hot_keys, client.rng.randint(1, client.most_keys))
                verb = client.rng.choice(client.verbs)
                self._perform(client, {key: client.draw(verb, last_seen.get(key)) for key in keys})

    def _read(self, client: Client, reads_all: bool) -> dict[int, Any]:
        keys = range(0 if reads_all else self.first_hot_key, self.first_hot_key + N_HOT_KEYS)
        return self._perform(client, dict.fromkeys(keys, READ))

    def _perform(self, client: Client, batch: Batch) -> dict[int, Result]:
        """Returns the results, if there was an answer."""
        is_read, note, start = READ in batch.values(), f"at {self.servers[client.home]}", self.now()
        try:
            results = client.read(list(batch)) if is_read else client.write(batch)
        except Unanswered as failure:
            self.n_failed[client] += 1
            self.failures[re.sub(r"\d+", "N", str(failure))[:120]] += 1
            if not is_read and not isinstance(failure, Refused):
                self.n_unknown += 1
                for key, action in batch.items():
                    self.histories[client.table, key].append(
                        Operation(action, start, note=f"{note}: {failure}")
                    )
            time.sleep(0.2)
            return {}
        end = self.now()
        for (key, action), result in zip(batch.items(), results, strict=True):
            self.histories[client.table, key].append(Operation(action, start, end, result, note))
        self.n_answered[client, is_read] += 1
        return dict(zip(batch, results, strict=True))

    def wait(self, condition: Callable[[], object], what: str) -> None:
        """Raises what has ended any thread."""

        def is_met() -> object:
            for thread in self.threads:
                if thread.done():
                    thread.result()
            return condition()

        wait_for(is_met, what, 0.02)

    def await_answers(self, servers: Sequence[harness.Server], n_each: int = 5) -> None:
        """Until each client of these has had more reads answered, and more writes."""
        clients = [client for client in self.clients if self.servers[client.home] in servers]
        goals = {k: self.n_answered[k] + n_each for k in itertools.product(clients, (False, True))}
        self.wait(lambda: all(self.n_answered[k] >= n for k, n in goals.items()), "answers")

    def await_failures(self) -> None:
        """Until each client that does not send its writes again has had a request fail."""
        before = {c: self.n_failed[c] for c in self.clients if isinstance(c, Cells)}
        self.wait(lambda: all(self.n_failed[c] > n for c, n in before.items()), "failures")

    def finish(self) -> None:
        """Reads every key through every server, once the threads have ended."""
        for thread in self.threads:
            thread.result()
        for client in self.clients:
            with closing(client):
                wait_for(lambda c=client: self._read(c, True), "a last read")  # type: ignore[misc]

    def check(self) -> None:
        judges = {client.table: client for client in self.clients}
        for (table, key), history in sorted(self.histories.items()):
            violation = judges[table].find_violation(history)
            assert violation is None, f"key {key} of {table} is not linearizable: {violation}"

    def summary(self) -> str:
        total = f"{self.n_answered.total()} answers, {self.n_unknown} writes of unknown outcome"
        return "\n".join(
            [total, *(f"{n:5} {text}" for text, n in self.failures.copy().most_common())]
        )


@contextmanager
def steady_writes(
    servers: Sequence[harness.Server],
    idl2: SimpleNamespace,
    seed: object,
    kinds: Sequence[type[Client]] = (Records, KeylessRecords, Cells, Counters),
) -> Iterator[Traffic]:
    """Writes and reads throughout the block. At its end, every history is checked."""
    with ThreadPoolExecutor(len(servers) * len(kinds)) as pool:
        traffic = Traffic(servers, idl2, kinds, seed, pool)
        try:
            yield traffic
        finally:
            traffic.is_ending.set()
            print(traffic.summary())
    traffic.finish()
    traffic.check()
