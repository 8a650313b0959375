import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.thrift2.generated.TResult;
import org.apache.hadoop.hbase.thrift2.generated.TScan;

/** Sends each call to HBase and to promsel, and records where their replies differ. */
final class Twins {
  /** Stands in a call's arguments for the id that each side gave to one scanner. */
  record Scanner(Call opening, Map<Endpoint, Object> ids) {
    @Override
    public String toString() {
      return opening.toString();
    }
  }

  /** The two sides no longer hold the same cells, so that the rest of the round means nothing. */
  static final class Diverged extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private static final Pattern ROW = Pattern.compile("row=(\"[^\"]*\")");

  final Tally tally = new Tally();
  final List<Difference> differences = new ArrayList<>();
  private final Endpoint hbase;
  private final Endpoint promsel;
  private final Judge judge;

  private String round;
  private String table;
  private final List<String> writes = new ArrayList<>();
  private int nCalls;
  private long lastWriteMs;

  Twins(Endpoint hbase, Endpoint promsel, Judge judge) {
    this.hbase = hbase;
    this.promsel = promsel;
    this.judge = judge;
  }

  /** {@code table} is the one whose cells explain a difference, or null. */
  void beginRound(String round, String table) {
    this.round = round;
    this.table = table;
    writes.clear();
    nCalls = 0;
  }

  /** Returns HBase's reply. */
  Reply send(Call call) {
    return exchange(call).get(hbase);
  }

  /** Opens a scanner, unless either side refuses. */
  Optional<Scanner> open(Call call) {
    Map<Endpoint, Reply> replies = exchange(call);
    if (replies.values().stream().anyMatch(reply -> reply.error() != null)) return Optional.empty();
    var ids = Map.of(hbase, replies.get(hbase).value(), promsel, replies.get(promsel).value());
    return Optional.of(new Scanner(call, ids));
  }

  /** For tidying up, which is neither compared nor counted. */
  void sendUnchecked(Call call) {
    hbase.send(call);
    promsel.send(call);
  }

  private Map<Endpoint, Reply> exchange(Call call) {
    nCalls++;
    // What HBase makes of two writes in one millisecond is down to chance.
    while (!call.isRead() && System.currentTimeMillis() <= lastWriteMs)
      LockSupport.parkNanos(100_000);
    long startMs = System.currentTimeMillis();
    Reply expected = judge.withoutForeigners(call, hbase.send(call));
    Reply actual = promsel.send(call);
    if (!call.isRead()) {
      lastWriteMs = System.currentTimeMillis();
      judge.noteWrite(nCalls, startMs, lastWriteMs);
      writes.add("#" + nCalls + " " + call + (expected.error() == null ? "" : " failed"));
    }
    tally.count(call, expected);
    if (!judge.agree(call, expected, actual)) report(call, expected, actual);
    return Map.of(hbase, expected, promsel, actual);
  }

  private void report(Call call, Reply expected, Reply actual) {
    String theirs = judge.print(call, expected);
    String ours = judge.print(call, actual);
    boolean bothFailed = expected.error() != null && actual.error() != null;
    boolean showsCells = table != null && !bothFailed;
    List<String> theirRows = showsCells ? rowsOf(hbase) : List.of();
    List<String> ourRows = showsCells ? rowsOf(promsel) : List.of();
    List<String> oddRows =
        Stream.concat(
                theirRows.stream()
                    .filter(row -> !ourRows.contains(row))
                    .map("HBase has   "::concat),
                ourRows.stream()
                    .filter(row -> !theirRows.contains(row))
                    .map("promsel has "::concat))
            .toList();

    var context = new ArrayList<String>(oddRows.isEmpty() ? theirRows : oddRows);
    if (showsCells) {
      String row = oddRows.isEmpty() ? rowAtOdds(theirs, ours) : rowAtOdds(oddRows.get(0), "");
      writes.stream()
          .filter(write -> write.contains(row) || write.contains("createTable"))
          .forEach(context::add);
    }
    String kind = oddRows.isEmpty() ? call.name() : "the stored cells";
    if (expected.error() != null || actual.error() != null) kind += ", in failing";
    differences.add(new Difference(kind, round + ", call #" + nCalls, call, theirs, ours, context));
    if (!oddRows.isEmpty()) throw new Diverged();
  }

  /** The key of the row in which two printed replies part, or something that no write contains. */
  private static String rowAtOdds(String a, String b) {
    int common = 0;
    while (common < Math.min(a.length(), b.length()) && a.charAt(common) == b.charAt(common))
      common++;
    String row = "\n";
    Matcher key = ROW.matcher(a.length() > b.length() ? a : b);
    while (key.find() && (key.start() <= common || row.equals("\n"))) row = key.group(1);
    return row;
  }

  private List<String> rowsOf(Endpoint side) {
    TScan everything = new TScan().setMaxVersions(Integer.MAX_VALUE);
    Reply reply =
        side.send(Service.THRIFT2.call("getScannerResults", Dice.bytes(table), everything, 1000));
    if (reply.error() != null) return List.of(reply.error().getClass().getSimpleName());
    return ((List<?>) reply.value()).stream().map(row -> printRow((TResult) row)).toList();
  }

  private String printRow(TResult row) {
    return row.getColumnValues().stream()
        .map(judge::print)
        .collect(Collectors.joining(" ", "row=" + judge.print(row.row) + " ", ""));
  }
}
