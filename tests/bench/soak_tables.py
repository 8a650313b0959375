"""The soak's clients of selector tables: one changes each table, and others read them all."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import write_model
from cluster_traffic import DAYS, QUESTIONS, Sale
from soak_clients import Client, Site
from soak_model import (
    KEPT_VERSIONS,
    N_IDS,
    SQL,
    Moment,
    Question,
    Timeline,
    random_identity,
    random_sale,
    record_of,
)
from write_model import Change

RETENTION_S = 60
TYPES = dict(zip(Sale._fields, ["date", "integer", "text", "text", "integer"], strict=True))
DEFINITION = {
    "columns": [{"name": name, "type": type_} for name, type_ in TYPES.items()],
    "key": ["id"],
    "partition_by": "day",
    "retention": f"{RETENTION_S}s",
    "keep_versions": KEPT_VERSIONS,
}
COLUMNS = dict(enumerate(write_model.Column(*column) for column in TYPES.items()))
AMOUNT = Sale._fields.index("amount")
DROPPED = "dropped"  # the answer of a table that does not exist


class Changer(Client):
    """Changes the model first, so that a reader knows of whatever the server may show."""

    pause_s = 0.15

    def __init__(self, site: Site, timeline: Timeline, seed: str, drops: bool) -> None:
        super().__init__(site, seed)
        self.timeline, self.table, self.drops = timeline, timeline.table, drops
        self.create()

    def steps(self) -> Mapping[Callable[[], None], float]:
        return {
            self.write_one: 35, self.write_batch: 25, self.put_record: 15, self.delete_where: 3,
            self.load: 6, self.load_and_roll_back: 2, self.drop_partition: 1, self.compact: 1,
            self.connect: 1, **({self.drop_and_create: 1} if self.drops else {}),
        }  # fmt: skip

    def publish(self, command: str, *args: object, stdin: str = "") -> None:
        """Runs the command that makes the version which the model has just made."""
        with self.timeline.changing_to(self.model.now):
            change = self.site.server.cli.json(command, self.table, *args, stdin=stdin)
        assert change["version"] == self.model.now.version, f"{command} made {change}"
        self.model.forget_past()

    def create(self) -> None:
        self.model = write_model.Table()
        self.model.publish(COLUMNS, {})
        with self.timeline.changing_to(self.model.now):
            self.call("PUT", f"/v1/tables/{self.table}", DEFINITION)
        self.load(DAYS)

    def drop_and_create(self) -> None:
        with self.timeline.changing_to(None):
            self.selector.drop_table(self.table)
        self.create()

    def load(self, days: list[str] | None = None) -> None:
        rng, appends = self.rng, self.rng.random() < 0.4
        sales = [
            random_sale(rng, day, key)
            for day in days or rng.sample(DAYS, 2)
            for key in rng.sample(range(N_IDS), N_IDS // 2)
        ]
        self.model.load({s[:2]: record_of(s) for s in sales}, appends, len(self.model.changes))
        text = "".join(",".join(map(str, row)) + "\n" for row in [Sale._fields, *sales])
        self.publish("load", "-", "--append" if appends else "--force", stdin=text)

    def load_and_roll_back(self) -> None:
        start_s, past = time.monotonic(), self.model.now.version
        self.load()
        self.write_batch()
        if time.monotonic() - start_s < RETENTION_S / 2:  # later, it may rightly be refused
            self.model.publish(COLUMNS, self.model.restored(past))
            self.publish("rollback", "--to", past)

    def drop_partition(self) -> None:
        self.load(DAYS)  # so that it exists
        day = self.rng.choice(DAYS)
        self.model.publish(COLUMNS, self.model.without(day))
        self.publish("drop", "--partition", day)

    def compact(self) -> None:
        self.selector.compact(self.table)

    def random_edit(self, verb: str) -> Change:
        sale = random_sale(self.rng, *random_identity(self.rng))
        cells = {"update": {AMOUNT: sale.amount}, "delete": {}}.get(verb, record_of(sale))
        return Change(verb, sale[:2], cells)

    def write(self, n_edits: int) -> None:
        verb = self.rng.choice(["insert", "upsert", "update", "delete"])
        edits = [self.random_edit(verb) for _ in range(n_edits)]
        records = [
            {Sale._fields[i]: value for i, value in (dict(enumerate(e.identity)) | e.cells).items()}
            for e in edits
        ]
        right = Counter(self.model.write(edits))
        request = {verb: records, "request_id": str(uuid.uuid4())}
        with self.timeline.changing_to(self.model.now):
            report = self.call("POST", f"/v1/tables/{self.table}/records", request)
        counts = Counter({n: report[n] for n in ("inserted", "replaced", "updated", "deleted")})
        counts["skipped"] = len(report["skipped"])
        assert counts == right, f"{request} gave {report}, not {right}"

    def write_one(self) -> None:
        self.write(1)

    def write_batch(self) -> None:
        with self.timeline.unread():
            self.write(self.rng.randint(2, 200))

    def put_record(self) -> None:
        types, sale = self.site.hbase2.ttypes, random_sale(self.rng, *random_identity(self.rng))
        cells = [types.TColumnValue(b"d", *cell) for cell in cells_of(sale).items()]
        self.model.write([Change("upsert", sale[:2], record_of(sale))])
        with self.timeline.changing_to(self.model.now):
            self.hbase2.put(f"{self.table}.records".encode(), types.TPut(row_key(*sale[:2]), cells))

    def delete_where(self) -> None:
        seller = random_sale(self.rng, DAYS[0], 0).seller
        deletion = self.site.selector.ttypes.Deletion(f'{self.table}{{seller="{seller}"}}')
        right = self.model.delete_where(lambda record: seller in record.values())
        with self.timeline.unread(), self.timeline.changing_to(self.model.now):
            report = self.selector.delete_where(deletion)
        assert report.deleted == right, f"{deletion} gave {report}, not {right}"


def row_key(day: str, key: int) -> bytes:
    return f"{day}/{key}".encode()


def cells_of(sale: Sale) -> dict[bytes, bytes]:
    return {name.encode(): str(value).encode() for name, value in sale._asdict().items()}


class Reader(Client):
    pause_s = 0.07

    def __init__(self, site: Site, timelines: list[Timeline], seed: str) -> None:
        super().__init__(site, seed)
        self.timelines = timelines

    def steps(self) -> Mapping[Callable[[], None], float]:
        return {
            self.http_query: 25, self.http_sql: 15, self.thrift_query: 20, self.thrift_sql: 10,
            self.get_statistics: 10, self.get_record: 10, self.scan_groups: 5,
            self.abandon_records: 4, self.connect: 1,
        }  # fmt: skip

    def check(
        self, what: object, ask: Callable[[str], Any], right: Callable[[Moment], Any]
    ) -> None:
        """Asks a table, whose answer must be right for a moment at which it may have been read."""
        timeline, types = self.rng.choice(self.timelines), self.site.selector.ttypes
        with timeline.reading() as first:
            try:
                answer = ask(timeline.table)
            except types.SelectorError as error:
                answer = DROPPED if error.code == "not_found" else error
            except self.site.hbase2.ttypes.TIOError as error:
                answer = DROPPED if "TableNotFoundException" in error.message else error
            moments = list(first.onwards())
        answers = []
        for moment in moments:
            answers.append(DROPPED if moment.state is None else right(moment))
            if answer == answers[-1]:
                return
        raise AssertionError(
            f"{timeline.table} answered {what} with\n{answer}\nnot one of {answers}"
        )

    def check_question(self, kinds: list[str], ask: Callable[[Question, str], Any]) -> None:
        """`ask` returns the version and the rows."""
        question = Question.pick(self.rng, kinds)
        self.check(
            question,
            lambda table: ask(question, table),
            lambda moment: (moment.state and moment.state.version, question.answer(moment.sales)),
        )

    def ask_http(self, path: str, request: object) -> Any:
        reply = self.send("POST", path, request)
        if reply.status != 200:
            return DROPPED if reply.status == 404 else reply
        answer = reply.json()
        parts = [answer, answer.get("records", {}), *answer.get("facets", {}).values()]
        return answer["version"], [row for part in parts for row in part.get("rows", [])]

    def read_thrift(self, answer: Any) -> Any:
        def values(column: Any) -> list[Any]:
            cells = column.texts or column.integers or column.doubles or []
            if column.kind == self.site.selector.ttypes.Kind.DECIMAL:
                cells = [Decimal(cell or 0) for cell in cells]
            return [None if i in (column.nulls or []) else cell for i, cell in enumerate(cells)]

        parts = [part for part in (answer.rows, answer.records, *answer.facets) if part]
        rows = (row for part in parts for row in zip(*map(values, part.columns), strict=True))
        return answer.version, list(map(list, rows))

    def http_query(self) -> None:
        self.check_question(
            [*QUESTIONS, "facets"], lambda q, table: self.ask_http("/v1/query", q.request(table))
        )

    def http_sql(self) -> None:
        def ask(q: Question, table: str) -> Any:
            request = {"sql": q.statement(table), "parameters": [q.brand, q.least_amount]}
            return self.ask_http("/v1/sql", request)

        self.check_question(list(SQL), ask)

    def thrift_query(self) -> None:
        def ask(question: Question, table: str) -> Any:
            types, fields = self.site.selector.ttypes, question.request(table)
            if "records" in fields:
                fields["records"] = types.Records(**fields["records"])
            fields["facets"] = [types.Facet(column) for column in fields.get("facets", [])]
            return self.read_thrift(self.selector.query(types.Query(**fields)))

        self.check_question([*QUESTIONS, "facets"], ask)

    def thrift_sql(self) -> None:
        def ask(q: Question, table: str) -> Any:
            parameter = self.site.selector.ttypes.Parameter
            parameters = [parameter(text_value=q.brand), parameter(integer_value=q.least_amount)]
            return self.read_thrift(self.selector.sql(q.statement(table), parameters))

        self.check_question(list(SQL), ask)

    def get(self, table: str, row: bytes, columns: Any = None) -> dict[bytes, bytes]:
        result = self.hbase2.get(table.encode(), self.site.hbase2.ttypes.TGet(row, columns))
        return {cell.qualifier: cell.value for cell in result.columnValues}

    def get_statistics(self) -> None:
        question = Question.pick(self.rng, ["records"])
        columns = [self.site.hbase2.ttypes.TColumn(b"stats", b"count")]
        self.check(
            question,
            lambda table: self.get(table, question.conditions.encode(), columns),
            lambda moment: {b"count": b"%d" % question.answer(moment.sales)[0][0]},
        )

    def get_record(self) -> None:
        identity = random_identity(self.rng)
        self.check(
            identity,
            lambda table: self.get(f"{table}.records", row_key(*identity)),
            lambda moment: next((cells_of(s) for s in moment.sales if s[:2] == identity), {}),
        )

    def scan_groups(self) -> None:
        question, types = Question.pick(self.rng, ["groups"]), self.site.hbase2.ttypes
        prefix = f"{question.conditions} by (day, brand)".encode()
        scan = types.TScan(prefix, prefix + b"~", [types.TColumn(b"stats", b"sum(amount)")])

        def ask(table: str) -> Any:
            rows = self.hbase2.getScannerResults(table.encode(), scan, 100)
            return [int(row.columnValues[0].value) for row in rows]

        self.check(question, ask, lambda m: [row[-1] for row in question.answer(m.sales)])

    def abandon_records(self) -> None:
        """Leaves a scanner open, with the version that it reads."""
        scan = self.site.hbase2.ttypes.TScan()

        def ask(table: str) -> Any:
            scanner = self.hbase2.openScanner(f"{table}.records".encode(), scan)
            return [result.row for result in self.hbase2.getScannerRows(scanner, 10)]

        self.check(scan, ask, lambda m: sorted(row_key(*sale[:2]) for sale in m.sales)[:10])
