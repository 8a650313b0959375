/* Finds the field of the table for each column and group of the input, and adds those that are new.
 * Threads: one. */
#pragma once
#include "server/load/ps-intake.h"

/* All is borrowed. */
typedef struct {
  const PsLoadContext *context;
  const PsSchema *declared; /* NULL without --schema */
  PsSchema *schema;         /* gains fields, whose types and modes are still to be settled */
  GHashTable *claimed;      /* gains the source of each field */
  GHashTable *findings;     /* see ps-infer.h */
} PsMatching;

/* Sets the column or the misfit of @sources. Of a key's values, objects and arrays in arrays, the
 * field takes the kind that it has or, if it has none yet, the commonest. */
gboolean ps_match_sources(const PsMatching *matching, const GPtrArray *sources, GError **error);

/* Settles the column of a @source whose ps_schema_former_id() is @id: none if that was dropped.
 * @claimed has the source of each column so far, and gains this one. */
gboolean ps_match_former_name(const PsLoadContext *context, const PsSchema *schema,
                              PsSource *source, guint32 id, GHashTable *claimed, GError **error);

/* Fails if a COL that was typed for @option is unknown, or was not applied to its cells. Call it
 * once @sources have their columns. */
gboolean ps_match_option(const PsLoadOptions *options, PsOption option, const PsSchema *schema,
                         const GPtrArray *sources, GError **error);
