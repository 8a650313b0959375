import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.hbase.thrift.generated.ColumnDescriptor;
import org.apache.hadoop.hbase.thrift.generated.Mutation;
import org.apache.hadoop.hbase.thrift2.generated.TBloomFilterType;
import org.apache.hadoop.hbase.thrift2.generated.TColumnFamilyDescriptor;
import org.apache.hadoop.hbase.thrift2.generated.TColumnValue;
import org.apache.hadoop.hbase.thrift2.generated.TCompressionAlgorithm;
import org.apache.hadoop.hbase.thrift2.generated.TDataBlockEncoding;
import org.apache.hadoop.hbase.thrift2.generated.TDelete;
import org.apache.hadoop.hbase.thrift2.generated.TDurability;
import org.apache.hadoop.hbase.thrift2.generated.TGet;
import org.apache.hadoop.hbase.thrift2.generated.TKeepDeletedCells;
import org.apache.hadoop.hbase.thrift2.generated.TLogQueryFilter;
import org.apache.hadoop.hbase.thrift2.generated.TNamespaceDescriptor;
import org.apache.hadoop.hbase.thrift2.generated.TPut;
import org.apache.hadoop.hbase.thrift2.generated.TScan;
import org.apache.hadoop.hbase.thrift2.generated.TTableDescriptor;
import org.apache.hadoop.hbase.thrift2.generated.TTableName;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Takes a namespace and two tables, with random settings, through their lives. Most steps are sent
 * twice, so as to be refused once, and after each everything is looked up.
 */
final class SchemaRound implements Round {
  private static final int MAX_ROW_KEY_BYTES = 32_767;
  private static final int MAX_CELL_BYTES = 10 << 20; // with its key

  private final Twins twins;
  private final Dice dice;
  private final String namespace;
  private final Table first;
  private final Table second;
  private final List<ByteBuffer> splits;

  /** A table's name, in the form that each service takes. */
  private record Table(String text, ByteBuffer bytes, TTableName name) {
    Table(String namespace, String qualifier) {
      this(
          namespace + ":" + qualifier,
          Dice.bytes(namespace + ":" + qualifier),
          new TTableName(Dice.bytes(qualifier)).setNs(Dice.bytes(namespace)));
    }
  }

  SchemaRound(Twins twins, Dice dice) {
    this.twins = twins;
    this.dice = dice;
    this.namespace = dice.table + "_ns";
    this.first = new Table("default", dice.table + dice.pick("", ".a-b"));
    this.second = new Table(namespace, "t");
    this.splits = dice.distinct(3, dice::row);
  }

  @Override
  public void play() {
    identify();
    lookUp(second);
    two("createTable", descriptor(second, "f"), null);
    twice(Service.THRIFT2.call("createNamespace", namespaceDescriptor()), second);
    two("modifyNamespace", namespaceDescriptor());
    refuseBadTables();
    liveInThrift1(first);
    liveInThrift2(second);
    one("disableTable", first.bytes);
    twice(Service.THRIFT1.call("deleteTable", first.bytes), first);
    twice(Service.THRIFT2.call("deleteNamespace", namespace), second);
    two("modifyNamespace", namespaceDescriptor());
    two("deleteNamespace", dice.pick("default", "hbase"));
  }

  @Override
  public void tidy() {
    Round.drop(twins, first.text);
    Round.drop(twins, second.text);
    twins.sendUnchecked(Service.THRIFT2.call("deleteNamespace", namespace));
  }

  private void identify() {
    for (Service service : Service.values()) {
      twins.send(service.call("getThriftServerType"));
      twins.send(service.call("getClusterId"));
    }
    two("getSlowLogResponses", Set.of(), new TLogQueryFilter());
    two("clearSlowLogResponses", Set.of());
  }

  private void refuseBadTables() {
    one("createTable", first.bytes, List.of());
    one("createTable", Dice.bytes("-" + dice.table), List.of(thrift1Family("f")));
    one("createTable", first.bytes, List.of(thrift1Family("f").setCompression("squash")));
    one("createTable", first.bytes, List.of(thrift1Family("f").setBloomFilterType("row")));
    one("createTable", first.bytes, List.of(thrift1Family("f").setMaxVersions(0)));
    one("createTable", first.bytes, List.of(thrift1Family("f"), thrift1Family("f:")));
    for (String family : List.of(".f", "a/b", "a\nb", "recovered.edits")) {
      one("createTable", first.bytes, List.of(thrift1Family(family)));
      two("createTable", descriptor(first, family), null);
    }
    two("createTable", descriptor(first), null);
    two("createTable", descriptor(first, "f"), List.of(Dice.bytes("r"), Dice.bytes("r")));
    two("createTable", descriptor(first, "f"), List.of(Dice.bytes("")));
    for (TColumnFamilyDescriptor family :
        List.of(
            family("f").setTimeToLive(0),
            family("f").setMaxVersions(0),
            family("f").setMinVersions(9))) {
      two("createTable", descriptor(first).setColumns(List.of(family)), null);
    }
  }

  private void liveInThrift1(Table table) {
    var families = List.of(thrift1Family("f:"), thrift1Family("g"));
    twice(Service.THRIFT1.call("createTable", table.bytes, families), table);
    one("getRegionInfo", Dice.bytes(Bytes.toString(table.name.getQualifier()) + ",r,9"));
    one("deleteTable", table.bytes);
    twice(Service.THRIFT1.call("disableTable", table.bytes), table);
    twice(Service.THRIFT1.call("enableTable", table.bytes), table);
    testLimits(table);
    one("compact", table.bytes);
    one("majorCompact", table.bytes);
  }

  private void testLimits(Table table) {
    for (int excess = 0; excess <= 1; excess++) {
      putAndDelete(table, ByteBuffer.allocate(MAX_ROW_KEY_BYTES + excess), Dice.bytes("v"));
    }
    putAndDelete(table, Dice.bytes("big"), ByteBuffer.allocate(MAX_CELL_BYTES));
  }

  private void putAndDelete(Table table, ByteBuffer row, ByteBuffer value) {
    one(
        "mutateRow",
        table.bytes,
        row,
        List.of(new Mutation(false, Dice.bytes("f:a"), value, true)),
        null);
    two(
        "put",
        table.bytes,
        new TPut(row, List.of(new TColumnValue(Dice.bytes("f"), Dice.bytes("b"), value))));
    one("getRow", table.bytes, row, null);
    two("deleteSingle", table.bytes, new TDelete(row));
  }

  private void liveInThrift2(Table table) {
    TTableName name = table.name;
    twice(Service.THRIFT2.call("createTable", descriptor(table, "f"), splits), table);
    two("deleteNamespace", namespace);
    two("deleteColumnFamily", name, Dice.bytes("f"));
    two("modifyColumnFamily", name, family("g"));
    twice(Service.THRIFT2.call("addColumnFamily", name, family("g")), table);
    two("modifyColumnFamily", name, family("g"));
    lookUp(table);
    twice(Service.THRIFT2.call("deleteColumnFamily", name, Dice.bytes("g")), table);
    two("modifyTable", descriptor(table, "f", "g"));
    lookUp(table);
    two("truncateTable", name, true);
    two("deleteTable", name);
    twice(Service.THRIFT2.call("disableTable", name), table);
    twice(Service.THRIFT2.call("enableTable", name), table);
    two("disableTable", name);
    twice(Service.THRIFT2.call("truncateTable", name, dice.percent(50)), table);
    two("disableTable", name);
    twice(Service.THRIFT2.call("deleteTable", name), table);
    for (String method : List.of("enableTable", "disableTable")) {
      one(method, table.bytes);
      two(method, name);
    }
    two("addColumnFamily", name, family("g"));
    two("modifyTable", descriptor(table, "f"));
  }

  private void twice(Call call, Table table) {
    twins.send(call);
    twins.send(call);
    lookUp(table);
  }

  private void lookUp(Table table) {
    one("getTableNames");
    one("getTableNamesWithIsTableEnabled");
    for (String method : List.of("isTableEnabled", "getColumnDescriptors", "getTableRegions"))
      one(method, table.bytes);
    for (String method :
        List.of(
            "tableExists",
            "isTableEnabled",
            "isTableDisabled",
            "isTableAvailable",
            "getTableDescriptor")) {
      two(method, table.name);
    }
    two("isTableAvailableWithSplit", table.name, dice.percent(70) ? splits : List.of(dice.row()));
    two("getTableDescriptors", dice.distinct(3, () -> dice.pick(first, second).name));
    two("getAllRegionLocations", table.bytes);
    two("getRegionLocation", table.bytes, dice.row(), true);
    for (String listing : List.of("getTableNames", "getTableDescriptors")) {
      two(
          listing + "ByPattern",
          dice.pick(null, ".*", dice.table, dice.table + ".*", "default:.*", ".*:t", "t"),
          dice.percent(50));
      two(listing + "ByNamespace", dice.pick("default", namespace));
    }
    two("getNamespaceDescriptor", dice.pick("default", namespace, namespace));
    two("listNamespaces");
    two("listNamespaceDescriptors");

    for (String column : List.of("f:a", "g:a")) {
      var put = new Mutation().setColumn(Dice.bytes(column)).setValue(Dice.bytes(dice.value()));
      one("mutateRow", table.bytes, dice.row(), List.of(put), null);
    }
    two("get", table.bytes, new TGet(dice.row()));
    two("getScannerResults", table.bytes, new TScan(), 100);
  }

  private void one(String method, Object... args) {
    twins.send(Service.THRIFT1.call(method, args));
  }

  private void two(String method, Object... args) {
    twins.send(Service.THRIFT2.call(method, args));
  }

  private TNamespaceDescriptor namespaceDescriptor() {
    var descriptor = new TNamespaceDescriptor(namespace);
    dice.maybe(
        70,
        () -> descriptor.setConfiguration(Map.of(dice.pick("owner", "team"), dice.pick("x", "y"))));
    return descriptor;
  }

  private ColumnDescriptor thrift1Family(String name) {
    var family = new ColumnDescriptor().setName(Dice.bytes(name));
    dice.maybe(50, () -> family.setMaxVersions(dice.between(1, 5)));
    dice.maybe(50, () -> family.setCompression(dice.pick("GZ", "gz", "none")));
    dice.maybe(50, () -> family.setBloomFilterType(dice.pick("ROW", "ROWCOL")));
    dice.maybe(50, () -> family.setTimeToLive(dice.pick(-1, 0, Dice.TTL_S)));
    return family.setInMemory(dice.percent(50)).setBlockCacheEnabled(dice.percent(50));
  }

  private TTableDescriptor descriptor(Table table, String... families) {
    var descriptor = new TTableDescriptor(table.name);
    descriptor.setColumns(List.of(families).stream().map(this::family).toList());
    dice.maybe(40, () -> descriptor.setDurability(dice.pick(TDurability.values())));
    dice.maybe(40, () -> descriptor.putToAttributes(Dice.bytes("owner"), Dice.bytes("x")));
    return descriptor;
  }

  private TColumnFamilyDescriptor family(String name) {
    var family = new TColumnFamilyDescriptor(Dice.bytes(name));
    dice.maybe(50, () -> family.setMaxVersions(dice.between(1, 5)));
    dice.maybe(30, () -> family.setTimeToLive(Dice.TTL_S).setMinVersions(dice.between(0, 1)));
    dice.maybe(30, () -> family.setKeepDeletedCells(dice.pick(TKeepDeletedCells.values())));
    dice.maybe(30, () -> family.setBlockSize(dice.pick(4096, 131072)));
    dice.maybe(
        30,
        () ->
            family.setBloomnFilterType(dice.pick(TBloomFilterType.NONE, TBloomFilterType.ROWCOL)));
    dice.maybe(30, () -> family.setCompressionType(TCompressionAlgorithm.GZ));
    dice.maybe(30, () -> family.setDataBlockEncoding(dice.pick(TDataBlockEncoding.values())));
    dice.maybe(30, () -> family.setInMemory(true).setBlockCacheEnabled(dice.percent(50)));
    dice.maybe(20, () -> family.setCacheDataOnWrite(true).setEvictBlocksOnClose(dice.percent(50)));
    dice.maybe(20, () -> family.putToAttributes(Dice.bytes("note"), Dice.bytes("y")));
    dice.maybe(20, () -> family.putToConfiguration("colour", "red"));
    return family;
  }
}
