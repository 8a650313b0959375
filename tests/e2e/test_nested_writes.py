"""Nested tables under online writes, alters and purges, and through every front end."""

import csv
import io
import json
import struct
from itertools import count
from random import Random

import happybase
import pytest

import harness
from harness import json_lines
from nested_model import (
    VALUES,
    Change,
    Field,
    Table,
    assign,
    draw,
    draw_item,
    lineage,
    members,
    path,
    spell,
    spell_item,
)

DAYS = ["2025-11-14", "2025-11-15"]
N_KEYS = 12
META, KEY, DAY, NOTE = 1, 2, 3, 4
NUMBERS = count()


def read_records(server, table, **fields):
    """As they would be written: objects without what is missing."""
    page = server.query(table=table, records={"limit": 1000}, **fields)["records"]
    rows = (zip(page["columns"], row, strict=True) for row in page["rows"])
    return [{name: value for name, value in row if value is not None} for row in rows]


def first_fields(is_key_nested):
    home = META if is_key_nested else 0
    fields = [
        Field("meta", "group"),
        Field("id", "integer", home),
        Field("day", "date", home),
        Field("note", "text", META),
        Field("address", "group"),
        Field("city", "text", 5),
        Field("geo", "group", 5),
        Field("height", "decimal(2)", 7),
        Field("marks", "integer", 7, repeated=True),
        Field("items", "group", repeated=True),
        Field("sku", "text", 10),
        Field("parts", "group", 10, repeated=True),
        Field("colors", "text", 12, repeated=True),
        Field("box", "group", 12),
        Field("sealed", "boolean", 14),
        Field("grid", "group", repeated=True),
        Field("", "integer", 16, repeated=True),
        Field("total", "decimal(2)"),
    ]
    return dict(enumerate(fields, 1))


def fill(fields, group):
    """An item with every field, from which a load infers them all."""
    item = {}
    for number in members(fields, group):
        it = fields[number]
        value = fill(fields, number) if it.type == "group" else VALUES[it.type][1]
        item[number] = [value] if it.repeated else 0.25 if it.type == "decimal(2)" else value
    return item


class Story:
    """Does random things to a table and to its model, and compares them after each."""

    def __init__(self, server, random, is_key_nested):
        self.server, self.random, self.name = server, random, f"story{next(NUMBERS)}"
        self.fields = first_fields(is_key_nested)
        identity = (DAYS[0], 0)
        first = {identity: self.identified(fill(self.fields, 0), identity)}
        layout = [f"--key={self.path(KEY)}", f"--partition-by={self.path(DAY)}"]
        self.send_load(first, *layout)
        self.model = Table(self.fields, first)
        self.alter(self.fields, "--keep-versions=100")
        self.write()

    def run(self, command, *args, **options):
        return self.server.cli.json(command, self.name, *args, **options)

    def path(self, number):
        return path(self.fields, number)

    def identified(self, record, identity):
        for number, value in zip((DAY, KEY), identity, strict=True):
            record = assign(record, lineage(self.fields, number), value)
        return record

    def draw_identity(self):
        return self.random.choice(DAYS), self.random.randrange(N_KEYS)

    def draw_record(self, identity):
        return self.identified(draw_item(self.random, self.fields, 0), identity)

    def spell(self, record):
        return spell_item(self.fields, 0, record, self.random)

    def name_of(self, identity):
        if self.random.random() < 0.5:
            return spell_item(self.fields, 0, self.identified({}, identity))
        return {self.path(DAY): identity[0], self.path(KEY): identity[1]}

    def draw_update(self, identity):
        """Sets a field in each of some top-level ones, whole or by its dotted name."""
        fields, random = self.fields, self.random
        edit, assignments = self.name_of(identity), []
        for number in random.sample(sorted(set(members(fields, 0)) - {KEY, DAY}), 2):
            while not fields[number].repeated and members(fields, number) and random.random() < 0.6:
                number = random.choice(sorted(set(members(fields, number)) - {KEY, DAY}))
            value = draw(random, fields, number)
            holds_key = number == fields[KEY].parent
            if holds_key:
                value = self.identified({META: value or {}}, identity)[META]
            spelled = spell(fields, number, value, random)
            if holds_key:
                spelled.setdefault(fields[NOTE].name, None)
            edit[self.path(number)] = spelled
            assignments.append((lineage(fields, number), value))
        return edit, Change("update", identity, assignments=assignments)

    def draw_edit(self, verb):
        identity = self.draw_identity()
        if verb == "update":
            return self.draw_update(identity)
        if verb == "delete":
            return self.name_of(identity), Change(verb, identity)
        record = self.draw_record(identity)
        return self.spell(record), Change(verb, identity, record)

    def write(self):
        for verb, most in [("upsert", 6), ("update", 12), ("delete", 2)]:
            drawn = [self.draw_edit(verb) for _ in range(self.random.randint(1, most))]
            edits = [edit for edit, _ in drawn]
            if self.random.random() < 0.2:
                self.run("write", "-", f"--mode={verb}", stdin=json_lines(edits))
            else:
                reply = self.server.http("POST", f"/v1/tables/{self.name}/records", {verb: edits})
                assert reply.status == 200, reply.body
            for _, change in drawn:
                self.model.write(change)

    def send_load(self, records, *options):
        self.run("load", "-", *options, stdin=json_lines(map(self.spell, records.values())))

    def load(self):
        loaded = {it: self.draw_record(it) for it in [self.draw_identity() for _ in range(6)]}
        appends = self.random.random() < 0.7
        self.send_load(loaded, "--append" if appends else "--force")
        days = set() if appends else {day for day, _ in loaded}
        kept = {it: record for it, record in self.model.now.records.items() if it[0] not in days}
        self.model.publish(self.fields, kept | loaded)

    def compact(self):
        self.run("compact")

    def purge(self):
        key = self.random.randrange(N_KEYS)
        self.server.cli.run("delete", f"{self.name}{{{self.path(KEY)}={key}}}", "--purge")
        self.model.purge(key)
        for number, version in enumerate(self.model.versions, 1):
            self.check(version.fields, version.published, as_of=number)

    def alter(self, fields, *options):
        self.run("alter", *options)
        self.fields = fields
        self.model.publish(fields, self.model.now.records)

    def add(self):
        fields, number = self.fields, self.model.now.next_id
        arrays = {it.parent for it in fields.values() if not it.name}
        groups = [n for n, it in fields.items() if it.type == "group" and n not in arrays]
        kind, repeated = self.random.choice([*VALUES, "group", "group"]), self.random.random() < 0.4
        if kind == "text":
            repeated = False  # or it would be split at "|"
        fields = fields | {number: Field(f"f{number}", kind, self.random.choice(groups), repeated)}
        name = path(fields, number)
        self.alter(fields, f"--add={name}={kind}", *[f"--multi={name}"] * repeated)

    def rename(self):
        number = self.random.choice([n for n, it in self.fields.items() if it.name])
        old = self.fields[number]
        new = Field(f"r{next(NUMBERS)}", old.type, old.parent, old.repeated)
        self.alter(self.fields | {number: new}, f"--rename={self.path(number)}={new.name}")

    def drop(self):
        fields = self.fields
        number = self.random.choice([n for n in fields if n > NOTE])
        option = f"--drop={self.path(number)}"
        while members(fields, fields[number].parent) == [number]:
            number = fields[number].parent
        if fields[number].parent or len(set(members(fields, 0)) - {KEY, DAY}) > 3:
            self.alter(
                {n: it for n, it in fields.items() if number not in lineage(fields, n)}, option
            )

    def roll_back(self):
        number = self.random.randint(2, len(self.model.versions))
        if number == len(self.model.versions):
            return
        fields, records = self.model.restored(number)
        if any(it.parent and it.parent not in fields for it in fields.values()):
            return
        if not self.run("rollback", f"--to={number}")["unchanged"]:
            self.fields = fields
            self.model.publish(fields, records)

    def check(self, fields, records, **as_of):
        expected = [spell_item(fields, 0, record) for _, record in sorted(records.items())]
        assert read_records(self.server, self.name, **as_of) == expected

    def tell(self):
        """Does everything, in a random order."""
        deeds = [self.load, self.compact, self.purge, self.roll_back]
        deeds += [self.add, self.rename, self.drop, *[self.write] * 4]
        for deed in self.random.sample(deeds, len(deeds)):
            print(deed.__name__)
            deed()
            self.check(self.fields, self.model.now.records)


@pytest.mark.parametrize("is_key_nested", [False, True])
def test_random_stories(serve, seed, pytestconfig, is_key_nested):
    for nth in range(pytestconfig.getoption("rounds")):
        story = Story(serve(), Random(f"{seed} {nth} {is_key_nested}"), is_key_nested)
        for _ in range(1 + nth % 3):
            story.tell()
        story.server.kill()
        story.server = serve()
        story.check(story.fields, story.model.now.records)
        story.tell()
        story.server.stop()


def test_a_random_story_in_a_cluster(make_cluster, seed):
    cluster = make_cluster(nodes=2, shards=4, replicas=1)
    story = Story(cluster["n1"], Random(seed), is_key_nested=True)
    story.server = cluster["n2"]
    story.tell()


ITEMS = [{"sku": "A", "qty": 2, "price": 1.25}, {}, {"sku": '=B"', "tags": ["x", "y"]}]
ITEMS_TEXT = json.dumps(ITEMS, separators=(",", ":"))
ADDRESS = {"city": "Oslo", "geo": {"zone": 4}}
ORDER = {"id": 1, "address": ADDRESS, "items": ITEMS}
VIEWS = """
[source left]
table = viewed
records = id, items.sku
[source right]
table = viewed
records = id, address
[view joined]
from = left
join right on id = id
order_by = -address
[view united]
union = left, right
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "views.conf").write_text(VIEWS)
    with harness.Server(folder / "data", "--config", folder / "views.conf") as server:
        yield server


class Orders:
    def __init__(self, server, name=None):
        self.server, self.name = server, name or f"orders{next(NUMBERS)}"

    def create(self):
        self.run(
            "create",
            *["id=integer", "address=group", "address.city=text", "address.geo=group"],
            *["address.geo.zone=integer", "items=group", "items.sku=text", "items.qty=integer"],
            *["items.price=decimal(2)", "items.tags=text"],
            *["--key=id", "--multi=items", "--multi=items.tags"],
        )
        self.write(upsert=[ORDER])
        return self

    def run(self, command, *args, **options):
        return self.server.cli.run(command, self.name, *args, **options)

    def post(self, body):
        return self.server.http("POST", f"/v1/tables/{self.name}/records", body)

    def write(self, **lists):
        reply = self.post(lists)
        assert reply.status == 200, reply.body

    def refusal(self, **lists):
        before, reply = self.records(), self.post(lists)
        assert (reply.status, self.records()) == (400, before), reply.body
        return reply.json()["error"]["message"]

    def records(self):
        return read_records(self.server, self.name)


@pytest.fixture
def orders(shop):
    return Orders(shop).create()


@pytest.fixture
def hbase(shop):
    connection = happybase.Connection("127.0.0.1", shop.hbase_port, harness.TIMEOUT_S * 1000)
    yield connection
    connection.close()


def test_bad_groups_are_refused_by_name(orders):
    for fields, words in [
        ({"items": [{"skew": 1}]}, 'unknown column "items.skew"; did you mean "items.sku"'),
        ({"items": [{"qty": 1.5}]}, "--widen 'items.qty=decimal(1)'"),
        ({"items": [{"qty": [1, 2]}]}, '"items.qty" is given more than one value'),
        ({"items": [{"qty": {"n": 1}}]}, '"items.qty" is not a group'),
        ({"items": [{"qty": 1, "QTY": 2}]}, '"items.qty" is given twice'),
        ({"items": [1, {}]}, "give it an array of objects"),
        ({"items": [[]]}, "give it an array of objects"),
        ({"items": "A"}, "which takes JSON"),
        ({"address": [{}, {}]}, "give it one object"),
        ({"address": {"geo.zone": 1}}, 'has no member "geo.zone"'),
        ({"items.sku": "A"}, 'give all of "items"'),
        ({"address": {}, "address.geo.zone": 1}, 'is given beside "address"'),
    ]:
        message = orders.refusal(update=[{"id": 1, "items": None}, {"id": 1, **fields}])
        assert message.startswith("update[1]: ")
        assert words in message


def test_required_fields_stay_filled(shop, write, hbase):
    columns = [
        {"name": "id", "type": "integer"},
        {"name": "total", "type": "integer", "mode": "required"},
        {"name": "address", "type": "group"},
        {"name": "address.city", "type": "text", "mode": "required", "parent": "address"},
        {"name": "address.zone", "type": "integer", "parent": "address"},
    ]
    schema = write("schema.json", json.dumps({"columns": columns, "key": ["id"]}))
    orders = Orders(shop)
    orders.run("load", "-", "--schema", schema, stdin='{"id": 1, "total": 5}\n')
    assert '"total" has no value' in orders.refusal(upsert=[{"id": 2}])
    assert '"total" has no value' in orders.refusal(update=[{"id": 1, "total": None}])
    for fields in [{"address": {}}, {"address.zone": 3}, {"address.city": None}]:
        assert '"address.city" has no value' in orders.refusal(update=[{"id": 1, **fields}])
    records = hbase.table(f"{orders.name}.records")
    records.put("1", {"d:address.city": "Rome", "d:address.zone": "3"})
    with pytest.raises(Exception, match=r"total.* has no value"):
        records.put("2", {"d:address.city": "Rome"})
    assert orders.records() == [{"id": 1, "total": 5, "address": {"city": "Rome", "zone": 3}}]

    orders.run("alter", "--drop=address.city")
    orders.write(update=[{"id": 1, "address": {}}])
    orders.run("rollback")
    orders.write(update=[{"id": 1, "address.zone": 1}])
    assert orders.records() == [{"id": 1, "total": 5, "address": {"zone": 1}}]


def test_updates_are_replayed_over_shapes_that_they_did_not_know(shop):
    orders = Orders(shop)
    rich = {"id": 1, "a": [{"x": 1, "y": 2}, {"y": 3}], "b": [{"x": 1, "y": 2}, {"y": 3}]}
    orders.run("load", "-", "--key=id", stdin='{"id": 1, "a": {"x": 1}, "b": [{"x": 1}]}\n')
    orders.run("load", "-", stdin=json_lines([rich, {"id": 2, "a": [{"y": 2}]}]))
    orders.run("rollback")
    orders.write(upsert=[{"id": 2}], update=[{"id": 1, "a.x": 7, "b": [{"x": 8}]}])
    orders.run("rollback", "--to=2")
    assert orders.records() == [{"id": 1, "a": [{"x": 7}], "b": [{"x": 8}]}, {"id": 2}]


def test_a_key_and_a_partition_in_a_group(shop, hbase):
    orders, noon = Orders(shop), "2025-11-14T12:00:00Z"
    columns = ["m=group", "m.id=text", "m.at=timestamp", "m.by=text", "n=integer"]
    orders.run("create", *columns, "--key=m.id", "--partition-by=m.at")
    records = hbase.table(f"{orders.name}.records")
    records.put("a", {"d:m": json.dumps({"at": noon, "by": "Ann"})})
    orders.write(update=[{"m": {"id": "a", "at": DAYS[0]}, "n": 1}])
    assert orders.records() == [{"m": {"id": "a", "at": noon, "by": "Ann"}, "n": 1}]
    orders.write(update=[{"m": {"id": "a", "at": DAYS[0], "by": None}}])
    records.put("a", {"d:n": "2"})
    assert orders.records() == [{"m": {"id": "a", "at": noon}, "n": 2}]
    assert "another in its group" in orders.refusal(delete=[{"m": {"id": "a"}, "m.id": "b"}])
    assert '"m.at" has no value' in orders.refusal(delete=[{"m": {"id": "a"}}])
    with pytest.raises(Exception, match="contradicts the row key"):
        records.put("a", {"d:m": json.dumps({"id": "b", "at": noon})})
    assert "holds the partition column" in orders.run("alter", "--drop=m", code=None).stderr


def test_creating_again_changes_nothing(orders):
    version = orders.server.query(table=orders.name)["version"]
    assert orders.create().server.query(table=orders.name)["version"] == version


def test_alter_refuses_what_it_cannot_do(orders):
    for option, words in [
        ("--rename=address.city=items.city", "cannot move into or out of a group"),
        ("--rename=id=address.id", "cannot move into or out of a group"),
        ("--rename=address.city=geo", 'already is a group "address.geo"'),
        ("--add=address.post.code=text", "add each group on its path first"),
        ("--widen=items=text", "is a group of fields"),
        ("--cluster-by=items.sku", "multi-valued"),
    ]:
        assert words in orders.run("alter", option, code=None).stderr
    roles = {
        it["name"]: it["role"] for it in orders.run("describe", "--format=json").json()["columns"]
    }
    assert (roles["items.price"], roles["items.sku"]) == ("measure", "attribute")


def test_files_may_keep_the_names_from_before_an_alter(orders):
    orders.run("alter", "--rename=items=lines", "--rename=lines.sku=code", "--drop=address.geo")
    orders.run("load", "-", "--append", stdin=json_lines([ORDER | {"id": 2}]))
    first, second = orders.records()
    assert (first["lines"][0]["code"], first["address"]) == ("A", {"city": "Oslo"})
    assert second == first | {"id": 2}


def test_the_command_line_writes_what_it_prints(orders, write):
    printed = orders.run("records", "--format=csv").stdout
    assert list(csv.reader(io.StringIO(printed)))[1][2] == ITEMS_TEXT
    assert ITEMS_TEXT in orders.run("records", "--format=table").stdout
    assert orders.run("records", "--format=json").json()["rows"] == [list(ORDER.values())]
    orders.write(delete=[ORDER])
    orders.run("write", write("orders.csv", printed))
    assert orders.records() == [ORDER]

    lines = json_lines([{"id": 2, "items": [{}]}, {"id": 3, "items": [{"qty": "many"}]}])
    failure = orders.run("write", write("bad.jsonl", lines), code=None).stderr
    assert 'bad.jsonl, line 2: column "items.qty" has "many"' in failure
    failure = orders.run("write", "-", stdin='{"id": 2, "address.city": {}}', code=None).stderr
    assert '"address.city" is not a group' in failure
    assert orders.records() == [ORDER]
    orders.run("write", write("bad.jsonl", lines), "--max-rejects=1")
    assert orders.records() == [ORDER, {"id": 2, "items": [{}]}]


def test_the_deepest_record_can_be_written(shop):
    def nest(leaf):
        for _ in range(31):
            leaf = [{"a": leaf}]
        return {"id": 1, "a": leaf}

    deep = Orders(shop)
    deep.run("load", "-", "--key=id", stdin=json_lines([nest([1])]))
    deep.write(update=[nest([2, 3])])
    assert deep.records() == [nest([2, 3])]


def test_a_flat_table_takes_no_object_from_a_file(shop):
    flat = Orders(shop)
    flat.run("create", "id=integer", "name=text", "--key=id")
    failure = flat.run("write", "-", stdin='{"id": 1, "name": {"a": 1}}\n', code=None).stderr
    assert ('"name" is not a group' in failure, flat.records()) == (True, [])


def test_thrift_has_groups_as_json_text(orders, idl):
    t = idl.ttypes
    edits = t.Edits(t.Verb.MERGE, ["id", "items", "address"], [["2", ITEMS_TEXT, ""]])
    with harness.thrift_client(idl, orders.server.thrift_port) as client:
        client.write(t.Write(orders.name, [edits]))
        _, address, items = client.query(
            t.Query(table=orders.name, records=t.Records())
        ).records.columns
    assert (items.kind, items.texts) == (t.Kind.JSON, [ITEMS_TEXT] * 2)
    assert (json.loads(address.texts[0]), address.nulls) == (ADDRESS, [1])


def test_hbase_gets_can_be_put_back(orders, hbase):
    records = hbase.table(f"{orders.name}.records")
    row = records.row("1")
    assert {name: harness.parse_json(cell) for name, cell in row.items()} == {
        f"d:{name}".encode(): value for name, value in ORDER.items()
    }
    records.put("2", row | {b"d:id": b"2"})
    records.put("3", {"d:address.geo.zone": "9"})
    records.delete("1", ["d:items", "d:address.city"])
    assert orders.records() == [
        {"id": 1, "address": {"geo": {"zone": 4}}},
        ORDER | {"id": 2},
        {"id": 3, "address": {"geo": {"zone": 9}}},
    ]
    assert list(records.scan(columns=["d:address.city", "d:address.geo", "d:items.sku"])) == [
        (b"1", {b"d:address.geo": b'{"zone":4}'}),
        (b"2", {b"d:address.city": b"Oslo", b"d:address.geo": b'{"zone":4}'}),
        (b"3", {b"d:address.geo": b'{"zone":9}'}),
    ]


def test_hbase_has_pairs_and_stats_of_leaves(orders, hbase):
    orders.write(upsert=[{"id": 2, "items": [{"sku": "A", "price": 2}, {"sku": "A", "price": 3}]}])
    pairs = hbase.table(orders.name)
    assert [key for key, _ in pairs.scan(row_prefix=b"items.sku=")] == [
        b'items.sku==B"',
        b"items.sku=A",
    ]
    stats = pairs.row("items.sku=A", ["stats:count", "stats:sum(items.price)"])
    assert stats == {b"stats:count": b"2", b"stats:sum(items.price)": b"6.25"}
    index = b"".join(pairs.row("items.sku=A", ["index"]).values())
    assert sorted(struct.iter_unpack(">q", index)) == [(1,), (2,)]


def test_a_selector_of_leaves_deletes_and_purges(orders, shop):
    neighbours = [ORDER | {"id": number} for number in range(1, 9)]  # some share its segment
    orders.write(upsert=[*neighbours, {"id": 9, "items": [{"sku": "B"}, {"sku": "secret"}]}])
    orders.run("compact")
    orders.run("alter", "--drop=address.geo")
    shop.cli.run("delete", f"{orders.name}{{items.sku=secret}}", "--purge")
    orders.run("rollback")
    assert orders.records() == neighbours


def test_views_carry_groups(shop):
    orders = Orders(shop, "viewed").create()
    orders.write(upsert=[{"id": 2, "address": {"city": "Rome"}}])
    skus = [{"sku": "A"}, {}, {"sku": '=B"'}]
    joined = shop.http("GET", "/v1/views/joined").json()
    assert joined["rows"] == [[2, None, {"city": "Rome"}], [1, skus, ADDRESS]]
    united = shop.cli.json("view", "united")
    assert (united["columns"], united["rows"][0]) == (["id", "items", "address"], [1, skus, None])
