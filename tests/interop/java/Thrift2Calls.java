import java.nio.ByteBuffer;
import java.util.List;
import org.apache.hadoop.hbase.thrift2.generated.TAppend;
import org.apache.hadoop.hbase.thrift2.generated.TColumn;
import org.apache.hadoop.hbase.thrift2.generated.TColumnIncrement;
import org.apache.hadoop.hbase.thrift2.generated.TColumnValue;
import org.apache.hadoop.hbase.thrift2.generated.TCompareOp;
import org.apache.hadoop.hbase.thrift2.generated.TDelete;
import org.apache.hadoop.hbase.thrift2.generated.TDeleteType;
import org.apache.hadoop.hbase.thrift2.generated.TDurability;
import org.apache.hadoop.hbase.thrift2.generated.TGet;
import org.apache.hadoop.hbase.thrift2.generated.TIncrement;
import org.apache.hadoop.hbase.thrift2.generated.TMutation;
import org.apache.hadoop.hbase.thrift2.generated.TPut;
import org.apache.hadoop.hbase.thrift2.generated.TReadType;
import org.apache.hadoop.hbase.thrift2.generated.TRowMutations;
import org.apache.hadoop.hbase.thrift2.generated.TScan;
import org.apache.hadoop.hbase.thrift2.generated.TTimeRange;

/** Random calls on a table's data through thrift2. */
record Thrift2Calls(Dice dice, Filters filters) implements DataCalls {
  @Override
  public Call put() {
    if (dice.percent(60)) return call("put", dice.table(), put(dice.row()));
    dice.planBatch();
    return call("putMultiple", dice.table(), dice.several(0, 3, () -> put(dice.row())));
  }

  @Override
  public Call delete() {
    ByteBuffer table = dice.table();
    return switch (dice.between(0, 3)) {
      case 0 -> {
        dice.planBatch();
        yield call(
            "deleteMultiple",
            table,
            dice.distinct(3, dice::row).stream().map(this::delete).toList());
      }
      case 1 -> call("mutateRow", table, mutations(dice.row()));
      default -> call("deleteSingle", table, delete(dice.row()));
    };
  }

  @Override
  public Call modify() {
    ByteBuffer table = dice.table();
    ByteBuffer row = dice.row();
    if (dice.percent(25)) return call("increment", table, increment(row));
    if (dice.percent(25)) return call("append", table, append(row));

    dice.planBatch();
    ByteBuffer family = Dice.bytes(dice.family());
    ByteBuffer qualifier = Dice.bytes(dice.qualifier());
    ByteBuffer value = Dice.bytes(dice.value());
    if (dice.percent(50)) {
      TCompareOp operator = TCompareOp.findByValue(dice.between(0, 5));
      return call(
          "checkAndMutate", table, row, family, qualifier, operator, value, mutations(same(row)));
    }
    if (dice.percent(30)) value = null;
    if (dice.percent(65))
      return call("checkAndPut", table, row, family, qualifier, value, put(same(row)));
    return call("checkAndDelete", table, row, family, qualifier, value, delete(same(row)));
  }

  @Override
  public Call get() {
    ByteBuffer table = dice.table();
    return switch (dice.between(0, 11)) {
      case 0 -> call("exists", table, rowRead());
      case 1 -> call("existsAll", table, dice.several(0, 3, this::rowRead));
      case 2 -> call("getMultiple", table, dice.several(0, 3, this::rowRead));
      case 3, 4, 5, 6 -> call("get", table, rowRead());
      default -> call("getScannerResults", table, scan(), dice.pick(1, 3, 100, 100));
    };
  }

  @Override
  public Call openScanner() {
    return call("openScanner", dice.table(), scan());
  }

  @Override
  public Call fetch(Twins.Scanner scanner) {
    return call("getScannerRows", scanner, dice.pick(1, 2, 5, 100, 100));
  }

  @Override
  public Call close(Twins.Scanner scanner) {
    return call("closeScanner", scanner);
  }

  private static Call call(String method, Object... args) {
    return Service.THRIFT2.call(method, args);
  }

  private ByteBuffer same(ByteBuffer row) {
    return dice.commits(Dice.Fault.OTHER_ROW) ? Dice.bytes("other") : row;
  }

  private TPut put(ByteBuffer row) {
    int maxCells = dice.commits(Dice.Fault.NO_COLUMNS) ? 0 : 5;
    var put = new TPut(row, dice.several(Math.min(1, maxCells), maxCells, this::cell));
    if (!dice.usesClock()) put.setTimestamp(dice.writeTime());
    dice.maybe(20, () -> put.setDurability(dice.pick(TDurability.values())));
    return put.setAttributes(dice.attributes());
  }

  private TColumnValue cell() {
    var cell =
        new TColumnValue(
            Dice.bytes(dice.family()),
            Dice.bytes(dice.qualifierToWrite()),
            Dice.bytes(dice.value()));
    if (dice.travelsInTime) dice.maybe(30, () -> cell.setTimestamp(dice.timestamp()));
    return cell;
  }

  private TDelete delete(ByteBuffer row) {
    var delete = new TDelete(row);
    if (!dice.usesClock()) delete.setTimestamp(dice.writeTime());
    if (dice.percent(8)) return delete;
    // Deleting one version brings a hidden one to light.
    delete.setDeleteType(
        dice.travelsInTime
            ? dice.pick(TDeleteType.values())
            : dice.pick(
                TDeleteType.DELETE_COLUMNS, TDeleteType.DELETE_COLUMNS, TDeleteType.DELETE_FAMILY));
    boolean seeksNewest = delete.deleteType == TDeleteType.DELETE_COLUMN && dice.percent(50);
    var columns = dice.several(dice.percent(2) ? 0 : 1, 3, () -> column(15));
    for (TColumn column : columns) {
      boolean needsTime =
          delete.deleteType == TDeleteType.DELETE_FAMILY_VERSION && dice.percent(97);
      if (needsTime || !(seeksNewest || dice.usesClock()))
        column.setTimestamp(dice.checkedTimestamp());
    }
    return delete.setColumns(columns);
  }

  private TRowMutations mutations(ByteBuffer row) {
    return new TRowMutations(
        row,
        dice.several(
            1,
            3,
            () ->
                dice.percent(70)
                    ? TMutation.put(put(same(row)))
                    : TMutation.deleteSingle(delete(same(row)))));
  }

  private TIncrement increment(ByteBuffer row) {
    var columns =
        dice.distinct(
            3,
            () ->
                new TColumnIncrement(
                    Dice.bytes(dice.familyToModify()), Dice.bytes(dice.counter())));
    columns.forEach(column -> dice.maybe(70, () -> column.setAmount(dice.amount())));
    var increment = new TIncrement(row, dice.commits(Dice.Fault.NO_COLUMNS) ? List.of() : columns);
    dice.maybe(20, () -> increment.setReturnResults(dice.percent(50)));
    return increment.setAttributes(dice.attributes());
  }

  private TAppend append(ByteBuffer row) {
    var columns =
        dice.distinct(
            3,
            () ->
                new TColumnValue(
                    Dice.bytes(dice.familyToModify()), Dice.bytes(dice.qualifierToWrite()), null));
    columns.forEach(column -> column.setValue(Dice.bytes(dice.value())));
    var append = new TAppend(row, dice.commits(Dice.Fault.NO_COLUMNS) ? List.of() : columns);
    dice.maybe(20, () -> append.setReturnResults(dice.percent(50)));
    return append.setAttributes(dice.attributes());
  }

  private TGet rowRead() {
    var get = new TGet(dice.row());
    dice.maybe(35, () -> get.setColumns(columns()));
    dice.maybe(25, () -> get.setTimeRange(timeRange()));
    dice.maybe(50, () -> get.setMaxVersions(dice.versions()));
    if (dice.travelsInTime) dice.maybe(10, () -> get.setTimestamp(dice.timestamp()));
    dice.maybe(10, () -> get.setStoreLimit(dice.between(-1, 3)));
    dice.maybe(10, () -> get.setStoreOffset(dice.between(0, 3)));
    dice.maybe(35, () -> get.setFilterString(filters.forGet().string()));
    dice.maybe(35, () -> get.setFilterBytes(filters.forGet().protobuf()));
    dice.maybe(4, () -> get.setFilterBytes(Filters.encode(new ObjectFilters(dice).any())));
    if (Filters.isMalformed(get.filterString)) get.unsetFilterBytes();
    return get;
  }

  private TScan scan() {
    var scan = new TScan();
    dice.maybe(40, () -> scan.setStartRow(Dice.bytes(dice.bound())));
    dice.maybe(30, () -> scan.setStopRow(Dice.bytes(dice.bound())));
    dice.maybe(35, () -> scan.setColumns(columns()));
    dice.maybe(20, () -> scan.setCaching(dice.between(1, 4)));
    dice.maybe(50, () -> scan.setMaxVersions(dice.pick(2, 3, Integer.MAX_VALUE)));
    dice.maybe(25, () -> scan.setTimeRange(timeRange()));
    dice.maybe(
        10, () -> scan.putToColFamTimeRangeMap(Dice.bytes(dice.pick(Dice.FAMILIES)), timeRange()));
    dice.maybe(20, () -> scan.setLimit(dice.pick(-1, 1, 2, 4)));
    dice.maybe(10, () -> scan.setReadType(dice.pick(TReadType.values())));
    if (dice.percent(6)) return scan.setFilterBytes(Filters.encode(new ObjectFilters(dice).any()));
    Filters.Expression filter = dice.percent(80) ? filters.forScan() : null;
    if (filter != null && dice.percent(50)) scan.setFilterString(filter.string());
    else if (filter != null) scan.setFilterBytes(filter.protobuf());
    // In batches, HBase counts some rows twice toward a limit.
    if (scan.limit <= 0 && (filter == null || !filter.forbidsBatches())) {
      dice.maybe(30, () -> scan.setBatchSize(dice.pick(-1, 1, 2, 3, 5)));
    }
    if (filter == null || !filter.forbidsReversal()) {
      dice.maybe(35, () -> scan.setReversed(dice.percent(90)));
    }
    return scan;
  }

  private TTimeRange timeRange() {
    long max = dice.readTime();
    long min = dice.percent(50) ? 0 : dice.timestamp();
    return new TTimeRange(dice.percent(97) ? Math.min(min, max) : min, max);
  }

  private List<TColumn> columns() {
    return dice.several(0, 5, () -> column(35));
  }

  private TColumn column(int bareFamilyPercent) {
    var column = new TColumn(Dice.bytes(dice.family()));
    return dice.percent(bareFamilyPercent)
        ? column
        : column.setQualifier(Dice.bytes(dice.qualifierOrCounter()));
  }
}
