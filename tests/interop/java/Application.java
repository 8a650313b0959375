import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Append;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.RowMutations;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.BinaryComparator;
import org.apache.hadoop.hbase.filter.ColumnPaginationFilter;
import org.apache.hadoop.hbase.filter.Filter;
import org.apache.hadoop.hbase.filter.FilterList;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.hadoop.hbase.filter.PrefixFilter;
import org.apache.hadoop.hbase.filter.RegexStringComparator;
import org.apache.hadoop.hbase.filter.RowFilter;
import org.apache.hadoop.hbase.filter.SingleColumnValueFilter;
import org.apache.hadoop.hbase.filter.SkipFilter;
import org.apache.hadoop.hbase.filter.SubstringComparator;
import org.apache.hadoop.hbase.filter.ValueFilter;
import org.apache.hadoop.hbase.thrift.Constants;
import org.apache.hadoop.hbase.thrift2.client.ThriftConnection;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * An ordinary program on HBase's Java API, through ThriftConnection. It prints what it sees.
 *
 * <p>Arguments: THRIFT2_PORT and socket, compact or http.
 */
final class Application {
  private static final TableName ORDERS = TableName.valueOf("java_shop:orders");
  private static final byte[] D = toBytes("d");
  private static final byte[] STATE = toBytes("state");
  private static final int N_ORDERS = 250;
  private static final int N_WIDE_COLUMNS = 10_000;

  private Application() {}

  public static void main(String[] args) throws IOException {
    try (Connection connection = ConnectionFactory.createConnection(configure(args[0], args[1]));
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(ORDERS)) {
      show("has a cluster id", !connection.getClusterId().isEmpty());
      create(admin);
      fill(table);
      read(table);
      filter(table);
      change(table);
      useWideRow(table);
      admin.disableTable(ORDERS);
      show("disabled", admin.isTableDisabled(ORDERS));
      admin.truncateTable(ORDERS, true);
      show("truncated", scan(table, new Scan()));
      admin.disableTable(ORDERS);
      admin.deleteTable(ORDERS);
      admin.deleteNamespace(ORDERS.getNamespaceAsString());
      show("exists at the end", admin.tableExists(ORDERS));
    }
  }

  private static Configuration configure(String port, String transport) {
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.client.connection.impl", ThriftConnection.class.getName());
    conf.set(
        Constants.HBASE_THRIFT_SERVER_NAME,
        transport.equals("http") ? "http://127.0.0.1" : "127.0.0.1");
    conf.set(Constants.HBASE_THRIFT_SERVER_PORT, port);
    conf.setBoolean(Constants.COMPACT_CONF_KEY, transport.equals("compact"));
    if (transport.equals("http")) {
      conf.set(
          Constants.HBASE_THRIFT_CLIENT_BUIDLER_CLASS,
          ThriftConnection.HTTPThriftClientBuilder.class.getName());
    }
    return conf;
  }

  private static void create(Admin admin) throws IOException {
    admin.createNamespace(NamespaceDescriptor.create(ORDERS.getNamespaceAsString()).build());
    admin.createTable(
        TableDescriptorBuilder.newBuilder(ORDERS).setColumnFamily(family("d", 3)).build(),
        new byte[][] {toBytes("order100")});
    admin.addColumnFamily(ORDERS, family("wide", 1));
    admin.addColumnFamily(ORDERS, family("spare", 1));
    admin.modifyColumnFamily(ORDERS, family("wide", 2));
    admin.deleteColumnFamily(ORDERS, toBytes("spare"));
    admin.modifyTable(
        TableDescriptorBuilder.newBuilder(admin.getDescriptor(ORDERS))
            .setValue("owner", "sales")
            .build());
    show("tables", Arrays.asList(admin.listTableNames(Pattern.compile("java_shop:.*"))));
    show("families", Arrays.asList(admin.getDescriptor(ORDERS).getColumnFamilies()));
    show("owner", admin.getDescriptor(ORDERS).getValue("owner"));
    show("available", admin.isTableAvailable(ORDERS));
  }

  private static void fill(Table table) throws IOException {
    var puts = new ArrayList<Put>();
    for (int i = 0; i < N_ORDERS; i++) {
      var put = new Put(order(i)).addColumn(D, STATE, 1, toBytes("new"));
      if (i % 3 == 0) put.addColumn(D, STATE, 2, toBytes("Paid"));
      puts.add(put.addColumn(D, toBytes("total"), 1, toBytes(i * 7L)));
    }
    table.put(puts);
  }

  private static void read(Table table) throws IOException {
    show("get", print(table.get(new Get(order(3)))));
    show("versions", print(table.get(new Get(order(3)).addColumn(D, STATE).readAllVersions())));
    show("in the past", print(table.get(new Get(order(3)).setTimeRange(0, 2))));
    List<Get> gets = List.of(new Get(order(1)), new Get(order(999)));
    show("gets", Arrays.stream(table.get(gets)).map(Application::print).toList());
    show("exist", Arrays.toString(table.exists(gets)));
    show("rows", scan(table, new Scan()).size());
    show("range", scan(table, new Scan().withStartRow(order(70)).withStopRow(order(130))));
    show("reversed", scan(table, new Scan().withStartRow(order(130)).setReversed(true)));
  }

  private static void filter(Table table) throws IOException {
    Filter isPaid =
        new SingleColumnValueFilter(
            D, STATE, CompareOperator.EQUAL, new SubstringComparator("paid"));
    Filter isRound = new RowFilter(CompareOperator.EQUAL, new RegexStringComparator("[05]0$"));
    show("paid", scan(table, new Scan().setFilter(isPaid)).size());
    for (Filter filter :
        List.of(
            new FilterList(isPaid, new PrefixFilter(toBytes("order1")), new KeyOnlyFilter()),
            new FilterList(FilterList.Operator.MUST_PASS_ONE, isRound, new PrefixFilter(order(7))),
            new SkipFilter(
                new ValueFilter(
                    CompareOperator.NOT_EQUAL, new BinaryComparator(toBytes("Paid")))))) {
      show("filtered", scan(table, new Scan().setFilter(filter)));
    }
  }

  @SuppressWarnings("deprecation") // ThriftConnection has only the older form of checkAndMutate
  private static void change(Table table) throws IOException {
    byte[] row = order(1);
    Put ship = new Put(row).addColumn(D, STATE, 3, toBytes("shipped"));
    for (int i = 0; i < 2; i++) {
      show(
          "shipped " + i,
          table.checkAndMutate(row, D).qualifier(STATE).ifEquals(toBytes("new")).thenPut(ship));
    }
    table.mutateRow(
        RowMutations.of(
            List.of(
                new Delete(row).addColumn(D, STATE, 3),
                new Put(row).addColumn(D, toBytes("note"), 4, toBytes("back")))));
    table.delete(new Delete(order(2)));
    show("changed", scan(table, new Scan().withStopRow(order(4))));
    show("counter", table.incrementColumnValue(order(5), D, toBytes("total"), 7));
    show(
        "appended",
        Bytes.toString(table.append(new Append(row).addColumn(D, STATE, toBytes("!"))).value()));
  }

  private static void useWideRow(Table table) throws IOException {
    var put = new Put(toBytes("wide"));
    for (int i = 0; i < N_WIDE_COLUMNS; i++)
      put.addColumn(toBytes("wide"), toBytes(i), 1, toBytes("v" + i));
    table.put(put);
    Result row = table.get(new Get(put.getRow()));
    show("wide columns", row.size());
    show("wide row", print(row));
    show(
        "wide page",
        print(table.get(new Get(put.getRow()).setFilter(new ColumnPaginationFilter(2, 9_000)))));
  }

  private static ColumnFamilyDescriptor family(String name, int maxVersions) {
    return ColumnFamilyDescriptorBuilder.newBuilder(toBytes(name))
        .setMaxVersions(maxVersions)
        .build();
  }

  private static byte[] order(int number) {
    return toBytes("order%03d".formatted(number));
  }

  private static List<String> scan(Table table, Scan scan) throws IOException {
    var rows = new ArrayList<String>();
    try (ResultScanner scanner = table.getScanner(scan)) {
      scanner.forEach(row -> rows.add(print(row)));
    }
    return rows;
  }

  private static String print(Result row) {
    return Arrays.stream(row.rawCells()).map(Application::print).collect(Collectors.joining(" "));
  }

  private static String print(Cell cell) {
    return CellUtil.getCellKeyAsString(cell)
        + "="
        + Bytes.toStringBinary(CellUtil.cloneValue(cell));
  }

  private static void show(String label, Object value) {
    System.out.println(label + ": " + value);
  }
}
