"""Every method of HBase's thrift1 service, through a client generated from thrift/hbase1.thrift."""

import hashlib
import uuid

import pytest

from hbase_checks import declared, io_error, refusal

T = b"t"


@pytest.fixture
def types(idl1):
    return idl1.ttypes


@pytest.fixture
def put(types):
    return lambda column, value: types.Mutation(column=column, value=value)


@pytest.fixture
def delete(types):
    return lambda column: types.Mutation(isDelete=True, column=column)


@pytest.fixture
def client(thrift1, types, put):
    """Rows a, b1, b2 and c. Each has f:x at times 10 and 20, and g:y at 20."""
    thrift1.createTable(T, [types.ColumnDescriptor(b"f:"), types.ColumnDescriptor(b"g")])
    rows = [b"a", b"b1", b"b2", b"c"]
    old = [types.BatchMutation(row, [put(b"f:x", b"old")]) for row in rows]
    new = [types.BatchMutation(row, [put(b"f:x", b"new"), put(b"g:y", row)]) for row in rows]
    thrift1.mutateRowsTs(T, old, 10, None)
    thrift1.mutateRowsTs(T, new, 20, None)
    return thrift1


def values(results):
    return {r.row: {name: cell.value for name, cell in r.columns.items()} for r in results}


def versions(cells):
    return [(cell.timestamp, cell.value) for cell in cells]


def test_identity(thrift1, thrift2):
    assert (thrift1.getThriftServerType(), thrift2.getThriftServerType()) == (1, 2)
    assert uuid.UUID(thrift1.getClusterId()) == uuid.UUID(thrift2.getClusterId())


def test_a_tables_life(client, types):
    tuned = types.ColumnDescriptor(b"h:", 7, "gz", True, "ROWCOL", 0, 0, True, 60)
    client.createTable(b"default:s", [tuned, types.ColumnDescriptor(b"i", timeToLive=-1)])
    tuned.compression = "GZ"
    assert client.getColumnDescriptors(b"s") == {b"h:": tuned, b"i:": types.ColumnDescriptor(b"i:")}
    with declared(types.AlreadyExists, "table name already in use"):
        client.createTable(b"s", [tuned])
    with io_error("TableNotDisabledException"):
        client.deleteTable(b"s")
    client.disableTable(b"s")
    assert client.getTableNames() == [b"s", T]
    assert client.getTableNamesWithIsTableEnabled() == {b"s": False, T: True}
    with io_error("TableNotEnabledException", "s is disabled"):
        client.getRow(b"s", b"a", None)
    client.enableTable(b"s")
    assert client.isTableEnabled(b"s")
    client.disableTable(b"s")
    client.deleteTable(b"s")
    with io_error("TableNotFoundException"):
        client.isTableEnabled(b"s")
    with io_error("IOException", "table does not exist", can_retry=True):
        client.deleteTable(b"s")


def test_bad_descriptors(thrift1, types):
    for fields, advice in [
        ({"name": b".f"}, "IllegalArgumentException"),
        ({"name": b"f", "maxVersions": 0}, "VERSIONS cannot be 0"),
        ({"name": b"f", "compression": "zip"}, "give one of LZO GZ NONE"),
        ({"name": b"f", "bloomFilterType": "row"}, "give one of NONE ROW"),
    ]:
        with declared(types.IllegalArgument, advice):
            thrift1.createTable(T, [types.ColumnDescriptor(**fields)])
    with refusal("Internal error processing createTable: "):
        thrift1.createTable(b"no spaces", [types.ColumnDescriptor(b"f")])
    assert thrift1.getTableNames() == []


def test_regions(thrift1, thrift2, idl2, server):
    two = idl2.ttypes
    table = two.TTableDescriptor(two.TTableName(qualifier=T), [two.TColumnFamilyDescriptor(b"f")])
    thrift2.createTable(table, [b"m,n", b"d"])
    regions = thrift1.getTableRegions(T)
    assert [(r.startKey, r.endKey) for r in regions] == [(b"", b"d"), (b"d", b"m,n"), (b"m,n", b"")]
    assert {(r.serverName, r.port, r.version) for r in regions} == {
        (b"127.0.0.1", server.hbase_port, 1)
    }
    stem = b"t,d,%d" % regions[1].id
    assert regions[1].name == b"%s.%s." % (stem, hashlib.md5(stem).hexdigest().encode())
    for key, region in [(b"t,,", 0), (b"t,d,9", 1), (b"t,m,9", 1), (regions[2].name, 2)]:
        assert thrift1.getRegionInfo(key) == regions[region]
    assert thrift1.getTableRegions(b"absent") == []
    for compact in (thrift1.compact, thrift1.majorCompact):
        compact(T)
        compact(regions[2].name)
        with io_error("TableNotFoundException"):
            compact(b"absent")


def test_versions_of_a_column(client):
    assert versions(client.get(T, b"a", b"f:x", None)) == [(20, b"new")]
    assert versions(client.getVer(T, b"a", b"f", 5, None)) == [(20, b"new"), (10, b"old")]
    assert versions(client.getVerTs(T, b"a", b"f:x", 20, 5, None)) == [(10, b"old")]
    assert client.get(T, b"a", b"f:", None) == []
    with io_error("IOException", "versions must be positive", can_retry=True):
        client.getVer(T, b"a", b"f:x", 0, None)
    with io_error("NoSuchColumnFamilyException", "Column family h does not exist"):
        client.get(T, b"a", b"h:x", None)


def test_rows(client):
    whole, only_g, old = {b"f:x": b"new", b"g:y": b"a"}, {b"g:y": b"a"}, {b"f:x": b"old"}
    for method, rows in [("getRow", b"a"), ("getRows", [b"absent", b"a"])]:
        for suffix, args, columns in [
            ("", [], whole),
            ("Ts", [20], old),
            ("WithColumns", [[b"g"]], only_g),
            ("WithColumns", [None], whole),
            ("WithColumnsTs", [[b"f:x", b"g"], 11], old),
        ]:
            assert values(getattr(client, method + suffix)(T, rows, *args, None)) == {b"a": columns}
    assert client.getRow(T, b"absent", None) == client.getRows(T, [], None) == []
    with refusal("Row length is 0"):
        client.getRow(T, b"", None)
    with io_error("RetriesExhaustedWithDetailsException", "NoSuchColumnFamily", can_retry=True):
        client.getRowsWithColumns(T, [b"a", b"c"], [b"h"], None)


def test_the_order_of_columns(client, types, put):
    names = [b"f:", b"f:a:b", b"f:\x80", b"g:\x00"]
    client.mutateRow(T, b"z", [put(name, b"") for name in names], None)
    (row,) = client.getRow(T, b"z", None)
    assert list(row.columns) == [b"f:", b"f:\x80", b"f:a:b", b"g:\x00"]
    (row,) = client.scannerGet(
        client.scannerOpenWithScan(T, types.TScan(b"z", sortColumns=True), None)
    )
    assert ([column.columnName for column in row.sortedColumns], row.columns) == (names, None)


def test_each_way_to_open_a_scanner(client, types):
    scan = types.TScan(b"c", b"a", 20, [b"f"], filterString=b"PrefixFilter('b')", reversed=True)
    for scanner, rows, value in [
        (client.scannerOpen(T, b"b2", [b"f"], None), [b"b2", b"c"], b"new"),
        (client.scannerOpenTs(T, b"c", None, 20, None), [b"c"], b"old"),
        (client.scannerOpenWithStop(T, b"", b"b2", [b"f:x"], None), [b"a", b"b1"], b"new"),
        (client.scannerOpenWithStopTs(T, b"b1", b"b1", [], 11, None), [b"b1"], b"old"),
        (client.scannerOpenWithPrefix(T, b"b", [b"f"], None), [b"b1", b"b2"], b"new"),
        (client.scannerOpenWithScan(T, scan, None), [b"b2", b"b1"], b"old"),
    ]:
        found = values(client.scannerGet(scanner) + client.scannerGetList(scanner, 9))
        assert list(found.items()) == [(row, {b"f:x": value}) for row in rows]
        assert client.scannerGet(scanner) == []
        client.scannerClose(scanner)
        for method in (client.scannerGet, client.scannerClose):
            with declared(types.IllegalArgument, "scanner ID is invalid"):
                method(scanner)


def test_a_scanner_finds_its_table_when_it_fetches(client, types):
    scanner = client.scannerOpenWithScan(T, types.TScan(batchSize=1), None)
    assert [r.row for r in client.scannerGetList(scanner, 3)] == [b"a", b"a", b"b1"]
    client.disableTable(T)
    with io_error("TableNotEnabledException"):
        client.scannerGet(scanner)
    client.enableTable(T)
    assert values(client.scannerGet(scanner)) == {b"b1": {b"g:y": b"b1"}}
    absent = client.scannerOpen(b"absent", b"", None, None)
    with io_error("TableNotFoundException"):
        client.scannerGet(absent)


@pytest.mark.parametrize("truncates", [False, True])
def test_a_scanner_does_not_go_on_in_another_table(client, thrift2, idl2, types, put, truncates):
    scanner = client.scannerOpenWithScan(T, types.TScan(batchSize=1), None)
    assert client.scannerGet(scanner)[0].row == b"a"
    client.disableTable(T)
    if truncates:
        thrift2.truncateTable(idl2.ttypes.TTableName(qualifier=T), False)
    else:
        client.deleteTable(T)
        client.createTable(T, [types.ColumnDescriptor(b"f")])
    client.mutateRow(T, b"z", [put(b"f:x", b"later")], None)
    for _ in range(2):
        with io_error("DoNotRetryIOException", "truncated, or dropped"):
            client.scannerGet(scanner)


def test_scanners_that_grow_keep_to_their_memory(client, types, put):
    n_cells, cell_bytes = 8, 8 << 20
    for n in range(n_cells):
        client.mutateRow(T, b"wide", [put(b"f:%d" % n, bytes(cell_bytes))], None)
    client.mutateRow(T, b"wide", [put(b"f:", b"small")], None)
    scan = types.TScan(startRow=b"wide", batchSize=1)
    n_fitting = (1 << 30) // (n_cells * cell_bytes) - 1
    *fitting, last = [client.scannerOpenWithScan(T, scan, None) for _ in range(n_fitting + 1)]
    first_cell = {b"wide": {b"f:": b"small"}}
    for scanner in fitting:
        assert values(client.scannerGet(scanner)) == first_cell
    with io_error("DoNotRetryIOException", "1024 MiB in all"):
        client.scannerGet(last)
    assert list(client.scannerGet(fitting[0])[0].columns) == [b"f:0"]
    client.scannerClose(fitting[0])
    with io_error("DoNotRetryIOException", "open a new one"):  # or it would skip the first cell
        client.scannerGet(last)
    assert values(client.scannerGet(client.scannerOpenWithScan(T, scan, None))) == first_cell


def test_one_row_deletes_first_and_a_batch_puts_first(client, types, put, delete):
    changes = [put(b"f:x", b"again"), delete(b"f")]
    client.mutateRow(T, b"a", [*changes, put(b"g", b"skipped")], None)
    client.mutateRows(T, [types.BatchMutation(b"c", changes[::-1])], None)
    assert values(client.getRows(T, [b"a", b"c"], None)) == {
        b"a": {b"f:x": b"again", b"g:y": b"a"},
        b"c": {b"g:y": b"c"},
    }
    client.mutateRowTs(T, b"b1", [delete(b"f:x"), put(b"f:z", None)], 10, None)
    assert versions(client.getVer(T, b"b1", b"f", 9, None)) == [(20, b"new"), (10, b"")]


def test_a_bad_batch_writes_nothing(client, types, put):
    good = types.BatchMutation(b"z", [put(b"f:x", b"1")])
    with refusal("write family:qualifier"):
        client.mutateRows(T, [good, types.BatchMutation(b"z", [put(b"f", b"1")])], None)
    with io_error("RetriesExhaustedWithDetailsException", "Column family h", can_retry=True):
        client.mutateRows(T, [good, types.BatchMutation(b"z", [put(b"h:x", b"1")])], None)
    with declared(types.IllegalArgument, "Timestamp cannot be negative"):
        client.mutateRowTs(T, b"z", good.mutations, -1, None)
    assert client.getRow(T, b"z", None) == []


def test_deletes(client):
    client.deleteAll(T, b"a", b"f:x", None)
    client.deleteAllTs(T, b"b1", b"f", 10, None)
    client.deleteAllRowTs(T, b"b2", 19, None)
    client.deleteAllRow(T, b"c", None)
    assert values(client.getRows(T, [b"a", b"c"], None)) == {b"a": {b"g:y": b"a"}}
    for row in (b"b1", b"b2"):
        assert versions(client.getVer(T, row, b"f:x", 9, None)) == [(20, b"new")]


def test_counters(client, types):
    def add(column, amount, table=T):
        return types.TIncrement(table, b"a", column, amount)

    client.createTable(b"u", [types.ColumnDescriptor(b"f")])
    assert client.atomicIncrement(T, b"a", b"f:n", 2**63 - 1) == 2**63 - 1
    client.increment(add(b"f:n", 1))
    assert client.atomicIncrement(T, b"a", b"f:n", 0) == -(2**63)
    with io_error("NoSuchColumnFamilyException"):
        client.incrementRows(
            [add(b"f:", 1), add(b"f:", 5, b"u"), add(b"f:", 2), add(b"h:", 1), add(b"f:", 4)]
        )
    assert [client.atomicIncrement(table, b"a", b"f", 0) for table in (T, b"u")] == [3, 5]
    with io_error("DoNotRetryIOException", "Field is not a long, it's 3 bytes wide"):
        client.atomicIncrement(T, b"a", b"f:x", 1)


def test_append_and_check(client, types, put):
    cells = client.append(types.TAppend(T, b"a", [b"g:y", b"f:x"], [b"!", b"er"]))
    assert [cell.value for cell in cells] == [b"newer", b"a!"]
    with refusal("one value for each"):
        client.append(types.TAppend(T, b"a", [b"f:x"], []))
    assert not client.checkAndPut(T, b"a", b"f:x", b"new", put(b"f:won", b"1"), None)
    assert not client.checkAndPut(T, b"a", b"f:x", None, put(b"f:won", b"2"), None)
    assert client.checkAndPut(T, b"a", b"f:won", None, put(b"f:won", b"3"), None)
    assert client.checkAndPut(T, b"a", b"f:won", b"3", put(b"f:won", b"4"), None)
    assert client.get(T, b"a", b"f:won", None)[0].value == b"4"


def test_attributes(client, put):
    for row, ttl_ms in [(b"short", 1000), (b"long", 2**62), (b"none", 2**63 - 1)]:
        client.mutateRowTs(
            T, row, [put(b"f:x", b"")], 5, {b"_ttl": ttl_ms.to_bytes(8), b"mine": b""}
        )
    assert list(values(client.getRows(T, [b"short", b"long", b"none"], None))) == [b"long", b"none"]
    for name, advice in [(b"_ttl", "8 big-endian"), (b"acl", "ACL"), (b"VISIBILITY", "label")]:
        with io_error("DoNotRetryIOException", advice):
            client.mutateRow(T, b"z", [put(b"f:x", b"secret")], {name: b"x"})
    assert client.getRow(T, b"z", None) == []
    with io_error("DoNotRetryIOException", "_raw_"):
        client.scannerOpen(T, b"", None, {b"_raw_": b"\xff"})
