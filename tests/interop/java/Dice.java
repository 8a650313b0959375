import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * The seeded choices of one round, from few enough keys that calls keep meeting each other. A
 * String here holds bytes, one to a char.
 */
final class Dice {
  /** What can be wrong with a request. It has one at most: which of two wins is no promise. */
  enum Fault {
    MISSING_TABLE,
    ILLEGAL_TABLE,
    UNKNOWN_FAMILY,
    BARE_FAMILY,
    EMPTY_ROW,
    OTHER_ROW,
    NEGATIVE_TIME,
    NO_VERSIONS,
    NO_COLUMNS,
    BAD_FILTER,
    NOT_A_COUNTER,
  }

  static final List<String> FAMILIES = List.of("f", "f1", "g");
  static final String COUNTER = "n";

  /** Longer than the age of the recent timestamps, and shorter than that of the ancient ones. */
  static final int TTL_S = 1_000_000_000;

  private static final long ANCIENT_MS = 0;
  private static final long RECENT_MS = 1_700_000_000_000L;
  private static final long FUTURE_MS = 4_000_000_000_000L;
  private static final List<String> ROWS =
      List.of("\0", "r", "r\0", "r1", "r10", "r2", "r\u00ff", "r\u00ff\u00ff", "s'", "\u00ff");
  private static final List<String> GAPS = List.of("\0\0", "q", "r0", "r1\0", "s", "\u00ff\u00ff");
  private static final List<String> QUALIFIERS = List.of("", "\0", "a", "a:b", "ab", "b", "\u00ff");
  private static final List<String> VALUES =
      List.of(
          "",
          "\0",
          "10",
          "9",
          "apple",
          "Apple pie",
          "app",
          "it's",
          "a\nb",
          "caf\u00c3\u00a9",
          "\u00ff");

  final String table;

  /** Whether calls state timestamps. If so they see hidden versions, which a flush would drop. */
  final boolean travelsInTime;

  /** Whether cells are put under the empty qualifier, at which HBase's seeks go astray. */
  final boolean writesEmptyQualifier;

  private final SplittableRandom random;
  private final boolean givesCellsTtl;
  private long nAncientTimes;
  private boolean isBatch;
  private final int clockPercent;
  private Fault fault;

  Dice(long seed, String table, boolean travelsInTime) {
    this.random = new SplittableRandom(seed);
    this.table = table;
    this.travelsInTime = travelsInTime;
    this.clockPercent = travelsInTime ? pick(2, 10, 40) : 100;
    this.writesEmptyQualifier = percent(20);
    this.givesCellsTtl = percent(30);
  }

  static ByteBuffer bytes(String text) {
    return ByteBuffer.wrap(text.getBytes(StandardCharsets.ISO_8859_1));
  }

  boolean percent(int chance) {
    return random.nextInt(100) < chance;
  }

  int between(int min, int max) {
    return random.nextInt(min, max + 1);
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  @SafeVarargs
  final <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  <T> List<T> several(int min, int max, Supplier<T> maker) {
    return Stream.generate(maker).limit(between(min, max)).toList();
  }

  <T> List<T> distinct(int max, Supplier<T> maker) {
    return several(1, max, maker).stream().distinct().toList();
  }

  void maybe(int chance, Runnable action) {
    if (percent(chance)) action.run();
  }

  /** Decides what, if anything, will be wrong with the next request. */
  void planFault() {
    fault = percent(12) ? pick(Fault.values()) : null;
    isBatch = false;
  }

  /**
   * HBase checks each part of a batch or a condition apart, so let every family be unknown or none.
   */
  void planBatch() {
    isBatch = true;
  }

  boolean commits(Fault kind) {
    if (isBatch && kind == Fault.UNKNOWN_FAMILY) return fault == kind;
    if (fault != kind || percent(30)) return false;
    fault = null;
    return true;
  }

  ByteBuffer table() {
    if (commits(Fault.MISSING_TABLE)) return bytes(table + "_missing");
    return bytes(commits(Fault.ILLEGAL_TABLE) ? table + " !" : table);
  }

  ByteBuffer row() {
    return bytes(commits(Fault.EMPTY_ROW) ? "" : pick(ROWS));
  }

  /** Where HBase retries an empty key for most of a minute. */
  ByteBuffer soundRow() {
    return bytes(pick(ROWS));
  }

  /** A row's key, a key between rows, or none. */
  String bound() {
    return percent(15) ? "" : pick(percent(70) ? ROWS : GAPS);
  }

  String family() {
    return commits(Fault.UNKNOWN_FAMILY) ? "nope" : pick(FAMILIES);
  }

  /**
   * A family for an increment or append. In one that keeps a single version, HBase drops hidden
   * versions as it writes, as many as open scanners allow; the first family keeps more.
   */
  String familyToModify() {
    if (commits(Fault.UNKNOWN_FAMILY)) return "nope";
    return travelsInTime ? FAMILIES.get(0) : pick(FAMILIES);
  }

  String qualifier() {
    return pick(QUALIFIERS);
  }

  String qualifierToWrite() {
    return pick(QUALIFIERS.subList(writesEmptyQualifier ? 0 : 1, QUALIFIERS.size()));
  }

  String qualifierOrCounter() {
    return percent(10) ? COUNTER : qualifier();
  }

  String counter() {
    return commits(Fault.NOT_A_COUNTER) ? qualifierToWrite() : COUNTER + pick("", "", "2");
  }

  long amount() {
    return pick(1L, 1L, 0L, -7L, 1000L, Long.MAX_VALUE, Long.MIN_VALUE);
  }

  String value() {
    return pick(VALUES);
  }

  /** Whether a write leaves its timestamp to the server. */
  boolean usesClock() {
    return percent(clockPercent);
  }

  long timestamp() {
    if (percent(85)) return (percent(94) ? RECENT_MS : FUTURE_MS) + between(0, 7);
    // In HBase, a cell that expires by its own TTL uncovers one that it had overwritten.
    return ANCIENT_MS + (givesCellsTtl ? nAncientTimes++ : between(0, 7));
  }

  /** A timestamp where HBase checks the sign at once. */
  long checkedTimestamp() {
    return commits(Fault.NEGATIVE_TIME) ? -5 : timestamp();
  }

  long writeTime() {
    return usesClock() ? Long.MAX_VALUE : checkedTimestamp();
  }

  /** The end of a range to read. */
  long readTime() {
    return travelsInTime && percent(85) ? checkedTimestamp() : pick(FUTURE_MS, Long.MAX_VALUE);
  }

  int versions() {
    return commits(Fault.NO_VERSIONS) ? pick(0, -1) : pick(1, 2, 3, Integer.MAX_VALUE);
  }

  /** A write's attributes, which may give its cells a time to live. */
  Map<ByteBuffer, ByteBuffer> attributes() {
    if (!givesCellsTtl || percent(75)) return percent(50) ? null : Map.of();
    return Map.of(bytes("_ttl"), ByteBuffer.allocate(Long.BYTES).putLong(0, TTL_S * 1000L));
  }
}
