import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.thrift2.generated.TResult;
import org.apache.thrift.TApplicationException;
import org.apache.thrift.TBase;
import org.apache.thrift.TException;

/**
 * Decides whether two replies agree. All leniency is here, each case under its {@link Tolerance}.
 */
final class Judge {
  private static final Pattern CLASS_NAME = Pattern.compile("^(?:[a-z0-9]+\\.)+[\\w$]+");
  private static final Pattern LISTING =
      Pattern.compile("getTableNames.*|getTableDescriptorsBy.*|listNamespace.*");

  private record Write(int number, long endMs) {}

  private final String prefix;
  private final NavigableMap<Long, Write> writesByStartMs = new TreeMap<>();
  private final Printer printer = new Printer(this::mask);

  /** {@code prefix} begins the name of every table and namespace that this run makes. */
  Judge(String prefix) {
    this.prefix = prefix;
  }

  /** Both sides served the write within these times, and no other write shares a millisecond. */
  void noteWrite(int number, long startMs, long endMs) {
    writesByStartMs.put(startMs, new Write(number, endMs));
  }

  boolean agree(Call call, Reply hbase, Reply promsel) {
    if (hbase.error() != null && promsel.error() != null) {
      return kindOf(hbase.error()).equals(kindOf(promsel.error()))
          && classNamesAgree(classNameOf(hbase.error()), classNameOf(promsel.error()));
    }
    if (hbase.value() instanceof List<?> theirs && promsel.value() instanceof List<?> ours) {
      excuseLastParts(theirs, ours);
    }
    return print(call, hbase).equals(print(call, promsel));
  }

  /** A reply as it is compared; a failure is followed by its text. */
  String print(Call call, Reply reply) {
    if (reply.error() != null) return kindOf(reply.error()) + " " + reply;
    if (call.method().matches("scannerOpen.*|openScanner|getClusterId")) {
      return Tolerance.IDENTITY.name();
    }
    return print(reply.value());
  }

  String print(Object value) {
    return printer.print(value);
  }

  private Object mask(String field, Object value) {
    return switch (field) {
      case "TCell.timestamp", "TColumnValue.timestamp" -> maskTime((Long) value);
      case "TRegionInfo.id", "TRegionInfo.serverName", "TRegionInfo.port" -> Tolerance.IDENTITY;
      case "TServerName.hostName", "TServerName.port", "TServerName.startCode" ->
          Tolerance.IDENTITY;
      case "TRegionInfo.name" ->
          new String((byte[]) value, StandardCharsets.ISO_8859_1)
              .replaceFirst(",\\d+\\.\\p{XDigit}{32}\\.$", "," + Tolerance.IDENTITY);
      case "TTableDescriptor.attributes" -> withoutFileTracker((Map<?, ?>) value);
      default -> value;
    };
  }

  /** {@link Tolerance#FILE_TRACKER}. */
  private static Map<?, ?> withoutFileTracker(Map<?, ?> attributes) {
    var rest = new HashMap<>(attributes);
    rest.remove(Dice.bytes("hbase.store.file-tracker.impl"));
    return rest;
  }

  /** {@link Tolerance#LAST_PART}: HBase may call a result partial, and have no more of its row. */
  private static void excuseLastParts(List<?> hbase, List<?> promsel) {
    for (int i = 0; i < Math.min(hbase.size(), promsel.size()); i++) {
      if (!(hbase.get(i) instanceof TResult theirs && promsel.get(i) instanceof TResult ours))
        return;
      boolean hasMore =
          i + 1 < hbase.size() && Objects.equals(((TResult) hbase.get(i + 1)).row, theirs.row);
      if (!hasMore && !ours.partial) theirs.setPartial(false);
    }
  }

  private Object maskTime(long ms) {
    Map.Entry<Long, Write> latest = writesByStartMs.floorEntry(ms);
    if (latest == null || ms > latest.getValue().endMs()) return ms;
    return Tolerance.SERVER_CLOCK + "#" + latest.getValue().number();
  }

  /** {@link Tolerance#SYSTEM_TABLES}. It also lets a run share its HBase with others. */
  Reply withoutForeigners(Call call, Reply hbase) {
    if (!LISTING.matcher(call.method()).matches() || hbase.error() != null) return hbase;
    return new Reply(withoutForeigners(hbase.value()), null);
  }

  private Object withoutForeigners(Object listing) {
    if (listing instanceof Map<?, ?> map) {
      return map.entrySet().stream()
          .filter(entry -> isOurs(entry.getKey()))
          .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }
    return ((List<?>) listing).stream().filter(this::isOurs).toList();
  }

  private boolean isOurs(Object entry) {
    String text = print(entry);
    return text.contains(prefix) || text.matches("(\\(name=)?(default|hbase)\\b.*");
  }

  /** The exception's type, and its fields but for the message: {@link Tolerance#MESSAGE_TEXT}. */
  private static String kindOf(TException error) {
    if (error instanceof TApplicationException fault) return "type " + fault.getType();
    var printer =
        new Printer((field, value) -> field.endsWith(".message") ? Tolerance.MESSAGE_TEXT : value);
    return error.getClass().getSimpleName() + printer.print((TBase<?, ?>) error);
  }

  private static String classNameOf(TException error) {
    Matcher name = CLASS_NAME.matcher(String.valueOf(error.getMessage()));
    return name.find() ? name.group() : "";
  }

  /** {@link Tolerance#MESSAGE_TEXT}: promsel may name a class where HBase names none. */
  private static boolean classNamesAgree(String hbase, String promsel) {
    return hbase.isEmpty() || hbase.equals(promsel);
  }
}
