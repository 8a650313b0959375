/* A row key of "T.records" as a write reads it. Each value is spelled as reads return it, so equal
 * values have equal texts. Threads: any. */
#pragma once
#include "storage/cells/ps-blob.h"
#include "storage/schema/ps-schema.h"

typedef struct {
  char *partition; /* its name; NULL if it was left out, or the table has none */
  /* One for each ps_record_key_column(). NULL if the row asks for a new record of a table without a
   * key, whose number is the server's to choose. */
  GStrv values;
} PsRecordKey;

void ps_record_key_clear(PsRecordKey *key);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsRecordKey, ps_record_key_clear)

/* Fills the zeroed @key. */
gboolean ps_record_key_parse(const PsSchema *schema, PsBlob row, PsRecordKey *key, GError **error);

/* Whether @column is part of the table's key. */
gboolean ps_record_key_has(const PsSchema *schema, const PsColumn *column);
/* Whether it is that, or the partition column. */
gboolean ps_record_key_covers(const PsSchema *schema, const PsColumn *column);

/* Fails if a @cell of such a @column contradicts @key. It gives the partition to a key that has
 * none. */
gboolean ps_record_key_take_cell(const PsSchema *schema, PsRecordKey *key, const PsColumn *column,
                                 PsBlob cell, GError **error);

/* Returns: (transfer full): the row key that reads list for @key, which has values. */
char *ps_record_key_spell(const PsSchema *schema, const PsRecordKey *key);
