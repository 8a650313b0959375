/* A table's columns and layout. Names live only here; stored data refers to columns by id.
 * Threads: filled in by one thread, sealed, then immutable and shared by reference. */
#pragma once
#include "storage/value/ps-error.h"
#include "storage/value/ps-value.h"

enum {
  PS_RECORD_NUMBER_COLUMN = 1, /* hidden; see ps_schema_record_id_column() */
  PS_FIRST_COLUMN_ID = 16,
  PS_MAX_COLUMNS = 65536,
  PS_MAX_NAME_BYTES = 1024,
  PS_MAX_TEXT_BYTES = 1 << 20,
  PS_DEFAULT_KEPT_VERSIONS = 8,
};

/* The numbers of both enums are part of the disk format. */
typedef enum { PS_ROLE_ATTRIBUTE = 0, PS_ROLE_MEASURE = 1 } PsRole;

/* Which pair rows an attribute gets. */
typedef enum {
  PS_PAIRS_AUTO = 0,      /* all, except in a segment where its values are nearly unique */
  PS_PAIRS_ALWAYS = 1,    /* all, even there */
  PS_PAIRS_NO_COPIES = 2, /* as AUTO, but narrow pairs carry no copy of the measures */
  PS_PAIRS_NONE = 3,
} PsPairMode;

typedef struct {
  guint32 id;
  char *name;
  PsType type;
  PsRole role; /* a measure is a number */
  PsPairMode pairs;
  gboolean multi;
} PsColumn;

typedef struct {
  GPtrArray *columns;      /* PsColumn, in display order */
  GArray *key;             /* guint32 column ids; empty without a key */
  GArray *cluster_by;      /* guint32 column ids */
  guint32 partition_by;    /* a column id; 0 if unpartitioned */
  char *timezone;          /* an IANA name or an offset; NULL for UTC */
  guint32 kept_versions;   /* how many versions stay for rollback, the current one included */
  guint32 next_column_id;  /* above every id that the table has ever used */
  GPtrArray *load_options; /* "name=value" strings that the loader remembers */
  GTimeZone *zone;         /* set by ps_schema_seal(); NULL for UTC */
  GHashTable *by_name, *by_folded_name, *by_id; /* private */
} PsSchema;

/* The load option that names a column which has never had a value, and so may take any type. */
#define PS_UNTYPED_OPTION "untyped"

PsSchema *ps_schema_new(void);
/* Returns: (transfer full): an unsealed copy. */
PsSchema *ps_schema_copy(const PsSchema *schema);
PsSchema *ps_schema_ref(const PsSchema *schema);
void ps_schema_unref(PsSchema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSchema, ps_schema_unref)

/* Appends a copy of @column; an id of 0 takes the next one. Its name and id are final.
 * Returns: (transfer none): the copy, or NULL if the name or id is taken or not allowed. */
PsColumn *ps_schema_add(PsSchema *schema, const PsColumn *column, GError **error);

/* Checks the whole: key and partition columns are single-valued and not doubles, and so on. */
gboolean ps_schema_seal(PsSchema *schema, GError **error);

/* Finds @name exactly or, failing that, the only column that differs from it by case alone.
 * The error suggests the nearest name. */
const PsColumn *ps_schema_find(const PsSchema *schema, const char *name, GError **error);

/* Returns: the column, which may be the hidden record number, or NULL. */
const PsColumn *ps_schema_column(const PsSchema *schema, guint32 id);

/* The integer that tells a partition's records apart: the key if it is one integer column, else
 * PS_RECORD_NUMBER_COLUMN, which the loader must then fill. */
guint32 ps_schema_record_id_column(const PsSchema *schema);

/* A partition is named by its value's spelling, a timestamp's by its date, and the only partition
 * of an unpartitioned table by "". This is the type of those names. */
PsType ps_schema_partition_type(const PsSchema *schema);
int ps_schema_compare_partitions(const PsSchema *schema, const char *a, const char *b);

/* Returns: (transfer full): the name of the partition that a user calls @text, or NULL. */
char *ps_schema_parse_partition(const PsSchema *schema, const char *text, GError **error);

/* Whether data stored under @older reads correctly under @newer: the same key, partitioning and
 * time zone, every column still there, and numbers only widened (never a key or partition). */
gboolean ps_schema_check_successor(const PsSchema *older, const PsSchema *newer, GError **error);

gboolean ps_schema_equal(const PsSchema *a, const PsSchema *b);

#define PS_SCHEMA_VARIANT "(a(usyyyyb)auauusuuas)"
/* Returns: (transfer floating). */
GVariant *ps_schema_to_variant(const PsSchema *schema);
/* Returns: (transfer full): a sealed schema, or NULL. */
PsSchema *ps_schema_from_variant(GVariant *variant, GError **error);

/* Table names are 1 to 128 letters, digits, "_" and "-", and do not begin with "-". */
gboolean ps_table_name_check(const char *name, GError **error);
