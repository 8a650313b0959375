/* From edits as they were spelled to the changes that each shard gets. Threads: any. */
#pragma once
#include "server/write/ps-edits.h"
#include "storage/schema/ps-schema.h"
#include "storage/shard/ps-shard-set.h"

/* Gives record numbers that no other record has. */
typedef struct PsNumberer PsNumberer;
struct PsNumberer {
  /* Sets @first to the first of @n_numbers in a row. */
  gboolean (*take)(PsNumberer *self, guint64 n_numbers, gint64 *first, GError **error);
};

typedef struct {
  PsShardSet shards;               /* that get any */
  GString *changes[PS_MAX_SHARDS]; /* as in ps-row.h, in the edits' order */
  GArray *indexes[PS_MAX_SHARDS];  /* guint32: which edit each of those is */
  guint64 content;                 /* a hash of the edits, the same each time that they are sent */
} PsEncodedEdits;

void ps_encoded_edits_clear(PsEncodedEdits *encoded);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsEncodedEdits, ps_encoded_edits_clear)

/* Fills the zeroed @encoded, or fails for the first edit that is wrong, named by ps_edits_blame().
 * The same edits always go to the same shards, even new
 * records of a table without a key, so that a repeat is known. */
gboolean ps_encode_edits(const PsEdits *edits, const PsSchema *schema, guint n_shards,
                         PsNumberer *numberer, PsEncodedEdits *encoded, GError **error);

typedef void PsEditFaultFunc(guint32 index, const char *message, gpointer data);

/* Reports every edit that ps_encode_edits() would fail for. */
void ps_check_edits(const PsEdits *edits, const PsSchema *schema, PsEditFaultFunc *report,
                    gpointer data);
