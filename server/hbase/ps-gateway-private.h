/* What the methods of both services share. Each file of methods has the shapes of its arguments,
 * as in thrift/hbase1.thrift or thrift/hbase2.thrift, and ends with its table. */
#pragma once
#include "server/hbase/ps-failure.h"
#include "server/hbase/ps-gateway.h"
#include "server/hbase/ps-scanners.h"

/* One service, and the context of its calls. */
typedef struct {
  PsHbaseService service;
  PsHbase *hbase;
  PsScanners *scanners;
  GArray *methods; /* PsMethod */
  char *host;
  guint16 port;
  gint64 started_ms;
} PsFront;

extern const PsMethod ps_thrift1_reads[], ps_thrift1_writes[], ps_thrift1_tables[];
extern const PsMethod ps_thrift2_reads[], ps_thrift2_writes[], ps_thrift2_tables[],
    ps_thrift2_namespaces[];
extern const PsMethod ps_thrift1_regions[], ps_thrift2_regions[];

/* A row of such a table. The arguments follow in the order of their ids, and are read into the
 * file's own struct, which is named Arguments. */
#define PS_METHOD(name, run, ...) \
  { name, run, NULL, &(const PsShape)PS_STRUCT(Arguments, __VA_ARGS__) }
#define PS_ARGUMENT(member, shape) PS_REQUIRED(Arguments, member, shape)
#define PS_OPTIONAL_ARGUMENT(member, shape) PS_OPTIONAL(Arguments, member, shape)

static inline PsFront *ps_front(const PsCall *call) {
  return call->context;
}

static inline PsCells *ps_front_cells(const PsCall *call) {
  return ps_hbase_cells(ps_front(call)->hbase);
}

/* Returns: (transfer full): the table that "[namespace:]table" names, or NULL. */
PsCellTable *ps_front_table(const PsCall *call, PsBlob name, GError **error);
/* The same for a table whose cells are to be read or written. */
PsCellTable *ps_front_enabled_table(const PsCall *call, PsBlob name, GError **error);

/* HBase's gateway finds fault with these before it looks for the table, and some methods then
 * answer with another exception than they would later. */
gboolean ps_check_table_name(PsBlob name, GError **error);
gboolean ps_check_row(PsBlob row, GError **error);
gboolean ps_check_timestamp(gint64 timestamp, GError **error);

/* As ps_hbase_mutate(), by the table's name. */
gboolean ps_front_mutate(const PsCall *call, PsBlob table, PsMutation *mutations, guint n_mutations,
                         GError **error);
/* The same for increments or appends, whose new cells are left in @result in a row's order. */
gboolean ps_front_update(const PsCall *call, PsBlob table, PsMutation *mutation, PsRow *result,
                         GError **error);

/* Returns: how many of @table's split keys are at or before @row. */
guint ps_region_of_row(const PsCellTable *table, PsBlob row);

/* Writes a list of TCell as the call's result. */
void ps_thrift1_return_cells(PsWriter *writer, const PsCell *cells, guint n_cells);

/* Splits thrift1's "family[:qualifier]" at the first colon. */
PsColumnName ps_column_name_parse(PsBlob column);
