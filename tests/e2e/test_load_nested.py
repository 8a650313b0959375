"""Loading nested JSON: what is inferred and declared, what later loads may do, and the refusals."""

import csv
import json

import pytest

import harness


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with harness.Server(tmp_path_factory.mktemp("load-nested") / "data") as started:
        yield started


@pytest.fixture
def cli(server):
    """Each test has table t to itself."""
    yield server.cli
    server.cli.run("drop", "t", code=None)


@pytest.fixture
def load(cli):
    """load(*lines, options=()) appends them to table t, and returns the JSON report."""

    def load_lines(*lines, options=()):
        return cli.json("load", "t", "-", "--append", *options, stdin="\n".join(lines))

    return load_lines


@pytest.fixture
def refusal(cli):
    """As load, for one that must fail. Returns its message."""

    def refuse(*lines, options=()):
        return cli.run(
            "load", "t", "-", "--append", *options, stdin="\n".join(lines), code=1
        ).stderr

    return refuse


@pytest.fixture
def declare(write):
    """declare("a group repeated", "a.b text required") gives the options for that schema."""

    def options(*fields):
        columns = [dict(zip(("name", "type", "mode"), f.split(), strict=True)) for f in fields]
        return "--schema", write("schema.json", json.dumps({"columns": columns}))

    return options


def records(cli):
    """As compact JSON, sorted, without what is missing."""
    reply = cli.json("records", "t")
    found = [zip(reply["columns"], row, strict=True) for row in reply["rows"]]
    kept = [{name: cell for name, cell in record if cell is not None} for record in found]
    return sorted(json.dumps(record, separators=(",", ":")) for record in kept)


def fields(cli):
    listed = cli.run("describe", "t", "--format", "csv").stdout.splitlines()[1:]
    return [" ".join(filter(None, row)) for row in csv.reader(listed)]


def nest(depth, opening='{"a":', closing="}"):
    return opening * depth + "1" + closing * depth


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (['{"a":{"b":1}}', '{"a":[{"b":2},{}]}'], ['{"a":[{"b":1}]}', '{"a":[{"b":2},{}]}']),
        (['{"a":{"b":1}}', '{"a":{"b":[2,null,3]}}'], ['{"a":{"b":[1]}}', '{"a":{"b":[2,3]}}']),
        (['{"a":null,"n":1}', '{"a":{"b":2}}'], ['{"a":{"b":2}}', '{"n":1}']),
        (['{"a":[],"n":1}', '{"a":{"b":2}}'], ['{"a":[{"b":2}]}', '{"n":1}']),
        (['{"a":[],"n":1}', '{"a":[[1],[],null]}'], ['{"a":[[1],[]]}', '{"n":1}']),
        (['{"a":[{"b":null}]}', '{"a":[{"b":{"c":1}}]}'], ['{"a":[{"b":{"c":1}}]}', '{"a":[{}]}']),
        (
            ['{"a":[{"b":1},{}]}', '{"a":[{},{"c":2}]}'],
            ['{"a":[{"b":1},{}]}', '{"a":[{},{"c":2}]}'],
        ),
        (['{"a":{"b.c":1},"a.d":2}'], ['{"a":{"b.c":1},"a.d":2}']),
        (['{"a":{"b":1}}', '{"a.b":null,"n":1}'], ['{"a":{"b":1}}', '{"n":1}']),
        (['{"a":[{"element":1}]}'], ['{"a":[{"element":1}]}']),
        (['{"a":[{"b":"NA"},{"b":4},{"b":""}]}'], ['{"a":[{},{"b":4},{}]}']),
        ([nest(32)], [nest(32)]),
    ],
)
@pytest.mark.parametrize("is_one_load", [True, False])
def test_shapes_that_load(cli, load, lines, wanted, is_one_load):
    for batch in [lines] if is_one_load else [[line] for line in lines]:
        load(*batch, options=["--force"])
    assert records(cli) == wanted


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ('{"a":1}', '{"a":{"b":2}}', '"a" holds objects here, but values'),
        ('{"a":{"b":1}}', '{"a":[7]}', '"a" holds values here, but objects'),
        ('{"a":[{"b":1}]}', '{"a":[{"b":1},2]}', '"a" holds values here, but objects'),
        ('{"a":[[1]]}', '{"a":[{"element":1}]}', "holds objects here, but arrays in arrays"),
        ('{"a":[1]}', '{"a":[[1]]}', '"a" holds arrays in arrays here, but values'),
        ('{"a":{"b":1}}', '{"a.b":2}', '"a.b" is the name of two fields'),
        ('{"a.b":2}', '{"a":{"b":1}}', '"a.b" is the name of two fields'),
        ('{"a":[{"b":1}]}', '{"a":[{"b":1},{"b":2,"b":3}]}', '"a.b" is given twice'),
        ('{"a":{"b":1}}', '{"a":{"b":1},"a":{"c":1}}', '"a" is given twice'),
        ('{"a":{"b":1}}', '{"a":{" ":1}}', 'the name " " in "a" is not'),
        ('{"n":1}', nest(33), "more than 32 fields deep"),
        ('{"n":1}', '{"a":' + nest(9999, "[", "]") + "}", "more than 32 fields deep"),
        ('{"n":1}', nest(3, '{"' + "k" * 400 + '":'), "is not 1 to 222 bytes"),
    ],
    ids=lambda text: text[:30],
)
def test_shapes_that_are_rejected(cli, load, refusal, good, bad, words):
    message = refusal(good, good, bad)
    assert "line 3: " in message
    assert words in message
    load(good)
    assert words in refusal(good, bad)
    assert load(bad, good, options=["--max-rejects", 1])["rejected"] == 1
    assert records(cli) == [good, good]


def test_a_record_has_a_limited_number_of_levels(refusal):
    assert "more than 524288 items" in refusal('{"n":1,"a":[' + "{}," * 524288 + "{}]}")
    sparse = json.dumps({"a": [{f"k{n}": 1} for n in range(3000)]})
    assert 'no keys in "a" are really values' in refusal(sparse)


def test_options_name_leaves_by_their_paths(cli, load, refusal):
    line = '{"o":{"id":1,"day":"2025-01-02","n":"7"},"i":[{"t":"x|y","p":{"k":1}},{"p":"k:2;k:3"}]}'
    assert "name one of o.id, o.day, o.n" in refusal(line, options=["--type", "o=text"])
    assert "multi-valued" in refusal(line, options=["--key", "i.t"])
    layout = ["--key", "o.id", "--partition-by", "o.day", "--cluster-by", "o.n"]
    reading = ["--type", "o.n=integer", "--role", "o.n=measure", "--multi", "i.t", "--pairs", "i.p"]
    load(line, options=layout + reading)
    assert fields(cli) == [
        "o group optional",
        "o.id integer attribute key optional",
        "o.day date attribute partition optional",
        "o.n integer measure cluster optional",
        "i group repeated",
        "i.t text attribute multi repeated",
        "i.k integer attribute multi repeated",
    ]
    assert records(cli) == [
        '{"o":{"id":1,"day":"2025-01-02","n":7},"i":[{"t":["x","y"],"k":[1]},{"k":[2,3]}]}'
    ]


def test_later_loads_follow_renames_and_drops(cli, load):
    load('{"a":[{"b":1,"c":2,"p":{"k":3}}]}', options=["--pairs", "a.p"])
    for change in (("--rename", "a=z"), ("--rename", "z.b=y"), ("--drop", "z.c")):
        cli.run("alter", "t", *change)
    load('{"a":[{"b":1,"c":2,"p":{"k":3}}]}', options=["--load-id", "again"])
    load('{"z":[{"y":1,"c":2,"p":{"k":3}}]}')
    assert records(cli) == ['{"z":[{"y":1,"k":3}]}'] * 3


def test_later_loads_match_groups_in_any_case(cli, load):
    load('{"Item":{"Sku":"a"}}')
    load('{"item":{"SKU":"b","Sku":"c","n":1}}')
    assert records(cli) == ['{"Item":{"Sku":"a"}}', '{"Item":{"Sku":"c","SKU":"b","n":1}}']


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ('{"i":[]}', '"n" is required, but is missing'),
        ('{"n":"NA"}', '"n" is required, but is missing'),
        ('{"n":1,"i":[{"g":{"s":"x"}},{}]}', '"i.g" is required, but is missing'),
        ('{"n":1,"i":[{"g":{"s":null}}]}', '"i.g.s" is required, but is missing'),
        ('{"n":[1,2]}', '"n" is given more than once, but is required'),
        ('{"n":1,"i":{"g":[{"s":"x"},{"s":"y"}]}}', '"i.g" is given more than once'),
    ],
)
def test_required_fields_stay_required(load, refusal, declare, bad, words):
    schema = declare(
        "n integer required", "i group repeated", "i.g group required", "i.g.s text required"
    )
    assert f"line 1: {words}" in refusal(bad, options=schema)
    load('{"n":1}', options=schema)
    assert f"line 2: {words}" in refusal('{"n":2,"i":{"g":{"s":""}}}', bad)


def test_modes_can_only_be_relaxed(cli, load, refusal, declare):
    schema = declare("a group required", "a.b integer optional")
    assert "more than once, but is optional" in refusal('{"a":{"b":[1,2]}}', options=schema)
    load('{"a":{}}', options=schema)
    for fields_declared, words in [
        (("a group required", "a.b integer required"), "cannot become required"),
        (("a group required", "a.c integer required"), "records lack"),
        (("a text optional",), "nests"),
    ]:
        assert words in refusal('{"a":{"b":1,"c":1}}', options=declare(*fields_declared))
    load('{"a":[{"b":1},{}]}', options=declare("a group repeated"))
    assert records(cli) == ['{"a":[{"b":1},{}]}', '{"a":[{}]}']


def test_a_dry_runs_schema_can_be_fed_back(cli, load, write):
    line = '{"a":{"m":[[{"x":1}]],"g":{"y":2},"g.z":3,"e":{}},"a.top":4,"tags":["t"]}'
    printed = cli.run("load", "t", "-", "--dry-run", stdin=line).stdout
    schema = ("--schema", write("schema.json", printed))
    assert cli.run("load", "t", "-", "--dry-run", *schema, stdin=line).stdout == printed
    assert not load(line, options=schema)["unchanged"]
    assert load(line, options=schema)["unchanged"]
    assert records(cli) == [line]


def test_only_a_nested_table_raises_the_format(data_dir):
    for line, number in (('{"n":[1]}', 1), ('{"n":2,"a":{}}', 5)):
        harness.run("load", "t", "-", "--data", data_dir, stdin=line)
        assert f"format={number}" in (data_dir / "FORMAT").read_text()
