/* The catalog's writes: serial numbers, and moving a table's pointer by compare-and-swap. */
#include "storage/catalog/ps-catalog-private.h"
#include "storage/schema/ps-fields.h"

static gboolean store_serial(PsCatalog *catalog, guint64 serial, GError **error) {
  if (serial > PS_MAX_LOAD_SERIAL)
    return ps_fail(error, PS_ERROR_LIMIT, "a data directory takes %d loads; start a new one",
                   PS_MAX_LOAD_SERIAL);
  g_autoptr(GBytes) value = g_bytes_new(&serial, sizeof serial);
  PsRegistry *registry = catalog->registry;
  return registry->write(registry, &(PsWrite){PS_SERIAL_KEY, value}, 1, PS_TELL_NOBODY, error);
}

guint64 ps_catalog_next_serial(PsCatalog *catalog, GError **error) {
  guint64 serial = ps_catalog_last_serial(catalog) + 1;
  return store_serial(catalog, serial, error) ? serial : 0;
}

gboolean ps_catalog_pass_serials(PsCatalog *catalog, guint64 last, GError **error) {
  return last <= ps_catalog_last_serial(catalog) || store_serial(catalog, last, error);
}

static void write_clear(gpointer data) {
  PsWrite *write = data;
  g_free((char *)write->key);
  g_clear_pointer(&write->value, g_bytes_unref);
}

static void add_write(GArray *writes, const char *key, GBytes *value) {
  PsWrite write = {key, value};
  g_array_append_val(writes, write);
}

/* A table's pointer on its way from one list of editions to another. */
typedef struct {
  PsCatalog *catalog;
  const char *name;
  guint64 id;
  guint32 format; /* the catalog's, with these writes */
  GArray *was, *now;
  GArray *writes; /* PsWrite */
} Swap;

static void swap_clear(Swap *swap) {
  g_clear_pointer(&swap->was, g_array_unref);
  g_clear_pointer(&swap->now, g_array_unref);
  g_clear_pointer(&swap->writes, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Swap, swap_clear)

static gboolean swap_begin(Swap *swap, const PsVersion *base, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&swap->catalog->lock);
  const PsKeptTable *table = g_tree_lookup(swap->catalog->tables, swap->name);
  swap->id = table != NULL ? table->id : 0;
  swap->was = table != NULL ? g_array_ref(table->kept) : ps_editions_new();
  swap->now = ps_editions_new();
  swap->format = swap->catalog->format;
  swap->writes = g_array_new(FALSE, FALSE, sizeof(PsWrite));
  g_array_set_clear_func(swap->writes, write_clear);
  if (!ps_catalog_check_sound(swap->catalog, error)) return FALSE;
  return (swap->id == (base != NULL ? base->table_id : 0) &&
          ps_editions_last(swap->was) == (base != NULL ? base->edition : 0)) ||
         ps_fail(error, PS_ERROR_CONFLICT, "table \"%s\" was changed meanwhile; try again",
                 swap->name);
}

static void swap_raise_format(Swap *swap, const PsVersion *version) {
  guint32 format = ps_schema_is_nested(version->schema) ? PS_FORMAT_WITH_NESTING
                   : ps_version_has_lineage(version)    ? PS_FORMAT_WITH_JOURNALS
                                                        : 0;
  if (format <= swap->format) return;
  swap->format = format;
  add_write(swap->writes, g_strdup(PS_FORMAT_KEY), g_bytes_new(&format, sizeof format));
}

static void swap_add(Swap *swap, guint64 edition, const PsVersion *version) {
  swap_raise_format(swap, version);
  g_array_append_val(swap->now, edition);
  add_write(swap->writes, ps_edition_key("version", swap->id, edition),
            ps_version_to_bytes(version));
  if (version->n_bytes != 0)
    add_write(swap->writes, ps_edition_key("size", swap->id, edition),
              g_bytes_new(&version->n_bytes, sizeof version->n_bytes));
}

static gboolean swap_write(Swap *swap, PsAudience audience, GError **error) {
  PsRegistry *registry = swap->catalog->registry;
  gboolean is_written = registry->write(registry, (const PsWrite *)swap->writes->data,
                                        swap->writes->len, audience, error);
  g_array_set_size(swap->writes, 0);
  return is_written;
}

static GBytes *pack_pointer(guint64 id, const GArray *kept) {
  PsTablePointer pointer = {id, ps_edition_number(ps_editions_at(kept, 0)),
                            ps_edition_number(ps_editions_last(kept))};
  GString *value = g_string_new_len((const char *)&pointer, sizeof pointer);
  gboolean has_tags = FALSE;
  for (guint i = 0; i < kept->len; i++) has_tags |= (guint32)ps_editions_at(kept, i) != 0;
  if (has_tags) ps_put(value, kept->data, kept->len * sizeof(guint64));
  return g_string_free_to_bytes(value);
}

static gboolean swap_commit(Swap *swap, PsAudience audience, GError **error) {
  add_write(swap->writes, g_strconcat(PS_TABLE_PREFIX, swap->name, NULL),
            swap->now->len > 0 ? pack_pointer(swap->id, swap->now) : NULL);
  for (guint i = 0; i < swap->was->len; i++) {
    guint64 edition = ps_editions_at(swap->was, i);
    if (ps_editions_have(swap->now, edition)) continue;
    add_write(swap->writes, ps_edition_key("version", swap->id, edition), NULL);
    add_write(swap->writes, ps_edition_key("size", swap->id, edition), NULL);
  }
  return swap_write(swap, audience, error);
}

gboolean ps_catalog_swap(PsCatalog *catalog, const char *table, const PsVersion *base,
                         PsVersion *next, GError **error) {
  g_auto(Swap) swap = {catalog, table, .id = 0};
  if (!swap_begin(&swap, base, error) ||
      (base == NULL && (!ps_catalog_check_name(catalog, table, error) ||
                        (swap.id = ps_catalog_next_serial(catalog, error)) == 0)))
    return FALSE;
  if (next == NULL) return swap_commit(&swap, PS_TELL_EVERYONE, error);

  next->table_id = swap.id;
  next->change.version = ps_edition_number(ps_editions_last(swap.was)) + 1;
  /* Reading as of a time needs times that ascend, whatever the clock does. */
  next->change.time_us = MAX(g_get_real_time(), next->live.folded_us);
  if (base != NULL) next->change.time_us = MAX(next->change.time_us, base->change.time_us + 1);
  for (guint i = 0; i < swap.was->len; i++)
    if (next->change.version - ps_edition_number(ps_editions_at(swap.was, i)) <
        next->schema->kept_versions)
      g_array_append_vals(swap.now, &g_array_index(swap.was, guint64, i), 1);
  swap_add(&swap, ps_edition_of(next->change.version, 0), next);
  return swap_commit(&swap, PS_TELL_EVERYONE, error);
}

gboolean ps_catalog_reissue(PsCatalog *catalog, const char *table, const PsVersion *base,
                            const GPtrArray *editions, PsAudience audience, GError **error) {
  g_auto(Swap) swap = {catalog, table, .id = 0};
  if (!swap_begin(&swap, base, error)) return FALSE;
  guint32 tag = 0;
  for (guint i = 0; i < swap.was->len; i++) tag = MAX(tag, (guint32)ps_editions_at(swap.was, i));
  for (guint i = editions->len; i-- > 0;) {
    const PsVersion *version = editions->pdata[i];
    if (version->edition != 0) {
      g_array_append_val(swap.now, version->edition);
      continue;
    }
    /* One write may not hold them all, and nothing reads a manifest until the pointer names it. */
    if (swap.writes->len > 0 && !swap_write(&swap, PS_TELL_NOBODY, error)) return FALSE;
    swap_add(&swap, ps_edition_of(version->change.version, ++tag), version);
  }
  return swap_commit(&swap, audience, error);
}
