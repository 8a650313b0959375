import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.filter.ParseFilter;

/**
 * What a run exercised, going by HBase's replies: agreeing on errors and emptiness proves little.
 */
final class Tally {
  private static final double MIN_SUCCESS_SHARE = 0.85;
  private static final double MIN_DATA_SHARE = 0.4;
  private static final Pattern CELL_READ =
      Pattern.compile("get|getVer.*|getRow.*|getMultiple|scannerGet.*|getScanner.*");

  int nCalls;
  private int nSuccesses;
  private int nReads;
  private int nReadsWithData;
  private final Set<String> succeeded = new HashSet<>();
  private final Set<String> fruitfulFilters = new HashSet<>();

  void count(Call call, Reply reply) {
    nCalls++;
    if (reply.error() != null) return;
    nSuccesses++;
    succeeded.add(call.name());
    if (!CELL_READ.matcher(call.method()).matches()) return;
    nReads++;
    if (!reply.hasData()) return;
    nReadsWithData++;
    String text = call.toString();
    if (text.contains("filter")) fruitfulFilters.add(text);
  }

  /** Why the run proves too little; empty if it proves enough. */
  List<String> gaps() {
    var gaps = new ArrayList<String>();
    for (Service service : Service.values()) {
      service.methods.keySet().stream()
          .map(method -> service + "." + method)
          .filter(name -> !succeeded.contains(name))
          .forEach(name -> gaps.add(name + " never succeeded"));
    }
    for (String name : ParseFilter.getAllFilters().keySet()) {
      requireFilter("filterString=\"[^\"]*\\b" + name, gaps);
      requireFilter("filterBytes=\"[^\"]*filter\\." + name, gaps);
    }
    for (String word : List.of(" AND ", " OR ", "SKIP ", "WHILE ")) {
      requireFilter("filterString=\"[^\"]*" + word, gaps);
    }
    for (String comparator : Filters.COMPARATORS) {
      requireFilter("filterString=\"[^\"]*'" + comparator + ":", gaps);
    }
    if (nSuccesses < MIN_SUCCESS_SHARE * nCalls) gaps.add("too few calls succeeded");
    if (nReadsWithData < MIN_DATA_SHARE * nReads) gaps.add("too few reads found a cell");
    return gaps;
  }

  private void requireFilter(String regex, List<String> gaps) {
    if (fruitfulFilters.stream().noneMatch(Pattern.compile(regex).asPredicate())) {
      gaps.add("no cell was found by a read with " + regex);
    }
  }

  @Override
  public String toString() {
    int nMethods = Service.THRIFT1.methods.size() + Service.THRIFT2.methods.size();
    return "%,d calls; %,d succeeded, in %d of %d methods; %,d of %,d reads found cells, %,d through a filter"
        .formatted(
            nCalls,
            nSuccesses,
            succeeded.size(),
            nMethods,
            nReadsWithData,
            nReads,
            fruitfulFilters.size());
  }
}
