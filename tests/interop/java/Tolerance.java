/** Every way in which two replies may differ. docs/hbase-differences.md gives the reasons. */
enum Tolerance {
  SERVER_CLOCK,
  IDENTITY,
  SYSTEM_TABLES,
  MESSAGE_TEXT,
  FILE_TRACKER,
  LAST_PART,
}
