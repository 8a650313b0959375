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
   * unsupported, bad_input, usage or outcome_unknown.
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
  /** "*" is every attribute that the matching records have, and "-NAME" leaves one out of those. */
  1: string column
  /** In the answer; the column's if left out. */
  2: optional string name
  /** Ranges in place of values, by one of these three: rising numbers or times, */
  3: optional list<string> edges
  /** at most this many of one round width, */
  4: optional i64 buckets
  /** or a width: a number, or hour, day, week, month, quarter or year. */
  5: optional string interval
  /** Only the values that contain this, in any case. */
  6: optional string search
  /** "value" (2GB before 12GB) or a metric, after "-" for descending. */
  7: optional string order
  /** The query's facet_limit if left out. */
  8: optional i64 limit
  9: optional i64 offset
  /** Ends the first page with a row for the records that have no value. */
  10: optional bool missing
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

enum Kind {
  TEXT = 1
  INTEGER = 2
  DECIMAL = 3
  DOUBLE = 4
  BOOLEAN = 5
  DATE = 6
  TIMESTAMP = 7
  /** A group of nested fields. */
  JSON = 9
}

/** The value of a placeholder in SQL. Set one value, as a Column has one list, or none for null. */
struct Parameter {
  /** For :name or $name. Left out for ? and $1, which go by position. */
  1: optional string name
  /** What text_value spells, such as a DECIMAL ("499.90") or a DATE; TEXT if left out. */
  2: optional Kind kind
  3: optional string text_value
  4: optional i64 integer_value
  5: optional double double_value
  6: optional bool boolean_value
}

/** Give one of `selector`, `table` and `sql`; the rest is optional. */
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
  /** A version number, an ISO time or an answer's snapshot; the latest if left out. */
  12: optional string as_of
  /** Also return the plan. */
  13: optional bool explain
  14: optional bool no_cache
  /** Cannot exceed the server's own time limit. */
  15: optional i64 timeout_ms
  /** Do not count the groups and facet values past a limit, which spares a cluster work. */
  16: optional bool no_total
  /** Conditions that no facet drops. A metric such as "share(count)" is of what they select. */
  17: optional list<Condition> scope
  /** How many facets "*" may add; all if left out. */
  18: optional i64 max_facets
  /** Answer without the latest writes if their log is out of reach. */
  19: optional bool allow_stale
  /** A statement. With it go only parameters, as_of, explain, no_cache, timeout_ms, allow_stale. */
  20: optional string sql
  21: optional list<Parameter> parameters
}

/**
 * One column of a result. Exactly one of texts, integers, doubles and booleans is set, and unless
 * `lengths` is set too it has one entry for each row.
 */
struct Column {
  1: string name
  2: Kind kind
  /**
   * TEXT and JSON; DECIMAL with its exact digits ("293968.24"); DATE and TIMESTAMP in ISO 8601.
   * Also an INTEGER column in which some value needs more than 64 bits, as a sum can.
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
  /** How many rows there were before the limit and the offset; -1 if no_total left that open. */
  3: i64 total
}

struct Stats {
  1: i64 elapsed_us
  2: bool cached
  /** Set if the server is out of touch with its cluster's etcd, so there may be a newer version. */
  3: optional bool unconfirmed
}

struct Answer {
  /** The groups' columns, then the metrics. Without group_by, one row of totals. */
  1: optional Rows rows
  /**
   * In the order first asked for, each once, and then those of "*" by relevance. A facet's first
   * column has its name and its values. For ranges that is their start, and "end(NAME)" follows.
   */
  2: list<Rows> facets
  3: optional Rows records
  /** The version of the table that was read. */
  4: i64 version
  5: Stats stats
  6: optional string plan
  /** Set if the table takes online writes. Given as as_of, it reads what this answer read. */
  7: optional string snapshot
}

// ---- Views

struct Pair {
  1: string name
  2: string value
}

struct ViewParameter {
  1: string name
  /** text, integer or date. */
  2: string type
  /** Its default; unset if it is required. */
  3: optional string fallback
}

struct View {
  1: string name
  2: list<ViewParameter> parameters
}

struct ViewQuery {
  1: string name
  2: optional list<Pair> parameters
  /** These three are as in HTTP's Cache-Control, and reach every source. */
  3: optional bool no_cache
  4: optional bool no_store
  5: optional i64 max_age_s
  /** The tag of an answer that the client has. */
  6: optional string held_tag
}

struct ViewAnswer {
  /** Unset if the answer is the one that held_tag names. */
  1: optional Rows rows
  /** The value that each parameter had. */
  2: list<Pair> parameters
  /** The version that was read of each table. */
  3: list<Pair> versions
  /** The optional sources that failed, and why. */
  4: list<Pair> failures
  5: string tag
  /** How long the answer may be used without asking again. */
  6: i64 max_age_s
  7: bool no_store
  /** As in Stats. */
  8: bool unconfirmed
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

/** How many of a field a record has, or an item of its group. */
enum FieldMode {
  OPTIONAL = 0
  REQUIRED = 1
  REPEATED = 2
}

struct SchemaColumn {
  /** Never reused within a table. */
  1: i32 id
  2: string name
  /** text, integer, decimal(N), double, boolean, date or timestamp; or group. */
  3: string type
  4: Role role
  5: PairMode pairs
  /** A record may have several, because the field or a group above it repeats. */
  6: bool multi
  /** The group that it is in; left out at the top. Its name begins with that group's and a dot. */
  7: optional i32 parent_id
  /** Left out in a table that has no group and no required field. */
  8: optional FieldMode mode
  /** Set for the one member of a group that stands for an array in an array. */
  9: optional bool anonymous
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
  /** For how long the states between online writes can be read. A load cannot change it. */
  9: optional i64 retention_s
  /** The age at which partitions are dropped; never if left out. A load cannot change it. */
  10: optional i32 expire_after_days
  /** The objects of nested records, each after its parent. Their leaves are among `columns`. */
  11: optional list<SchemaColumn> groups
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
  /** load, append, rollback, drop, create or alter. */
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

struct NewColumn {
  1: string name
  /** text, integer, decimal(N), double, boolean, date or timestamp. */
  2: string type
  /** attribute or measure; the type's usual one if left out. */
  3: optional string role
  4: optional bool multi
}

/** A new table, or what changes in one: first `drop`, then `rename`, `columns` and `widen`. */
struct Definition {
  /** All of a new table's, or those to add. */
  1: optional list<NewColumn> columns
  /** These three are for a new table only. */
  2: optional list<string> key
  3: optional string partition_by
  4: optional string timezone
  5: optional list<string> cluster_by
  /** How far back as_of can read online writes, such as "7d". */
  6: optional string retention
  /** The age at which partitions are dropped, such as "90d", or "never". */
  7: optional string expire_after
  8: optional i64 keep_versions
  9: optional list<string> drop
  /** Old names and new ones. */
  10: optional list<Pair> rename
  /** Names and types. */
  11: optional list<Pair> widen
}

// ---- Online writes

enum Verb {
  /** The record becomes exactly these values. */
  UPSERT = 1
  /** The named columns change; skipped if there is no such record. */
  UPDATE = 2
  /** Needs only the partition and the key; skipped if there is no such record. */
  DELETE = 3
  /** An upsert that is skipped if the record exists. */
  INSERT = 4
  /** An update if the record exists, and otherwise an upsert. */
  MERGE = 5
}

/** How a value is spelled. */
enum Form {
  /** As in the table's files, so with their decimal mark, and split at the separator of --multi. */
  CELL = 0
  /** The same, but never split. */
  ITEM = 1
  /** A number with a decimal point, whatever the files have. */
  NUMBER = 2
}

/** Records that get the same verb and have the same columns. */
struct Edits {
  1: Verb verb
  /** With the partition and the key. A multi-valued column may be named once for each value. */
  2: list<string> columns
  /** For each record, a value for each column, read by its type: "Dell", "499.90", "2025-11-14". */
  3: list<list<string>> rows
  /** The value that stands for null. In a column that is not text, "" does so anyway. */
  4: optional string null_text
  /** One for each column; CELL if left out. */
  5: optional list<Form> forms
}

struct Write {
  1: string table
  /** Applied in order. */
  2: list<Edits> edits
  /** A write that is sent again with its id, within 24 hours, is applied once. */
  3: optional string request_id
}

/** Give `selector`, or `table` and at least one condition. */
struct Deletion {
  1: optional string selector
  2: optional string table
  3: optional list<Condition> conditions
  /** Also removes the records from earlier versions, and from the disks. */
  4: optional bool purge
  5: optional string request_id
}

struct WriteReport {
  1: i64 inserted
  2: i64 replaced
  3: i64 updated
  4: i64 deleted
  /** The rows that changed nothing, counted from 0 through all of the write's Edits. */
  5: list<i32> skipped
  6: i64 purged
  /** It had all been applied before, and these are that time's figures. */
  7: bool repeated
  8: i64 version
  /** The records that a purge left whole, as they once matched but now do not. */
  9: i64 spared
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

  /**
   * Gives the connection's later calls the level of `token`, and returns it: read, write or admin.
   * A server without tokens returns admin. Over HTTP, send an Authorization header instead.
   */
  string authenticate(1: string token) throws (1: SelectorError failure)

  Answer query(1: Query request) throws (1: SelectorError failure)

  /** A query that has only `sql` and `parameters`. The answer is in `rows`. */
  Answer sql(1: string statement, 2: list<Parameter> parameters) throws (1: SelectorError failure)

  /** Up to 100 queries, which fail as a whole. Those on one table read the same version. */
  list<Answer> batch(1: list<Query> requests) throws (1: SelectorError failure)

  /** The views that the server's configuration file declares. */
  list<View> views() throws (1: SelectorError failure)

  ViewAnswer view(1: ViewQuery request) throws (1: SelectorError failure)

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

  /** Makes an empty table. Asking again for the same one changes nothing. */
  Change create(1: string table, 2: Definition definition) throws (1: SelectorError failure)

  /** If the reply is lost, describe the table first. */
  Change alter(1: string table, 2: Definition definition) throws (1: SelectorError failure)

  /**
   * Returns once the changes are on disk; every later query sees them. If a row is wrong, none is
   * applied. After a lost reply or the code outcome_unknown, send the same again with the same id.
   */
  WriteReport write(1: Write request) throws (1: SelectorError failure)

  WriteReport delete_where(1: Deletion request) throws (1: SelectorError failure)

  /** Folds the table's writes into segments and merges those, now and not in the background. */
  void compact(1: string table) throws (1: SelectorError failure)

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

  /** The steps of `promsel backup` and `promsel restore`, whose bytes are for those alone. */
  binary backup(1: binary step) throws (1: SelectorError failure)

  binary restore(1: binary step) throws (1: SelectorError failure)

  /** The nodes and shards, as the JSON of GET /v1/cluster. Refused outside a cluster. */
  string cluster_status() throws (1: SelectorError failure)

  /** Checks what is stored of a table or, for "", everything. Returns a report in JSON. */
  string verify(1: string table) throws (1: SelectorError failure)
}
