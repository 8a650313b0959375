/**
 * promsel's Selector service; port 9190 by default.
 *
 * The port takes the binary and compact protocols, framed, unframed or over HTTP. Strings are UTF-8
 * without NUL. Selectors and metrics are written as on the command line, and the fields of a Query
 * are named as in the HTTP API.
 */
namespace c_glib PsIdl
namespace go promsel
namespace java promsel
namespace py promsel

/** Why a call failed. The connection stays usable. */
exception SelectorError {
  /** The cause, then the remedy. */
  1: string message
  /**
   * invalid_argument, not_found, refused, limit, timeout, conflict, unavailable, io, corrupt,
   * unsupported, bad_input or usage.
   */
  2: string code
  /** The same call may work later. */
  3: bool retryable
}

// ---- Queries

/** One filter. Programs use these, so that they never splice users' text into a selector. */
struct Condition {
  1: string column
  /** =, !=, <, <=, >, >=, =~ or !~; = if left out. */
  2: optional string op
  /** Read by the column's type: "Dell", "499.90", "2025-11-14". Several mean any of them. */
  3: list<string> values
  /** Adds null to the values: = then matches a missing value too, and != excludes it. */
  4: optional bool with_null
}

/** The metrics for each value of a column, counted without the conditions on that column. */
struct Facet {
  1: string column
}

/** A page of the matching records. */
struct Records {
  /** All of them if left out. */
  1: optional list<string> columns
  /** Column names, after "-" for descending. */
  2: optional list<string> order_by
  /** 100 if left out. */
  3: optional i64 limit
  4: optional i64 offset
}

/** Give either `selector` or `table`; the rest is optional. */
struct Query {
  /** Such as: laptops{Company=["Dell","HP"], Price_euros<1500} */
  1: optional string selector
  2: optional string table
  /** ANDed with each other, and with the selector's. */
  3: optional list<Condition> conditions
  /** Such as "sum(Price_euros)"; "count" if left out. */
  4: optional list<string> metrics
  5: optional list<string> group_by
  /** Metrics or groups, after "-" for descending; by default the first metric, largest first. */
  6: optional list<string> order_by
  /** Of groups; all if left out. */
  7: optional i64 limit
  8: optional i64 offset
  9: optional list<Facet> facets
  /** Values in each facet; 10 if left out. */
  10: optional i64 facet_limit
  11: optional Records records
  /** A version number or an ISO time; the current version if left out. */
  12: optional string as_of
  /** Also return the plan. */
  13: optional bool explain
  14: optional bool no_cache
  /** Cannot exceed the server's own time limit. */
  15: optional i64 timeout_ms
}

enum Kind {
  TEXT = 1
  INTEGER = 2
  DECIMAL = 3
  DOUBLE = 4
  BOOLEAN = 5
  DATE = 6
  TIMESTAMP = 7
}

/**
 * One column of a result. Exactly one of texts, integers, doubles and booleans is set, and unless
 * `lengths` is set too it has one entry for each row.
 */
struct Column {
  1: string name
  2: Kind kind
  /**
   * TEXT; DECIMAL with its exact digits ("293968.24"); DATE and TIMESTAMP in ISO 8601. Also an
   * INTEGER column in which some value needs more than 64 bits, as a sum can.
   */
  3: optional list<string> texts
  4: optional list<i64> integers
  5: optional list<double> doubles
  6: optional list<bool> booleans
  /** The rows that are null, counted from 0; unset if none is. Their entries are "", 0 or false. */
  7: optional list<i32> nulls
  /** Set if cells hold lists: how many consecutive entries each row has, 0 for a null. */
  8: optional list<i32> lengths
}

/** A result, column by column, so that a client decodes a few flat lists and no object per cell. */
struct Rows {
  1: list<Column> columns
  2: i32 count
  /** How many rows there were before the limit and the offset. */
  3: i64 total
}

struct Stats {
  1: i64 elapsed_us
  2: bool cached
}

struct Answer {
  /** The groups' columns, then the metrics. Without group_by, one row of totals. */
  1: optional Rows rows
  /** In the order first asked for, each once. Its first column has its name and its values. */
  2: list<Rows> facets
  3: optional Rows records
  /** The version of the table that was read. */
  4: i64 version
  5: Stats stats
  6: optional string plan
}

// ---- Tables

enum Role {
  ATTRIBUTE = 0
  MEASURE = 1
}

/** Which pair rows an attribute gets. */
enum PairMode {
  AUTO = 0
  ALWAYS = 1
  NO_COPIES = 2
  NONE = 3
}

struct SchemaColumn {
  /** Never reused within a table. */
  1: i32 id
  2: string name
  /** text, integer, decimal(N), double, boolean, date or timestamp. */
  3: string type
  4: Role role
  5: PairMode pairs
  6: bool multi
}

struct Schema {
  1: list<SchemaColumn> columns
  2: list<string> key
  3: list<string> cluster_by
  4: optional string partition_by
  /** UTC if left out. */
  5: optional string timezone
  6: i32 kept_versions
  7: i32 next_column_id
  /** How the loader read the table's files, as "name=value". */
  8: list<string> load_options
}

struct Partition {
  1: string name
  2: i64 records
}

struct Table {
  1: string name
  2: i64 version
  /** When that version was published: microseconds from 1970, UTC. */
  3: i64 time_us
  4: i64 records
  5: i64 disk_bytes
  6: Schema schema
  /** In order; empty if the table is not partitioned. */
  7: list<Partition> partitions
}

/** An entry in a table's history. */
struct Change {
  1: i64 version
  2: i64 time_us
  /** load, append, rollback or drop. */
  3: string action
  4: string detail
  5: string load_id
  6: i64 added
  7: i64 removed
  /** In the table afterwards. */
  8: i64 records
  /** A repeat of what is already in effect: nothing was done, and `version` is the current one. */
  9: bool unchanged
}

struct Rollback {
  1: string table
  /** The version to restore; if left out, the last change is undone. */
  2: optional i64 to
  /** Restore only this partition. */
  3: optional string partition
}

// ---- Loading

/** The right to add segments and publish them. It lapses unless renewed within `lease_s`. */
struct LoadTicket {
  1: i64 serial
  2: i32 shards
  3: i32 lease_s
  /** Unset if the load will create the table. */
  4: optional Schema schema
}

/** Both ends are included. */
struct PartitionRange {
  1: string first
  2: string last
}

struct Load {
  /** The table's schema after the load. */
  1: Schema schema
  /** What the load holds. */
  2: list<Partition> partitions
  /** If there are any, the load replaces exactly the partitions within them. */
  3: list<PartitionRange> ranges
  4: bool append
  /** Allow an empty load, and shrinking a partition by more than half. */
  5: bool force
  /** A digest of the content and options, by which a repeated load is recognised. */
  6: optional string fingerprint
  7: optional string load_id
  /** For people: the names of the files. */
  8: optional string source
  /** "metric=value", checked over the load's own records before it is published. */
  9: list<string> expectations
}

struct Segment {
  /** The ticket's. */
  1: i64 serial
  2: i32 shard
  3: i64 id
}

/** A segment is one SST file for each family. */
enum Family {
  INDEX = 0
  DATA = 1
}

struct Chunk {
  1: Segment segment
  2: Family family
  3: i64 offset
  4: binary content
  /** CRC-32 of the content, as zlib computes it. */
  5: i64 crc32
}

struct FileDigest {
  1: i64 size
  2: i64 crc32
}

service Selector {
  /** Returns `text`; for health checks. */
  string ping(1: string text) throws (1: SelectorError failure)

  Answer query(1: Query request) throws (1: SelectorError failure)

  /** Up to 100 queries, which fail as a whole. Those on one table read the same version. */
  list<Answer> batch(1: list<Query> requests) throws (1: SelectorError failure)

  list<Table> tables() throws (1: SelectorError failure)

  /** The names of the plain tables, which are read and changed through HBase's services. */
  list<string> plain_tables() throws (1: SelectorError failure)

  Table describe(1: string table) throws (1: SelectorError failure)

  /** The versions that are still kept, newest first. */
  list<Change> history(1: string table) throws (1: SelectorError failure)

  /** Publishes earlier data as a new version. If the reply is lost, read the history first. */
  Change rollback(1: Rollback request) throws (1: SelectorError failure)

  /** Publishes a version without the partition. */
  Change drop_partition(1: string table, 2: string partition) throws (1: SelectorError failure)

  /** Removes the table and its history for good. */
  Change drop_table(1: string table) throws (1: SelectorError failure)

  /** What publishing would do, or why it would be refused. Needs no ticket. */
  Change preview_load(1: string table, 2: Load load) throws (1: SelectorError failure)

  /**
   * A load is begin_load; for each segment, upload of its two files and add_segment; then
   * publish_load. Each call may use any connection, and may be repeated if its reply is lost.
   */
  LoadTicket begin_load(1: string table) throws (1: SelectorError failure)

  void renew_load(1: i64 serial) throws (1: SelectorError failure)

  /**
   * Returns how many bytes of the file the server has: the offset of the next chunk. A chunk that
   * would leave a gap is not stored, and an empty one only asks where to resume.
   */
  i64 upload(1: Chunk chunk) throws (1: SelectorError failure)

  /** Checks the uploaded files and stores them, unseen. Files that do not match are discarded. */
  void add_segment(1: Segment segment, 2: FileDigest index_file, 3: FileDigest data_file)
      throws (1: SelectorError failure)

  /**
   * Publishes the ticket's segments, all or nothing, and ends it. A repeat gets the first call's
   * outcome, unless the server has restarted in between: it then fails as for a lapsed ticket, and
   * the history tells whether the load was published.
   */
  Change publish_load(1: i64 serial, 2: Load load) throws (1: SelectorError failure)

  /** Ends the ticket, if it is still open, and discards its segments. */
  void abort_load(1: i64 serial) throws (1: SelectorError failure)
}
