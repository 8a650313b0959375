/* Making a table without a file, and changing one's columns and settings, as users spell it.
 * Threads: plain data. Each struct owns all that it points to; arrays are never NULL. */
#pragma once
#include <glib.h>

typedef struct {
  char *name;
  char *type; /* as ps_type_name() spells it */
  char *role; /* "attribute", "measure", or NULL for the type's usual one */
  gboolean multi;
} PsColumnDefinition;

typedef struct {
  char *from, *to;
} PsTextPair;

/* All is done together, in the order of the fields, or nothing is. What is NULL or empty is left as
 * it is. */
typedef struct {
  GPtrArray *drop;   /* names */
  GPtrArray *rename; /* PsTextPair */
  GPtrArray *add;    /* PsColumnDefinition; all the columns of a new table */
  GPtrArray *widen;  /* PsTextPair: a name and a type */
  /* For a new table only. */
  GPtrArray *key;
  char *partition_by, *timezone;
  /* For any. */
  GPtrArray *cluster_by;
  char *retention;      /* how far back online writes can be read and replayed, such as "7d" */
  char *expire_after;   /* the age at which partitions are dropped, such as "90d", or "never" */
  gint64 keep_versions; /* 0 to leave it */
} PsDefinition;

PsDefinition *ps_definition_new(void);
void ps_definition_free(PsDefinition *definition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsDefinition, ps_definition_free)

/* Returns: (transfer full): an empty array of PsTextPair. */
GPtrArray *ps_text_pairs_new(void);

/* Both copy their arguments. */
void ps_definition_add_column(PsDefinition *definition, const PsColumnDefinition *column);
void ps_text_pairs_add(GPtrArray *pairs, const char *from, const char *to);
