"""Selector tables through the HBase ports, against plain Python over the loaded records."""

import json
import random
import statistics
import struct
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import happybase
import pytest

import harness

MIB = 1 << 20
TYPES = {"id": "integer", "day": "date", "size": "integer", "new": "boolean", "seen": "timestamp"}
MEASURES = {"price": "decimal(2)", "units": "integer", "weight": "double"}
ATTRIBUTES = [*TYPES, "brand", "a=b", "tags"]
BRANDS = ["Dell", "Dell Inc", "HP", "a=b", 'say "hi"', "null", "", "東京", "x/y", None]
DAYS = ["2025-11-09", "2025-11-10", "2025-11-11"]


def spell(value):
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return str(value)


def values_of(record, column):
    value = record.get(column)
    return value if isinstance(value, list) else [] if value is None else [value]


def load(cli, table, records, *options):
    lines = "".join(json.dumps(record, default=float) + "\n" for record in records)
    cli.run("load", table, "-", *options, stdin=lines)


def random_record(rng, number, day):
    def sometimes(value):
        return value if rng.random() < 0.8 else None

    return {
        "id": number,
        "day": day,
        "brand": rng.choice(BRANDS),
        "size": sometimes(rng.randint(-12, 120)),
        "new": sometimes(rng.random() < 0.5),
        "seen": f"2025-01-0{rng.randint(1, 2)}T0{rng.randint(0, 3)}:30:00Z",
        "a=b": rng.choice(["c", "c=d"]),
        "tags": rng.sample([f"t{n}" for n in range(70)] + ["a|b"], rng.randint(0, 3)) or None,
        "price": sometimes(Decimal(rng.randint(-500, 99999)).scaleb(-2)),
        "units": rng.randint(-3, 9),
        "weight": sometimes(rng.randint(-40, 40) + 0.25),
    }


@contextmanager
def connected(server):
    timeout_ms = harness.TIMEOUT_S * 1000
    with closing(happybase.Connection("127.0.0.1", server.hbase_port, timeout_ms)) as connection:
        yield connection


def load_shop(cli, seed, *layout):
    """A table whose segments also hold replaced records and a replaced partition."""
    rng = random.Random(seed)
    live = {}

    def publish(records, *options):
        load(cli, "shop", records, *options)
        live.update({(record["day"], record["id"]): record for record in records})

    def some(day, count, **fixed):
        return [random_record(rng, n, day) | fixed for n in rng.sample(range(-50, 450), count)]

    doomed = some(DAYS[0], 5, brand="Replaced", size=999)
    first = {r["id"]: r for r in some(DAYS[0], 300) + doomed}
    options = [f"--type={name}={kind}" for name, kind in (TYPES | MEASURES).items()]
    options += [f"--role={name}=attribute" for name in TYPES]
    options += [f"--role={name}=measure" for name in MEASURES]
    publish(
        [*first.values(), *some(DAYS[1], 200, brand="Reloaded"), *some(DAYS[2], 300)],
        *options, "--key=id", "--partition-by=day", "--cluster-by=brand", *layout,
    )  # fmt: skip
    live = {key: record for key, record in live.items() if key[0] != DAYS[1]}
    publish(some(DAYS[1], 150))
    publish([random_record(rng, r["id"], r["day"]) for r in doomed], "--append")
    publish(some(DAYS[0], 100) + some(DAYS[2], 100), "--append")
    return list(live.values())


@contextmanager
def visit_shop(server, live, idl1, idl2):
    with (
        connected(server) as happy,
        harness.thrift_client(idl1, server.hbase_port) as thrift1,
        harness.thrift_client(idl2, server.hbase2_port) as thrift2,
    ):
        yield SimpleNamespace(
            live=live,
            description=server.cli.json("describe", "shop"),
            happy=happy,
            pairs=happy.table("shop"),
            records=happy.table("shop.records"),
            thrift1=thrift1,
            thrift2=thrift2,
            types=idl2.ttypes,
        )


@pytest.fixture(scope="module", params=[1, 3], ids=["1-shard", "3-shards"])
def shop(request, tmp_path_factory, seed, idl1, idl2):
    data = tmp_path_factory.mktemp("shop") / "data"
    live = load_shop(harness.Cli("--data", data), seed, "--shards", request.param)
    with harness.Server(data) as server, visit_shop(server, live, idl1, idl2) as visit:
        yield visit


def by_pair(records):
    pairs = defaultdict(list)
    for record in records:
        for column in ATTRIBUTES:
            for value in values_of(record, column):
                pairs[f"{column}={spell(value)}".encode()].append(record)
    return dict(sorted(pairs.items()))


def usual_stats(records):
    stats = {b"stats:count": len(records)}
    for measure in MEASURES:
        if values := [value for record in records for value in values_of(record, measure)]:
            stats[f"stats:sum({measure})".encode()] = sum(values)
    return stats


def numbers(row):
    return {column: Decimal(value.decode()) for column, value in row.items()}


def record_rows(records):
    rows = {
        f"{record['day']}/{record['id']}".encode(): {
            f"d:{column}".encode(): spell(value).encode()
            for column, value in record.items()
            if value is not None
        }
        for record in records
    }
    return sorted(rows.items())


def decode_measure(row, field):
    if row[field["missing_byte"]] & field["missing_mask"]:
        return None
    code = {"int64": ">q", "float64": ">d"}[field["encoding"]]
    (number,) = struct.unpack(code, row[field["offset"] :][: field["bytes"]])
    return Decimal(number) / 10 ** field["scale"]


def decode_chunks(row, layout):
    """Each record of a pair row as (partition, id, measures...), read as `describe` says."""
    names = [column.removeprefix(b"index:") for column in row if column.startswith(b"index:")]
    assert set(row) == {family + name for name in names for family in (b"index:", b"data:")}
    width = layout["row_bytes"]
    found = []
    for name in names:
        ids, data = row[b"index:" + name], row[b"data:" + name]
        assert 0 < len(ids) <= MIB
        assert len(data) == len(ids) // 8 * width <= MIB
        for i, (number,) in enumerate(struct.iter_unpack(">q", ids)):
            measures = [
                decode_measure(data[i * width : (i + 1) * width], f) for f in layout["measures"]
            ]
            found.append((name.decode().rpartition("/")[0], number, *measures))
    return sorted(found)


def as_chunked(records):
    return sorted((r["day"], r["id"], *(r[measure] for measure in MEASURES)) for r in records)


def scan_as_java(shop, table, start, stop, columns=None, *, reverse=False):
    """Opens a new scan for every 20 rows, as HBase's ThriftConnection does."""
    rows = []
    while True:
        scan = shop.types.TScan(startRow=start, stopRow=stop, columns=columns, reversed=reverse)
        results = shop.thrift2.getScannerResults(table, scan, 20)
        if reverse and rows:
            assert results.pop(0).row == start
        if not results:
            return rows
        rows += [
            (r.row, {c.family + b":" + c.qualifier: c.value for c in r.columnValues})
            for r in results
        ]
        start = rows[-1][0] + (b"" if reverse else b"\0")


def random_ranges(rng, keys, count):
    """Bounds at keys, inside them and just past them."""
    for _ in range(count):
        bounds = {
            rng.choice([key, key[: rng.randint(1, len(key))], key + b"\0", key + b"\xff"])
            for key in rng.sample(keys, 2)
        }
        if len(bounds) == 2:
            yield sorted(bounds)


def refusal(call, *args, **options):
    with pytest.raises(Exception, match="DoNotRetryIOException") as caught:
        list(call(*args, **options))
    message = caught.value.message
    return message.decode() if isinstance(message, bytes) else message


def test_each_table_has_two_views(shop):
    assert shop.happy.tables() == [b"shop", b"shop.records"]
    assert set(shop.pairs.families()) == {b"data", b"index", b"stats"}
    assert set(shop.records.families()) == {b"d"}


def test_a_filtered_sum_takes_one_call(shop):
    prices = [
        r["price"]
        for r in shop.live
        if r["brand"] in ("Dell", "HP") and r["units"] > 2 and r["price"] is not None
    ]
    row = shop.pairs.row(b'{brand=["Dell","HP"], units>2}', [b"stats:sum(price)"])
    assert row == {b"stats:sum(price)": str(sum(prices)).encode()}


def test_any_metric_is_a_column(shop):
    units = [r["units"] for r in shop.live if r["brand"] == "HP"]
    expected = {
        b"stats:COUNT": len(units),
        b"stats:min( units )": min(units),
        b"stats:quantile(units,0.5)": statistics.median(units),
        b'stats:count_distinct("a=b")': 2,
    }
    for key in (b"brand=HP", b"{brand=HP}"):
        assert numbers(shop.pairs.row(key, list(expected))) == expected


def test_a_selector_shows_its_stats_and_on_request_its_records(shop):
    chosen = [r for r in shop.live if r["size"] is None and r["day"] > DAYS[0]]
    key = f'{{size=null, day>"{DAYS[0]}"}}'.encode()
    assert numbers(shop.pairs.row(key)) == usual_stats(chosen)
    assert list(shop.pairs.scan(row_prefix=key)) == [(key, shop.pairs.row(key))]
    row = shop.pairs.row(key, [b"index", b"data"])
    assert decode_chunks(row, shop.description["data_layout"]) == as_chunked(chosen)


def test_every_pair_is_listed_with_its_records(shop):
    layout = shop.description["data_layout"]
    scanned = list(shop.pairs.scan(batch_size=97))
    assert [(key, decode_chunks(row, layout)) for key, row in scanned] == [
        (key, as_chunked(records)) for key, records in by_pair(shop.live).items()
    ]
    assert shop.pairs.rows([key for key, _ in scanned]) == scanned


def test_pairs_scan_by_any_range_in_either_direction(shop, seed):
    expected = [(key, usual_stats(records)) for key, records in by_pair(shop.live).items()]
    rng = random.Random(seed)

    def scan(**options):
        rows = shop.pairs.scan(columns=[b"stats"], batch_size=rng.choice([7, 50, 999]), **options)
        return [(key, numbers(row)) for key, row in rows]

    assert scan() == expected
    assert scan(reverse=True) == expected[::-1]
    assert scan(row_prefix=b"size=1") == [e for e in expected if e[0].startswith(b"size=1")]
    assert scan(row_prefix=b"z", reverse=True) == []
    for low, high in random_ranges(rng, [key for key, _ in expected], 15):
        assert scan(row_start=low, row_stop=high) == [e for e in expected if low <= e[0] < high]
        assert scan(row_start=high, row_stop=low, reverse=True) == [
            e for e in reversed(expected) if low < e[0] <= high
        ]


@pytest.mark.parametrize(
    ("written", "listed"),
    [
        (b"size=+07.0", b"size=7"),
        (b"new=YES", b"new=true"),
        (b"BRAND=Dell", b"brand=Dell"),
        (b'"a=b"=c=d', b"a=b=c=d"),
        (b"seen=2025-01-01 02:30+01:00", b"seen=2025-01-01T01:30:00Z"),
    ],
)
def test_values_are_read_by_their_type(shop, written, listed):
    expected = usual_stats(by_pair(shop.live)[listed])
    ((key, row),) = shop.pairs.rows([written], [b"stats"])
    assert (key, numbers(row)) == (written, expected)


@pytest.mark.parametrize(
    "key", [b"brand=Nobody", b"brand=Replaced", b"brand=Reloaded", b"size=999"]
)
def test_a_pair_without_records_has_only_counts(shop, key):
    assert shop.pairs.row(key) == {}
    assert not shop.thrift2.exists(b"shop", shop.types.TGet(row=key))
    assert shop.pairs.row(key, [b"stats"]) == {b"stats:count": b"0"}
    assert list(shop.pairs.scan(row_prefix=key, columns=[b"stats"])) == []


def test_chunks_can_be_chosen_and_batched(shop):
    whole = shop.pairs.row(b"brand=HP")
    for column, value in whole.items():
        assert shop.pairs.row(b"brand=HP", [column, b"index:none"]) == {column: value}
    parts = list(shop.pairs.scan(row_prefix=b"brand=HP", scan_batching=1, batch_size=1))
    assert parts == [(b"brand=HP", {column: whole[column]}) for column in sorted(whole)]
    day = DAYS[1].encode()
    ((_, row),) = shop.pairs.scan(row_prefix=b"brand=HP", filter=b"ColumnPrefixFilter('%s')" % day)
    assert row == {column: value for column, value in whole.items() if day in column}


@pytest.mark.parametrize("groups", [["brand"], ["new", "size"], ["tags", "day"]], ids="+".join)
def test_groups_reach_every_kind_of_client(shop, groups):
    prefix = f"{{units>=0}} by ({', '.join(groups)})".encode()
    members = defaultdict(list)
    for record in (r for r in shop.live if r["units"] >= 0):
        for value in values_of(record, groups[0]) or [None]:
            key = [value, *(record[column] for column in groups[1:])]
            members[prefix + spell(key).encode()].append(record)

    rows = list(shop.pairs.scan(row_prefix=prefix, batch_size=9))
    assert [(key, numbers(row)) for key, row in rows] == [
        (key, usual_stats(records)) for key, records in sorted(members.items())
    ]
    assert list(shop.pairs.scan(row_prefix=prefix, reverse=True)) == rows[::-1]
    assert shop.pairs.rows([key for key, _ in rows[:5]]) == rows[:5]
    assert list(shop.pairs.scan(filter=b"PrefixFilter('%s')" % prefix, batch_size=9)) == rows
    after = prefix[:-1] + b"*"
    assert scan_as_java(shop, b"shop", prefix, after) == rows
    assert scan_as_java(shop, b"shop", after, prefix, reverse=True) == rows[::-1]
    counts = [shop.types.TColumn(b"stats", b"count")]
    assert scan_as_java(shop, b"shop", prefix, None, counts) == [
        (key, {b"stats:count": row[b"stats:count"]}) for key, row in rows
    ]
    scanner = shop.thrift1.scannerOpenWithPrefix(b"shop", prefix, [], {})
    assert [r.row for r in shop.thrift1.scannerGetList(scanner, 9999)] == sorted(members)
    shop.thrift1.scannerClose(scanner)


def test_groups_may_be_periods(shop):
    rows = shop.pairs.scan(row_prefix=b'{} by (week("day"))', columns=[b"stats:count"])
    n_first = sum(record["day"] == DAYS[0] for record in shop.live)
    assert [(key, int(row[b"stats:count"])) for key, row in rows] == [
        (b'{} by (week("day"))["2025-11-03"]', n_first),
        (b'{} by (week("day"))["2025-11-10"]', len(shop.live) - n_first),
    ]


@pytest.mark.parametrize(
    ("key", "column", "advice"),
    [
        (b"brnd=HP", b"index", '"brand"'),
        (b"size=big", b"data", "write a number"),
        (b"Dell", b"index", "color=red"),
        (b"shop{brand=HP}", b"stats", "without the table's name"),
        (b"brand=\xe9", b"index", "UTF-8"),
        (b"brand=HP\0", b"stats", "UTF-8"),
        (b"{brand=HP", b"stats", "ends too soon"),
        (b"{brnd=HP}", b"stats", '"brand"'),
        (b"{} by (brand)", b"stats", "as the prefix"),
        (b'{} by (brand, size)["HP"]', b"stats", "a value for each"),
        (b"{} by (brand)['HP']", b"stats", "JSON array"),
        (b'{} by (size)["big"]', b"stats", "write a number"),
        (b"brand=Nobody", b"stats:sum(prise)", '"price"'),
        (b"{}", b"stats:mean(price)", '"avg"'),
        (b"{}", b"stats:count\0", "write a metric"),
    ],
)
def test_a_bad_get_says_what_to_do(shop, key, column, advice):
    assert advice in refusal(shop.pairs.row, key, [column])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("prefix", "column", "advice"),
    [
        (b"{size>} by (brand)", b"stats", "expected a value"),
        (b"{} by (brnd)", b"stats", '"brand"'),
        (b"{} by brand", b"stats", "by (color, size)"),
        (b"{} by (brand) limit 3", b"stats", "nothing after )"),
        (b"{} by (brand)", b"index", "family stats"),
        (b"{} by (brand)", b"stats:sum(brand)", "needs a number"),
        (b"brand=", b"stats:sum(prise)", '"price"'),
        (b"nothing", b"stats:sum(prise)", '"price"'),
        (b"shop{brand=HP} by (size)", b"stats", "without the table's name"),
        (b" {} by (size)", b"stats", "a row key here is"),
        (b"by (size)", b"stats", "a row key here is"),
        (b"price>5", b"stats", "a row key here is"),
        (b"brnd=", b"stats", '"brand"'),
        (b"BRAND=HP", b"stats", "begin the prefix with brand="),
        (b"price=", b"stats", "only attributes"),
        (b'{} by (brand,size)["HP", 1', b"stats", "without spaces"),
        (b'{} by (brand)["\\u6771', b"stats", "escapes"),
    ],
)
def test_a_bad_scan_says_what_to_do(shop, prefix, column, advice, reverse):
    assert advice in refusal(shop.pairs.scan, row_prefix=prefix, columns=[column], reverse=reverse)
    named = b"PrefixFilter('%s')" % prefix
    assert advice in refusal(shop.pairs.scan, filter=named, columns=[column], reverse=reverse)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_filter_may_name_the_selector(shop, reverse):
    def scan(text):
        return list(shop.pairs.scan(filter=text, reverse=reverse, batch_size=2))

    rows = list(shop.pairs.scan(row_prefix=b"{} by (brand)", reverse=reverse))
    assert len(rows) == len(BRANDS)
    assert scan(b"PrefixFilter('{} by (brand)')") == rows
    assert scan(b"WHILE PrefixFilter('{} by (brand)')") == rows
    assert scan(b"RowFilter(=, 'binaryprefix:{} by (brand)') AND PageFilter(3)") == rows[:3]
    assert scan(b"""PrefixFilter('{} by (brand)["D') OR PrefixFilter('{} by (brand)["H')""") == [
        (key, row) for key, row in rows if b'["Dell' in key or b'["HP' in key
    ]
    assert scan(b"RowFilter(=, 'binary:{size=1}')") == shop.pairs.rows([b"{size=1}"])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"filter": b"PrefixFilter('{size=1}') OR PrefixFilter('{size=2}')"}, "one selector"),
        ({"filter": b"PrefixFilter('{}') OR PrefixFilter('{} by (size)')"}, "one selector"),
        ({"filter": b"PrefixFilter('size=') OR PrefixFilter('{size=2}')"}, "one selector"),
        ({"filter": b"PrefixFilter('{}') OR RowFilter(=, 'substring:HP')"}, "one selector"),
        ({"filter": b"PrefixFilter('{size=2}')", "row_start": b"{size=1}"}, "one selector"),
        ({"row_start": b"{size=1}", "row_stop": b"{size=3}"}, "one selector"),
        ({"row_start": b"{size=3}", "row_stop": b"{size=1}", "reverse": True}, "one selector"),
        ({"row_start": b"{} by (size)", "reverse": True}, "the stop row"),
        ({"row_prefix": b"{size=1}", "reverse": True}, "only row"),
    ],
)
def test_a_scan_that_would_miss_rows_is_refused(shop, options, advice):
    assert advice in refusal(shop.pairs.scan, **options)


def test_a_get_takes_a_group_in_any_spelling(shop):
    members = defaultdict(list)
    for record in shop.live:
        members[record["brand"], record["new"], record["units"]].append(record)
    expected = [
        (b"{} by (brand, new, units)" + json.dumps([brand, new, float(units)]).encode(), records)
        for (brand, new, units), records in members.items()
    ]
    rows = shop.pairs.rows([key for key, _ in expected])
    assert [(key, numbers(row)) for key, row in rows] == [
        (key, usual_stats(records)) for key, records in expected
    ]
    assert shop.pairs.row(b'{} by (brand, size)["Nobody", 1.5]') == {}


def test_records_scan_by_any_range_in_either_direction(shop, seed):
    expected = record_rows(shop.live)
    rng = random.Random(seed)

    def scan(**options):
        return list(shop.records.scan(batch_size=rng.choice([7, 24, 999]), **options))

    assert scan() == expected
    assert scan(reverse=True) == expected[::-1]
    for low, high in random_ranges(rng, [key for key, _ in expected], 10):
        assert scan(row_start=low, row_stop=high) == [e for e in expected if low <= e[0] < high]
        assert scan(row_start=high, row_stop=low, reverse=True) == [
            e for e in reversed(expected) if low < e[0] <= high
        ]
    assert scan_as_java(shop, b"shop.records", None, None) == expected
    assert scan_as_java(shop, b"shop.records", None, None, reverse=True) == expected[::-1]


def test_records_take_columns_filters_and_batches(shop):
    expected = record_rows(shop.live)
    assert list(shop.records.scan(columns=[b"d:size", b"d:absent"])) == [
        (key, {b"d:size": row[b"d:size"]}) for key, row in expected if b"d:size" in row
    ]
    only_hp = b"SingleColumnValueFilter('d', 'brand', =, 'binary:HP', true, true)"
    assert list(shop.records.scan(filter=only_hp, batch_size=5)) == [
        (key, row) for key, row in expected if row.get(b"d:brand") == b"HP"
    ]
    prefix = f"{DAYS[2]}/3".encode()
    within = [(key, row) for key, row in expected if key.startswith(prefix)]
    for reverse in (False, True):
        rows = shop.records.scan(filter=b"PrefixFilter('%s')" % prefix, reverse=reverse)
        assert list(rows) == (within[::-1] if reverse else within)
    joined = defaultdict(dict)
    for key, part in shop.records.scan(scan_batching=4, batch_size=11):
        assert not part.keys() & joined[key].keys()
        joined[key] |= part
    assert list(joined.items()) == expected


def test_a_get_without_the_partition_finds_the_newest(shop):
    expected = record_rows(shop.live)
    assert shop.records.rows([key for key, _ in expected]) == expected
    newest = {key.partition(b"/")[2]: row for key, row in expected}
    assert dict(shop.records.rows([b"%d" % n for n in range(-60, 460)])) == newest
    misses = [b"x", b"1.5", b"2020-01-01/1", b"soon/1", b"a/b/c", b"\xff", b"/"]
    assert shop.records.rows(misses) == []


def test_cells_have_the_time_of_their_version(shop):
    published = datetime.fromisoformat(shop.description["time"])
    ms = (published - datetime.fromtimestamp(0, UTC)) // timedelta(milliseconds=1)
    key = record_rows(shop.live)[0][0]
    for table, row in ((shop.pairs, b"brand=HP"), (shop.pairs, b"{}"), (shop.records, key)):
        assert {time for _, time in table.row(row, include_timestamp=True).values()} == {ms}
        assert table.row(row, timestamp=ms) == {}


def test_pairs_refuse_writes(shop):
    assert "shop.records" in refusal(shop.pairs.put, b"brand=HP", {b"stats:count": b"1"})


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        (["--key=k"], ["/", "50%", "a/b", "a%2Fb"]),
        (["--key=k,n"], ["%2F/0", "50%25/1", "a%2Fb/2", "a%252Fb/3"]),
        (["--key=k", "--partition-by=p"], ["x/%2F", "x%2Fy/50%25", "%25/a%2Fb", "x-y/a%252Fb"]),
    ],
)
def test_odd_keys_have_one_spelling(server, happy, options, keys):
    texts = zip(["/", "50%", "a/b", "a%2Fb"], ["x", "x/y", "%", "x-y"], strict=True)
    records = [{"k": k, "p": p, "n": n, "all": "yes"} for n, (k, p) in enumerate(texts)]
    load(server.cli, "t", records, "--role=n=attribute", *options)
    table = happy.table("t.records")
    expected = sorted((key.encode(), {b"d:n": b"%d" % n}) for n, key in enumerate(keys))
    assert list(table.scan(columns=[b"d:n"])) == expected
    assert list(table.scan(columns=[b"d:n"], reverse=True)) == expected[::-1]
    assert table.rows([key for key, _ in expected], [b"d:n"]) == expected
    chunks = happy.table("t").row(b"all=yes").values()
    ids = [b"%d" % n for chunk in chunks for (n,) in struct.iter_unpack(">q", chunk)]
    assert sorted(row[b"d:n"] for _, row in table.rows(ids)) == [b"0", b"1", b"2", b"3"]


def test_names_that_could_be_misread_are_quoted(server, happy):
    records = [{"a": "b=c", "a=b": "d", "{x}": "e", "Sale ($)": 1.5}]
    load(server.cli, "t", records * 2)
    stats = {b"stats:count": b"2", b'stats:sum("Sale ($)")': b"3.0"}
    expected = [(key, stats) for key in (b'"a=b"=d', b'"{x}"=e', b"a=b=c")]
    assert list(happy.table("t").scan(columns=[b"stats"])) == expected
    assert happy.table("t").rows([key for key, _ in expected], [b"stats"]) == expected


def test_a_large_pair_is_cut_into_chunks(cli, serve):
    count = 140_000
    lines = "".join(f"{n},{'ab'[n % 50 == 0]},{n % 1000}.5\n" for n in range(count))
    cli.run("load", "t", "-", "--key=id", "--shards=1", stdin="id,kind,amount\n" + lines)
    server = serve()
    with connected(server) as happy:
        row = happy.table("t").row(b"kind=a")
        keys = [k for k, _ in happy.table("t.records").scan(row_prefix=b"13", columns=[b"d:id"])]
    assert len(row) == 4
    assert decode_chunks(row, server.cli.json("describe", "t")["data_layout"]) == [
        ("", n, n % 1000 + 0.5) for n in range(count) if n % 50
    ]
    assert keys == sorted(b"%d" % n for n in range(count) if str(n).startswith("13"))


def test_added_and_widened_columns_read_in_the_newest_type(server, happy):
    load(
        server.cli,
        "t",
        [{"id": 1, "c": "x", "n": 7, "v": -(2**40)}],
        "--key=id",
        "--role=n=attribute",
    )
    load(server.cli, "t", [{"id": 2, "c": "x", "n": 0.5, "v": 0.25, "w": 1.5}], "--append")
    layout = server.cli.json("describe", "t")["data_layout"]
    assert decode_chunks(happy.table("t").row(b"c=x"), layout) == [
        ("", 1, -(2**40), None),
        ("", 2, 0.25, 1.5),
    ]
    assert [key for key, _ in happy.table("t").scan(row_prefix=b"n=")] == [b"n=0.5", b"n=7.0"]
    text = server.cli.run("describe", "t").stdout
    assert "bytes 8-15: w, int64 with scale 1; missing if byte 16 has bit 0x02" in text


@pytest.mark.parametrize(
    ("view", "prefix", "column"),
    [
        ("t.records", None, b"d:era"),
        ("t", b"id=", b"stats:min(era)"),
        ("t", b"{} by (id)", b"stats:min(era)"),
    ],
)
def test_a_scan_keeps_to_one_version(server, happy, view, prefix, column):
    def publish(era):
        load(server.cli, "t", [{"id": n, "era": era} for n in range(500)], "--key=id")

    def scan():
        rows = happy.table(view).scan(row_prefix=prefix, columns=[column], batch_size=10)
        return (row[column] for _, row in rows)

    publish("old")
    begun = scan()
    first = next(begun)
    for n in range(10):  # more versions than the table keeps
        publish(f"new{n}")
    assert [first, *begun] == [b"old"] * 500
    assert list(scan()) == [b"new9"] * 500


def test_queries_keep_to_the_memory_limit(cli, serve):
    notes = [{"id": n, "note": "x" * (300_000 if n % 1000 == 0 else 1)} for n in range(30_000)]
    load(cli, "t", [note | dict.fromkeys("abcd", 0.5) for note in notes], "--key=id")
    with connected(serve("--query-memory", "1MiB")) as happy:
        assert "--query-memory" in refusal(happy.table("t").scan, row_prefix=b"{} by (id)")
        assert "--query-memory" in refusal(happy.table("t").row, b"note=x")
        assert happy.table("t").row(b"note=x", [b"index"])
        rows = happy.table("t.records").scan(columns=[b"d:note"])
        assert [(key, len(row[b"d:note"])) for key, row in rows] == sorted(
            (b"%d" % note["id"], len(note["note"])) for note in notes
        )


def test_records_without_a_key_go_by_their_numbers(server, happy):
    load(server.cli, "t", [{"name": f"n{n}", "all": "yes"} for n in range(40)])
    rows = list(happy.table("t.records").scan(columns=[b"d:name"]))
    assert [row[b"d:name"] for _, row in rows] == [b"n%d" % n for n in range(40)]
    row = happy.table("t").row(b"all=yes")
    assert all(column.startswith(b"index:") for column in row)
    ids = sorted(b"%d" % n for chunk in row.values() for (n,) in struct.iter_unpack(">q", chunk))
    assert happy.table("t.records").rows(ids, [b"d:name"]) == rows


def test_a_time_as_a_key_is_one_instant(server, happy):
    times = ["2025-03-01T00:30:00+01:00", "2025-03-01T00:30:00.250+01:00"]
    options = ["--key=at", "--partition-by=at", "--timezone=Europe/Oslo", "--type=at=timestamp"]
    load(server.cli, "t", [{"at": time} for time in times], *options)
    table = happy.table("t.records")
    rows = list(table.scan())
    assert {
        datetime.fromisoformat(key.decode().removeprefix("2025-03-01/")) for key, _ in rows
    } == {datetime.fromisoformat(time) for time in times}
    assert table.rows([key for key, _ in rows]) == rows
    assert table.row(b"2025-02-28T23:30:00Z") == {b"d:at": times[0].encode()}
    assert table.row(b"2025-03-01") == {}
    pairs = happy.table("t").scan(columns=[b"stats"])
    assert list(pairs) == [(b"at=" + row[b"d:at"], {b"stats:count": b"1"}) for _, row in rows]


def test_a_dropped_table_takes_its_groups_with_it(server, happy):
    for amount in (b"1.5", b"2.5"):
        load(server.cli, "t", [{"c": f"c{n}", "x": float(amount)} for n in range(30)])
        rows = happy.table("t").scan(row_prefix=b"{} by (c)", columns=[b"stats:sum(x)"])
        assert [row for _, row in rows] == [{b"stats:sum(x)": amount}] * 30
        server.cli.run("drop", "t")
        assert happy.tables() == []
