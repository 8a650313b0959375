/* A spilled chunk read back with its types fixed: columns have their ids in the schema, and all but
 * text is ordinals. Until ps_stripe(), the id of a field's levels is that of its owners (see
 * ps-sheet.h). Threads: one at a time. */
#pragma once
#include "server/load/ps-intake.h"
#include "server/load/ps-piece.h"

typedef struct {
  const PsChunk *chunk;
  PsPiece *piece;
  /* By record: why it is rejected, or NULL. Made by the first ps_typed_reject(). */
  char **faults;
  /* Private. */
  char *packed;
} PsTyped;

/* Reads the sources whose indexes are in @only or, if that is NULL, all. A cell that does not fit
 * its type is left out, and its record rejected. */
PsTyped *ps_typed_read(const PsIntake *intake, const PsChunk *chunk, const GArray *only,
                       GError **error);
void ps_typed_free(PsTyped *typed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsTyped, ps_typed_free)

/* Only a record's first reason is kept. */
void ps_typed_reject(PsTyped *typed, guint32 record, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline gboolean ps_typed_is_rejected(const PsTyped *typed, guint32 record) {
  return typed->faults != NULL && typed->faults[record] != NULL;
}

#define PS_NO_VALUE G_MAXUINT32

/* A key or partition column of one chunk. It borrows from the piece. */
typedef struct {
  const PsColumnValues *values;
  const guint32 *value_of; /* by record; PS_NO_VALUE only for a rejected one */
} PsRequired;

/* Rejects the records that have no value in column @id. */
PsRequired ps_typed_require(PsTyped *typed, const PsSchema *schema, guint32 id);

/* Hands the rejected records to @rejects, in order. */
gboolean ps_typed_report(const PsTyped *typed, const PsIntake *intake, PsRejects *rejects,
                         GError **error);

/* Returns: (transfer full): value @nth of @values as output spells it. */
char *ps_spell_value(const PsSchema *schema, const PsColumnValues *values, guint32 nth);

/* Appends value @nth of @values to @key, as ps-key.h spells it. */
void ps_append_to_key(const PsColumnValues *values, guint32 nth, GString *key);
