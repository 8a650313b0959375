import java.nio.ByteBuffer;
import java.util.List;
import org.apache.hadoop.hbase.thrift2.generated.TColumnFamilyDescriptor;
import org.apache.hadoop.hbase.thrift2.generated.TKeepDeletedCells;
import org.apache.hadoop.hbase.thrift2.generated.TTableDescriptor;
import org.apache.hadoop.hbase.thrift2.generated.TTableName;

/** Makes a table with random settings, and writes and reads it through both services. */
final class DataRound implements Round {
  private static final int N_CALLS = 1000;
  private static final int N_FIRST_PUTS = 30;

  private final Twins twins;
  private final Dice dice;
  private final boolean isSplit;
  private final List<DataCalls> services;

  DataRound(Twins twins, Dice dice) {
    this.twins = twins;
    this.dice = dice;
    this.isSplit = dice.percent(20);
    var filters = new Filters(dice, isSplit);
    this.services = List.of(new Thrift1Calls(dice, filters), new Thrift2Calls(dice, filters));
  }

  @Override
  public void play() {
    int end = twins.tally.nCalls + N_CALLS;
    var table = new TTableDescriptor(new TTableName(Dice.bytes(dice.table)));
    table.setColumns(Dice.FAMILIES.stream().map(this::family).toList());
    List<ByteBuffer> splits = isSplit ? List.of(Dice.bytes("r1"), Dice.bytes("r3")) : null;
    twins.send(Service.THRIFT2.call("createTable", table, splits));

    for (int i = 0; i < N_FIRST_PUTS; i++) twins.send(dice.pick(services).put());
    while (twins.tally.nCalls < end) step(dice.pick(services));
  }

  @Override
  public void tidy() {
    Round.drop(twins, dice.table);
  }

  private TColumnFamilyDescriptor family(String name) {
    int leastVersions = name.equals(Dice.FAMILIES.get(0)) ? 2 : 1; // see Dice.familyToModify
    var family = new TColumnFamilyDescriptor(Dice.bytes(name));
    family.setMaxVersions(dice.percent(15) ? 100 : dice.between(leastVersions, 3));
    if (dice.percent(35))
      family.setTimeToLive(Dice.TTL_S).setMinVersions(dice.between(0, leastVersions));
    dice.maybe(30, () -> family.setKeepDeletedCells(dice.pick(TKeepDeletedCells.values())));
    return family;
  }

  private void step(DataCalls calls) {
    dice.planFault();
    int choice = dice.between(0, 99);
    if (choice < 18) twins.send(calls.put());
    else if (choice < 24) twins.send(calls.delete());
    else if (choice < 34) twins.send(calls.modify());
    else if (choice < 85) twins.send(calls.get());
    else twins.open(calls.openScanner()).ifPresent(scanner -> drain(calls, scanner));
  }

  private void drain(DataCalls calls, Twins.Scanner scanner) {
    int nDifferences = twins.differences.size();
    boolean goesOn = true;
    while (goesOn && twins.differences.size() == nDifferences) {
      goesOn = twins.send(calls.fetch(scanner)).hasData() && dice.percent(75);
    }
    twins.send(calls.close(scanner));
    dice.maybe(3, () -> twins.send(dice.percent(50) ? calls.fetch(scanner) : calls.close(scanner)));
  }
}
