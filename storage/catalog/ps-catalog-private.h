/* What the two halves of the catalog share. Threads: as each field and function says.
 *
 * Keys: "serial"; "format"; "table/NAME", the pointer; "version/TABLE_ID/EDITION", the manifests;
 * and, in a cluster, "size/TABLE_ID/EDITION". */
#pragma once
#include "storage/catalog/ps-catalog.h"
#include "storage/value/ps-arrays.h"

#define PS_SERIAL_KEY "serial"
#define PS_FORMAT_KEY "format"
#define PS_TABLE_PREFIX "table/"

/* Stored as it is. The list of editions follows, unless each version has just its first. */
typedef struct {
  guint64 table_id, oldest, current;
} PsTablePointer;

typedef struct {
  guint64 id;
  GArray *kept;       /* guint64 editions, oldest first */
  GHashTable *loaded; /* edition -> PsVersion: those of the kept that were asked for */
} PsKeptTable;

struct PsCatalog {
  PsRegistry *registry;
  guint n_shards;
  GMutex lock; /* the rest */
  guint64 last_serial;
  guint32 format; /* the newest that a version has needed; 0 for any before journals */
  char *damaged_key;
  GTree *tables;      /* name -> PsKeptTable */
  GPtrArray *retired; /* PsVersion: no longer kept, but perhaps still leased */
};

/* Fails if an entry is damaged or of a newer format. Needs the lock. */
gboolean ps_catalog_check_sound(const PsCatalog *catalog, GError **error);

/* @kind is "version" or "size". Returns: (transfer full). */
char *ps_edition_key(const char *kind, guint64 table_id, guint64 edition);

/* An edition is named by its version's number, and a tag that the table has not used before. The
 * tag of one that begins a version is 0, unless that has been rewritten. */
static inline guint64 ps_edition_of(guint64 number, guint32 tag) {
  return number << 32 | tag;
}

static inline guint64 ps_edition_number(guint64 edition) {
  return edition >> 32;
}

static inline GArray *ps_editions_new(void) {
  return g_array_new(FALSE, FALSE, sizeof(guint64));
}

static inline guint64 ps_editions_at(const GArray *editions, guint index) {
  return g_array_index(editions, guint64, index);
}

static inline guint64 ps_editions_last(const GArray *editions) {
  return editions->len > 0 ? ps_editions_at(editions, editions->len - 1) : 0;
}

static inline gboolean ps_editions_have(GArray *editions, guint64 edition) {
  return g_array_binary_search(editions, &edition, ps_order_u64s, NULL);
}
