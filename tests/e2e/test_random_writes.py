"""Through a random run of writes, loads and all else, every read agrees with write_model.py.

`--seed N` picks the runs, and `--rounds N` makes N of each kind, with the seeds that follow it.
Seed 1 makes the shortest.
"""

import json
import os
import subprocess
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from random import Random
from typing import IO

import pytest

from harness import Cli, parse_json
from write_model import WIDTHS, Change, Column, Table

DAYS = ["2025-11-13", "2025-11-14", "2025-11-15"]
WORDS = ["ash", "birch", "cedar", "Öl", "7"]
N_PEOPLE = 60
SPARE_NAMES = ["a", "b", "c", "d"]

# No alter touches the first five. SERIAL is another number in each record that is made.
DAY, ID, SHOP, SERIAL, WHO = range(5)
COLUMNS = [
    Column("day", "date"),
    Column("id", "integer"),
    Column("shop", "text"),
    Column("serial", "integer"),
    Column("who", "integer"),
    Column("kind", "text"),
    Column("tags", "text", multi=True),
    Column("amount", "decimal(2)"),
    Column("qty", "integer"),
    Column("rare", "text"),
]
KEYS = {"integer": [ID], "text": [SHOP], "composite": [SHOP, ID], "none": []}
LAYOUTS = [(key, is_partitioned) for is_partitioned in (True, False) for key in KEYS]


class OneServer:
    def __init__(self, serve, *flags):
        self.start = lambda: serve(*flags)
        self.server = self.start()

    def any(self):
        return self.server

    def restart(self, is_clean):
        self.server.stop() if is_clean else self.server.kill()
        self.server = self.start()

    def directory(self):
        return Cli("--data", self.server.data)


class Members:
    def __init__(self, cluster, rng):
        self.cluster, self.rng = cluster, rng

    def any(self):
        return self.rng.choice(self.cluster.up)

    def restart(self, is_clean):
        member = self.any()
        if is_clean:
            member.stop()
        member.restart()
        self.cluster.settle()

    def directory(self):
        return None


@dataclass
class OpenLoad:
    process: subprocess.Popen
    pipe: IO[str]
    text: str
    records: dict
    appends: bool
    version: int  # these two are as it found them
    n_changes: int
    is_overtaken_by_purge: bool = False


def values_of(cell):
    return cell if isinstance(cell, list) else [] if cell is None else [cell]


class Run:
    """Makes each change twice: in promsel, and in the model."""

    def __init__(self, rng, servers, name, layout, stack):
        self.rng, self.servers, self.name, self.stack = rng, servers, name, stack
        self.key, self.is_partitioned = KEYS[layout[0]], layout[1]
        self.identifying = self.key + [DAY] * self.is_partitioned
        self.table = Table()
        self.serials, self.column_ids = count(1), count(len(COLUMNS))
        self.numbers = {}  # without a key: the _record of each identity that has been seen
        self.owned = defaultdict(set)  # by WHO: the identities that were ever sent with it
        self.sent, self.loads, self.moments = [], [], []
        self.is_live = False

    @property
    def columns(self):
        return self.table.now.columns

    def call(self, method, path, body=None):
        reply = self.servers.any().http(method, path, body)
        assert reply.status in (200, 201), (body, reply.body)
        return reply.json()

    def command(self, *args, **options):
        return self.servers.any().cli.json(args[0], self.name, *args[1:], **options)

    def expect_version(self, change):
        now = self.table.now
        assert (change["version"], change["records"]) == (now.version, len(now.records))

    # Making things up

    def draw_value(self, column):
        rng = self.rng
        if rng.random() < (0.9 if column.name == "rare" else 0.2):
            return None
        if column.multi:
            return rng.choices(WORDS, k=rng.randint(1, 3))
        if column.type == "text":
            return rng.choice(WORDS)
        # Sixteenths are exact in every type that has room for them.
        parts = {"integer": 1, "decimal(2)": 4}.get(column.type, 16)
        return rng.randint(-50, 50) if parts == 1 else rng.randint(-900, 900) / parts

    def draw_record(self, days=DAYS):
        rng = self.rng
        record = {i: self.draw_value(column) for i, column in self.columns.items() if i > WHO}
        n_keys = 40 if len(self.key) == 1 else 6
        record |= {DAY: rng.choice(days), ID: rng.randrange(n_keys) - 3}
        record |= {SHOP: f"s{rng.randrange(n_keys)}", SERIAL: next(self.serials)}
        record[WHO] = rng.randrange(N_PEOPLE)
        key = tuple(record[i] for i in self.key or [SERIAL])
        return (record[DAY] if self.is_partitioned else "", key), record

    def draw_edit(self, verb):
        identity, record = self.draw_record()
        if verb in ("insert", "upsert"):
            return Change(verb, identity, record)
        changed = [i for i in record if i >= WHO and verb == "update" and self.rng.random() < 0.4]
        if not self.key:
            identity = self.rng.choice(list(self.numbers)[-150:])
        return Change(verb, identity, {i: record[i] for i in changed})

    def spell(self, change):
        partition, key = change.identity
        self.owned[change.cells.get(WHO)].add(change.identity)
        cells = dict(zip(self.key, key, strict=False)) | change.cells
        cells |= {DAY: partition} if self.is_partitioned else {}
        is_whole = change.verb in ("insert", "upsert")
        named = {self.columns[i].name: v for i, v in cells.items() if v is not None or not is_whole}
        return named if self.key or is_whole else named | {"_record": self.numbers[change.identity]}

    def draw_condition(self):
        """Returns it as a selector spells it, and as a test of a record."""
        i, column = self.rng.choice([(i, c) for i, c in self.columns.items() if i >= WHO])
        if column.type == "text":
            words = self.rng.sample(WORDS, self.rng.randint(1, 2))
            spelled = json.dumps(words, ensure_ascii=False)
            return i, f"{column.name}={spelled}", lambda r: bool({*values_of(r.get(i))} & {*words})
        low = self.rng.randint(-30, 24)
        spelled = f"{column.name}>={low}, {column.name}<{low + 9}"
        return i, spelled, lambda r: r.get(i) is not None and low <= r[i] < low + 9

    # Steps

    def create(self):
        definition = {
            "columns": [vars(column) for column in COLUMNS],
            "key": [COLUMNS[i].name for i in self.key],
            "cluster_by": self.rng.choice([[], ["kind"]]),
        }
        definition |= {"partition_by": "day"} if self.is_partitioned else {}
        self.call("PUT", f"/v1/tables/{self.name}", definition)
        self.table.publish(dict(enumerate(COLUMNS)), {})

    def write(self):
        verbs = ["insert", "upsert", *(["update", "delete"] if self.key or self.numbers else [])]
        lists = {
            verb: [self.draw_edit(verb) for _ in range(self.rng.choice([1, 3, 10, 25]))]
            for verb in self.rng.sample(verbs, self.rng.randint(1, len(verbs)))
        }
        self.send(lists)

    def send(self, lists):
        request = {verb: [self.spell(edit) for edit in edits] for verb, edits in lists.items()}
        request["request_id"] = f"{self.name}-{next(self.serials)}"
        reply = self.call("POST", f"/v1/tables/{self.name}/records", request)

        places = [{"list": verb, "index": i} for verb in lists for i in range(len(lists[verb]))]
        outcomes = self.table.write(edit for edits in lists.values() for edit in edits)
        expected = {n: outcomes.count(n) for n in ("inserted", "replaced", "updated", "deleted")}
        expected["skipped"] = [p for p, o in zip(places, outcomes, strict=True) if o == "skipped"]
        assert reply == expected | {"repeated": False, "version": self.table.now.version}
        self.sent.append((self.columns, request, expected))

    def repeat_a_write(self):
        # One that names a column which has gone since is refused as it stands.
        sendable = [sent for sent in self.sent if sent[0] == self.columns]
        for _, request, expected in self.rng.sample(sendable, min(len(sendable), 2)):
            reply = self.call("POST", f"/v1/tables/{self.name}/records", request)
            assert reply == expected | {"repeated": True, "version": reply["version"]}

    def delete_where(self):
        _, condition, matches = self.draw_condition()
        reply = self.call("POST", "/v1/delete", {"selector": f"{self.name}{{{condition}}}"})
        assert reply["deleted"] == self.table.delete_where(matches)

    def purge(self):
        # A purge may also take a record for a value that no kept state shows, such as one that the
        # same request replaced. The model cannot tell, so it keeps to values that leave no doubt.
        for who in self.rng.sample(range(N_PEOPLE), N_PEOPLE):
            if self.table.traces(lambda r, who=who: r[WHO] == who) == self.owned[who]:
                break
        else:
            return
        request = {"selector": f"{self.name}{{who={who}}}", "purge": True}
        reply = self.call("POST", "/v1/delete", request)
        n_deleted, spared = self.table.purge(lambda record: record[WHO] == who)
        print("    who", who, "sparing", spared)
        assert reply["deleted"] == n_deleted
        self.owned[who] = spared
        for load in self.loads:
            load.is_overtaken_by_purge = True

    def begin_load(self):
        days = self.rng.sample(DAYS, self.rng.randint(1, 2))
        records = dict(self.draw_record(days) for _ in range(self.rng.choice([5, 30, 60])))
        lines = [json.dumps(self.spell(Change("upsert", *item))) for item in records.items()]
        appends = self.rng.random() < 0.4
        path = f"{self.name}-{next(self.serials)}.jsonl"
        os.mkfifo(path)
        process = self.servers.any().cli.spawn(
            "load", self.name, path, "--append" if appends else "--force", "--format=json",
            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        pipe = self.stack.enter_context(open(path, "w"))  # noqa: SIM115 - waits until it has begun
        found = self.table.now.version, len(self.table.changes)
        self.loads.append(OpenLoad(process, pipe, "\n".join(lines), records, appends, *found))
        print("   ", "append" if appends else "replace", days)

    def finish_load(self, nth=None):
        if not self.loads:
            return
        load = self.loads.pop(self.rng.randrange(len(self.loads)) if nth is None else nth)
        with load.pipe:
            load.pipe.write(load.text)
        outcome, message = load.process.communicate()
        if load.is_overtaken_by_purge:
            assert load.process.returncode == 75, message
        elif load.process.returncode == 75 and load.version != self.table.now.version:
            assert b"columns" in message
        else:
            assert load.process.returncode == 0, message
            self.table.load(load.records, load.appends, load.n_changes)
            self.expect_version(parse_json(outcome))

    def load(self):
        self.begin_load()
        self.finish_load(-1)

    def drop_partition(self):
        if self.is_partitioned and self.table.now.records:
            day = self.rng.choice(list(self.table.now.records))[0]
            self.table.publish(self.columns, self.table.without(day))
            self.expect_version(self.command("drop", "--partition", day))

    def publish_rollback(self, change, columns, records, undo_to=None):
        if change["unchanged"]:
            assert self.shown(columns, records) == self.shown(self.columns, self.table.now.records)
        else:
            self.table.publish(columns, records, undo_to)
        self.expect_version(change)

    def roll_back(self):
        earlier = self.table.kept()[:-1]
        number = self.table.versions[self.table.now.version].undo_to
        is_plain = number in earlier and self.rng.random() < 0.5
        number = number if is_plain else self.rng.choice(earlier)
        print("    to", number)
        change = self.command("rollback", *([] if is_plain else ["--to", number]))
        columns = self.table.restored_columns(number, self.is_live)
        undo_to = self.table.versions[number].undo_to
        self.publish_rollback(change, columns, self.table.restored(number), undo_to)

    def roll_back_a_partition(self):
        if not self.is_partitioned or not self.table.now.records:
            return
        number = self.rng.choice(self.table.kept()[:-1])
        day = self.rng.choice(list(self.table.now.records))[0]
        print("   ", day, "to", number)
        outcome = self.servers.any().cli.run(
            "rollback", self.name, "--to", number, "--partition", day, "--format=json", code=None
        )
        if outcome.returncode == 0:
            self.publish_rollback(outcome.json(), self.columns, self.table.restored(number, day))
        else:
            assert "lost or narrowed" in outcome.stderr
            assert self.table.versions[number].last.columns != self.columns

    def alter(self):
        rng, columns = self.rng, dict(self.columns)
        free = [name for name in SPARE_NAMES if all(c.name != name for c in columns.values())]
        i = rng.choice([i for i in columns if i > WHO])
        column = columns[i]
        if column.type in WIDTHS[:-1] and rng.random() < 0.6:
            columns[i] = replace(column, type=rng.choice(WIDTHS[WIDTHS.index(column.type) + 1 :]))
            request = {"widen": {column.name: columns[i].type}}
        elif free and rng.random() < 0.3:
            columns[i] = replace(column, name=rng.choice(free))
            request = {"rename": {column.name: columns[i].name}}
        elif len(columns) > WHO + 4 and (not free or rng.random() < 0.5):
            del columns[i]
            request = {"drop": [column.name]}
        else:
            added = replace(rng.choice(COLUMNS[WHO:]), name=rng.choice(free))
            columns[next(self.column_ids)] = added
            request = {"add": [vars(added)]}
        print("   ", request)
        self.table.publish(columns, self.table.now.records)
        self.expect_version(self.call("PATCH", f"/v1/tables/{self.name}", request))

    def compact(self):
        self.call("POST", f"/v1/tables/{self.name}/compact")

    def restart(self):
        while self.loads:
            self.finish_load()
        self.servers.restart(is_clean=self.rng.random() < 0.4)

    # Reading

    @staticmethod
    def shown(columns, records):
        """The names, and each record's row by its serial."""
        rows = {record[SERIAL]: [record.get(i) for i in columns] for record in records.values()}
        return [column.name for column in columns.values()], rows

    def query(self, condition="", **fields):
        return self.servers.any().query(f"{self.name}{{{condition}}}", **fields)

    def check_records(self, state, reply):
        names, rows = self.shown(state.columns, state.records)
        assert reply["columns"] == names
        extra = [row for row in reply["rows"] if rows.get(row[SERIAL]) != row]
        missing = [row for row in rows.values() if row not in reply["rows"]]
        assert not extra and not missing, f"\nextra: {extra}\nmissing: {missing}"
        assert len(reply["rows"]) == len(rows)

    def check_totals(self, state, **as_of):
        """Its queries depend only on the columns, so that the same ones come again."""
        texts = {i: c.name for i, c in state.columns.items() if i > WHO and c.type == "text"}
        texts[DAY] = "day"
        numbers = {i: c.name for i, c in state.columns.items() if i >= WHO and c.type in WIDTHS}
        metrics = ["count", *(f"{f}({n})" for n in numbers.values() for f in ("sum", "max"))]

        def total(records):
            columns = [[r[i] for r in records if r.get(i) is not None] for i in numbers]
            sums = [figure(c) if c else None for c in columns for figure in (sum, max)]
            return [len(records), *sums]

        def groups(records, i):
            found = {}
            for record in records:
                for value in {*values_of(record.get(i))} or {None}:
                    found.setdefault(value, []).append(record)
            return {value: total(members) for value, members in found.items()}

        low = self.rng.choice([None, 0, 20])
        records = [r for r in state.records.values() if low is None or r[WHO] >= low]
        condition = "" if low is None else f"who>={low}"
        reply = self.query(condition, metrics=metrics, facets=list(texts.values()), **as_of)
        assert reply["rows"] == [total(records)]
        for i, name in texts.items():
            expected = {v: row for v, row in groups(records, i).items() if v is not None}
            assert {row[0]: row[1:] for row in reply["facets"][name]["rows"]} == expected
        i = self.rng.choice(list(texts))
        reply = self.query(condition, metrics=metrics, group_by=[texts[i]], **as_of)
        assert {row[0]: row[1:] for row in reply["rows"]} == groups(records, i)

    def check(self, state, **as_of):
        reply = self.query(records={"limit": 10000}, **as_of)
        assert reply["version"] == state.version
        self.check_records(state, reply["records"])
        self.check_totals(state, **as_of)
        return reply

    def learn_numbers(self):
        page = {"columns": ["serial", "_record"], "limit": 10000}
        numbers = dict(self.query(records=page)["records"]["rows"])
        assert max(Counter(numbers.values()).values(), default=1) == 1
        for identity, record in self.table.now.records.items():
            number = numbers[record[SERIAL]]
            assert self.numbers.setdefault(identity, number) == number

    def check_now(self):
        now = self.table.now
        reply = self.check(now)
        _, condition, matches = self.draw_condition()
        assert self.query(condition)["rows"] == [[sum(map(matches, now.records.values()))]]
        self.is_live = "snapshot" in reply
        self.moments.append((now, datetime.now(UTC).isoformat()))
        if self.is_live:
            self.moments.append((now, reply["snapshot"]))
        if not self.key:
            self.learn_numbers()

    def check_the_past(self):
        kept = self.table.kept()
        moments = [moment for moment in self.moments if moment[0].version in kept]
        moments += [(self.table.versions[number].published, number) for number in kept]
        state, as_of = self.rng.choice(moments)
        print("    as of", as_of)
        self.check(state, as_of=as_of)

    def check_the_directory(self):
        if cli := self.servers.directory():
            self.check_records(self.table.now, cli.json("records", self.name))

    def go(self, n_steps, restarts):
        weights = {
            self.write: 30, self.repeat_a_write: 3, self.delete_where: 4, self.purge: 2,
            self.load: 4, self.begin_load: 5, self.finish_load: 6, self.drop_partition: 2,
            self.roll_back: 5, self.roll_back_a_partition: 4, self.alter: 6, self.compact: 5,
            self.check_the_directory: 3,
        }  # fmt: skip
        steps = self.rng.choices(list(weights), list(weights.values()), k=n_steps)
        for _ in range(restarts):
            steps.insert(self.rng.randrange(n_steps // 3, n_steps), self.restart)
        for step in [self.create, self.rng.choice([self.load, self.alter]), *steps]:
            print(step.__name__, f"(at version {len(self.table.versions)})")
            step()
            self.check_now()
            self.check_the_past()


@pytest.fixture
def play(seed, rounds):
    def play_rounds(make_servers, layouts, n_steps, restarts):
        servers = make_servers(Random(seed))
        for number in range(seed, seed + rounds):
            for layout in layouts(number):
                print(f"== seed {number}, {layout}")
                name = f"t{number}_{LAYOUTS.index(layout)}"
                with ExitStack() as stack:
                    run = Run(Random(f"writes {name} {n_steps}"), servers, name, layout, stack)
                    run.go(n_steps * (1 + (number - 1) % 4), restarts)
                servers.any().cli.run("drop", name)

    return play_rounds


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_one_server_agrees_with_the_model(play, serve, layout):
    shards = 1 + LAYOUTS.index(layout) % 3
    play(lambda rng: OneServer(serve, "--shards", shards), lambda seed: [layout], 32, 1)


def some_layouts(seed):
    return [LAYOUTS[(seed + 3 * i) % len(LAYOUTS)] for i in range(2)]


def test_it_agrees_while_the_server_folds_and_compacts(play, serve):
    play(lambda rng: OneServer(serve, "--write-memory", "16KiB"), some_layouts, 70, 1)


def test_a_cluster_agrees_with_the_model(play, make_cluster):
    cluster = make_cluster(nodes=3, shards=4, replicas=1, args=("--result-cache", "64MiB"))
    play(lambda rng: Members(cluster, rng), some_layouts, 35, 1)
