/* A schema on its way to what a definition asks for, and the steps that change its fields.
 * Threads: one. */
#pragma once
#include "server/write/ps-definition.h"
#include "storage/schema/ps-schema.h"

typedef struct {
  const PsDefinition *definition;
  PsSchema *schema;
  GString *detail;      /* for the history */
  GPtrArray *undecided; /* the added columns whose roles were left out */
} PsAlteration;

/* Borrows @definition, and takes over the unsealed @schema. */
PsAlteration ps_alteration_start(const PsDefinition *definition, PsSchema *schema);
void ps_alteration_clear(PsAlteration *alteration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsAlteration, ps_alteration_clear)

/* Adds a clause to the detail, while that has room. */
void ps_alteration_note(const PsAlteration *alteration, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* @name is as a client sent it, so it may be NULL or not UTF-8. Returns: (transfer none). */
PsColumn *ps_alteration_find_column(const PsAlteration *alteration, const char *name,
                                    GError **error);

/* Drops, renames, adds and widens, in that order. */
gboolean ps_alteration_change_fields(PsAlteration *alteration, GError **error);

/* Gives the added columns the roles that were left out. Call it last: they depend on all else. */
void ps_alteration_settle_roles(PsAlteration *alteration);
