// The service on --hbase-port, which HBase's clients know as thrift1. Its names and its wire format
// are those of HBase 2.6, so a client generated from here works with either. See docs/hbase.md.
//
// A table is "[namespace:]name". A column is "family:qualifier"; with no colon it is the whole
// family. An absent or empty list of columns is all of them. Of a call's attributes only "_ttl" has
// an effect: the life of the cells that it writes, in milliseconds, as 8 big-endian bytes.

namespace py hbase1
namespace cpp apache.hadoop.hbase.thrift
namespace java org.apache.hadoop.hbase.thrift.generated
namespace perl Hbase
namespace php Hbase
namespace rb Apache.Hadoop.Hbase.Thrift

typedef binary Bytes
typedef binary Text
typedef i32 ScannerID

// Failures. An IOError's message opens with the name of HBase's exception class.

exception IOError {
  1: string message
  2: bool canRetry
}

exception IllegalArgument {
  1: string message
}

exception AlreadyExists {
  1: string message
}

// Tables

struct ColumnDescriptor {
  1: Text name // the family, with or without a colon after it
  2: i32 maxVersions = 3
  3: string compression = "NONE"
  4: bool inMemory = false
  5: string bloomFilterType = "NONE"
  6: i32 bloomFilterVectorSize = 0
  7: i32 bloomFilterNbHashes = 0
  8: bool blockCacheEnabled = false
  9: i32 timeToLive = 2147483647 // in seconds; this, or 0 and below, is for ever
}

struct TRegionInfo {
  1: Text startKey
  2: Text endKey
  3: i64 id
  4: Text name
  5: i8 version
  6: Text serverName
  7: i32 port
}

enum TThriftServerType { ONE = 1, TWO = 2 }

// Reading

struct TCell {
  1: Bytes value
  2: i64 timestamp
}

struct TColumn {
  1: Text columnName
  2: TCell cell
}

struct TRowResult {
  1: Text row
  2: optional map<Text, TCell> columns
  3: optional list<TColumn> sortedColumns // instead, if the scan set sortColumns
}

struct TScan {
  1: optional Text startRow
  2: optional Text stopRow // left out of the answer, unless it equals startRow
  3: optional i64 timestamp // only older cells
  4: optional list<Text> columns
  5: optional i32 caching
  6: optional Text filterString
  7: optional i32 batchSize // the most cells in one TRowResult
  8: optional bool sortColumns
  9: optional bool reversed
  10: optional bool cacheBlocks
}

// Writing

struct Mutation {
  1: bool isDelete = false
  2: Text column
  3: Text value
  4: bool writeToWAL = true // false answers before the write is on disk
}

struct BatchMutation {
  1: Text row
  2: list<Mutation> mutations
}

struct TIncrement {
  1: Text table
  2: Text row
  3: Text column
  4: i64 ammount // so spelled in every client
}

struct TAppend {
  1: Text table
  2: Text row
  3: list<Text> columns
  4: list<Text> values // one for each column
}

service Hbase {
  // The server

  TThriftServerType getThriftServerType()
  string getClusterId()

  // Tables. One must be disabled before it is deleted.

  list<Text> getTableNames() throws (1: IOError io)
  map<Text, bool> getTableNamesWithIsTableEnabled() throws (1: IOError io)
  map<Text, ColumnDescriptor> getColumnDescriptors(1: Text tableName) throws (1: IOError io)
  bool isTableEnabled(1: Bytes tableName) throws (1: IOError io)
  void createTable(1: Text tableName, 2: list<ColumnDescriptor> columnFamilies)
    throws (1: IOError io, 2: IllegalArgument ia, 3: AlreadyExists exist)
  void enableTable(1: Bytes tableName) throws (1: IOError io)
  void disableTable(1: Bytes tableName) throws (1: IOError io)
  void deleteTable(1: Text tableName) throws (1: IOError io)

  // Regions. getRegionInfo takes "table,row,".

  list<TRegionInfo> getTableRegions(1: Text tableName) throws (1: IOError io)
  TRegionInfo getRegionInfo(1: Text row) throws (1: IOError io)
  void compact(1: Bytes tableNameOrRegionName) throws (1: IOError io)
  void majorCompact(1: Bytes tableNameOrRegionName) throws (1: IOError io)

  // One column's versions, newest first. Every read with a timestamp sees only what is older.

  list<TCell> get(1: Text tableName, 2: Text row, 3: Text column, 4: map<Text, Text> attributes)
    throws (1: IOError io)
  list<TCell> getVer(1: Text tableName, 2: Text row, 3: Text column, 4: i32 numVersions,
    5: map<Text, Text> attributes) throws (1: IOError io)
  list<TCell> getVerTs(1: Text tableName, 2: Text row, 3: Text column, 4: i64 timestamp,
    5: i32 numVersions, 6: map<Text, Text> attributes) throws (1: IOError io)

  // Rows. Those that are missing are left out.

  list<TRowResult> getRow(1: Text tableName, 2: Text row, 3: map<Text, Text> attributes)
    throws (1: IOError io)
  list<TRowResult> getRowTs(1: Text tableName, 2: Text row, 3: i64 timestamp,
    4: map<Text, Text> attributes) throws (1: IOError io)
  list<TRowResult> getRowWithColumns(1: Text tableName, 2: Text row, 3: list<Text> columns,
    4: map<Text, Text> attributes) throws (1: IOError io)
  list<TRowResult> getRowWithColumnsTs(1: Text tableName, 2: Text row, 3: list<Text> columns,
    4: i64 timestamp, 5: map<Text, Text> attributes) throws (1: IOError io)
  list<TRowResult> getRows(1: Text tableName, 2: list<Text> rows, 3: map<Text, Text> attributes)
    throws (1: IOError io)
  list<TRowResult> getRowsTs(1: Text tableName, 2: list<Text> rows, 3: i64 timestamp,
    4: map<Text, Text> attributes) throws (1: IOError io)
  list<TRowResult> getRowsWithColumns(1: Text tableName, 2: list<Text> rows, 3: list<Text> columns,
    4: map<Text, Text> attributes) throws (1: IOError io)
  list<TRowResult> getRowsWithColumnsTs(1: Text tableName, 2: list<Text> rows,
    3: list<Text> columns, 4: i64 timestamp, 5: map<Text, Text> attributes) throws (1: IOError io)

  // Scans. A fetch that gives no rows is the end.

  ScannerID scannerOpen(1: Text tableName, 2: Text startRow, 3: list<Text> columns,
    4: map<Text, Text> attributes) throws (1: IOError io)
  ScannerID scannerOpenTs(1: Text tableName, 2: Text startRow, 3: list<Text> columns,
    4: i64 timestamp, 5: map<Text, Text> attributes) throws (1: IOError io)
  ScannerID scannerOpenWithStop(1: Text tableName, 2: Text startRow, 3: Text stopRow,
    4: list<Text> columns, 5: map<Text, Text> attributes) throws (1: IOError io)
  ScannerID scannerOpenWithStopTs(1: Text tableName, 2: Text startRow, 3: Text stopRow,
    4: list<Text> columns, 5: i64 timestamp, 6: map<Text, Text> attributes) throws (1: IOError io)
  ScannerID scannerOpenWithPrefix(1: Text tableName, 2: Text startAndPrefix, 3: list<Text> columns,
    4: map<Text, Text> attributes) throws (1: IOError io)
  ScannerID scannerOpenWithScan(1: Text tableName, 2: TScan scan, 3: map<Text, Text> attributes)
    throws (1: IOError io)
  list<TRowResult> scannerGet(1: ScannerID id) throws (1: IOError io, 2: IllegalArgument ia)
  list<TRowResult> scannerGetList(1: ScannerID id, 2: i32 nbRows)
    throws (1: IOError io, 2: IllegalArgument ia)
  void scannerClose(1: ScannerID id) throws (1: IOError io, 2: IllegalArgument ia)

  // Puts and deletes together.

  void mutateRow(1: Text tableName, 2: Text row, 3: list<Mutation> mutations,
    4: map<Text, Text> attributes) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRowTs(1: Text tableName, 2: Text row, 3: list<Mutation> mutations, 4: i64 timestamp,
    5: map<Text, Text> attributes) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRows(1: Text tableName, 2: list<BatchMutation> rowBatches,
    3: map<Text, Text> attributes) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRowsTs(1: Text tableName, 2: list<BatchMutation> rowBatches, 3: i64 timestamp,
    4: map<Text, Text> attributes) throws (1: IOError io, 2: IllegalArgument ia)

  // Deletes. Each covers every version up to and including its timestamp.

  void deleteAll(1: Text tableName, 2: Text row, 3: Text column, 4: map<Text, Text> attributes)
    throws (1: IOError io)
  void deleteAllTs(1: Text tableName, 2: Text row, 3: Text column, 4: i64 timestamp,
    5: map<Text, Text> attributes) throws (1: IOError io)
  void deleteAllRow(1: Text tableName, 2: Text row, 3: map<Text, Text> attributes)
    throws (1: IOError io)
  void deleteAllRowTs(1: Text tableName, 2: Text row, 3: i64 timestamp,
    4: map<Text, Text> attributes) throws (1: IOError io)

  // Writes that depend on what is stored. A counter is 8 big-endian bytes.

  i64 atomicIncrement(1: Text tableName, 2: Text row, 3: Text column, 4: i64 value)
    throws (1: IOError io, 2: IllegalArgument ia)
  void increment(1: TIncrement increment) throws (1: IOError io)
  void incrementRows(1: list<TIncrement> increments) throws (1: IOError io)
  list<TCell> append(1: TAppend append) throws (1: IOError io)
  bool checkAndPut(1: Text tableName, 2: Text row, 3: Text column, 5: Text value, 6: Mutation mput,
    7: map<Text, Text> attributes) throws (1: IOError io, 2: IllegalArgument ia)
}
