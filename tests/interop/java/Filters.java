import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.filter.SkipFilter;
import org.apache.hadoop.hbase.filter.WhileMatchFilter;
import org.apache.hadoop.hbase.thrift2.ThriftUtilities;

/** Random filters, as strings and as the protobuf that HBase's own classes make. */
final class Filters {
  static final List<String> COMPARATORS =
      List.of("binary", "binaryprefix", "substring", "regexstring", "regexstringnocase");
  private static final Pattern SEEKS_OR_REMEMBERS =
      Pattern.compile("Column(Prefix|Range|CountGet|Pagination)|SingleColumn|Dependent");
  private static final List<String> PATTERNS =
      List.of(
          "^a",
          "p+l",
          "E$",
          "^$",
          "\\d",
          "^[a-r]\\d?$",
          "a.b",
          "(f|g)1?",
          "^r.*0",
          "caf.$",
          "[^a]");
  private static final List<String> MALFORMED =
      List.of(
          "",
          "NoSuchFilter()",
          "PrefixFilter('r'",
          "PrefixFilter('r', 's')",
          "PageFilter(many)",
          "PageFilter(-1)",
          "TimestampsFilter(-1)",
          "KeyOnlyFilter() and KeyOnlyFilter()",
          "KeyOnlyFilter() AND",
          "ValueFilter(<, 'substring:a')",
          "ValueFilter(=, 'apple')",
          "ValueFilter(=, 'decimal:1')",
          "ValueFilter(==, 'binary:a')",
          "ValueFilter(=, 'regexstring:(')",
          "MultipleColumnPrefixFilter('a', 'a')",
          "SingleColumnValueFilter('f', 'a', =, 'binary:a', true)");

  /** The kind of read, which rules out the filters on which HBase is at fault. */
  enum Use {
    GET,
    SCAN,
    /** Filters that count rows or end a scan start afresh in each of HBase's regions. */
    SCAN_OF_REGIONS,
  }

  /** The forms need not mean the same, since the string may leave out parentheses. */
  record Expression(String text, Filter filter, boolean isCompound) {
    ByteBuffer string() {
      return Dice.bytes(text);
    }

    ByteBuffer protobuf() {
      ByteBuffer whole = encode(filter);
      return MALFORMED.contains(text) ? whole.limit(whole.limit() / 2) : whole;
    }

    /** HBase retries such a filter with a batch size for most of a minute, and then fails. */
    boolean forbidsBatches() {
      return filter.hasFilterRow();
    }

    /**
     * Backwards, HBase loses cells when an OR seeks, and fails if a filter needs only one family.
     */
    boolean forbidsReversal() {
      if (text.contains(" OR ") && text.matches("(?s).*(ColumnPrefix|ColumnRange|Timestamps).*"))
        return true;
      return !MALFORMED.contains(text)
          && !(needsEveryFamily(filter) && needsEveryFamily(parse(text)));
    }

    private static boolean needsEveryFamily(Filter filter) {
      try {
        return filter.isFamilyEssential(new byte[0]);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  private final Dice dice;
  private final Use scanUse;

  Filters(Dice dice, boolean isSplit) {
    this.dice = dice;
    this.scanUse = isSplit ? Use.SCAN_OF_REGIONS : Use.SCAN;
  }

  static boolean isMalformed(ByteBuffer string) {
    return MALFORMED.stream().map(Dice::bytes).anyMatch(bad -> bad.equals(string));
  }

  static ByteBuffer encode(Filter filter) {
    try {
      return ByteBuffer.wrap(ThriftUtilities.filterFromHBase(filter));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  Expression forGet() {
    return any(Use.GET);
  }

  Expression forScan() {
    return any(scanUse);
  }

  private Expression any(Use use) {
    if (dice.commits(Dice.Fault.BAD_FILTER)) {
      return new Expression(dice.pick(MALFORMED), parse("KeyOnlyFilter()"), false);
    }
    while (true) {
      Expression expression = expression(use, dice.pick(0, 0, 1, 1, 1, 2, 3));
      if (parse(expression.text) != null) return expression;
    }
  }

  /** Null where HBase's parser fails, as it does on some well-formed strings. */
  private static Filter parse(String text) {
    try {
      return new ParseFilter().parseFilterString(Dice.bytes(text).array());
    } catch (IOException | RuntimeException error) {
      return null;
    }
  }

  private Expression expression(Use use, int depth) {
    if (depth == 0) {
      String text = leaf(use);
      return new Expression(text, parse(text), false);
    }
    if (!dice.writesEmptyQualifier && dice.percent(30)) {
      Expression inner = expression(use, depth - 1);
      return use == Use.SCAN_OF_REGIONS || dice.percent(55)
          ? new Expression("SKIP " + operand(inner), new SkipFilter(inner.filter), true)
          : new Expression("WHILE " + operand(inner), new WhileMatchFilter(inner.filter), true);
    }
    List<Expression> parts =
        dice.several(2, dice.pick(2, 2, 3), () -> expression(use, dice.between(0, depth - 1)));
    boolean isAnd = dice.percent(50);
    var operator = isAnd ? FilterList.Operator.MUST_PASS_ALL : FilterList.Operator.MUST_PASS_ONE;
    return new Expression(
        parts.stream().map(this::operand).collect(Collectors.joining(isAnd ? " AND " : " OR ")),
        new FilterList(operator, parts.stream().map(Expression::filter).toList()),
        true);
  }

  private String operand(Expression part) {
    return dice.percent(part.isCompound ? 75 : 5) ? "(" + part.text + ")" : part.text;
  }

  private String leaf(Use use) {
    while (true) {
      String text = anyLeaf();
      String name = text.substring(0, text.indexOf('('));
      if (name.equals("PageFilter") && use == Use.SCAN_OF_REGIONS) continue;
      if (name.equals("ColumnCountGetFilter") && use != Use.GET) continue;
      if (!(dice.writesEmptyQualifier && SEEKS_OR_REMEMBERS.matcher(name).find())) return text;
    }
  }

  private String anyLeaf() {
    return switch (dice.between(0, 18)) {
      case 0 -> dice.percent(50) ? call("KeyOnlyFilter") : call("KeyOnlyFilter", flag());
      case 1 -> call("FirstKeyOnlyFilter");
      case 2 -> call("PrefixFilter", quote(dice.percent(40) ? "r" : dice.bound()));
      case 3 -> call("InclusiveStopFilter", quote(dice.bound()));
      case 4 -> call("PageFilter", dice.between(0, 5));
      case 5 -> call("RowFilter", test(dice.bound()));
      case 6 -> call("FamilyFilter", test(dice.pick(Dice.FAMILIES)));
      case 7 -> call("QualifierFilter", test(dice.qualifier()));
      case 8 -> call("ValueFilter", test(dice.value()));
      case 9 -> call("ColumnPrefixFilter", qualifier());
      case 10 -> call("MultipleColumnPrefixFilter", dice.distinct(3, this::qualifier).toArray());
      case 11 -> call("ColumnRangeFilter", qualifier(), flag(), qualifier(), flag());
      case 12 -> call("ColumnCountGetFilter", dice.between(0, 5));
      case 13 -> call("ColumnPaginationFilter", dice.between(0, 4), dice.between(0, 3));
      case 14 -> call("TimestampsFilter", dice.several(0, 5, dice::timestamp).toArray());
      case 15 -> columnTest("SingleColumnValueFilter");
      case 16 -> columnTest("SingleColumnValueExcludeFilter");
      case 17 -> call("ColumnValueFilter", column(), test(dice.value()));
      default ->
          call(
              "DependentColumnFilter",
              Arrays.copyOf(
                  new Object[] {column(), flag(), test(dice.value())}, dice.between(1, 3)));
    };
  }

  private String columnTest(String name) {
    if (dice.percent(40)) return call(name, column(), test(dice.value()));
    return call(name, column(), test(dice.value()), flag(), flag());
  }

  private String test(String operand) {
    String comparator = dice.percent(30) ? "binary" : dice.pick(COMPARATORS);
    String operator =
        comparator.startsWith("binary")
            ? dice.pick("<", "<=", "=", "!=", ">=", ">")
            : dice.pick("=", "!=");
    if (comparator.startsWith("regex")) operand = dice.pick(PATTERNS);
    return operator + ", " + quote(comparator + ":" + operand);
  }

  private String column() {
    return quote(dice.pick(Dice.FAMILIES)) + ", " + qualifier();
  }

  private String qualifier() {
    return quote(dice.qualifier());
  }

  private String flag() {
    return dice.pick("true", "false", "TRUE", "False");
  }

  private String call(String name, Object... args) {
    return Arrays.stream(args)
        .map(String::valueOf)
        .collect(Collectors.joining(dice.pick(", ", ","), name + "(", ")"));
  }

  private static String quote(String text) {
    return "'" + text.replace("'", "''") + "'";
  }
}
