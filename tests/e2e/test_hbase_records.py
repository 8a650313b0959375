"""Puts and deletes on T.records, and reads through the HBase ports of a table that has had some."""

import itertools
import json
import random
import struct
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

import harness
from cluster_rig import Cluster
from hbase_checks import io_error
from test_hbase_selectors import (
    DAYS,
    as_chunked,
    connected,
    decode_chunks,
    load,
    load_shop,
    random_record,
    record_rows,
    scan_as_java,
    visit_shop,
)

NEW_DAYS = ["2025-11-08", "2025-11-12"]
REQUEST_ID = b"promsel.request_id"
table_names = (f"t{n}" for n in itertools.count())


@pytest.fixture(scope="module", params=["alone", "cluster"])
def site(request, tmp_path_factory, seed, idl1, idl2):
    """In the cluster, writes go to a node, and reads to a coordinator that has no shards."""
    folder = tmp_path_factory.mktemp("records")
    with ExitStack() as stack:
        proxy = None
        if request.param == "alone":
            live = load_shop(harness.Cli("--data", folder / "data"), seed, "--shards", 3)
            writer = reader = stack.enter_context(harness.Server(folder / "data"))
        else:
            cluster = stack.enter_context(Cluster(folder, nodes=0, shards=4, replicas=1))
            writer, (_, proxy) = cluster.add(), cluster.add_behind_proxy()
            reader = cluster.add(role="coordinator")
            cluster.settle()
            reader.wait_until_healthy()
            live = load_shop(writer.cli, seed)
        shop = stack.enter_context(visit_shop(reader, live, idl1, idl2))
        shop.writer = stack.enter_context(connected(writer))
        shop.server, shop.proxy, shop.types1 = writer, proxy, idl1.ttypes
        yield shop


def make_table(site, csv, *options):
    name = next(table_names)
    site.server.cli.run("load", name, "-", *options, stdin=csv)
    records = site.happy.table(f"{name}.records")
    return SimpleNamespace(
        name=name,
        view=records.name,
        records=records,
        pairs=site.happy.table(name),
        rows=lambda column: {k.decode(): row.get(column) for k, row in records.scan()},
    )


@pytest.fixture
def sales(site):
    csv = "day,id,city,n\n2025-11-10,1,Oslo,5\n2025-11-11,1,Rome,6\n2025-11-10,2,Bern,7\n"
    return make_table(site, csv, "--key=id", "--partition-by=day", "--role=n=measure")


def put2(site, row, cells, **options):
    columns = [site.types.TColumnValue(b"d", name, value) for name, value in cells.items()]
    return site.types.TPut(row, columns, **options)


@contextmanager
def refused(advice):
    """happybase has its own exceptions, whose messages are bytes and which lack canRetry."""
    with pytest.raises(Exception, match="IOError") as caught:
        yield
    message = caught.value.message
    message = message.decode() if isinstance(message, bytes) else message
    assert message.startswith("org.apache.hadoop.hbase.DoNotRetryIOException: ")
    assert advice in message
    assert not getattr(caught.value, "canRetry", False)


def compact(site, table):
    reply = site.server.http("POST", f"/v1/tables/{table}/compact", {})
    assert reply.status == 200, reply.body


def write_at_random(site, rng, n_batches):
    """Keeps site.live true. Few ids are used, so that most records are written again and again."""
    live = {(r["day"], r["id"]): r for r in site.live}
    for _ in range(n_batches):
        with site.writer.table("shop.records").batch() as batch:
            keys = list(itertools.product(DAYS + NEW_DAYS, range(-15, 25)))
            for key in rng.sample(keys, rng.choice([1, 10, 150])):
                record = random_record(rng, key[1], key[0])
                record["brand"] = rng.choice([record["brand"], "Fresh"])
                ((row, cells),) = record_rows([record])
                if (choice := rng.random()) < 0.2:
                    batch.delete(row)
                    live.pop(key, None)
                elif choice < 0.3 and key in live:
                    batch.delete(row, [b"d:tags", b"d:price"])
                    live[key] = live[key] | {"tags": None, "price": None}
                else:
                    batch.put(row, cells)
                    given = {name: value for name, value in record.items() if value is not None}
                    live[key] = live.get(key, record) | given
    site.live = list(live.values())


def read_everything(site, table):
    pairs, records = site.happy.table(table), site.happy.table(f"{table}.records")
    layout = site.server.cli.json("describe", table)["data_layout"]
    names = [field["name"] for field in layout["measures"]]
    layout["measures"] = [layout["measures"][names.index(n)] for n in ("price", "units", "weight")]
    keys = [f"{day}{n}".encode() for day in ("", f"{NEW_DAYS[0]}/") for n in range(-20, 30)]
    chunked = pairs.rows([b"{}", b"brand=Fresh", b"tags=t1", b"size=7"], [b"index", b"data"])
    return {
        "records": list(records.scan(batch_size=70)),
        "reversed": list(records.scan(reverse=True, columns=[b"d:tags"])),
        "java": scan_as_java(site, records.name, DAYS[2].encode() + b"/4", b""),
        "gets": records.rows(keys),
        "pairs": list(pairs.scan(columns=[b"stats"])),
        "groups": list(pairs.scan(row_prefix=b"{units>0} by (day, brand)")),
        "chunks": {key: decode_chunks(row, layout) for key, row in chunked},
    }


def test_a_written_table_reads_as_a_loaded_one(site, seed):
    rng = random.Random(seed)
    columns = site.description["columns"]
    options = [f"--{what}={c['name']}={c[what]}" for c in columns for what in ("type", "role")]
    for n_batches in (10, 4):
        write_at_random(site, rng, n_batches)
        twin = next(table_names)
        load(site.server.cli, twin, site.live, *options, "--key=id", "--partition-by=day")
        expected = read_everything(site, twin)
        assert expected["records"] == record_rows(site.live)
        assert expected["chunks"][b"{}"] == as_chunked(site.live)
        assert read_everything(site, "shop") == expected
        compact(site, "shop")
        assert read_everything(site, "shop") == expected


def test_a_get_can_be_put_back(site):
    before = list(site.records.scan(limit=200))
    gets = site.thrift2.getMultiple(b"shop.records", [site.types.TGet(key) for key, _ in before])
    site.thrift2.deleteMultiple(b"shop.records", [site.types.TDelete(key) for key, _ in before])
    assert site.records.rows([key for key, _ in before]) == []
    site.thrift2.putMultiple(
        b"shop.records", [site.types.TPut(r.row, r.columnValues) for r in gets]
    )
    assert list(site.records.scan(limit=200)) == before


def test_the_spellings_of_the_files_do_not_apply(site):
    csv = 'id;price;on;tags\n1;"1.234,567";14.11.2025;a,b\n2;1,500;01.02.2025;c\n'
    table = make_table(site, csv, "--key=id", "--multi=tags=,", "--date-format=%d.%m.%Y")
    cells = {b"d:id": b"2", b"d:price": b"1.500", b"d:on": b"2025-02-01", b"d:tags": b'["c"]'}
    assert table.records.row(b"2") == cells
    cells |= {b"d:id": b"3", b"d:tags": b'["x,y","z"]'}
    table.records.put(b"3", cells)
    assert table.records.row(b"3") == cells


def test_scanners_keep_their_snapshot(site):
    table = make_table(
        site, "id,k,n\n0,v0,0\n", "--key=id", "--role=n=measure", "--role=k=attribute"
    )

    def put_all(ids, n):
        for start in range(0, len(ids), 50):
            with table.records.batch() as batch:
                for i in ids[start : start + 50]:
                    batch.put(str(i), {"d:k": f"v{i % 100}", "d:n": str(n)})

    put_all(range(300), 1)
    scans = [
        lambda: table.records.scan(batch_size=5),
        lambda: table.pairs.scan(row_prefix=b"k=", batch_size=5),
        lambda: table.pairs.scan(row_prefix=b"k=", columns=[b"stats"], batch_size=5),
        lambda: table.pairs.scan(row_prefix=b"{} by (k)", batch_size=5),
    ]
    expected = [list(scan()) for scan in scans]
    started = [itertools.chain([next(rows)], rows) for rows in (scan() for scan in scans)]
    put_all(range(100, 400), 2)
    table.records.delete(b"99")
    assert all(list(scan()) != rows for scan, rows in zip(scans, expected, strict=True))
    assert list(itertools.islice(started[1], 50)) == expected[1][:50]
    del expected[1][:50]
    compact(site, table.name)
    assert [list(rows) for rows in started] == expected


def test_many_fresh_records_fill_several_chunks(site):
    measures = [f"m{n}" for n in range(900)]
    csv = ",".join(["id", *measures]) + "\n" + ",".join(["0"] * 901) + "\n"
    table = make_table(site, csv, "--key=id", *(f"--role={name}=measure" for name in measures))
    for start in (1, 2):
        with table.records.batch() as batch:
            for i in range(start, 800, 2):
                batch.put(str(i), {"d:m0": str(-i)})
    row = table.pairs.row(b"{}", [b"index", b"data"])
    layout = site.server.cli.json("describe", table.name)["data_layout"]
    layout["measures"] = layout["measures"][:1]
    assert decode_chunks(row, layout) == [("", i, -i) for i in range(800)]
    assert len(row) > 2 * 5
    for column, value in row.items():
        assert table.pairs.row(b"{}", [column]) == {column: value}


def test_every_form_of_thrift1(site, sales):
    client, mutation = site.thrift1, site.types1.Mutation
    first, second, new = b"2025-11-10/1", b"2025-11-10/2", b"2025-11-12/3"

    def put(column, value):
        return mutation(column=column, value=value)

    client.mutateRow(sales.view, first, [put(b"d:n", b"8"), put(b"d:n", b"9")], {})
    client.mutateRowTs(sales.view, new, [put(b"d:n", b"1")], 5, {})
    client.mutateRowsTs(sales.view, [site.types1.BatchMutation(new, [put(b"d:city", b"")])], 4, {})
    assert sales.records.row(first, [b"d:n", b"d:city"]) == {b"d:n": b"9", b"d:city": b"Oslo"}
    assert sales.records.row(new, [b"d:n", b"d:city"]) == {b"d:n": b"1", b"d:city": b""}
    client.deleteAll(sales.view, first, b"d:city", {})
    client.mutateRow(sales.view, second, [put(b"d:n", b"2"), mutation(True, b"d")], {})
    assert sales.records.rows([first, second], [b"d:city"]) == []
    assert sales.pairs.row(b"{}") == {b"stats:count": b"4", b"stats:sum(n)": b"18"}
    client.deleteAll(sales.view, first, b"d", {})
    client.deleteAllRow(sales.view, new, {})
    client.deleteAllRow(sales.view, b"2025-11-10/77", {})
    client.deleteAll(sales.view, b"2025-11-10/77", b"d:n", {})
    assert sales.rows(b"d:n") == {"2025-11-10/2": b"2", "2025-11-11/1": b"6"}


def test_every_form_of_thrift2(site, sales):
    client, types = site.thrift2, site.types
    first, second, third = b"2025-11-10/1", b"2025-11-10/2", b"2025-11-11/1"
    (before,) = {cell.timestamp for cell in client.get(sales.view, types.TGet(first)).columnValues}
    client.put(sales.view, put2(site, first, {b"n": b""}))
    assert client.get(sales.view, types.TGet(first)).columnValues[0].timestamp > before
    client.deleteSingle(sales.view, types.TDelete(second, [types.TColumn(b"d", b"city")]))
    parts = [
        types.TMutation(put=put2(site, third, {b"city": b"Riga"})),
        types.TMutation(deleteSingle=types.TDelete(third)),
        types.TMutation(put=put2(site, third, {b"n": b"3"})),
    ]
    client.mutateRow(sales.view, types.TRowMutations(third, parts))
    assert list(sales.rows(b"d:n").values()) == [None, b"7", b"3"]
    assert list(sales.rows(b"d:city").values()) == [b"Oslo", None, None]
    family = types.TDelete(first, [types.TColumn(b"d")], deleteType=types.TDeleteType.DELETE_FAMILY)
    assert client.deleteMultiple(sales.view, [family, types.TDelete(third)]) == []
    assert list(sales.rows(b"d:n")) == ["2025-11-10/2"]


def test_a_key_without_its_partition(site, sales):
    sales.records.put(b"1", {b"d:n": b"60"})
    puts = [
        put2(site, b"2", {b"day": b"2025-11-12", b"id": b"02"}),
        put2(site, b"2", {b"n": b"70"}),
    ]
    site.thrift2.putMultiple(sales.view, puts)
    expected = {"2025-11-10/1": b"5", "2025-11-10/2": b"7", "2025-11-12/2": b"70"}
    assert sales.rows(b"d:n") == expected | {"2025-11-11/1": b"60"}
    sales.records.delete(b"1")
    sales.records.delete(b"3")
    assert sales.rows(b"d:n") == expected
    move = [site.types1.Mutation(True, b"d"), site.types1.Mutation(False, b"d:day", b"2025-11-13")]
    site.thrift1.mutateRow(sales.view, b"1", move, {})
    assert list(sales.rows(b"d:n")) == ["2025-11-10/2", "2025-11-12/2", "2025-11-13/1"]


def test_a_put_keeps_the_time_that_partitions_a_record(site):
    csv = "at,shop,sku,n\n2025-11-10T23:30:00Z,a/b,x,1\n"
    table = make_table(site, csv, "--key=shop,sku", "--partition-by=at", "--timezone=+02:00")
    row = b"2025-11-11/a%2Fb/x"
    cells = table.records.row(row)
    for key, n in ((row, b"2"), (b"a%2Fb/x", b"3")):
        table.records.put(key, {b"d:n": n})
        assert list(table.records.scan()) == [(row, cells | {b"d:n": n})]
    with refused("needs d:at"):
        table.records.put(b"2025-11-11/c/x", {b"d:n": b"4"})
    with refused("contradicts the row key"):
        table.records.put(b"2025-11-10/c/x", {b"d:at": b"2025-11-10T23:00:00Z"})
    table.records.put(b"c/x", {b"d:at": b"2025-11-10T23:00:00Z"})
    table.records.delete(row)
    assert table.rows(b"d:at") == {"2025-11-11/c/x": b"2025-11-11T01:00:00+02:00"}
    (ids,) = table.pairs.row(b"{}", [b"index"]).values()
    assert table.records.row(str(int.from_bytes(ids, "big")), [b"d:shop"]) == {b"d:shop": b"c"}


def test_a_table_without_a_key(site):
    table = make_table(site, "city,n\nOslo,1\nRome,2\n")
    numbers = {city: number.encode() for number, city in table.rows(b"d:city").items()}
    site.thrift2.putMultiple(table.view, [put2(site, b"new", {b"n": b"3"})] * 2)
    table.records.put(b"new-1", {b"d:city": b"Bern", b"d:n": b"4"})
    table.records.delete(numbers[b"Oslo"])
    anew = [site.types1.Mutation(True, b"d"), site.types1.Mutation(False, b"d:n", b"5")]
    site.thrift1.mutateRow(table.view, numbers[b"Rome"], anew, {})
    assert table.records.row(numbers[b"Rome"]) == {b"d:n": b"5"}
    rows = table.rows(b"d:n")
    assert sorted(rows.values()) == [b"3", b"3", b"4", b"5"]
    ids = b"".join(table.pairs.row(b"{}", [b"index"]).values())
    assert {str(number) for (number,) in struct.iter_unpack(">q", ids)} == set(rows)
    for row in (numbers[b"Oslo"], b"Oslo"):
        with refused('"new"'):
            table.records.put(row, {b"d:n": b"6"})


def test_a_request_id_applies_a_call_once(site):
    table = make_table(site, "city,n\nOslo,1\n")
    put = put2(site, b"new", {b"n": b"10"}, attributes={REQUEST_ID: b"a"})
    mutations = [site.types1.Mutation(column=b"d:n", value=b"100")]
    for _ in range(2):
        site.thrift2.putMultiple(table.view, [put, put])
        site.thrift1.mutateRow(table.view, b"new", mutations, {REQUEST_ID: b"b"})
    with refused("request"):
        site.thrift1.mutateRow(table.view, b"new", mutations, {REQUEST_ID: b"a"})
    other = put2(site, b"new", {b"n": b"10"}, attributes={REQUEST_ID: b"c"})
    with refused("the same promsel.request_id"):
        site.thrift2.putMultiple(table.view, [put, other])
    assert sorted(table.rows(b"d:n").values()) == [b"1", b"10", b"10", b"100"]


BAD_PUTS = [
    (b"2025-11-10/7", {b"d:units": b"x"}, 'row "2025-11-10/7": column "units"'),
    (b"2025-11-10/7", {b"d:brand": b"\xff"}, "UTF-8"),
    (b"2025-11-10/7", {b"d:unit": b"1"}, "units"),
    (b"2025-11-10/7", {b"d:": b"1"}, "d:COLUMN"),
    (b"2025-11-10/7", {b"e:units": b"1"}, 'no family "e"'),
    (b"2025-11-10/7", {b"d:tags": b"a|b"}, "JSON array"),
    (b"2025-11-10/7", {b"d:tags": b'[["a"]]'}, "JSON array"),
    (b"2025-11-10/7", {b"d:id": b"8"}, "contradicts the row key"),
    (b"2025-11-10/7", {b"d:day": b"2025-11-11"}, "contradicts the row key"),
    (b"2025-11-10/7", {b"d:id": b""}, "names the record"),
    (b"2025-11-10/7.5", {b"d:units": b"1"}, 'not a value of column "id"'),
    (b"today/7", {b"d:units": b"1"}, 'not a value of column "day"'),
    (b"a/b/7", {b"d:units": b"1"}, "as day/id"),
    (b"\xff", {b"d:units": b"1"}, "as day/id"),
    (b"9999", {b"d:units": b"1"}, "needs d:day"),
]


def test_a_bad_put_spoils_its_batch_and_is_not_retried(site):
    for row, cells, advice in BAD_PUTS:
        batch = site.records.batch()
        batch.put(b"2025-11-10/5555", {b"d:units": b"1"})
        batch.put(row, cells)
        with refused(advice):
            batch.send()
    assert site.records.row(b"5555") == {}


def test_what_is_not_offered_is_refused_by_name(site, sales):
    one, two, types, row = site.thrift1, site.thrift2, site.types, b"2025-11-10/1"
    put, put1 = put2(site, row, {b"n": b"1"}), site.types1.Mutation(column=b"d:n", value=b"1")
    mortal = put2(site, row, {b"n": b"1"}, attributes={b"_ttl": struct.pack(">q", 1000)})
    before = list(sales.records.scan())
    for advice, call, *args in [
        ("no increment", one.atomicIncrement, row, b"d:n", 1),
        (
            "no increment",
            two.increment,
            types.TIncrement(row, [types.TColumnIncrement(b"d", b"n")]),
        ),
        ("no append", two.append, types.TAppend(row, put.columnValues)),
        ("no check-and-mutate", one.checkAndPut, row, b"d:n", b"5", put1, {}),
        ("no check-and-mutate", two.checkAndDelete, row, b"d", b"n", b"5", types.TDelete(row)),
        ("without a timestamp", one.deleteAllRowTs, row, 5, {}),
        ("without a timestamp", two.deleteMultiple, [types.TDelete(row, timestamp=5)]),
        ("delete the row", one.deleteAll, row, b"d:id", {}),
        ("delete the row", two.deleteSingle, types.TDelete(row, [types.TColumn(b"d")])),
        ("--expire-after", two.put, mortal),
    ]:
        with refused(advice):
            call(sales.view, *args)
    with refused("no increment"):
        one.incrementRows([site.types1.TIncrement(sales.view, row, b"d:n", 1)])
    with refused(f"{sales.name}.records"):
        two.putMultiple(sales.name.encode(), [put])
    assert list(sales.records.scan()) == before


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_an_unknown_outcome_is_retried_only_with_a_request_id(site, monkeypatch):
    def cut_writes(piece, send):
        if b"in doubt" in piece:
            raise ConnectionResetError
        send()

    table = make_table(site, "note\nfirst\n")
    plain = [put2(site, b"new", {b"note": b"in doubt"})] * 40
    marked = [put2(site, b"new", {b"note": b"in doubt once"}, attributes={REQUEST_ID: b"a"})] * 40
    with monkeypatch.context() as patch:
        patch.setattr(site.proxy, "inspect", cut_writes)
        with refused("the outcome is unknown"):
            site.thrift2.putMultiple(table.view, plain)
        with io_error("IOException", "the outcome is unknown", can_retry=True):
            site.thrift2.putMultiple(table.view, marked)
    site.thrift2.putMultiple(table.view, marked)
    assert list(table.rows(b"d:note").values()).count(b"in doubt once") == 40


def test_dates_are_put_as_a_get_returns_them_whatever_the_files_pattern(site):
    csv = "day,id,due,at\n2025-25-03,1,2025-26-03,2025-27-03 09:30\n"
    options = ["--key=id", "--partition-by=day", "--date-format=%Y-%d-%m"]
    table = make_table(site, csv, *options, "--date-format=at=%Y-%d-%m %H:%M")
    table.records.put(b"2025-03-04/2", {b"d:due": b"2025-05-06", b"d:at": b"2025-07-08 09:30"})
    table.records.put(b"2025-03-25/1", {b"d:due": b"2025-28-03"})
    assert table.rows(b"d:due") == {"2025-03-04/2": b"2025-05-06", "2025-03-25/1": b"2025-03-28"}
    assert table.rows(b"d:at")["2025-03-04/2"].startswith(b"2025-07-08")
    table.records.put(b"2025-04-03/2", {b"d:due": b"2025-01-01"})
    table.records.delete(b"2025-03-04/2")
    assert list(table.rows(b"d:due")) == ["2025-03-25/1", "2025-04-03/2"]


def test_so_are_the_dates_in_a_group(site):
    line = '{"head": {"day": "2025-25-03", "due": "2025-26-03"}}\n'
    table = make_table(site, line, "--key=head.day", "--date-format=%Y-%d-%m")
    head = {"day": "2025-03-04", "due": "2025-05-06"}
    table.records.put(b"2025-03-04", {b"d:head": json.dumps(head).encode()})
    assert json.loads(table.rows(b"d:head")["2025-03-04"]) == head


def test_a_value_that_the_files_null_spells_is_put_as_itself(site):
    table = make_table(site, "id,n\n0.0,0.0\n1.5,0\n", "--key=id", "--null=0")
    assert table.rows(b"d:id") == {"0.0": b"0.0", "1.5": b"1.5"}
    table.records.put(b"1.5", {b"d:n": b"0"})
    table.records.delete(b"0")
    assert {key: float(n) for key, n in table.rows(b"d:n").items()} == {"1.5": 0}


def test_an_offset_with_seconds_is_put_back(site):
    csv = "id,at\n1,1900-01-01 00:00\n"
    table = make_table(site, csv, "--key=id", "--timezone=America/Sao_Paulo")
    at = b"1900-01-01T00:00:00-03:06:28"
    table.records.put(b"2", {b"d:at": at})
    assert table.rows(b"d:at") == {"1": at, "2": at}
