/* What a load makes of a table: whether it is a repeat, is safe, and what it replaces. */
#include "storage/catalog/ps-revise-private.h"
#include "storage/value/ps-words.h"

static gboolean is_replaced(const PsLoad *load, const PsVersion *loaded, const char *name) {
  if (load->append) return FALSE;
  if (load->ranges->len > 0) return ps_ranges_have(load->ranges, load->schema, name);
  return load->schema->partition_by == 0 || ps_version_find_partition(loaded, name) != NULL;
}

static const PsLoadMark *find_earlier_run(const PsVersion *current, const PsLoad *load) {
  const char *load_id = ps_or_empty(load->load_id);
  for (guint i = current->loads->len; i-- > 0;) {
    const PsLoadMark *mark = &g_array_index(current->loads, PsLoadMark, i);
    gboolean has_same_content =
        *mark->fingerprint != '\0' && g_strcmp0(mark->fingerprint, load->fingerprint) == 0;
    if (g_str_equal(mark->load_id, load_id) && (*load_id != '\0' || has_same_content)) return mark;
  }
  return NULL;
}

typedef enum { RUN_NEVER, RUN_PARTLY_UNDONE, RUN_READ_OTHERWISE, RUN_IN_EFFECT } EarlierRun;

/* What is left of one load. */
typedef struct {
  guint64 n_slices, n_records;
  gboolean is_disturbed;
} Remains;

static void add_remains(const PsPartition *partition, guint64 serial, Remains *remains) {
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (ps_slice_serial(slice) == serial)
      *remains = (Remains){remains->n_slices + 1, remains->n_records + slice->n_records,
                           remains->is_disturbed || slice->n_dead > 0};
  }
  for (guint i = 0; partition->absorbed != NULL && i < partition->absorbed->len; i++) {
    const PsAbsorbed *slice = &g_array_index(partition->absorbed, PsAbsorbed, i);
    if (slice->serial == serial)
      *remains = (Remains){remains->n_slices + 1, remains->n_records + slice->n_records,
                           remains->is_disturbed || slice->n_records == 0};
  }
}

/* With an id, a load is in effect while its slices are all there. Without one, running it again
 * must also be unable to change anything. */
static EarlierRun judge_earlier_run(const PsVersion *current, const PsLoad *load,
                                    const PsVersion *loaded) {
  const PsLoadMark *mark = find_earlier_run(current, load);
  if (mark == NULL) return RUN_NEVER;
  Remains remains = {0};
  for (guint i = 0; i < current->known->len; i++) {
    const PsPartition *partition = current->known->pdata[i];
    guint64 n_before = remains.n_records;
    add_remains(partition, mark->serial, &remains);
    remains.is_disturbed |= remains.n_records - n_before != partition->n_records &&
                            is_replaced(load, loaded, partition->name);
  }
  if (remains.n_slices != mark->n_slices) return RUN_PARTLY_UNDONE;
  if (*mark->load_id != '\0') return RUN_IN_EFFECT;
  if (remains.is_disturbed) return RUN_PARTLY_UNDONE;
  return load->append && remains.n_records != loaded->change.n_records ? RUN_READ_OTHERWISE
                                                                       : RUN_IN_EFFECT;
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
    if (!ps_ranges_have(load->ranges, load->schema, name))
      return ps_fail(
          error, PS_ERROR_REFUSED,
          "the load has records of partition %s, which --partition leaves out; add it there", name);
  }
  return TRUE;
}

/* Fills @changed, in order, with what becomes of the slices in which @loaded replaces records. */
static gboolean find_replaced(PsInspector *inspector, const PsVersion *current,
                              const PsVersion *loaded, guint64 serial, GArray *changed,
                              GError **error) {
  g_autoptr(PsVersion) overlap = ps_version_new(loaded->schema);
  for (guint i = 0; i < loaded->partitions->len; i++) {
    const PsPartition *added = loaded->partitions->pdata[i];
    const PsPartition *was = ps_version_find_partition(current, added->name);
    if (was != NULL)
      g_array_append_vals(ps_version_add_partition(overlap, was->name, was->slices)->slices,
                          added->slices->data, added->slices->len);
  }
  ps_version_seal(overlap);
  if (overlap->placed->len > 0 && !inspector->upsert(inspector, overlap, serial, changed, error))
    return FALSE;
  g_array_sort(changed, (GCompareFunc)ps_slice_compare);
  return TRUE;
}

static void apply_changes(PsPartition *partition, const GArray *changed) {
  GArray *slices = partition->slices;
  for (guint i = 0; changed->len > 0 && i < slices->len; i++) {
    PsSlice *slice = &g_array_index(slices, PsSlice, i);
    const PsSlice *now =
        bsearch(slice, changed->data, changed->len, sizeof *slice, (GCompareFunc)ps_slice_compare);
    if (now == NULL) continue;
    *slice = *now;
    ps_partition_disturb(partition);
  }
}

/* Fills @next with what stays of @current and then with @loaded. */
static gboolean combine(PsVersion *next, const PsVersion *current, const PsLoad *load,
                        const PsVersion *loaded, const GArray *changed, GError **error) {
  for (guint i = 0; current != NULL && i < current->known->len; i++) {
    const PsPartition *was = current->known->pdata[i];
    const PsPartition *added = ps_version_find_partition(loaded, was->name);
    gboolean replaces = is_replaced(load, loaded, was->name);
    if (replaces && !check_shrinking(was, load, loaded, error)) return FALSE;
    PsPartition *now = replaces ? ps_version_add_partition(next, was->name, NULL)
                                : ps_version_copy_partition(next, was);
    if (added == NULL) continue;
    now->origin = 0;
    apply_changes(now, changed);
    g_array_append_vals(now->slices, added->slices->data, added->slices->len);
  }
  for (guint i = 0; i < loaded->partitions->len; i++) {
    const PsPartition *added = loaded->partitions->pdata[i];
    if (current == NULL || ps_version_find_known(current, added->name) == NULL)
      ps_version_add_partition(next, added->name, added->slices);
  }
  return TRUE;
}

PsVersion *ps_revise_by_load(PsInspector *inspector, const PsVersion *current, const PsLoad *load,
                             const PsVersion *loaded, guint64 serial, GError **error) {
  g_autoptr(PsVersion) next =
      ps_revision_start(current, load->schema, load->append ? "append" : "load", load->source);
  g_free(next->change.load_id);
  next->change.load_id = g_strdup(ps_or_empty(load->load_id));
  gboolean is_keyed = load->schema->key->len > 0;
  EarlierRun earlier = current != NULL ? judge_earlier_run(current, load, loaded) : RUN_NEVER;
  if (earlier == RUN_IN_EFFECT) return ps_revision_mark_unchanged(g_steal_pointer(&next), current);
  if (!check_repeat(earlier, load, error) || !check_load(load, loaded, error) ||
      (current != NULL && !ps_schema_check_successor(current->schema, load->schema, error)))
    return NULL;

  g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(PsSlice));
  gboolean upserts = current != NULL && load->append && is_keyed && serial != 0;
  if ((upserts && !find_replaced(inspector, current, loaded, serial, changed, error)) ||
      !combine(next, current, load, loaded, changed, error))
    return NULL;
  PsLoadMark mark = {serial, loaded->placed->len, (char *)ps_or_empty(load->fingerprint),
                     next->change.load_id};
  ps_version_add_loads(next, &mark, 1);
  ps_version_seal(next);
  next->change.n_added = loaded->change.n_records;
  if (current == NULL) return g_steal_pointer(&next);

  next->change.n_removed =
      current->change.n_records + next->change.n_added - next->change.n_records;
  if (next->change.n_added + next->change.n_removed == 0 &&
      ps_schema_equal(current->schema, next->schema))
    ps_revision_mark_unchanged(next, current);
  return ps_revision_check_fit(inspector, current->schema, next, error) ? g_steal_pointer(&next)
                                                                        : NULL;
}
