import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.hadoop.hbase.thrift.generated.BatchMutation;
import org.apache.hadoop.hbase.thrift.generated.Mutation;
import org.apache.hadoop.hbase.thrift.generated.TAppend;
import org.apache.hadoop.hbase.thrift.generated.TIncrement;
import org.apache.hadoop.hbase.thrift.generated.TScan;

/** Random calls on a table's data through thrift1. */
record Thrift1Calls(Dice dice, Filters filters) implements DataCalls {
  private static final Map<ByteBuffer, ByteBuffer> NONE = Map.of();

  @Override
  public Call put() {
    return mutate(family -> false);
  }

  @Override
  public Call delete() {
    ByteBuffer table = dice.table();
    if (dice.percent(35)) {
      String doomed = dice.pick(Dice.FAMILIES);
      return mutate(doomed::equals);
    }
    if (dice.percent(20)) {
      if (dice.usesClock()) return call("deleteAllRow", table, dice.row(), NONE);
      return call("deleteAllRowTs", table, dice.row(), dice.writeTime(), NONE);
    }
    if (dice.usesClock()) return call("deleteAll", table, dice.row(), selection(), NONE);
    return call("deleteAllTs", table, dice.row(), selection(), dice.writeTime(), NONE);
  }

  @Override
  public Call modify() {
    dice.planBatch();
    ByteBuffer table = dice.table();
    return switch (dice.between(0, 4)) {
      case 0 -> call("atomicIncrement", table, dice.soundRow(), counter(), dice.amount());
      case 1 -> call("increment", increment(table, dice.row()));
      case 2 ->
          call(
              "incrementRows",
              dice.distinct(3, dice::row).stream().map(row -> increment(table, row)).toList());
      case 3 -> {
        var columns =
            dice.distinct(3, () -> column(dice.familyToModify(), dice.qualifierToWrite()));
        var values = columns.stream().map(column -> Dice.bytes(dice.value())).toList();
        yield call("append", new TAppend(table, dice.row(), columns, values));
      }
      default ->
          call(
              "checkAndPut",
              table,
              dice.row(),
              column(dice.family(), dice.qualifier()),
              dice.percent(30) ? null : Dice.bytes(dice.value()),
              mutation(family -> false),
              dice.attributes());
    };
  }

  @Override
  public Call get() {
    ByteBuffer table = dice.table();
    return switch (dice.between(0, 10)) {
      case 0 -> call("get", table, dice.row(), selection(), NONE);
      case 1 -> call("getVer", table, dice.row(), selection(), dice.versions(), NONE);
      case 2 ->
          call("getVerTs", table, dice.row(), selection(), dice.readTime(), dice.versions(), NONE);
      case 3 -> call("getRow", table, dice.row(), null);
      case 4 -> call("getRowTs", table, dice.row(), dice.readTime(), NONE);
      case 5 -> call("getRowWithColumns", table, dice.row(), selections(), NONE);
      case 6 -> call("getRowWithColumnsTs", table, dice.row(), selections(), dice.readTime(), NONE);
      case 7 -> call("getRows", table, rows(), NONE);
      case 8 -> call("getRowsTs", table, rows(), dice.readTime(), NONE);
      case 9 -> call("getRowsWithColumns", table, rows(), selections(), NONE);
      default -> call("getRowsWithColumnsTs", table, rows(), selections(), dice.readTime(), NONE);
    };
  }

  @Override
  public Call openScanner() {
    ByteBuffer table = dice.table();
    return switch (dice.between(0, 14)) {
      case 0 -> call("scannerOpen", table, bound(), selections(), NONE);
      case 1 -> call("scannerOpenTs", table, bound(), selections(), dice.readTime(), NONE);
      case 2 -> call("scannerOpenWithStop", table, bound(), bound(), selections(), NONE);
      case 3 ->
          call(
              "scannerOpenWithStopTs",
              table,
              bound(),
              bound(),
              selections(),
              dice.readTime(),
              NONE);
      case 4 -> call("scannerOpenWithPrefix", table, bound(), selections(), NONE);
      default -> call("scannerOpenWithScan", table, scan(), NONE);
    };
  }

  @Override
  public Call fetch(Twins.Scanner scanner) {
    if (dice.percent(15)) return call("scannerGet", scanner);
    return call("scannerGetList", scanner, dice.pick(2, 5, 100, 100));
  }

  @Override
  public Call close(Twins.Scanner scanner) {
    return call("scannerClose", scanner);
  }

  private static Call call(String method, Object... args) {
    return Service.THRIFT1.call(method, args);
  }

  /** A family is deleted from or put to, never both: in HBase the two would race the clock. */
  private Call mutate(Predicate<String> isDeleted) {
    dice.planBatch();
    boolean isBatch = dice.percent(50);
    ByteBuffer table = dice.table();
    var batches =
        dice.several(
            isBatch ? 0 : 1,
            isBatch ? 3 : 1,
            () -> new BatchMutation(dice.row(), dice.several(0, 5, () -> mutation(isDeleted))));
    var attributes =
        batches.stream().flatMap(batch -> batch.mutations.stream()).anyMatch(Mutation::isIsDelete)
            ? NONE
            : dice.attributes();
    if (isBatch) {
      if (dice.usesClock()) return call("mutateRows", table, batches, attributes);
      return call("mutateRowsTs", table, batches, dice.writeTime(), attributes);
    }
    BatchMutation only = batches.get(0);
    if (dice.usesClock()) return call("mutateRow", table, only.row, only.mutations, attributes);
    return call("mutateRowTs", table, only.row, only.mutations, dice.writeTime(), attributes);
  }

  private Mutation mutation(Predicate<String> isDeleted) {
    String family = dice.family();
    if (isDeleted.test(family)) {
      return new Mutation().setIsDelete(true).setColumn(selection(family));
    }
    ByteBuffer value = dice.percent(3) ? null : Dice.bytes(dice.value());
    return new Mutation(false, column(family, dice.qualifierToWrite()), value, dice.percent(80));
  }

  private TIncrement increment(ByteBuffer table, ByteBuffer row) {
    return new TIncrement(table, row, counter(), dice.amount());
  }

  private TScan scan() {
    var scan = new TScan();
    dice.maybe(40, () -> scan.setStartRow(bound()));
    dice.maybe(30, () -> scan.setStopRow(bound()));
    dice.maybe(20, () -> scan.setTimestamp(dice.readTime()));
    dice.maybe(35, () -> scan.setColumns(selections()));
    dice.maybe(20, () -> scan.setCaching(dice.between(1, 4)));
    dice.maybe(30, () -> scan.setSortColumns(dice.percent(80)));
    dice.maybe(10, () -> scan.setCacheBlocks(dice.percent(50)));
    Filters.Expression filter = dice.percent(75) ? filters.forScan() : null;
    if (filter != null) scan.setFilterString(filter.string());
    if (filter == null || !filter.forbidsBatches()) {
      dice.maybe(30, () -> scan.setBatchSize(dice.between(1, 5)));
    }
    if (filter == null || !filter.forbidsReversal()) {
      dice.maybe(35, () -> scan.setReversed(dice.percent(90)));
    }
    return scan;
  }

  private ByteBuffer bound() {
    return Dice.bytes(dice.bound());
  }

  private List<ByteBuffer> rows() {
    return dice.several(0, 4, dice::row);
  }

  private ByteBuffer column(String family, String qualifier) {
    // To atomicIncrement, a bare family is the empty qualifier.
    boolean isBare = dice.writesEmptyQualifier && dice.commits(Dice.Fault.BARE_FAMILY);
    return Dice.bytes(isBare ? family : family + ":" + qualifier);
  }

  private ByteBuffer counter() {
    return column(dice.familyToModify(), dice.counter());
  }

  private ByteBuffer selection() {
    return selection(dice.family());
  }

  private ByteBuffer selection(String family) {
    return Dice.bytes(dice.percent(30) ? family : family + ":" + dice.qualifierOrCounter());
  }

  private List<ByteBuffer> selections() {
    return dice.percent(15) ? null : dice.several(0, 5, this::selection);
  }
}
