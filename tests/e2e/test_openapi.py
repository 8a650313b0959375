"""/openapi.json against the server that it describes."""

import json
import re
from urllib.parse import urlencode

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

import harness
from cluster_rig import Cluster

SALES = """{"id": 1, "day": "2025-11-01", "tags": ["a", "b"], "price": 1.5, "paid": true}
{"id": 2, "day": "2025-11-02", "tags": [], "price": null, "paid": false}
{"id": 3, "day": "2025-11-02", "tags": ["b"], "price": 7.25, "paid": true}
"""
VIEWS = "[parameter least]\n[source s]\nselector = t{id>=$least}\nrecords = *\n[view v]\nfrom = s\n"
CONDITION = {"column": "id", "op": "!=", "values": [9, "8", None]}
FULL = {
    "selector": "t{id>0}",
    "conditions": [CONDITION],
    "scope": [{"column": "paid", "op": "=", "values": [True, False]}],
    "metrics": ["count", "avg(price)"],
    "group_by": ["day"],
    "order_by": ["-count"],
    "limit": 1,
    "offset": 0,
    "facets": [
        "paid",
        {"column": "tags", "search": "b", "order": "value", "limit": 1, "offset": 0},
        {"column": "price", "edges": [0, "5"], "missing": True},
        {"column": "price", "name": "auto", "buckets": 3},
        {"column": "day", "interval": "week"},
    ],
    "facet_limit": 1,
    "max_facets": 2,
    "records": {"columns": ["tags", "price", "paid"], "order_by": ["id"], "limit": 9, "offset": 0},
    "as_of": 1,
    "timeout_ms": 60000,
    "explain": True,
    "no_cache": True,
    "allow_stale": True,
    "no_total": True,
}
STATEMENT = {
    "sql": "SELECT id, :text FROM t WHERE id > :least",
    "parameters": {"text": "a&b", "least": 1.5},
    **{name: FULL[name] for name in ("as_of", "timeout_ms", "explain", "no_cache", "allow_stale")},
}
SETTINGS = {"cluster_by": ["id"], "retention": "1h", "expire_after": "never", "keep_versions": 3}
COLUMNS = [{"name": "id", "type": "integer"}, {"name": "a", "type": "text", "multi": True}]
WRITE = {"request_id": "r", "upsert": [{"id": 1, "a": ["x"]}], "update": [{"id": 2, "a": None}]}
# Each with the status that it gets.
CALLS = [
    ("POST", "/v1/query", FULL, 200),
    ("POST", "/v1/query", {"table": "t", "facets": "*", "selector": None, "records": {}}, 200),
    ("POST", "/v1/query", {"table": "absent"}, 404),
    ("POST", "/v1/query", {"selector": "t{"}, 400),
    ("GET", "/v1/query?table=t", None, 200),
    ("GET", "/metrics", None, 200),
    ("POST", "/v1/batch", {"queries": [FULL, {"table": "t", "as_of": "2999-01-01"}]}, 200),
    ("POST", "/v1/sql", STATEMENT, 200),
    ("POST", "/v1/sql", {"sql": "SELECT ?, ?, ?", "parameters": [None, True, "a"]}, 200),
    ("POST", "/v1/sql", {"sql": "DROP TABLE t"}, 400),
    ("GET", "/v1/sql?sql=SELECT+*+FROM+t", None, 200),
    ("POST", "/v1/batch", {"queries": [STATEMENT, {"table": "t"}]}, 200),
    ("GET", "/v1/tables", None, 200),
    ("GET", "/v1/tables/t", None, 200),
    ("GET", "/v1/tables/absent", None, 404),
    ("GET", "/v1/tables/t/history", None, 200),
    ("PUT", "/v1/tables/live", {"columns": COLUMNS, "key": ["id"], **SETTINGS}, 200),
    ("PATCH", "/v1/tables/altered", {"rename": {"a": "b"}, **SETTINGS}, 200),
    ("POST", "/v1/tables/written/records", WRITE, 200),
    ("POST", "/v1/tables/written/records", {"insert": [{}]}, 400),
    ("POST", "/v1/tables/written/compact", None, 200),
    ("POST", "/v1/delete", {"table": "written", "conditions": [CONDITION], "purge": True}, 200),
    ("GET", "/v1/query?table=written", None, 200),
    ("GET", "/v1/views", None, 200),
    ("GET", "/v1/views/v?least=2", None, 200),
    ("POST", "/v1/views/v", {"least": 1}, 200),
    ("GET", "/v1/cluster", None, 200),
    ("GET", "/healthz", None, 200),
    ("GET", "/openapi.json", None, 200),
    ("GET", "/", None, 200),
    ("GET", "/page/index.html", None, 200),
]


@pytest.fixture(scope="module")
def member(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "t.jsonl").write_text(SALES)
    (folder / "views.conf").write_text(VIEWS)
    args = ("--config", folder / "views.conf")
    with Cluster(folder, nodes=1, args=args, shards=1, replicas=1, lease="30s") as cluster:
        options = ["--key=id", "--partition-by=day", "--role=price=measure"]
        cluster["n1"].cli.run("load", "t", folder / "t.jsonl", *options)
        for table in ("altered", "written"):
            cluster["n1"].http("PUT", f"/v1/tables/{table}", {"columns": COLUMNS, "key": ["id"]})
        yield cluster["n1"]


@pytest.fixture(scope="module")
def spec(member):
    return json.loads(member.http("GET", "/openapi.json").body)


def faults(spec, schema, value):
    validator = Draft202012Validator({**schema, "components": spec["components"]})
    return [error.message for error in validator.iter_errors(value)]


def follow(spec, node):
    for name in node.get("$ref", "#").split("/")[1:]:
        spec = spec[name]
    return spec if "$ref" in node else node


def template_of(spec, url):
    path = url.partition("?")[0]
    (found,) = (t for t in spec["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", t), path))
    return found


def test_a_stock_validator_accepts_it(spec):
    OpenAPIV31SpecValidator(spec).validate()


def test_it_has_every_route_and_method_and_no_other(member, spec):
    source = (harness.ROOT / "server/http/ps-http-routes.c").read_text()
    source = source.replace("{health_path,", '{"/healthz",')
    routes = re.findall(r'^ +\{"(/[^"]*)",', source, re.MULTILINE)
    assert {re.sub("[A-Z]+", lambda m: f"{{{m[0].lower()}}}", r) for r in routes} == {
        *spec["paths"]
    }
    for template, operations in spec["paths"].items():
        allowed = member.http("DELETE", re.sub("[{}]", "", template)).headers["Allow"]
        assert set(allowed.lower().split(", ")) - {"head"} == set(operations)
    called = {(template_of(spec, url), verb.lower()) for verb, url, _, s in CALLS if s == 200}
    assert called == {(path, verb) for path, verbs in spec["paths"].items() for verb in verbs}


def test_it_has_every_field_that_the_server_reads(spec):
    source = "".join(path.read_text() for path in harness.ROOT.glob("server/json/*.c"))
    tables = re.findall(r"Field \w+\[\] = (.*?)\};", source, re.DOTALL)
    known = {frozenset(re.findall(r'\{"(\w+)"', table)) for table in tables}
    schemas = spec["components"]["schemas"]
    fields = schemas["Query"]["properties"]
    batch = spec["paths"]["/v1/batch"]["post"]["requestBody"]["content"]["application/json"]
    names = ("Query", "Condition", "Facet", "Deletion", "NewColumn", "NewTable", "Alteration")
    objects = [schemas[name] for name in (*names, "Statement")]
    objects += [fields["records"], batch["schema"]]
    assert {frozenset(schema["properties"]) for schema in objects} == known
    parameters = spec["paths"]["/v1/query"]["get"]["parameters"]
    assert {p["name"] for p in parameters if p.get("in") == "query"} == set(fields)
    assert set(FULL) == set(fields) - {"table"}
    parameters = spec["paths"]["/v1/sql"]["get"]["parameters"]
    assert {p["name"] for p in parameters if p.get("in") == "query"} == set(STATEMENT)
    assert set(STATEMENT) == set(schemas["Statement"]["properties"])


@pytest.mark.parametrize(("method", "url", "body", "status"), CALLS, ids=[c[1] for c in CALLS])
def test_calls_and_replies_fit_it(member, spec, method, url, body, status):
    operation = spec["paths"][template_of(spec, url)][method.lower()]
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        assert faults(spec, schema, body) == []
    reply = member.http(method, url, body)
    assert reply.status == status, reply.body
    response = follow(spec, operation["responses"]["200" if status == 200 else "4XX"])
    media = response["content"][reply.headers.get_content_type()]
    if "schema" in media:
        assert faults(spec, media["schema"], json.loads(reply.body)) == []
    if tag := reply.headers["ETag"]:
        assert "ETag" in response["headers"]
        assert member.http(method, url, body, {"If-None-Match": tag}).status == 304
        assert "304" in operation["responses"]


@pytest.mark.parametrize(("path", "full"), [("/v1/query", FULL), ("/v1/sql", STATEMENT)])
def test_parameters_are_read_as_it_spells_them(member, spec, path, full):
    pairs = []
    for parameter in spec["paths"][path]["get"]["parameters"]:
        name = parameter.get("name")
        if name not in full or name == "explain":
            continue
        is_repeated = isinstance(full[name], list) and "content" not in parameter
        for value in full[name] if is_repeated else [full[name]]:
            pairs.append((name, value if isinstance(value, str) else json.dumps(value)))
    got = member.http("GET", f"{path}?{urlencode(pairs)}")
    posted = member.http("POST", path, {**full, "explain": False})
    assert (got.status, got.headers["ETag"]) == (200, posted.headers["ETag"])


@pytest.mark.parametrize(
    "fields",
    [
        {"table": None},
        {"selector": "t"},
        {"by": ["id"]},
        {"limit": -1},
        {"metrics": "count"},
        {"facets": "id"},
        {"facets": [{"name": "id"}]},
        {"facets": [{"column": "price", "buckets": 1}]},
        {"conditions": [{**CONDITION, "op": "in"}]},
        {"conditions": [{**CONDITION, "values": [[1]]}]},
        {"records": {"rows": 1}},
        {"as_of": 0},
    ],
    ids=str,
)
def test_it_refuses_what_the_server_does(member, spec, fields):
    request = {"table": "t", **fields}
    assert member.http("POST", "/v1/query", request).status == 400
    assert faults(spec, {"$ref": "#/components/schemas/Query"}, request) != []


def test_its_objects_allow_no_field_that_they_do_not_name(spec):
    def objects(node):
        if isinstance(node, dict) and "properties" in node and "type" in node:
            yield node
        for child in node.values() if isinstance(node, dict) else node:
            if isinstance(child, dict | list):
                yield from objects(child)

    assert {schema.get("additionalProperties") for schema in objects(spec)} == {False}
