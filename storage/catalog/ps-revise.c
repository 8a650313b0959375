#include "storage/catalog/ps-revise.h"

#include "storage/catalog/ps-upsert.h"

static const char *or_empty(const char *text) {
  return text != NULL ? text : "";
}

static PsVersion *start_revision(const PsVersion *current, const PsSchema *schema,
                                 const char *action, const char *detail) {
  PsVersion *next = ps_version_new(schema);
  next->change.action = g_strdup(action);
  next->change.detail = g_utf8_make_valid(or_empty(detail), -1);
  next->change.load_id = g_strdup("");
  if (current == NULL) return next;
  next->undo_to = current->change.version;
  ps_version_add_loads(next, (const PsLoadMark *)current->loads->data, current->loads->len);
  return next;
}

static PsVersion *mark_unchanged(PsVersion *next, const PsVersion *current) {
  next->change.unchanged = TRUE;
  next->change.version = current->change.version;
  next->change.time_us = current->change.time_us;
  next->change.n_records = current->change.n_records;
  next->change.n_added = next->change.n_removed = 0;
  return next;
}

/* Whether what @next keeps of segments written under @older reads the same under its own schema. */
static gboolean check_fit(PsStore *store, const PsSchema *older, const PsVersion *next,
                          GError **error) {
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  for (guint i = 0; i < older->columns->len; i++) {
    const PsColumn *was = older->columns->pdata[i], *now = ps_schema_column(next->schema, was->id);
    for (guint k = 0; !ps_type_equal(was->type, now->type) && k < next->placed->len; k++) {
      const PsSlice *slice = &g_array_index(next->placed, PsPlacedSlice, k).slice;
      if (slice->segment == 0) continue; /* a preview's */
      ps_pins_release(&pins, 0);
      const PsSegment *segment = ps_segment_get(store->shards[slice->shard], slice->segment, &pins);
      if (segment == NULL) return ps_pins_check(&pins, error);
      if (!ps_segment_fits(segment, now))
        return ps_fail(error, PS_ERROR_REFUSED,
                       "column \"%s\" cannot widen from %s to %s, because some stored values would "
                       "lose digits; correct the input, or load into a new table",
                       now->name, ps_type_name(was->type), ps_type_name(now->type));
    }
  }
  return TRUE;
}

static gboolean is_in_ranges(const PsLoad *load, const char *name) {
  for (guint i = 0; i + 1 < load->ranges->len; i += 2)
    if (ps_schema_compare_partitions(load->schema, load->ranges->pdata[i], name) <= 0 &&
        ps_schema_compare_partitions(load->schema, name, load->ranges->pdata[i + 1]) <= 0)
      return TRUE;
  return FALSE;
}

static gboolean is_replaced(const PsLoad *load, const PsVersion *loaded, const char *name) {
  if (load->append) return FALSE;
  if (load->ranges->len > 0) return is_in_ranges(load, name);
  return load->schema->partition_by == 0 || ps_version_find_partition(loaded, name) != NULL;
}

static const PsLoadMark *find_earlier_run(const PsVersion *current, const PsLoad *load) {
  const char *load_id = or_empty(load->load_id);
  for (guint i = current->loads->len; i-- > 0;) {
    const PsLoadMark *mark = &g_array_index(current->loads, PsLoadMark, i);
    gboolean has_same_content =
        *mark->fingerprint != '\0' && g_strcmp0(mark->fingerprint, load->fingerprint) == 0;
    if (g_str_equal(mark->load_id, load_id) && (*load_id != '\0' || has_same_content)) return mark;
  }
  return NULL;
}

typedef enum { RUN_NEVER, RUN_PARTLY_UNDONE, RUN_READ_OTHERWISE, RUN_IN_EFFECT } EarlierRun;

/* With an id, a load is in effect while its slices are all there. Without one, running it again
 * must also be unable to change anything. */
static EarlierRun judge_earlier_run(const PsVersion *current, const PsLoad *load,
                                    const PsVersion *loaded) {
  const PsLoadMark *mark = find_earlier_run(current, load);
  if (mark == NULL) return RUN_NEVER;
  guint64 n_slices = 0, n_records = 0;
  gboolean is_disturbed = FALSE;
  for (guint i = 0; i < current->placed->len; i++) {
    const PsPlacedSlice *placed = &g_array_index(current->placed, PsPlacedSlice, i);
    const PsPartition *partition = current->partitions->pdata[placed->partition];
    gboolean is_its_own = ps_slice_serial(&placed->slice) == mark->serial;
    n_slices += is_its_own;
    n_records += is_its_own ? placed->slice.n_records : 0;
    is_disturbed |=
        is_its_own ? placed->slice.n_dead > 0 : is_replaced(load, loaded, partition->name);
  }
  if (n_slices != mark->n_slices) return RUN_PARTLY_UNDONE;
  if (*mark->load_id != '\0') return RUN_IN_EFFECT;
  if (is_disturbed) return RUN_PARTLY_UNDONE;
  return load->append && n_records != loaded->change.n_records ? RUN_READ_OTHERWISE : RUN_IN_EFFECT;
}

/* Without a key, nothing would replace the records that an earlier run left. */
static gboolean check_repeat(EarlierRun earlier, const PsLoad *load, GError **error) {
  if (earlier == RUN_NEVER || !load->append || load->schema->key->len > 0 || load->force)
    return TRUE;
  return ps_fail(error, PS_ERROR_REFUSED,
                 "this was appended before, %s, or use --force to have those records twice",
                 earlier == RUN_PARTLY_UNDONE
                     ? "and some of its partitions still hold it; append only the others"
                     : "with options that rejected other rows; roll that back first, or append "
                       "only the rows that it rejected");
}

static gboolean check_shrinking(const PsPartition *was, const PsLoad *load, const PsVersion *loaded,
                                GError **error) {
  const PsPartition *now = ps_version_find_partition(loaded, was->name);
  guint64 n_records = now != NULL ? now->n_records : 0;
  if (load->force || n_records * 2 >= was->n_records) return TRUE;
  gboolean is_partitioned = load->schema->partition_by != 0;
  g_autofree char *what =
      is_partitioned ? g_strdup_printf("partition %s", was->name) : g_strdup("the table");
  return ps_fail(
      error, PS_ERROR_REFUSED,
      "this load would shrink %s from %" G_GUINT64_FORMAT " records to %" G_GUINT64_FORMAT
      "; use --append to add to it, %sor --force to replace it anyway",
      what, was->n_records, n_records,
      is_partitioned && load->ranges->len == 0 ? "--partition to name the partitions to replace, "
                                               : "");
}

static gboolean check_load(const PsLoad *load, const PsVersion *loaded, GError **error) {
  if (loaded->change.n_records == 0 && !load->force && !load->append)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "the input has no records; check that the export finished, or use --force to "
                   "load it anyway");
  for (guint i = 0; load->ranges->len > 0 && i < loaded->partitions->len; i++) {
    const char *name = ((PsPartition *)loaded->partitions->pdata[i])->name;
    if (!is_in_ranges(load, name))
      return ps_fail(
          error, PS_ERROR_REFUSED,
          "the load has records of partition %s, which --partition leaves out; add it there", name);
  }
  return TRUE;
}

/* Fills @next with what stays of @current and then with @loaded. */
static gboolean combine(PsVersion *next, const PsVersion *current, const PsLoad *load,
                        const PsVersion *loaded, PsUpsert *upsert, GError **error) {
  for (guint i = 0; current != NULL && i < current->partitions->len; i++) {
    const PsPartition *was = current->partitions->pdata[i];
    const PsPartition *added = ps_version_find_partition(loaded, was->name);
    gboolean replaces = is_replaced(load, loaded, was->name);
    if (replaces && !check_shrinking(was, load, loaded, error)) return FALSE;
    PsPartition *now = ps_version_add_partition(next, was->name, replaces ? NULL : was->slices);
    if (added == NULL) continue;
    if (upsert != NULL && !ps_upsert_partition(upsert, now->slices, added->slices, error))
      return FALSE;
    g_array_append_vals(now->slices, added->slices->data, added->slices->len);
  }
  for (guint i = 0; i < loaded->partitions->len; i++) {
    const PsPartition *added = loaded->partitions->pdata[i];
    if (current == NULL || ps_version_find_partition(current, added->name) == NULL)
      ps_version_add_partition(next, added->name, added->slices);
  }
  return upsert == NULL || ps_upsert_finish(upsert, error);
}

PsVersion *ps_revise_by_load(PsStore *store, const PsVersion *current, const PsLoad *load,
                             const PsVersion *loaded, guint64 serial, GError **error) {
  g_autoptr(PsVersion) next =
      start_revision(current, load->schema, load->append ? "append" : "load", load->source);
  g_free(next->change.load_id);
  next->change.load_id = g_strdup(or_empty(load->load_id));
  gboolean is_keyed = load->schema->key->len > 0;
  EarlierRun earlier = current != NULL ? judge_earlier_run(current, load, loaded) : RUN_NEVER;
  if (earlier == RUN_IN_EFFECT) return mark_unchanged(g_steal_pointer(&next), current);
  if (!check_repeat(earlier, load, error) || !check_load(load, loaded, error) ||
      (current != NULL && !ps_schema_check_successor(current->schema, load->schema, error)))
    return NULL;

  g_autoptr(PsUpsert) upsert =
      load->append && is_keyed && serial != 0 ? ps_upsert_new(store, load->schema, serial) : NULL;
  if (!combine(next, current, load, loaded, upsert, error)) return NULL;
  PsLoadMark mark = {serial, loaded->placed->len, (char *)or_empty(load->fingerprint),
                     next->change.load_id};
  ps_version_add_loads(next, &mark, 1);
  ps_version_seal(next);
  next->change.n_added = loaded->change.n_records;
  if (current == NULL) return g_steal_pointer(&next);

  next->change.n_removed =
      current->change.n_records + next->change.n_added - next->change.n_records;
  if (next->change.n_added + next->change.n_removed == 0 &&
      ps_schema_equal(current->schema, next->schema))
    mark_unchanged(next, current);
  return check_fit(store, current->schema, next, error) ? g_steal_pointer(&next) : NULL;
}

/* The live records of @version that @other does not have. One slice's masks only ever grow along a
 * line of versions, so their sizes tell the difference. */
static guint64 count_beyond(const PsVersion *version, const PsVersion *other, gboolean *differs) {
  guint64 n_records = 0;
  for (guint i = 0, k = 0; i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice, *same = NULL;
    for (; k < other->placed->len && same == NULL; k++) {
      const PsSlice *candidate = &g_array_index(other->placed, PsPlacedSlice, k).slice;
      int order = ps_slice_compare(candidate, slice);
      if (order > 0) break;
      if (order == 0) same = candidate;
    }
    guint32 n_gone = same != NULL ? same->n_dead : slice->n_records;
    n_records += n_gone > slice->n_dead ? n_gone - slice->n_dead : 0;
    *differs |= same == NULL || same->mask_file != slice->mask_file;
  }
  return n_records;
}

/* Seals @next, which has no new records, and counts how it differs from @current. */
static void finish_rearrangement(PsVersion *next, const PsVersion *current) {
  ps_version_seal(next);
  gboolean differs = !ps_schema_equal(current->schema, next->schema);
  next->change.n_added = count_beyond(next, current, &differs);
  next->change.n_removed = count_beyond(current, next, &differs);
  if (!differs) mark_unchanged(next, current);
}

/* Copies the partition called @name if @only, and all the others if not. */
static void copy_partitions(PsVersion *next, const PsVersion *source, const char *name,
                            gboolean only) {
  for (guint i = 0; i < source->partitions->len; i++) {
    const PsPartition *partition = source->partitions->pdata[i];
    if ((g_strcmp0(partition->name, name) == 0) == only)
      ps_version_add_partition(next, partition->name, partition->slices);
  }
}

static PsVersion *restore_table(const PsVersion *current, const PsVersion *earlier,
                                GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_copy(earlier->schema);
  schema->next_column_id = current->schema->next_column_id;
  if (!ps_schema_seal(schema, error)) return NULL;
  g_autofree char *detail =
      g_strdup_printf("to version %" G_GUINT64_FORMAT, earlier->change.version);
  PsVersion *next = start_revision(earlier, schema, "rollback", detail);
  next->undo_to = earlier->undo_to;
  copy_partitions(next, earlier, NULL, FALSE);
  finish_rearrangement(next, current);
  return next;
}

static gboolean fail_no_partition(const char *name, GError **error) {
  return ps_fail(error, PS_ERROR_NOT_FOUND,
                 "the table has no partition %s; `promsel describe` lists those that it has", name);
}

PsVersion *ps_revise_by_rollback(PsStore *store, const PsVersion *current, const PsVersion *earlier,
                                 const char *partition, GError **error) {
  if (partition == NULL) return restore_table(current, earlier, error);
  if (ps_version_find_partition(current, partition) == NULL &&
      ps_version_find_partition(earlier, partition) == NULL && !fail_no_partition(partition, error))
    return NULL;
  if (!ps_schema_check_successor(earlier->schema, current->schema, NULL)) {
    ps_set_error(error, PS_ERROR_REFUSED,
                 "version %" G_GUINT64_FORMAT
                 " has columns that the table has since lost or "
                 "narrowed; roll back the whole table, or load the partition again",
                 earlier->change.version);
    return NULL;
  }
  g_autofree char *detail = g_strdup_printf("partition %s to version %" G_GUINT64_FORMAT, partition,
                                            earlier->change.version);
  g_autoptr(PsVersion) next = start_revision(current, current->schema, "rollback", detail);
  ps_version_add_loads(next, (const PsLoadMark *)earlier->loads->data, earlier->loads->len);
  copy_partitions(next, current, partition, FALSE);
  copy_partitions(next, earlier, partition, TRUE);
  finish_rearrangement(next, current);
  return check_fit(store, earlier->schema, next, error) ? g_steal_pointer(&next) : NULL;
}

static gboolean hold_the_same(const PsPartition *a, const PsPartition *b) {
  if (a == NULL || b == NULL) return a == b;
  gboolean is_same = a->slices->len == b->slices->len;
  for (guint i = 0; is_same && i < a->slices->len; i++) {
    const PsSlice *x = &g_array_index(a->slices, PsSlice, i),
                  *y = &g_array_index(b->slices, PsSlice, i);
    is_same = ps_slice_compare(x, y) == 0 && x->mask_file == y->mask_file;
  }
  return is_same;
}

guint64 ps_revise_find_partition_undo(const GPtrArray *history, const char *partition) {
  const PsPartition *now = ps_version_find_partition(history->pdata[0], partition);
  /* What it holds may have been restored since it first arose, so the oldest such version counts.
   * Absence has no identity, so there it is the newest. */
  guint origin = 0;
  for (guint i = 1; i < history->len && (now != NULL || origin == i - 1); i++)
    if (hold_the_same(now, ps_version_find_partition(history->pdata[i], partition))) origin = i;
  return origin + 1 < history->len ? ((PsVersion *)history->pdata[origin + 1])->change.version : 0;
}

PsVersion *ps_revise_by_drop(const PsVersion *current, const char *partition, GError **error) {
  if (ps_version_find_partition(current, partition) == NULL && !fail_no_partition(partition, error))
    return NULL;
  g_autofree char *detail = g_strconcat("partition ", partition, NULL);
  PsVersion *next = start_revision(current, current->schema, "drop", detail);
  copy_partitions(next, current, partition, FALSE);
  finish_rearrangement(next, current);
  return next;
}
