import java.util.List;
import org.apache.thrift.TException;

/**
 * Sends the same seeded calls to HBase and to promsel, and fails if their replies differ.
 *
 * <p>Arguments: HBASE_PORTS PROMSEL_PORTS SEED N_CALLS [ROUND]. Given a round, it plays only that.
 */
final class Differential {
  private static final int ROUNDS_PER_SCHEMA_ROUND = 34;
  private static final int MAX_DIFFERENCES = 500;

  private Differential() {}

  public static void main(String[] args) throws TException {
    long seed = Long.parseLong(args[2]);
    int nCalls = Integer.parseInt(args[3]);
    boolean isReplay = args.length > 4;
    String prefix = "x" + ProcessHandle.current().pid() + "_";
    var twins =
        new Twins(
            new Endpoint("HBase", args[0]), new Endpoint("promsel", args[1]), new Judge(prefix));

    try {
      int round = isReplay ? Integer.parseInt(args[4]) : 0;
      do {
        play(twins, seed, round, prefix + round);
        if (++round % 20 == 0) System.out.printf("%,d calls so far%n", twins.tally.nCalls);
      } while (!isReplay
          && twins.tally.nCalls < nCalls
          && twins.differences.size() < MAX_DIFFERENCES);
    } finally {
      Difference.print(twins.differences);
      System.out.printf(
          "%nSeed %d: %s; %d differences%n", seed, twins.tally, twins.differences.size());
    }
    List<String> gaps = isReplay ? List.of() : twins.tally.gaps();
    gaps.forEach(gap -> System.out.println("Too weak a run: " + gap));
    System.exit(twins.differences.isEmpty() && gaps.isEmpty() ? 0 : 1);
  }

  private static void play(Twins twins, long seed, int number, String table) {
    boolean isOfSchema = number % ROUNDS_PER_SCHEMA_ROUND == 0;
    var dice = new Dice(seed << 32 | number, table, !isOfSchema && number % 4 != 0);
    Round round = isOfSchema ? new SchemaRound(twins, dice) : new DataRound(twins, dice);
    String place = "--seed %d --round %d".formatted(seed, number);
    twins.beginRound(place, isOfSchema ? null : table);
    try {
      round.play();
    } catch (Twins.Diverged diverged) {
      System.out.println("Cut short by a difference: " + place);
    } catch (IllegalStateException broken) {
      throw new IllegalStateException(place, broken);
    }
    round.tidy();
  }
}
