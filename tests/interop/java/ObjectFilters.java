import java.util.Arrays;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.filter.BitComparator;
import org.apache.hadoop.hbase.filter.ByteArrayComparable;
import org.apache.hadoop.hbase.filter.ColumnPaginationFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter;
import org.apache.hadoop.hbase.filter.NullComparator;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.ValueFilter;

/** Random filters that Java can build and no filter string can say. */
record ObjectFilters(Dice dice) {
  Filter any() {
    return switch (dice.writesEmptyQualifier ? dice.pick(0, 2, 3) : dice.between(0, 3)) {
      case 0 -> new MultiRowRangeFilter(Arrays.asList(range("\0", "r1"), range("r10", "s")));
      case 1 -> new ColumnPaginationFilter(dice.between(0, 4), bytes(dice.qualifier()));
      case 2 ->
          new FilterList(dice.pick(FilterList.Operator.values()), dice.several(0, 1, this::any));
      default ->
          new ValueFilter(
              dice.pick(CompareOperator.EQUAL, CompareOperator.NOT_EQUAL), comparator());
    };
  }

  private MultiRowRangeFilter.RowRange range(String start, String stop) {
    return new MultiRowRangeFilter.RowRange(
        bytes(start), dice.percent(50), bytes(stop), dice.percent(50));
  }

  private ByteArrayComparable comparator() {
    return switch (dice.between(0, 2)) {
      case 0 -> new NullComparator();
      case 1 -> new BitComparator(bytes(dice.value()), dice.pick(BitComparator.BitwiseOp.values()));
      default ->
          new RegexStringComparator(
              dice.pick("^b", "a.b", "APP", "a$"),
              dice.pick(0, Pattern.MULTILINE, Pattern.CASE_INSENSITIVE, Pattern.LITERAL));
    };
  }

  private static byte[] bytes(String text) {
    return Dice.bytes(text).array();
  }
}
