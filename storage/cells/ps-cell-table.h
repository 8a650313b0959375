/* What HBase calls a table's descriptor: its name, its column families and their settings.
 * Threads: one at a time while it is drafted; any once it is sealed, as nothing then changes it. */
#pragma once
#include "storage/cells/ps-cell.h"

/* Bytes by name, in order of name. Most of HBase's settings tune an engine that we do not have, so
 * they are only kept and given back. A tree's keys and values are GBytes. */
typedef GTree PsSettings;

PsSettings *ps_settings_new(void);
PsSettings *ps_settings_copy(PsSettings *settings);
/* An absent @value removes the setting. */
void ps_settings_set(PsSettings *settings, PsBlob name, PsBlob value);
void ps_settings_set_text(PsSettings *settings, const char *name, const char *value);
/* Returns: (transfer none): absent if it is not set. */
PsBlob ps_settings_get(PsSettings *settings, const char *name);

/* With HBase's numbers. All but the two named ones are on disk before they are acknowledged. */
typedef enum {
  PS_DURABILITY_DEFAULT,   /* the table's */
  PS_DURABILITY_SKIP_WAL,  /* logged but not synced: safe from a crash, not from a power cut */
  PS_DURABILITY_ASYNC_WAL, /* the same */
  PS_DURABILITY_SYNC_WAL,
  PS_DURABILITY_FSYNC_WAL,
} PsDurability;

typedef enum { PS_KEEP_DELETED_NEVER, PS_KEEP_DELETED_ALWAYS, PS_KEEP_DELETED_TTL } PsKeepDeleted;

#define PS_TTL_FOREVER G_MAXINT32

typedef struct {
  char *name; /* any bytes but NUL */
  PsSettings *attributes, *configuration;

  /* Set on sealing, from the attributes VERSIONS, MIN_VERSIONS, TTL and KEEP_DELETED_CELLS. */
  gint32 max_versions, min_versions, ttl_s;
  PsKeepDeleted keep_deleted;
  guint16 id; /* the catalog's; never reused within a table */
} PsCellFamily;

/* Returns: (transfer full): a family with no settings, or NULL if @name is not allowed. */
PsCellFamily *ps_cell_family_new(PsBlob name, GError **error);
PsCellFamily *ps_cell_family_copy(const PsCellFamily *family);
void ps_cell_family_free(PsCellFamily *family);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCellFamily, ps_cell_family_free)

enum { PS_MAX_REGIONS = 10000 };

typedef enum {
  PS_TABLE_PLAIN,   /* stored cells */
  PS_TABLE_PAIRS,   /* a selector table's pair rows and statistics */
  PS_TABLE_RECORDS, /* a selector table's records */
} PsCellTableKind;

typedef struct {
  gatomicrefcount references;
  char *name;          /* as ps_cell_table_name() gives it */
  GPtrArray *families; /* PsCellFamily; by name once sealed */
  PsSettings *attributes;
  GPtrArray *splits; /* GBytes: where each region but the first starts; ascending once sealed */
  PsCellTableKind kind;
  gboolean is_enabled;

  /* Set on sealing, from the attributes DURABILITY, READONLY and MAX_FILESIZE. */
  PsDurability durability;
  gboolean is_read_only;
  guint64 max_region_bytes;

  /* The catalog's. */
  guint32 id; /* reused only by a restored etcd; truncating takes a new one */
  guint16 last_family_id;
  gint64 created_ms;
  guint64 digest; /* of all the above as it is stored; 0 in a draft */
} PsCellTable;

#define PS_DEFAULT_NAMESPACE "default"
#define PS_SYSTEM_NAMESPACE "hbase"

/* Checks a table's name, where an empty @space is the default namespace.
 * Returns: (transfer full): "space:table", or just "table" in the default namespace; or NULL. */
char *ps_cell_table_name(PsBlob space, PsBlob table, GError **error);
/* The same for "[space:]table". */
char *ps_cell_table_name_parse(PsBlob name, GError **error);
/* The parts of a name that those gave. The namespace is never empty. */
void ps_cell_table_name_split(const char *name, PsBlob *space, PsBlob *table);
/* The order of HBase's listings. */
int ps_cell_table_name_compare(const char *a, const char *b);
gboolean ps_namespace_name_check(PsBlob name, GError **error);
gboolean ps_cell_family_name_check(PsBlob name, GError **error);

/* Returns: (transfer full): a draft of an enabled plain table with no families. */
PsCellTable *ps_cell_table_new(const char *name);
/* Returns: (transfer full): a draft that is like @table in everything. */
PsCellTable *ps_cell_table_copy(const PsCellTable *table);
PsCellTable *ps_cell_table_ref(const PsCellTable *table);
void ps_cell_table_unref(const PsCellTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCellTable, ps_cell_table_unref)

/* Sorts the families and splits, reads the settings, and checks all of them. */
gboolean ps_cell_table_seal(PsCellTable *draft, GError **error);

/* Returns: (transfer none): the family, or NULL with PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY. */
const PsCellFamily *ps_cell_table_family(const PsCellTable *table, PsBlob name, GError **error);

typedef struct {
  char *name;
  PsSettings *configuration;
} PsNamespace;

/* Returns: (transfer full): one with no settings, or NULL if @name is not allowed. */
PsNamespace *ps_namespace_new(PsBlob name, GError **error);
PsNamespace *ps_namespace_copy(const PsNamespace *space);
void ps_namespace_free(PsNamespace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsNamespace, ps_namespace_free)
