"""Every method of HBase's thrift2 service, through a client generated from thrift/hbase2.thrift."""

import pytest

from hbase_checks import declared, io_error, refusal

T = b"t"


@pytest.fixture
def types(idl2):
    return idl2.ttypes


@pytest.fixture
def name(types):
    return lambda qualifier, space=b"default": types.TTableName(space, qualifier)


@pytest.fixture
def put(types):
    """put(row, (family, qualifier, value[, timestamp]), ...)"""
    return lambda row, *cells, **fields: types.TPut(
        row, [types.TColumnValue(*c) for c in cells], **fields
    )


@pytest.fixture
def client(thrift2, types, name, put):
    """Rows a to e. Each has f:x at times 10 and 20, and f:y and g:z at 20."""
    families = [
        types.TColumnFamilyDescriptor(b"f", maxVersions=3),
        types.TColumnFamilyDescriptor(b"g"),
    ]
    thrift2.createTable(types.TTableDescriptor(name(T), families), [b"c"])
    cells = [(b"f", b"x", b"old", 10), (b"f", b"x", b"new"), (b"f", b"y", b"y"), (b"g", b"z", b"z")]
    thrift2.putMultiple(T, [put(bytes([row]), *cells, timestamp=20) for row in b"abcde"])
    return thrift2


@pytest.fixture
def stored(client, types):
    """Every version in a row."""
    return lambda row: values(client.get(T, types.TGet(row, maxVersions=9)))


def values(result):
    return b" ".join(cell.value for cell in result.columnValues).decode()


def keys(results):
    return b"".join(result.row for result in results).decode()


def test_gets(client, types):
    cell = types.TColumnValue(b"g", b"z", b"z", 20, type=4)
    assert client.get(T, types.TGet(b"a", [types.TColumn(b"g")])) == types.TResult(b"a", [cell])
    cases = [
        ({}, "new y z"),
        ({"maxVersions": 2, "columns": [types.TColumn(b"f", b"x")]}, "new old"),
        ({"timeRange": types.TTimeRange(0, 20)}, "old"),
        ({"timestamp": 10, "timeRange": types.TTimeRange(20, 21)}, "old"),
        ({"storeLimit": 1, "storeOffset": 1}, "y"),
        ({"filterString": b"QualifierFilter(>, 'binary:x')"}, "y z"),
        ({"timestamp": 11}, ""),
    ]
    gets = [types.TGet(b"a", **fields) for fields, _ in cases]
    results = client.getMultiple(T, gets)
    assert [values(result) for result in results] == [expected for _, expected in cases]
    assert results[-1] == types.TResult(None, [])
    assert client.existsAll(T, gets) == [bool(expected) for _, expected in cases]
    assert [client.exists(T, get) for get in (gets[0], gets[-1])] == [True, False]
    assert client.get(T, types.TGet(b"a", existence_only=True)) == types.TResult(b"a", [])


def test_filter_bytes_override_the_text(client, types):
    java_class = b"org.apache.hadoop.hbase.filter.PrefixFilter"
    prefix_d = b"\x0a%c%s\x12\x03\x0a\x01d" % (len(java_class), java_class)
    scan = types.TScan(filterString=b"PrefixFilter('a')", filterBytes=prefix_d)
    assert keys(client.getScannerResults(T, scan, 9)) == "d"
    with io_error("IOException", "filterBytes", can_retry=True):
        client.get(T, types.TGet(b"a", filterBytes=prefix_d[:-1]))


def test_scans(client, types):
    scanner = client.openScanner(T, types.TScan(b"b", b"e", limit=2, batchSize=2))
    parts = client.getScannerRows(scanner, 3) + client.getScannerRows(scanner, None)
    assert [(r.row, values(r), r.partial) for r in parts] == [
        (row, *part) for row in (b"b", b"c") for part in [("new y", True), ("z", False)]
    ]
    assert client.getScannerRows(scanner, 1) == []
    client.closeScanner(scanner)
    client.closeScanner(scanner)
    with declared(types.TIllegalArgument, "Invalid scanner Id"):
        client.getScannerRows(scanner, 1)
    early_f = types.TScan(colFamTimeRangeMap={b"f": types.TTimeRange(0, 15)})
    assert [values(r) for r in client.getScannerResults(T, early_f, 2)] == ["old z"] * 2
    with refusal("cannot fetch -1 rows"):
        client.getScannerResults(T, early_f, -1)


def test_deletes(client, types, stored):
    kinds, column = types.TDeleteType, types.TColumn
    deletes = [
        types.TDelete(b"a", [column(b"f", b"x")], deleteType=kinds.DELETE_COLUMN),
        types.TDelete(b"b", [column(b"f", b"x"), column(b"g")], timestamp=5),
        types.TDelete(
            b"c", [column(b"f", None, 20), column(b"f", None, 10)], deleteType=kinds.DELETE_FAMILY
        ),
        types.TDelete(b"d", [column(b"f", None, 20)], deleteType=kinds.DELETE_FAMILY_VERSION),
        types.TDelete(b"e", timestamp=19),
    ]
    assert client.deleteMultiple(T, deletes) == []
    assert [stored(d.row) for d in deletes] == ["old y z", "y z", "new y z", "old z", "new y z"]
    client.deleteSingle(T, types.TDelete(b"e", [], timestamp=5))
    assert stored(b"e") == ""
    with refusal("needs a timestamp"):
        client.deleteSingle(
            T, types.TDelete(b"a", [column(b"f")], deleteType=kinds.DELETE_FAMILY_VERSION)
        )


def test_a_row_is_mutated_at_one_moment(client, types, put, stored):
    clear = types.TMutation(deleteSingle=types.TDelete(b"a", [types.TColumn(b"f", b"x")]))
    write = types.TMutation(put(b"a", (b"f", b"x", b"hidden"), (b"g", b"z", b"seen")))
    client.mutateRow(T, types.TRowMutations(b"a", [clear, write]))
    assert stored(b"a") == "y seen"
    with io_error("WrongRowIOException", can_retry=True):
        client.mutateRow(T, types.TRowMutations(b"b", [write]))


def test_bad_puts(client, types, put, stored):
    cell = (b"f", b"x", b"secret")
    with refusal("No columns to insert"):
        client.put(T, put(b"z"))
    with refusal("Timestamp cannot be negative"):
        client.putMultiple(T, [put(b"z", cell), put(b"z", (*cell, -1))])
    with io_error("DoNotRetryIOException", "visibility label"):
        client.put(T, put(b"z", cell, cellVisibility=types.TCellVisibility("staff")))
    with io_error("TableNotFoundException"):
        client.put(b"absent", put(b"z", cell))
    assert stored(b"z") == ""


def test_increment_and_append(client, types, stored):
    columns = [types.TColumnIncrement(b"g", b"n", -2), types.TColumnIncrement(b"f", b"n", None)]
    quiet = client.increment(T, types.TIncrement(b"n", columns, returnResults=False))
    assert quiet == types.TResult(None, [])
    counts = client.increment(T, types.TIncrement(b"n", columns)).columnValues
    assert [(c.family, int.from_bytes(c.value, signed=True)) for c in counts] == [
        (b"f", 2),
        (b"g", -4),
    ]
    assert (
        values(client.append(T, types.TAppend(b"a", [types.TColumnValue(b"g", b"z", b"!")])))
        == "z!"
    )
    assert stored(b"a") == "new old y z!"


def test_conditions(client, types, put, stored):
    change = put(b"a", (b"g", b"z", b"changed"))
    assert not client.checkAndPut(T, b"a", b"f", b"x", None, change)
    assert not client.checkAndDelete(T, b"a", b"f", b"x", b"old", types.TDelete(b"a"))
    assert stored(b"a") == "new old y z"
    assert client.checkAndPut(T, b"a", b"f", b"x", b"new", change)
    assert stored(b"a") == "new old y changed"
    row = types.TRowMutations(b"a", [types.TMutation(change)])
    held = [client.checkAndMutate(T, b"a", b"f", b"y", op, b"x", row) for op in range(7)]
    assert held == [True, True, False, True, False, False, False]
    with io_error("DoNotRetryIOException", "must match"):
        client.checkAndPut(T, b"b", b"f", b"x", b"new", change)
    assert client.checkAndDelete(T, b"a", b"f", b"absent", None, types.TDelete(b"a"))
    assert stored(b"a") == ""


def test_descriptors_keep_every_field(thrift2, types, name):
    tuned = types.TColumnFamilyDescriptor(
        b"f", {b"mine": b"\0\xff"}, {"colour": "red"}, 4096, 2, 6, 2, 7, 2, 9, 1, 1, 60,
        False, True, True, True, False, True, True,
    )  # fmt: skip
    by_attribute = types.TColumnFamilyDescriptor(b"g", {b"VERSIONS": b"4"})
    thrift2.createTable(
        types.TTableDescriptor(name(T), [by_attribute, tuned], {b"owner": b"me"}, 2), None
    )
    table = thrift2.getTableDescriptor(types.TTableName(qualifier=T))
    assert (table.tableName, table.durability) == (name(T), types.TDurability.ASYNC_WAL)
    assert table.attributes == {b"DURABILITY": b"ASYNC_WAL", b"IS_META": b"false", b"owner": b"me"}
    f, g = table.columns
    table.columns, table.attributes[b"owner"] = [f], b"you"
    thrift2.modifyTable(table)
    assert thrift2.getTableDescriptor(name(T)) == table
    assert (
        f.attributes.items() >= {b"mine": b"\0\xff", b"COMPRESSION": b"ZSTD", b"TTL": b"60"}.items()
    )
    f.attributes, g.attributes = tuned.attributes, None
    assert f == tuned
    assert g == types.TColumnFamilyDescriptor(
        b"g", None, None, 65536, 1, 2, 0, 0, 0, 4, 0, 0, 2**31 - 1,
        True, False, False, False, True, False, False,
    )  # fmt: skip
    with refusal('BLOOMFILTER cannot be "some"'):
        thrift2.addColumnFamily(
            name(T), types.TColumnFamilyDescriptor(b"h", {b"BLOOMFILTER": b"some"})
        )


def test_families_change_under_the_cells(client, types, name, put, stored):
    client.addColumnFamily(name(T), types.TColumnFamilyDescriptor(b"h"))
    client.put(T, put(b"a", (b"h", b"", b"added")))
    client.modifyColumnFamily(name(T), types.TColumnFamilyDescriptor(b"f", maxVersions=1))
    client.deleteColumnFamily(name(T), b"g")
    assert stored(b"a") == "new y added"
    with io_error("InvalidFamilyOperationException"):
        client.deleteColumnFamily(name(T), b"g")


def test_a_tables_life(client, types, name, stored):
    def state():
        tests = (client.isTableEnabled, client.isTableDisabled, client.isTableAvailable)
        return [test(name(T)) for test in tests]

    assert state() == [True, False, True]
    with io_error("TableExistsException"):
        client.createTable(client.getTableDescriptor(name(T)), None)
    client.disableTable(name(T))
    assert state() == [False, True, False]
    client.enableTable(name(T))
    for keeps_splits in (True, False):
        client.disableTable(name(T))
        client.truncateTable(name(T), keeps_splits)
        assert stored(b"a") == ""
        assert client.isTableAvailableWithSplit(name(T), [b"c"]) == keeps_splits
    assert client.tableExists(name(T))
    client.disableTable(name(T))
    client.deleteTable(name(T))
    assert not client.tableExists(name(T))
    assert not client.isTableAvailable(name(T))


def test_namespaces_and_listings(client, types, name):
    client.createNamespace(types.TNamespaceDescriptor("app", {"a": "1"}))
    changed = types.TNamespaceDescriptor("app", {"b": "2"})
    client.modifyNamespace(changed)
    assert client.listNamespaces() == ["app", "default", "hbase"]
    assert client.getNamespaceDescriptor("app") == client.listNamespaceDescriptors()[0] == changed
    ours, theirs = name(T), name(b"tu", b"app")
    client.createTable(types.TTableDescriptor(theirs, [types.TColumnFamilyDescriptor(b"f")]), None)
    for pattern, names in [
        (None, [theirs, ours]),
        ("t", [ours]),
        ("d.*:t", [ours]),
        ("app:t|app:tu", [theirs]),
        ("tu", []),
    ]:
        assert client.getTableNamesByPattern(pattern, False) == names
        assert [t.tableName for t in client.getTableDescriptorsByPattern(pattern, True)] == names
    with refusal("regular expression"):
        client.getTableNamesByPattern("t)(", False)
    assert client.getTableNamesByNamespace("app") == [theirs]
    descriptors = [client.getTableDescriptor(theirs)]
    assert client.getTableDescriptorsByNamespace("app") == descriptors
    assert client.getTableDescriptors([name(b"absent"), theirs]) == descriptors
    with io_error("ConstraintException", "Only empty namespaces"):
        client.deleteNamespace("app")
    client.disableTable(theirs)
    client.deleteTable(theirs)
    client.deleteNamespace("app")
    with io_error("NamespaceNotFoundException"):
        client.getTableNamesByNamespace("app")


def test_regions_and_their_server(client, types, server):
    low, high = client.getAllRegionLocations(T)
    assert low.regionInfo == types.THRegionInfo(0, T, b"", b"c", False, False, 0)
    assert [client.getRegionLocation(T, row, False) for row in (b"", b"bz", b"c")] == [
        low,
        low,
        high,
    ]
    assert (high.serverName.hostName, high.serverName.port) == ("127.0.0.1", server.hbase2_port)
    assert client.getSlowLogResponses([high.serverName], types.TLogQueryFilter()) == []
    assert client.clearSlowLogResponses([high.serverName]) == [True]
