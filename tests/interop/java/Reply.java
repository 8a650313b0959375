import java.util.Collection;
import org.apache.hadoop.hbase.thrift2.generated.TResult;
import org.apache.thrift.TException;

/** What a call returned, which is null for a void method, or else what it threw. */
record Reply(Object value, TException error) {
  boolean hasData() {
    return hasData(value);
  }

  private static boolean hasData(Object value) {
    if (value instanceof Collection<?> list) return list.stream().anyMatch(Reply::hasData);
    if (value instanceof TResult result) return result.getColumnValuesSize() > 0;
    return value != null && !value.equals(false);
  }

  @Override
  public String toString() {
    if (error == null) return Printer.PLAIN.print(value);
    String firstLine = String.valueOf(error.getMessage()).lines().findFirst().orElse("");
    return "%s: %.300s".formatted(error.getClass().getSimpleName(), firstLine);
  }
}
