/* Which of an HBase table's columns become which of a selector table's, as the options say.
 * Threads: immutable once built. */
#pragma once
#include "server/import/ps-encoding.h"
#include "server/reading/ps-load-options.h"
#include "storage/cells/ps-cell.h"

/* Appends @bytes on one line, with \xNN for control characters, backslashes and all that is not
 * UTF-8. Options take this spelling too. */
void ps_spell_bytes(PsBlob bytes, GString *out);
/* Replaces @out with the bytes that @text spells. */
void ps_unspell_bytes(const char *text, GString *out);
/* Replaces @out with the spelling of "family:qualifier". */
void ps_spell_column(const PsCell *cell, GString *out);

typedef struct {
  char *source; /* spelled: "family:qualifier", or a whole "family"; NULL for the row key */
  char *name;   /* NULL for a whole family */
  const PsEncoding *encoding;
} PsMapped;

typedef struct {
  GPtrArray *entries;      /* PsMapped, as they were given, after the row key's */
  const PsMapped *row_key; /* NULL if it is left out */
  GHashTable *by_source, *by_name;
  guint n_families;
} PsMapping;

/* Reads the values of --column, --rename (nullable) and --row-key (nullable).
 * Returns: (transfer full): the mapping, or NULL with PS_ERROR_USAGE. */
PsMapping *ps_mapping_new(char *const *columns, char *const *renames, const char *row_key,
                          GError **error);
void ps_mapping_free(PsMapping *mapping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsMapping, ps_mapping_free)

/* Looks up the spelled @column, by itself and then by its family. Sets @name, which borrows from
 * the mapping or from @column. Returns: (transfer none): NULL if it is not imported. */
const PsMapped *ps_mapping_find(const PsMapping *mapping, const char *column, const char **name);

/* Adds what @options leave unsaid: each named column's type, and the row key as the key. */
void ps_mapping_complete_options(const PsMapping *mapping, PsLoadOptions *options);

/* Refuses now what the loader would refuse only once every row has been read: an option that names
 * a column which there will not be. */
gboolean ps_mapping_check_options(const PsMapping *mapping, const PsLoadOptions *options,
                                  GError **error);

/* Returns: (transfer full): text that is the same for mappings that make the same records. */
char *ps_mapping_describe(const PsMapping *mapping);
