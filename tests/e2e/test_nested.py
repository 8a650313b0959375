"""Nested records: the Dremel paper's sample, random round trips, and the real sample files."""

import json
import random
import re
from dataclasses import dataclass, field
from itertools import combinations

import duckdb
import pytest

import harness
from harness import json_lines

PAPER_FIELDS = [
    ("DocId", "integer", "required"),
    ("Links", "group", "optional"),
    ("Links.Backward", "integer", "repeated"),
    ("Links.Forward", "integer", "repeated"),
    ("Name", "group", "repeated"),
    ("Name.Language", "group", "repeated"),
    ("Name.Language.Code", "text", "required"),
    ("Name.Language.Country", "text", "optional"),
    ("Name.Url", "text", "optional"),
]
PAPER_DOCUMENTS = [
    {
        "DocId": 10,
        "Links": {"Forward": [20, 40, 60]},
        "Name": [
            {"Language": [{"Code": "en-us", "Country": "us"}, {"Code": "en"}], "Url": "http://A"},
            {"Url": "http://B"},
            {"Language": [{"Code": "en-gb", "Country": "gb"}]},
        ],
    },
    {"DocId": 20, "Links": {"Backward": [10, 30], "Forward": [80]}, "Name": [{"Url": "http://C"}]},
]
PAPER_LEVELS = {
    "DocId": ["0,0", "0,0"],
    "Name.Url": ["0,2 1,2 1,1", "0,2"],
    "Links.Forward": ["0,2 1,2 1,2", "0,2"],
    "Links.Backward": ["0,1", "0,2 1,2"],
    "Name.Language.Code": ["0,2 2,2 1,1 1,2", "0,1"],
    "Name.Language.Country": ["0,3 2,2 1,1 1,3", "0,1"],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("nested") / "data", "--shards", 3) as started:
        yield started


@pytest.fixture(scope="module")
def paper(server, tmp_path_factory):
    schema = tmp_path_factory.mktemp("paper") / "schema.json"
    columns = [dict(zip(("name", "type", "mode"), f, strict=True)) for f in PAPER_FIELDS]
    schema.write_text(json.dumps({"columns": columns}))
    server.cli.run("load", "t", "-", "--schema", schema, stdin=json_lines(PAPER_DOCUMENTS))
    return server


def ask(server, **request):
    """The reply to a selector query or, with `sql`, to a statement."""
    reply = server.http("POST", "/v1/sql" if "sql" in request else "/v1/query", request)
    assert reply.status == 200, reply.body
    return reply.json()


def records(server, table, columns=()):
    """Each record as an object, without what is missing."""
    reply = server.query(table=table, records={"columns": list(columns), "limit": 10000})["records"]
    return [
        {name: cell for name, cell in zip(reply["columns"], row, strict=True) if cell is not None}
        for row in reply["rows"]
    ]


@pytest.mark.parametrize("column", PAPER_LEVELS)
def test_the_papers_levels(paper, column):
    rows = ask(paper, sql=f"SELECT levels({column}) FROM t ORDER BY DocId")["rows"]
    assert [levels for (levels,) in rows] == PAPER_LEVELS[column]


def test_the_papers_query(paper):
    reply = ask(
        paper,
        sql="SELECT DocId AS Id, COUNT(Name.Language.Code) WITHIN Name AS Cnt, "
        "Name.Url + ',' + Name.Language.Code AS Str FROM t "
        "WHERE REGEXP(Name.Url, '^http') AND DocId < 20",
    )
    languages = [{"Str": "http://A,en-us"}, {"Str": "http://A,en"}]
    assert reply["columns"] == ["Id", "Name"]
    assert reply["rows"] == [[10, [{"Cnt": 2, "Language": languages}, {"Cnt": 0}]]]


def test_the_papers_assembly_from_two_fields(paper):
    found = records(paper, "t", ["DocId", "Name.Language.Country"])
    names = [{"Language": [{"Country": "us"}, {}]}, {}, {"Language": [{"Country": "gb"}]}]
    assert sorted(found, key=lambda record: record["DocId"]) == [
        {"DocId": 10, "Name": names},
        {"DocId": 20, "Name": [{}]},
    ]


def test_the_schema_is_described_everywhere(paper, idl):
    listed = paper.cli.run("describe", "t", "--format", "csv").stdout.splitlines()[1:]
    assert [(row[0], row[1], row[4]) for row in (s.split(",") for s in listed)] == PAPER_FIELDS

    table = paper.http("GET", "/v1/tables/t").json()
    modes = {name: mode for name, _, mode in PAPER_FIELDS}
    assert {f["name"]: f["mode"] for f in table["columns"] + table["groups"]} == modes
    assert [group.get("parent") for group in table["groups"]] == [None, None, "Name"]

    with harness.thrift_client(idl, paper.thrift_port) as client:
        schema = client.describe("t").schema
    names = idl.ttypes.FieldMode._VALUES_TO_NAMES
    assert {f.name: names[f.mode].lower() for f in schema.columns + schema.groups} == modes
    assert [group.parent_id for group in schema.groups] == [None, None, schema.groups[1].id]


def test_a_query_reads_only_the_columns_that_it_names(cli):
    def order(n, **more):
        items = [{"sku": f"s{k}", "qty": (n + k) % 5, **more} for k in range(n % 4)]
        return {"items": items, **more}

    def cost(table, measure):
        statement = f"SELECT sum(max({measure}) WITHIN RECORD) FROM {table} "
        statement += "WHERE EXISTS(items WHERE sku = 's1' AND qty > 2)"
        plan = cli.json("sql", statement, "--explain")["plan"]
        return tuple(map(int, re.search(r"read: (\d+) stored rows, (\d+) bytes", plan).groups()))

    cli.run("load", "lean", "-", stdin=json_lines(order(n) for n in range(500)))
    wide = (order(n, note=f"{n:x>200}", box={"sides": [n] * (n % 7)}) for n in range(500))
    cli.run("load", "wide", "-", stdin=json_lines(wide))
    (lean_rows, lean_bytes), (rows, n_bytes) = cost("lean", "items.qty"), cost("wide", "items.qty")
    assert rows == lean_rows
    assert n_bytes < lean_bytes + 2000  # the segments' headers list every column
    assert cost("wide", "length(items.note)")[1] > lean_bytes + 50000


N_LOADS = 3
N_LEAVES = 6
SCALARS = {
    "integer": [0, 7, -3, 2**40],
    "text": ["a", "", "é", 'q"\\', "NA"],
    "date": ["2025-01-02", "1999-12-31"],
    "boolean": [True, False],
}


@dataclass
class Node:
    """A field of the model. It first has values, and first has arrays, in the loads named."""

    name: str
    path: str
    kind: str  # a key of SCALARS, "object" or "array"
    since: int
    arrays_since: int
    members: list = field(default_factory=list)

    @property
    def repeats(self):
        return self.arrays_since < N_LOADS

    def leaves(self):
        if self.kind in SCALARS:
            return [self.path]
        return [path for member in self.members for path in member.leaves()]


def random_node(rng, name, path, n_leaves, since, is_element=False):
    kinds = ["object", "object", "array"] if path.count(".") < 3 else ["object"]
    is_leaf = n_leaves == 1 and (path.count(".") >= 3 or rng.random() < 0.6)
    kind = rng.choice(list(SCALARS) if is_leaf else kinds)
    if not is_element and rng.random() < 0.3:
        since = rng.randrange(since, N_LOADS)
    is_array = is_element or kind == "array"
    arrays_since = since if is_array else rng.choice([since, N_LOADS - 1, N_LOADS, N_LOADS])
    node = Node(name, path, kind, since, arrays_since)
    if kind == "array":
        node.members = [random_node(rng, "element", f"{path}.element", n_leaves, since, True)]
    elif kind == "object":
        node.members = random_members(rng, f"{path}.", n_leaves, since)
    return node


def random_members(rng, prefix, n_leaves, since):
    members = []
    for name in "abcdefgh":
        if n_leaves > 0:
            share = rng.randint(1, min(n_leaves, 4))
            members.append(random_node(rng, name, prefix + name, share, since))
            n_leaves -= share
    return members


class Author:
    """Writes one load's records. Each method gives the JSON, and what is kept of it."""

    def __init__(self, rng, load):
        self.rng, self.load = rng, load
        self.is_full = False  # every field is there, which settles its type and its mode

    def item(self, node):
        if node.kind == "object":
            return self.members(node.members)
        if node.kind == "array":
            return self.array(node.members[0])
        if not self.is_full and self.rng.random() < 0.2:
            gaps = ["nil", "NA", ""] if node.kind in ("integer", "date") else ["nil"]
            return self.rng.choice(gaps), None
        value = SCALARS[node.kind][0] if self.is_full else self.rng.choice(SCALARS[node.kind])
        return f" {value}\u00a0" if node.kind == "text" else value, value

    def array(self, node):
        n_items = 2 if self.is_full else self.rng.randint(0, 3)
        items = [
            self.item(node) if self.is_full or self.rng.random() < 0.9 else (None, None)
            for _ in range(n_items)
        ]
        return [written for written, _ in items], [kept for _, kept in items if kept is not None]

    def value(self, node):
        has_arrays = self.load >= node.arrays_since
        if self.load < node.since:
            return [] if node.repeats and self.rng.random() < 0.5 else None, None
        if has_arrays and (self.is_full or node.kind == "array" or self.rng.random() < 0.8):
            written, kept = self.array(node)
            return written, kept or None
        written, kept = self.item(node)
        return written, [kept] if node.repeats and kept is not None else kept

    def members(self, nodes):
        given = [node for node in nodes if self.is_full or self.rng.random() < 0.7]
        self.rng.shuffle(given)
        values = {node.name: self.value(node) for node in given}
        return (
            {name: written for name, (written, _) in values.items()},
            {name: kept for name, (_, kept) in values.items() if kept is not None},
        )


def project_item(node, item, chosen):
    if node.kind == "object":
        return project_members(node.members, item, chosen)
    return project(node.members[0], item, chosen) if node.kind == "array" else item


def project(node, value, chosen):
    if node.repeats:
        return [project_item(node, item, chosen) for item in value]
    return project_item(node, value, chosen)


def project_members(nodes, item, chosen):
    wanted = [node for node in nodes if node.name in item and chosen & set(node.leaves())]
    return {node.name: project(node, item[node.name], chosen) for node in wanted}


def as_columns(nodes, item):
    """Named columns come under their paths, as far down as the first group that repeats."""
    columns = {}
    for node in nodes:
        if node.name in item and node.kind == "object" and not node.repeats:
            columns |= as_columns(node.members, item[node.name])
        elif node.name in item:
            columns[node.path] = item[node.name]
    return columns


def load_at_random(server, table, rng, nodes, load, model):
    """Appends records, some of them duplicates or rejects, and does the same to `model`."""
    author, text = Author(rng, load), []
    for n in range(40):
        author.is_full = n == 39
        written, kept = author.members(nodes)
        key, fate = rng.randrange(30 * (load + 1)), 1 if author.is_full else rng.random()
        if fate < 0.1:
            text.append(json.dumps(written)[:-1] if fate < 0.05 else json.dumps(written))
        else:
            text.append(json.dumps({"id": key, **written}))
            model[key] = kept
    if load == 1:
        text.insert(20, " " * (5 << 20))  # so that the rest is another chunk
    options = ("--key", "id", "--on-duplicate", "last", "--null", "nil", "--max-rejects", 40)
    options += ("--append", "--rejects", f"rejects-{load}")
    server.cli.run("load", table, "-", *options, stdin="{}\n" + "\n".join(text) + "\n")


@pytest.mark.parametrize("case", range(4))
def test_random_records_come_back_under_every_projection(server, seed, case):
    rng, table, model = random.Random(f"{seed}/{case}"), f"random{case}", {}
    nodes = random_members(rng, "", N_LEAVES, 0)
    for load in range(N_LOADS):
        load_at_random(server, table, rng, nodes, load, model)

    def stored(columns):
        return {record.pop("id"): record for record in records(server, table, columns)}

    assert stored([]) == model
    leaves = [path for node in nodes for path in node.leaves()]
    for size in range(len(leaves) + 1):
        for chosen in combinations(leaves, size):
            wanted = {
                key: as_columns(nodes, project_members(nodes, kept, set(chosen)))
                for key, kept in model.items()
            }
            assert stored(["id", *chosen]) == wanted, chosen


@pytest.fixture(scope="module")
def samples(server, shared_data):
    """DuckDB with the two sample files, which the server has as tables of the same names."""
    with duckdb.connect() as duck:
        files = {"places": "nyc_restaurants.jsonl", "products": "shopify_products_madeup.jsonl"}
        for table, name in files.items():
            server.cli.run("load", table, shared_data / name)
            duck.execute(
                f"CREATE TABLE {table} AS FROM read_json(?, sample_size = -1)",
                [str(shared_data / name)],
            )
        yield duck


def unordered(rows):
    def plain(cell):
        return cell if isinstance(cell, str | int | None) else round(float(cell), 4)

    return sorted(([plain(cell) for cell in row] for row in rows), key=lambda r: repr(r[0]))


GRADES = "(SELECT *, unnest(grades) AS g FROM places)"
VARIANTS = "(SELECT rowid AS id, input, unnest(input.variants) AS v FROM products)"
SELECTORS = [
    (
        {"selector": 'places{address.zipcode="10019"}', "group_by": ["cuisine"]},
        "SELECT trim(cuisine), count(*) FROM places WHERE address.zipcode = '10019' GROUP BY 1",
    ),
    (
        {"selector": 'places{grades.grade="C", grades.score<5}', "group_by": ["borough"]},
        "SELECT borough, count(*) FROM places WHERE list_contains([g.grade FOR g IN grades], 'C') "
        "AND list_min([g.score FOR g IN grades]) < 5 GROUP BY 1",
    ),
    (
        {"selector": 'places{grades.grade!="A"}'},
        "SELECT count(*) FROM places WHERE len([g FOR g IN grades IF g.grade = 'A']) = 0",
    ),
    (
        {"table": "places", "group_by": ["borough"], "metrics": ["sum(grades.score)"]},
        f"SELECT borough, sum(g.score) FROM {GRADES} GROUP BY 1",
    ),
    (
        {
            "table": "places",
            "group_by": ["grades.grade"],
            "metrics": ["count", "avg(grades.score)"],
        },
        f"SELECT g.grade, count(DISTINCT restaurant_id), avg(g.score) FROM {GRADES} GROUP BY 1",
    ),
    (
        {
            "selector": 'products{input.status="ACTIVE"}',
            "group_by": ["input.variants.optionValues.name"],
            "metrics": ["count", "max(input.variants.price)"],
        },
        "SELECT o.name, count(DISTINCT id), max(v.price) FROM (SELECT *, unnest(v.optionValues) "
        f"AS o FROM {VARIANTS}) WHERE input.status = 'ACTIVE' GROUP BY 1",
    ),
]
STATEMENTS = [
    (
        "SELECT restaurant_id, sum(grades.score) WITHIN RECORD, count(grades.grade) WITHIN RECORD "
        "FROM places WHERE borough = 'Bronx'",
        "SELECT restaurant_id, list_sum([g.score FOR g IN grades]), "
        "list_count([g.grade FOR g IN grades]) FROM places WHERE borough = 'Bronx'",
    ),
    (
        "SELECT borough, count(*) FROM places "
        "WHERE EXISTS(grades WHERE grade = 'B' AND score > 25) GROUP BY 1",
        f"SELECT borough, count(DISTINCT restaurant_id) FROM {GRADES} "
        "WHERE g.grade = 'B' AND g.score > 25 GROUP BY 1",
    ),
    (
        'SELECT cuisine, max(grades.date."$date") FROM places '
        "WHERE max(grades.score) WITHIN RECORD > 50 GROUP BY 1",
        f'SELECT trim(cuisine), max(g.date."$date") FROM {GRADES} '
        "WHERE list_max([x.score FOR x IN grades]) > 50 GROUP BY 1",
    ),
    (
        "SELECT input.vendor, avg(min(input.variants.price) WITHIN RECORD), "
        "sum(input.variants.compareAtPrice - input.variants.price) FROM products GROUP BY 1",
        "SELECT input.vendor, avg(list_min([v.price FOR v IN input.variants])), sum(list_sum("
        "[v.compareAtPrice - v.price FOR v IN input.variants])) FROM products GROUP BY 1",
    ),
    (
        "SELECT input.productType, count(*) FROM products WHERE EXISTS(input.variants.optionValues "
        "WHERE optionName = 'Color' AND name = 'Black') GROUP BY 1",
        "SELECT input.productType, count(DISTINCT id) FROM (SELECT *, unnest(v.optionValues) AS o "
        f"FROM {VARIANTS}) WHERE o.optionName = 'Color' AND o.name = 'Black' GROUP BY 1",
    ),
]


@pytest.mark.parametrize(
    ("query", "reference"), SELECTORS + [({"sql": ours}, theirs) for ours, theirs in STATEMENTS]
)
def test_the_samples_agree_with_duckdb(server, samples, query, reference):
    wanted = samples.execute(reference).fetchall()
    assert wanted
    assert unordered(ask(server, **query)["rows"]) == unordered(wanted)


def test_a_facet_on_a_repeated_leaf_agrees_with_duckdb(server, samples):
    selector = 'places{borough="Queens"}'
    reply = server.query(selector, facets=["grades.grade"], metrics=["count", "sum(grades.score)"])
    wanted = samples.execute(
        f"SELECT g.grade, count(DISTINCT restaurant_id), sum(g.score) FROM {GRADES} "
        "WHERE borough = 'Queens' GROUP BY 1"
    )
    assert unordered(reply["facets"]["grades.grade"]["rows"]) == unordered(wanted.fetchall())


def as_loaded(value):
    """Without nulls and empty arrays, with texts trimmed and every number a float."""
    if isinstance(value, dict):
        return {k: as_loaded(v) for k, v in value.items() if v is not None and v != []}
    if isinstance(value, list):
        return [as_loaded(item) for item in value]
    return value.strip() if isinstance(value, str) else float(value)


@pytest.mark.parametrize(
    ("table", "name"),
    [("places", "nyc_restaurants.jsonl"), ("products", "shopify_products_madeup.jsonl")],
)
def test_the_samples_come_back_whole(server, samples, shared_data, table, name):
    def texts(found):
        return sorted(json.dumps(as_loaded(record), sort_keys=True) for record in found)

    with (shared_data / name).open() as file:
        assert texts(records(server, table)) == texts(map(json.loads, file))
