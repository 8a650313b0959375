/* Revisions that bring no new records: rollbacks, drops and changes of schema. */
#include "storage/catalog/ps-revise-private.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-words.h"

PsVersion *ps_revision_start(const PsVersion *current, const PsSchema *schema, const char *action,
                             const char *detail) {
  PsVersion *next = ps_version_new(schema);
  next->change.action = g_strdup(action);
  next->change.detail = g_utf8_make_valid(ps_or_empty(detail), -1);
  next->change.load_id = g_strdup("");
  if (current == NULL) return next;
  next->table_id = current->table_id;
  next->undo_to = current->change.version;
  next->live = current->live;
  ps_version_add_loads(next, (const PsLoadMark *)current->loads->data, current->loads->len);
  return next;
}

PsVersion *ps_revision_mark_unchanged(PsVersion *next, const PsVersion *current) {
  next->change.unchanged = TRUE;
  next->change.version = current->change.version;
  next->change.time_us = current->change.time_us;
  next->change.n_records = current->change.n_records;
  next->change.n_added = next->change.n_removed = 0;
  return next;
}

gboolean ps_revision_check_fit(PsInspector *inspector, const PsSchema *older, const PsVersion *next,
                               GError **error) {
  for (guint i = 0; i < older->columns->len; i++) {
    const PsColumn *was = older->columns->pdata[i], *now = ps_schema_column(next->schema, was->id);
    if (now == NULL || ps_type_equal(was->type, now->type)) continue;
    gboolean fits;
    if (!inspector->check_fit(inspector, next, now, &fits, error)) return FALSE;
    if (!fits)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "column \"%s\" cannot widen from %s to %s, because some stored values would "
                     "lose digits; correct the input, or load into a new table",
                     now->name, ps_type_name(was->type), ps_type_name(now->type));
  }
  return TRUE;
}

static gboolean hold_the_same(const PsPartition *a, const PsPartition *b) {
  return ps_partition_origin(a) == ps_partition_origin(b);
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

/* The records of @version in the partitions that other loads filled in @other. */
static guint64 count_of_other_origin(const PsVersion *version, const PsVersion *other) {
  guint64 n_records = 0;
  for (guint i = 0; i < version->partitions->len; i++) {
    const PsPartition *partition = version->partitions->pdata[i];
    if (!hold_the_same(partition, ps_version_find_partition(other, partition->name)))
      n_records += partition->n_records;
  }
  return n_records;
}

void ps_revise_recount(PsVersion *next, const PsVersion *current) {
  guint64 n_added = count_of_other_origin(next, current),
          n_removed = count_of_other_origin(current, next);
  /* Where only writes have filled a partition, a drop may have removed some of them. */
  guint64 expected = current->change.n_records + n_added - n_removed,
          n_now = next->change.n_records;
  next->change.n_added = n_added + (n_now > expected ? n_now - expected : 0);
  next->change.n_removed = n_removed + (n_now < expected ? expected - n_now : 0);
  next->change.unchanged = FALSE;
  if (next->change.n_added + next->change.n_removed == 0 &&
      ps_schema_equal(current->schema, next->schema))
    ps_revision_mark_unchanged(next, current);
}

/* Seals @next, which has no new records, and counts how it differs from @current. */
static void finish_rearrangement(PsVersion *next, const PsVersion *current) {
  ps_version_seal(next);
  gboolean differs = !ps_schema_equal(current->schema, next->schema);
  next->change.n_added = count_beyond(next, current, &differs);
  next->change.n_removed = count_beyond(current, next, &differs);
  if (!differs) ps_revision_mark_unchanged(next, current);
}

/* Copies the partition called @name if @only, and all the others if not. */
static void copy_partitions(PsVersion *next, const PsVersion *source, const char *name,
                            gboolean only) {
  for (guint i = 0; i < source->known->len; i++) {
    const PsPartition *partition = source->known->pdata[i];
    if ((g_strcmp0(partition->name, name) == 0) == only) ps_version_copy_partition(next, partition);
  }
}

static void make_room(PsSchema *schema, PsColumn *field, const PsSchema *later) {
  const PsColumn *used = ps_schema_column(later, field->id);
  if (used == NULL || !used->is_required) field->is_required = FALSE;
  ps_field_set_mode(
      field, used != NULL && ps_field_is_repeated(used) ? PS_MODE_REPEATED : ps_field_mode(field));
  if (used == NULL) return;
  if (ps_field_is_group(used)) ps_schema_make_group(schema, field);
  if (!ps_field_is_group(field) && !ps_type_widens_to(used->type, field->type)) {
    field->type = used->type;
    field->role = used->role;
  }
  if (!ps_schema_is_untyped(later, used)) ps_schema_mark_typed(schema, field);
}

/* Writes since @earlier may have used the fields that @current has gained, and the room that any
 * field has had, even one that was then dropped. They may lack what was required. */
static void keep_room_for_writes(PsSchema *schema, const PsVersion *current,
                                 const PsVersion *earlier, const GPtrArray *editions) {
  g_autoptr(GPtrArray) restored = ps_schema_list_fields(schema);
  for (guint i = 0; i < restored->len; i++) {
    PsColumn *field = restored->pdata[i];
    make_room(schema, field, current->schema);
    if (ps_schema_column(current->schema, field->id) != NULL) continue;
    for (guint k = 0; k < editions->len; k++) {
      const PsVersion *edition = editions->pdata[k];
      if (edition->change.version > earlier->change.version)
        make_room(schema, field, edition->schema);
    }
  }
  g_autoptr(GPtrArray) latest = ps_schema_list_fields(current->schema);
  for (guint i = 0; i < latest->len; i++) {
    const PsColumn *field = latest->pdata[i];
    if (field->id >= earlier->schema->next_column_id)
      ps_schema_adopt(schema, current->schema, field);
  }
}

static PsVersion *restore_table(PsInspector *inspector, const PsVersion *current,
                                const PsVersion *earlier, const GPtrArray *editions,
                                GError **error) {
  g_autoptr(PsSchema) schema = ps_schema_copy(earlier->schema);
  schema->next_column_id = current->schema->next_column_id;
  if (ps_version_is_live(current)) keep_room_for_writes(schema, current, earlier, editions);
  if (!ps_schema_seal(schema, error)) return NULL;
  g_autofree char *detail =
      g_strdup_printf("to version %" G_GUINT64_FORMAT, earlier->change.version);
  g_autoptr(PsVersion) next = ps_revision_start(earlier, schema, "rollback", detail);
  next->undo_to = earlier->undo_to;
  next->live = current->live;
  copy_partitions(next, earlier, NULL, FALSE);
  finish_rearrangement(next, current);
  return ps_revision_check_fit(inspector, earlier->schema, next, error) ? g_steal_pointer(&next)
                                                                        : NULL;
}

static gboolean fail_no_partition(const char *name, GError **error) {
  return ps_fail(error, PS_ERROR_NOT_FOUND,
                 "the table has no partition %s; `promsel describe` lists those that it has", name);
}

PsVersion *ps_revise_by_rollback(PsInspector *inspector, const PsVersion *current,
                                 const PsVersion *earlier, const GPtrArray *editions,
                                 const char *partition, GError **error) {
  if (partition == NULL) return restore_table(inspector, current, earlier, editions, error);
  if (ps_version_find_partition(current, partition) == NULL &&
      ps_version_find_partition(earlier, partition) == NULL && !fail_no_partition(partition, error))
    return NULL;
  if (!ps_schema_descends_from(current->schema, earlier->schema)) {
    ps_set_error(error, PS_ERROR_REFUSED,
                 "version %" G_GUINT64_FORMAT
                 " has columns that the table has since lost or "
                 "narrowed, or had dropped one that is back; roll back the whole table, or load "
                 "the partition again",
                 earlier->change.version);
    return NULL;
  }
  g_autofree char *detail = g_strdup_printf("partition %s to version %" G_GUINT64_FORMAT, partition,
                                            earlier->change.version);
  g_autoptr(PsVersion) next = ps_revision_start(current, current->schema, "rollback", detail);
  ps_version_add_loads(next, (const PsLoadMark *)earlier->loads->data, earlier->loads->len);
  copy_partitions(next, current, partition, FALSE);
  copy_partitions(next, earlier, partition, TRUE);
  finish_rearrangement(next, current);
  return ps_revision_check_fit(inspector, earlier->schema, next, error) ? g_steal_pointer(&next)
                                                                        : NULL;
}

guint64 ps_revise_find_partition_undo(const GPtrArray *history, const char *partition) {
  const PsPartition *now = ps_version_find_partition(history->pdata[0], partition);
  /* What it holds may have been restored since it first arose, so the oldest such version counts.
   * Absence has no identity, so there it is the newest. */
  guint origin = 0;
  for (guint i = 1; i < history->len && (!hold_the_same(now, NULL) || origin == i - 1); i++)
    if (hold_the_same(now, ps_version_find_partition(history->pdata[i], partition))) origin = i;
  return origin + 1 < history->len ? ((PsVersion *)history->pdata[origin + 1])->change.version : 0;
}

PsVersion *ps_revise_by_drop(const PsVersion *current, const char *partition, GError **error) {
  if (ps_version_find_partition(current, partition) == NULL && !fail_no_partition(partition, error))
    return NULL;
  g_autofree char *detail = g_strconcat("partition ", partition, NULL);
  PsVersion *next = ps_revision_start(current, current->schema, "drop", detail);
  copy_partitions(next, current, partition, FALSE);
  finish_rearrangement(next, current);
  return next;
}

PsVersion *ps_revise_by_drop_before(const PsVersion *current, const char *first_kept) {
  g_autofree char *detail = g_strconcat("partitions before ", first_kept, NULL);
  PsVersion *next = ps_revision_start(current, current->schema, "expire", detail);
  for (guint i = 0; i < current->known->len; i++) {
    const PsPartition *partition = current->known->pdata[i];
    if (ps_schema_compare_partitions(current->schema, partition->name, first_kept) >= 0)
      ps_version_copy_partition(next, partition);
  }
  finish_rearrangement(next, current);
  return next;
}

PsVersion *ps_revise_by_schema(PsInspector *inspector, const PsVersion *current,
                               const PsSchema *schema, const char *action, const char *detail,
                               GError **error) {
  g_autoptr(PsVersion) next = ps_revision_start(current, schema, action, detail);
  if (current == NULL) {
    ps_version_seal(next);
    return g_steal_pointer(&next);
  }
  copy_partitions(next, current, NULL, FALSE);
  finish_rearrangement(next, current);
  return ps_revision_check_fit(inspector, current->schema, next, error) ? g_steal_pointer(&next)
                                                                        : NULL;
}
