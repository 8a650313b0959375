/* A table's columns and layout. Names live only here; stored data refers to columns by id.
 * Threads: filled in by one thread, sealed, then immutable and shared by reference. */
#pragma once
#include "storage/value/ps-error.h"
#include "storage/value/ps-value.h"

enum {
  PS_RECORD_NUMBER_COLUMN = 1, /* hidden; see ps_schema_record_id_column() */
  PS_FIRST_COLUMN_ID = 16,
  PS_MAX_COLUMNS = 65536,
  PS_MAX_DEPTH = 32,          /* of a nested field */
  PS_LEVELS_ID_BIT = 1 << 23, /* with a field's id, the id of the hidden column of its levels */
  PS_MAX_NAME_BYTES = 1024,
  PS_MAX_TEXT_BYTES = 1 << 20,
  PS_DEFAULT_KEPT_VERSIONS = 8,
  PS_DEFAULT_RETENTION_S = 7 * 24 * 3600,
  PS_MAX_SETTING_DAYS = 36500, /* of retention, and until expiry */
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

/* A *field* is a column or a *group*: a JSON object, whose members are fields. A group has the type
 * PS_JSON and no values, only levels (ps-levels.h). */
typedef struct PsColumn PsColumn;
struct PsColumn {
  guint32 id;
  char *name; /* in a group, the group's name, a dot and its own */
  PsType type;
  PsRole role; /* a measure is a number */
  PsPairMode pairs;
  gboolean multi; /* a record may have several, because it or a group above it repeats */

  guint32 parent_id;     /* of its group; 0 at the top */
  gboolean is_repeated;  /* in one item of its group. At the top, only @multi tells */
  gboolean is_required;  /* every record, or item of its group, has it */
  gboolean is_anonymous; /* the one member of a group that stands for an array in an array */

  /* Set by ps_schema_seal(). */
  const PsColumn *parent; /* nullable */
  const PsColumn *levels; /* hidden, of text; NULL for a column at the top */
  GPtrArray *members;     /* of a group: its fields, in order */
};

static inline gboolean ps_field_is_group(const PsColumn *field) {
  return field->type.kind == PS_JSON;
}

static inline gboolean ps_field_is_repeated(const PsColumn *field) {
  return field->parent_id != 0 ? field->is_repeated : field->multi;
}

/* 1 at the top. */
static inline guint ps_field_depth(const PsColumn *field) {
  guint depth = 0;
  for (; field != NULL; field = field->parent) depth++;
  return depth;
}

/* Its name within its group. */
static inline const char *ps_field_own_name(const PsColumn *field) {
  return field->name + (field->parent != NULL ? strlen(field->parent->name) + 1 : 0);
}

typedef struct {
  GPtrArray *columns;        /* PsColumn, in display order; those in groups too, but no group */
  GPtrArray *groups;         /* PsColumn, each after its parent; empty in a flat table */
  GPtrArray *fields;         /* those of both that are at the top; set by ps_schema_seal() */
  GArray *key;               /* guint32 column ids; empty without a key */
  GArray *cluster_by;        /* guint32 column ids */
  guint32 partition_by;      /* a column id; 0 if unpartitioned */
  char *timezone;            /* an IANA name or an offset; NULL for UTC */
  guint32 kept_versions;     /* how many versions stay for rollback, the current one included */
  guint32 retention_s;       /* for which the states between online writes can be read */
  guint32 expire_after_days; /* partitions older than this are dropped; 0 for never */
  guint32 next_column_id;    /* above every id that the table has ever used */
  GPtrArray *load_options;   /* "name=value" strings that the loader remembers */
  GTimeZone *zone;           /* set by ps_schema_seal(); NULL for UTC */
  GHashTable *by_name, *by_folded_name, *by_id; /* private */
} PsSchema;

/* The load option that names a column which has never had a value, and so may take any type. */
#define PS_UNTYPED_OPTION "untyped"

/* "former-17=price" among the load options says that column 17, which may have been dropped since,
 * was the last to give up that name. The name is empty once another column has given it up. */
#define PS_FORMER_NAME_PREFIX "former-"

PsSchema *ps_schema_new(void);
/* Returns: (transfer full): an unsealed copy. */
PsSchema *ps_schema_copy(const PsSchema *schema);
PsSchema *ps_schema_ref(const PsSchema *schema);
void ps_schema_unref(PsSchema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSchema, ps_schema_unref)

/* Appends a copy of @column; an id of 0 takes the next one. Its id is final.
 * Returns: (transfer none): the copy, or NULL if the name or id is taken or not allowed. */
PsColumn *ps_schema_add(PsSchema *schema, const PsColumn *column, GError **error);

/* Adds @donor's @column, with what loads remember of it; or, if its name is taken, under a
 * numbered one and without that. */
void ps_schema_adopt(PsSchema *schema, const PsSchema *donor, const PsColumn *column);

gboolean ps_schema_rename(PsSchema *schema, PsColumn *column, const char *name, GError **error);

/* Frees @column, which identifies no records, and stops clustering by it. */
void ps_schema_remove(PsSchema *schema, const PsColumn *column);

/* Returns: the id of the column that last had @name and was renamed or dropped, or 0. */
guint32 ps_schema_former_id(const PsSchema *schema, const char *name);

/* Whether column @id was dropped, rather than never had or lost in a rollback. */
gboolean ps_schema_has_dropped(const PsSchema *schema, guint32 id);

/* Checks the whole: key and partition columns are single-valued and not doubles, and so on. */
gboolean ps_schema_seal(PsSchema *schema, GError **error);

/* Finds @name exactly or, failing that, the only column that differs from it by case alone.
 * The error suggests the nearest name. */
const PsColumn *ps_schema_find(const PsSchema *schema, const char *name, GError **error);

/* The same, but it finds groups too. */
const PsColumn *ps_schema_find_field(const PsSchema *schema, const char *name, GError **error);

/* Returns: the field, or hidden column of record numbers or levels, or NULL. */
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

/* Returns: (transfer full): the name of the oldest partition that has not expired by @now_us, or
 * NULL if none ever expires. */
char *ps_schema_first_unexpired(const PsSchema *schema, gint64 now_us);

/* Whether column @id is the partition column or part of the key. */
gboolean ps_schema_identifies_records(const PsSchema *schema, guint32 id);

gboolean ps_schema_is_untyped(const PsSchema *schema, const PsColumn *column);
void ps_schema_mark_typed(PsSchema *schema, const PsColumn *column);

/* Whether data stored under @older reads correctly under @newer: the same key, partitioning and
 * time zone, every column still there, and numbers only widened (never a key or partition). */
gboolean ps_schema_check_successor(const PsSchema *older, const PsSchema *newer, GError **error);

/* The same for two states of one table, between which columns may also be renamed and dropped.
 * None may have come back, as its values do not outlast every merge of segments. */
gboolean ps_schema_descends_from(const PsSchema *newer, const PsSchema *older);

gboolean ps_schema_equal(const PsSchema *a, const PsSchema *b);

#define PS_SCHEMA_VARIANT "(a(usyyyyb)auauusuuas)"
/* Returns: (transfer floating). */
GVariant *ps_schema_to_variant(const PsSchema *schema);
/* Returns: (transfer full): a sealed schema, or NULL. */
PsSchema *ps_schema_from_variant(GVariant *variant, GError **error);

/* Table names are 1 to 128 letters, digits, "_" and "-", and do not begin with "-". */
gboolean ps_table_name_check(const char *name, GError **error);
