/* An import, in which the input is all the replies of the remote HBase, one after another. The
 * program is linked to take them from here, and to connect to nothing. */
#include "entries.h"
#include "server/hbase/ps-gateway.h"
#include "server/import/ps-scan.h"
#include "site.h"
#include "thrift/runtime/ps-walker.h"

enum { MAX_REPLY_BYTES = 1 << 20, SCANNER_LEASE_MS = 3600000, N_SAMPLE_ROWS = 4 };

static PsDispatcher gateway;
static GString *recording; /* gets the replies of that gateway */
static PsBlob *replies;    /* given in place of those */

__typeof__(ps_remote_new) __wrap_ps_remote_new;
__typeof__(ps_dispatch) __real_ps_dispatch, __wrap_ps_dispatch;

PsRemote *__wrap_ps_remote_new(const char *address, G_GNUC_UNUSED const PsRemoteOptions *options,
                               G_GNUC_UNUSED GError **error) {
  return ps_remote_new_in_process(&gateway, address);
}

/* A frame or a POST may hold anything, so what is no message is given too. */
static PsBlob take_reply(void) {
  PsWalker walker = {0};
  PsBlob reply = *replies;
  if (reply.length > 0 &&
      ps_walker_walk(&walker, reply.bytes, reply.length, MAX_REPLY_BYTES) == PS_WALK_COMPLETE)
    reply.length = walker.offset;
  *replies = (PsBlob){reply.bytes + reply.length, replies->length - reply.length};
  return reply;
}

void __wrap_ps_dispatch(const PsDispatcher *dispatcher, PsCodec *codec, guint8 *message,
                        gsize length, GString *out) {
  if (replies != NULL)
    ps_blob_append(out, take_reply());
  else
    __real_ps_dispatch(dispatcher, codec, message, length, out);
  if (recording != NULL) ps_blob_append(recording, ps_blob_of_string(out));
}

typedef struct {
  GString *row, *cell;
  guint64 n_rows;
} Copy;

static void start_row(gpointer data, PsBlob row) {
  const Copy *copy = data;
  g_assert_cmpint(ps_blob_compare(row, ps_blob_of_string(copy->row)), >, 0);
  ps_blob_assign(copy->row, row);
}

static gboolean add_cell(gpointer data, const PsCell *cell, G_GNUC_UNUSED GError **error) {
  const Copy *copy = data;
  ps_blob_assign(copy->cell, cell->family);
  ps_blob_append(copy->cell, cell->qualifier);
  ps_blob_append(copy->cell, cell->value);
  return TRUE;
}

static gboolean end_row(gpointer data, G_GNUC_UNUSED GError **error) {
  ((Copy *)data)->n_rows++;
  return TRUE;
}

/* Rows come in order, each once. Returns: whether they were as many as the sample has. */
static gboolean import(void) {
  GError *error = NULL;
  g_autoptr(PsOrigin) origin =
      ps_origin_open("nowhere", &(PsRemoteOptions){0}, site_cells()->table->name, &error);
  g_autoptr(PsCellTable) descriptor = origin != NULL ? ps_origin_describe(origin, &error) : NULL;
  if (!fuzz_outcome(descriptor != NULL, &error)) return FALSE;
  g_autoptr(GString) row = g_string_new(NULL), cell = g_string_new(NULL);
  Copy copy = {row, cell, 0};
  PsOriginScan scan = {origin, descriptor, .visitor = &(PsRowVisitor){start_row, add_cell, end_row},
                       .data = &copy};
  g_auto(PsScanPosition) position = ps_scan_position_start();
  gboolean is_read = fuzz_outcome(ps_origin_scan(&scan, &position, &error), &error);
  g_assert_cmpuint(position.n_rows, ==, copy.n_rows);
  return is_read && copy.n_rows == N_SAMPLE_ROWS;
}

gboolean import_replies(PsBlob input) {
  replies = &input;
  gboolean is_imported = import();
  replies = NULL;
  return is_imported;
}

void sow_imports(GPtrArray *seeds) {
  PsHbase *hbase = ps_hbase_new(site_cells()->service);
  PsGateway *real = ps_gateway_new(hbase, SCANNER_LEASE_MS);
  static const PsHbaseService services[] = {PS_THRIFT1, PS_THRIFT2};
  for (gsize i = 0; i < G_N_ELEMENTS(services); i++) {
    ps_gateway_set_address(real, services[i], "host.invalid", 1);
    gateway = ps_gateway_dispatcher(real, services[i]);
    recording = g_string_new(NULL);
    g_assert_true(import());
    g_ptr_array_add(seeds, g_string_free_to_bytes(g_steal_pointer(&recording)));
  }
  ps_gateway_free(real);
  ps_hbase_free(hbase);
}
