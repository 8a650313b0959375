/**
 * What the members of a cluster ask of one another, framed and binary, on their node ports. It is
 * not for clients, and may change between releases: members that disagree on `protocol` refuse each
 * other's calls. No code is generated from it; server/cluster/ps-node-wire.h has the same ids.
 */

/** One bit for each shard, lowest first. */
typedef binary Shards

struct Leg {
  1: string node
  2: Shards shards
}

struct Call {
  1: i32 protocol
  /** Whom the caller means to reach: an address may have passed to another. */
  2: string cluster
  3: string member
  /** Laid out by the method's own code, in the encoding of storage/value/ps-bytes.h. */
  4: binary question
  /** The read view: the XXH3-128 of a version's manifest. */
  5: optional binary version
  /** Sent only after a reply has asked for it. */
  6: optional binary manifest
  7: optional Shards shards
  8: optional i64 timeout_ms
  /** If set, the callee merges for these nodes. */
  9: optional list<Leg> route
  /** The rest of a live table's read view: an i64 for each shard, a position in its journal. */
  10: optional binary positions
}

struct Reply {
  /** Left out if the callee does not know the version, and wants the call again with its manifest. */
  1: optional binary answer
  /** What a callee that merged for others has spent. */
  2: optional i32 nodes
  3: optional i32 levels
  4: optional i32 retries
  5: optional i64 bytes
}

/** A GError. */
exception Failure {
  1: string domain
  2: i32 code
  3: string message
}

service Node {
  /** The member's lease. Asked beside any call that is slow, to tell busy from gone. */
  Reply ping(1: Call call) throws (1: Failure failure)
  /** Pings a member that is about to join, at the address that it gives. */
  Reply call_back(1: Call call) throws (1: Failure failure)

  // Queries

  /** One round of a query: the partial states of the shards. */
  Reply scan(1: Call call) throws (1: Failure failure)
  /** The columns of a page of records that a scan has chosen. */
  Reply fetch(1: Call call) throws (1: Failure failure)

  // Selector tables through the HBase ports. Each replies with a page of rows.

  /** Some of a slice's records, for a backup. */
  Reply export_records(1: Call call) throws (1: Failure failure)

  /** The record with one key. */
  Reply read_record(1: Call call) throws (1: Failure failure)
  /** A partition's first records within a range of keys. */
  Reply read_records(1: Call call) throws (1: Failure failure)
  /** An attribute's first values within a range of pairs. */
  Reply read_values(1: Call call) throws (1: Failure failure)
  /** A batch of the `index` or `data` cells of a pair or selector. */
  Reply read_chunks(1: Call call) throws (1: Failure failure)

  // Live tables

  /** Decides a write, and appends it to the journals. */
  Reply write(1: Call call) throws (1: Failure failure)
  /** The live records of each slice of a snapshot. */
  Reply census(1: Call call) throws (1: Failure failure)
  /** Stores writes as segments and masks. This and the next two reply with moves of slices. */
  Reply fold(1: Call call) throws (1: Failure failure)
  /** Merges slices. */
  Reply compact(1: Call call) throws (1: Failure failure)
  /** Rewrites segments without the records that a purge has found. */
  Reply erase(1: Call call) throws (1: Failure failure)
  /** Which of those live now, and so are left alone. */
  Reply survivors(1: Call call) throws (1: Failure failure)
  /** Finds those records. */
  Reply search(1: Call call) throws (1: Failure failure)

  // Loads

  /** Copies a segment from the caller. */
  Reply receive(1: Call call) throws (1: Failure failure)
  /** The partitions in a load's segments, and whether their values fit the schema. */
  Reply survey(1: Call call) throws (1: Failure failure)
  /** Whether a column's stored values survive its widening. */
  Reply check_fit(1: Call call) throws (1: Failure failure)
  /** Stores masks of the records that an append replaces. */
  Reply upsert(1: Call call) throws (1: Failure failure)
  /** Copies whatever the node lacks of a version that is about to be published. */
  Reply secure(1: Call call) throws (1: Failure failure)
  /** A part of a segment's file, with its checksum. */
  Reply read_file(1: Call call) throws (1: Failure failure)

  // Plain tables

  /** The next rows of a range. */
  Reply read_cells(1: Call call) throws (1: Failure failure)
  /** A page of one shard's cells, for a backup. */
  Reply export_cells(1: Call call) throws (1: Failure failure)
  /** Applies mutations. It is sent twice only to replicas, whose log applies it once. */
  Reply write_cells(1: Call call) throws (1: Failure failure)
  /** Has a table's shards swept soon. */
  Reply compact_cells(1: Call call) throws (1: Failure failure)
  /** Makes empty databases for shards that have no home yet. */
  Reply make_copies(1: Call call) throws (1: Failure failure)
  /** A part of a file of a shard that is moving to the callee, with its checksum. */
  Reply add_to_copy(1: Call call) throws (1: Failure failure)
  /** Checks that all of those files came, and puts them in place. */
  Reply seal_copy(1: Call call) throws (1: Failure failure)
  /** Has a replica send a checkpoint to the caller, by those two methods. */
  Reply send_copy(1: Call call) throws (1: Failure failure)
  /** Fails unless the callee has a shard's database open. */
  Reply check_copy(1: Call call) throws (1: Failure failure)

  // Journals

  /** Applies an operation to a shard's journal, and syncs it. */
  Reply write_journal(1: Call call) throws (1: Failure failure)
  /** Each shard's answer to one question. */
  Reply ask_journals(1: Call call) throws (1: Failure failure)
  /** Rewrites the shards' files without what has been deleted from their journals. */
  Reply erase_journals(1: Call call) throws (1: Failure failure)

  /** Checks all that the node stores, and lists the problems. */
  Reply verify(1: Call call) throws (1: Failure failure)
}
