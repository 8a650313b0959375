"""Changes to a table whose every version is known, and steady queries that are held to it."""

import http.client
import statistics
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import harness
from cluster_rig import Cluster, Member, wait_for

DAYS = [f"2025-11-0{day}" for day in range(1, 5)]
KEPT_VERSIONS = 8
QUESTIONS: dict[str, dict[str, Any]] = {
    "groups": {
        "group_by": ["day", "brand"],
        "metrics": ["count", "sum(amount)"],
        "order_by": ["day", "brand"],
    },
    "top": {"group_by": ["seller"], "metrics": ["sum(amount)"], "limit": 3},
    "spread": {"metrics": ["count_distinct(seller)", "median(amount)"]},
    "records": {"records": {"columns": ["day", "id"], "order_by": ["-amount"], "limit": 5}},
}


class Sale(NamedTuple):
    day: str
    id: int
    brand: str
    seller: str
    amount: int


def right_answer(question: str, sales: list[Sale]) -> list[Any]:
    """The reply's rows, and then those of its records."""
    if question == "groups":
        groups = defaultdict(list)
        for sale in sales:
            groups[sale.day, sale.brand].append(sale.amount)
        return [[*key, len(amounts), sum(amounts)] for key, amounts in sorted(groups.items())]
    if question == "top":
        sums: Counter[str] = Counter()
        for sale in sales:
            sums[sale.seller] += sale.amount
        return sorted(map(list, sums.items()), key=lambda row: (-sums[str(row[0])], row[0]))[:3]
    if question == "spread":
        return [[len({s.seller for s in sales}), statistics.median(s.amount for s in sales)]]
    dearest = sorted(sales, key=lambda sale: (-sale.amount, sale.day, sale.id))[:5]
    return [[len(sales)], *([sale.day, sale.id] for sale in dearest)]


@dataclass
class Change:
    arguments: list[object]
    stdin: str
    sales: list[Sale]  # all that the table holds afterwards

    def run(self, cli: harness.Cli, code: int | None = 0) -> harness.Outcome:
        command, *arguments = self.arguments
        return cli.run(str(command), "--format=json", *arguments, stdin=self.stdin, code=code)


@dataclass
class Answer:
    member: str
    question: str
    as_of: int | None
    floor: int  # the version of the last change that had returned when it was asked
    status: int
    reply: Any

    @property
    def is_unconfirmed(self) -> bool:
        return bool(self.reply.get("stats", {}).get("unconfirmed"))


class Ledger:
    """What each version of a table must hold. One thread at a time may change it."""

    def __init__(self, seed: object = 0, table: str = "t") -> None:
        self.rng, self.table = Random(f"ledger {seed}"), table
        self.versions: dict[int, list[Sale]] = {}
        self.latest = 0

    def plan_load(self, days: list[str] = DAYS, append: bool = False, size: int = 150) -> Change:
        pick = self.rng.randrange
        batch = [
            Sale(day, key, f"b{pick(5)}", f"s{pick(200)}", pick(10**6))
            for day in days
            for key in self.rng.sample(range(2 * size), size)
        ]
        keys = {sale[:2] for sale in batch}
        before = self.versions.get(self.latest, [])
        kept = [
            sale for sale in before if (sale[:2] not in keys if append else sale[0] not in days)
        ]
        text = "".join(",".join(map(str, row)) + "\n" for row in [Sale._fields, *batch])
        options = ["--key=id", "--partition-by=day", "--append" if append else "--force"]
        return Change(["load", self.table, "-", *options], text, kept + batch)

    def plan_any_change(self) -> Change:
        if self.latest > 2 and self.rng.random() < 0.25:
            past = self.latest - self.rng.randint(1, 2)
            return Change(["rollback", self.table, "--to", past], "", self.versions[past])
        return self.plan_load(self.rng.sample(DAYS, 2), append=self.rng.random() < 0.4)

    def record(self, change: Change, version: int) -> None:
        """Versions that are skipped come from attempts at the same change that lost their reply."""
        for number in range(self.latest + 1, version + 1):
            self.versions[number] = change.sales
        assert self.versions[version] == change.sales, f"{change.arguments} made no new version"
        self.latest = max(self.latest, version)

    def apply(self, change: Change, server: harness.Server) -> None:
        self.record(change, change.run(server.cli).json()["version"])

    def load(self, server: harness.Server, **plan: Any) -> None:
        self.apply(self.plan_load(**plan), server)

    def ask(
        self, member: Member, question: str = "groups", as_of: int | None = None, **fields: Any
    ) -> Answer:
        # The pattern keeps every record, but cannot be answered from stored totals.
        request = {"selector": self.table + '{brand=~"b.*", amount>=0}', "as_of": as_of, **fields}
        floor = self.latest
        reply = member.http("POST", "/v1/query", {**request, **QUESTIONS[question]})
        return Answer(member.name, question, as_of, floor, reply.status, reply.json())

    def check(self, answer: Answer) -> None:
        assert answer.status == 200, f"a query failed: {answer}"
        version = answer.reply["version"]
        assert version in self.versions, f"no change made this version: {answer}"
        if answer.as_of:
            assert version == answer.as_of, f"another version was asked for: {answer}"
        else:
            assert version >= answer.floor or answer.is_unconfirmed, f"a stale answer: {answer}"
        rows = answer.reply["rows"] + answer.reply.get("records", {}).get("rows", [])
        right = right_answer(answer.question, self.versions[version])
        assert rows == right, f"a wrong answer: {answer}\nin place of {right}"

    def verify(self, *members: Member) -> None:
        """Asks each member every question, and one about each kept version."""
        for member in members:
            for question in QUESTIONS:
                self.check(self.ask(member, question))
            for version in sorted(self.versions)[-KEPT_VERSIONS:]:
                self.check(self.ask(member, as_of=version))


class Traffic:
    """A reader for each member that can be asked, and a writer that goes through any of them."""

    def __init__(self, cluster: Cluster, ledger: Ledger, pool: ThreadPoolExecutor) -> None:
        self.cluster, self.ledger, self.pool = cluster, ledger, pool
        self.answers: list[Answer] = []
        self.failed_changes: list[str] = []
        self.shunned: set[Member] = set()  # by the writer
        self.is_ending = threading.Event()
        self.readers: dict[Member, Future[None]] = {}
        self.writer = pool.submit(self.write)
        self.keep_up()

    def keep_up(self) -> None:
        """Starts readers for new members, and raises what has ended any thread."""
        for member in self.cluster.up:
            if member.role != "node" and member not in self.readers:
                self.readers[member] = self.pool.submit(self.read, member)
        for thread in (self.writer, *self.readers.values()):
            if thread.done():
                thread.result()

    def read(self, member: Member) -> None:
        rng = Random(member.name)
        while not self.is_ending.wait(0.02):
            incarnation = member.incarnation
            as_of = self.ledger.latest - 1 if rng.random() < 0.2 else 0
            try:
                answer = self.ledger.ask(member, rng.choice(list(QUESTIONS)), as_of or None)
            except (OSError, http.client.HTTPException):
                if incarnation is not None and incarnation is member.incarnation:
                    raise
                continue
            was_stopped = incarnation is None or incarnation is not member.incarnation
            if not (answer.status == 503 and was_stopped) and not self.lacks_version(answer):
                self.answers.append(answer)

    def lacks_version(self, answer: Answer) -> bool:
        """Whether it may be right not to find it: it has expired, or the member has not heard."""
        if answer.status == 503 and answer.as_of is not None:
            message = answer.reply["error"]["message"]
            return "out of touch with etcd" in message and "has no version" in message
        oldest_kept = self.ledger.latest + 2 - KEPT_VERSIONS
        return answer.status == 404 and answer.as_of is not None and answer.as_of < oldest_kept

    def write(self) -> None:
        while not self.is_ending.wait(0.05):
            change = self.ledger.plan_any_change()
            outcome = wait_for(lambda c=change: self.attempt(c), "a change to succeed")  # type: ignore[misc]
            self.ledger.record(change, outcome.json()["version"])

    def attempt(self, change: Change) -> harness.Outcome | None:
        members = [m for m in self.cluster.up if m in self.readers and m not in self.shunned]
        if not members:
            return None
        member = self.ledger.rng.choice(members)
        outcome = change.run(member.cli, code=None)
        if outcome.returncode == 0:
            return outcome
        self.failed_changes.append(f"{member} exited {outcome.returncode}: {outcome.stderr}")
        return None

    def wait(self, condition: Callable[[], object], what: str) -> None:
        def is_met() -> object:
            self.keep_up()
            return condition()

        wait_for(is_met, what, 0.02)

    def await_answers(self) -> None:
        """Until each member that is up has given several more."""
        start = len(self.answers)

        def have_all_answered() -> bool:
            counts = Counter(answer.member for answer in self.answers[start:])
            return all(counts[m.name] >= 5 for m in self.cluster.up if m.role != "node")

        self.wait(have_all_answered, "answers")

    def await_change(self) -> None:
        """Until a change that has yet to begin has returned, and queries have followed it."""
        goal = self.ledger.latest + 2
        self.wait(lambda: self.ledger.latest >= goal, "a change")
        self.await_answers()

    @contextmanager
    def sparing(self, member: Member) -> Iterator[None]:
        """No change goes through a member in the block, so that freezing it holds up none."""
        self.shunned.add(member)
        goal = self.ledger.latest + 1
        self.wait(lambda: self.ledger.latest >= goal, "the running change")
        yield
        self.shunned.remove(member)


@contextmanager
def steady_traffic(cluster: Cluster, ledger: Ledger) -> Iterator[Traffic]:
    """Queries and changes throughout the block. At its end, every answer is checked."""
    if not ledger.latest:
        ledger.load(cluster.up[0])
    with ThreadPoolExecutor(32) as pool:
        traffic = Traffic(cluster, ledger, pool)
        try:
            yield traffic
        finally:
            traffic.is_ending.set()
            print(*traffic.failed_changes, sep="\n")
    traffic.keep_up()
    n_unconfirmed = sum(answer.is_unconfirmed for answer in traffic.answers)
    print(f"{ledger.latest} versions, {len(traffic.answers)} answers, {n_unconfirmed} unconfirmed")
    for answer in traffic.answers:
        ledger.check(answer)
