/* HBase's filters, as text and as protobuf, both of its Thrift services, and imports from them. */
#include <stdlib.h>

#include "entries.h"
#include "server/hbase/ps-gateway.h"
#include "site.h"
#include "thrift-notation.h"

static PsHbase *hbase;
static PsGateway *gateway;

/* Takes over @filter. Returns: (transfer full): the cells that pass it, or NULL. */
static char *scan(PsCellFilter *filter, const char *options) {
  GError *error = NULL;
  char *answer = cell_store_read(site_cells(), options, filter, &error);
  fuzz_outcome(answer != NULL, &error);
  return answer;
}

/* A scan that stops after each row finds what one that runs through does. */
static gboolean apply_filter(PsCellFilter *(*read)(PsBlob, GError **), PsBlob input) {
  GError *error = NULL;
  PsCellFilter *filter = read(input, &error);
  if (!fuzz_outcome(filter != NULL, &error)) return FALSE;
  g_autofree char *at_once = scan(filter, "versions=3"),
                  *stepwise = scan(read(input, NULL), "versions=3 stepwise");
  g_assert_cmpstr(stepwise, ==, at_once);
  g_free(scan(read(input, NULL), "reversed"));
  return at_once != NULL;
}

static gboolean parse_filter(PsBlob input) {
  return apply_filter(ps_cell_filter_parse, input);
}

static gboolean decode_filter(PsBlob input) {
  return apply_filter(ps_cell_filter_decode, input);
}

static void sow_protobufs(GPtrArray *seeds) {
  static const char *const filters[] = {
      "FilterList{1:2 2:PrefixFilter{1:'c'} 2:SkipFilter{1:ColumnPaginationFilter{1:1 2:2}}}",
      "SingleColumnValueFilter{1:'f' 2:'a' 3:2 4:BinaryComparator{1:{1:'y'}} 5:1 6:1}",
      "RowFilter{1:{1:2 2:RegexStringComparator{1:'a.' 2:0 3:'UTF-8'}}}",
      "ValueFilter{1:{1:2 2:BitComparator{1:{1:'x'} 2:1}}}",
      "MultiRowRangeFilter{1:{1:'a2' 2:1 3:'b'} 1:{1:'a' 2:1 3:'c1'}}",
      "FuzzyRowFilter{1:{1:'a1' 2:#ff00}}",
  };
  for (gsize i = 0; i < G_N_ELEMENTS(filters); i++) {
    g_autoptr(GString) protobuf = cell_filter_encode(filters[i]);
    fuzz_sow(seeds, ps_blob_of_string(protobuf));
  }
}

static void close_gateway(void) {
  ps_gateway_free(gateway);
  ps_hbase_free(hbase);
}

static gboolean call(PsHbaseService service, PsBlob input) {
  enum { SCANNER_LEASE_MS = 1000 };
  if (gateway == NULL) {
    hbase = ps_hbase_new(site_service());
    gateway = ps_gateway_new(hbase, SCANNER_LEASE_MS);
    ps_gateway_set_address(gateway, PS_THRIFT1, "host.invalid", 1);
    ps_gateway_set_address(gateway, PS_THRIFT2, "host.invalid", 2);
    g_assert_cmpint(atexit(close_gateway), ==, 0);
  }
  PsDispatcher dispatcher = ps_gateway_dispatcher(gateway, service);
  return thrift_call(&dispatcher, input);
}

static gboolean call_thrift1(PsBlob input) {
  return call(PS_THRIFT1, input);
}

static gboolean call_thrift2(PsBlob input) {
  return call(PS_THRIFT2, input);
}

static void sow_thrift1(GPtrArray *seeds) {
  thrift_sow(seeds,
             (const char *[]){
                 "mutateRow{1:'shop:carts' 2:'r' 3:[{1:F 2:'f:q' 3:'v'} {1:T 2:'f'}]}",
                 "getRowWithColumns{1:'shop:carts' 2:'r' 3:['f:q' 'f']}",
                 "atomicIncrement{1:'shop:carts' 2:'r' 3:'f:n' 4:L5}",
                 "scannerOpenWithScan{1:'shop:carts' 2:{1:'a' 2:'z' 6:'PageFilter(1)'}}",
                 "getRow{1:'things' 2:'kind=phone'}", "getRow{1:'things.records' 2:'2025-11-14/7'}",
                 "createTable{1:'made' 2:[{1:'f:' 2:3 3:'NONE'}]}", NULL});
}

static void sow_thrift2(GPtrArray *seeds) {
  thrift_sow(seeds,
             (const char *[]){"put{1:'shop:carts' 2:{1:'r' 2:[{1:'f' 2:'q' 3:'v' 4:L9}]}}",
                              "get{1:'shop:carts' 2:{1:'r' 2:[{1:'f'}] 4:{1:L0 2:L99} 5:2}}",
                              "increment{1:'shop:carts' 2:{1:'r' 2:[{1:'f' 2:'m' 3:L1}]}}",
                              "deleteSingle{1:'shop:carts' 2:{1:'r' 2:[{1:'f' 2:'q'}] 4:1}}",
                              "getScannerResults{1:'things' 2:{1:'{id>1} by (kind)' 2:'~'} 3:5}",
                              "getScannerResults{1:'orders.records' 2:{1:'1'} 3:2}",
                              "getTableDescriptor{1:{1:'shop' 2:'carts'}}", NULL});
}

static const FuzzEntry entries[] = {
    {'f', .read = parse_filter,
     SEEDS(
         "(PrefixFilter('a''') OR SKIP ValueFilter(=, 'regexstring:^.y')) AND KeyOnlyFilter(true)",
         "WHILE RowFilter(!=, 'binary:b1') AND ColumnRangeFilter('a', false, 'b', true)",
         "SingleColumnValueExcludeFilter('f', 'a', =, 'substring:y', true, false)",
         "DependentColumnFilter('f', 'a', true, >=, 'binaryprefix:y') OR TimestampsFilter(1, 3)",
         "MultipleColumnPrefixFilter('c', 'ab') AND ColumnCountGetFilter(2) OR PageFilter(2)")},
    {'p', .read = decode_filter, .sow = sow_protobufs},
    {'1', .read = call_thrift1, .sow = sow_thrift1},
    {'2', .read = call_thrift2, .sow = sow_thrift2},
    {'i', .read = import_replies, .sow = sow_imports},
    {0},
};

const FuzzTarget fuzz_hbase = {"hbase", entries};
