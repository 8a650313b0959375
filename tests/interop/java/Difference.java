import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** One call with two replies. {@code context} is the table's cells, and the writes behind them. */
record Difference(
    String kind, String place, Call call, String hbase, String promsel, List<String> context) {
  private static final int N_SHOWN_PER_KIND = 5;

  /** Prints the simplest few of each kind. */
  static void print(List<Difference> differences) {
    differences.stream()
        .sorted(Comparator.comparingInt(difference -> difference.call.toString().length()))
        .collect(Collectors.groupingBy(Difference::kind, TreeMap::new, Collectors.toList()))
        .forEach(
            (kind, group) -> {
              System.out.printf("%n== %d differences in %s%n", group.size(), kind);
              group.stream().limit(N_SHOWN_PER_KIND).forEach(System.out::println);
            });
  }

  @Override
  public String toString() {
    String replies =
        "-- %s%n  call:    %.5000s%n  HBase:   %s%n  promsel: %s"
            .formatted(place, call, brief(hbase), brief(promsel));
    return replies
        + context.stream().map(line -> "\n    " + brief(line)).collect(Collectors.joining());
  }

  /** Writes each cell of thrift2 as family:qualifier@timestamp=value. */
  private static String brief(String text) {
    return text.replaceAll(
        "\\(family=\"(\\w*)\" qualifier=\"([^\"]*)\" value=(\"[^\"]*\") timestamp=(\\S+) type=4\\)",
        "$1:$2@$4=$3");
  }
}
