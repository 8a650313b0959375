/* A record is unfolded as by an outer join of the scopes that its keys lie in. Each row of that is
 * in one group. A measure's *anchor* is the deepest of those scopes that it lies in, and a group
 * takes the values in an item of the anchor once, however many of its rows that item is in. */
#include "compute/scan/ps-itemizer.h"

enum { CHUNK = 1024, MOST_HELD = 1 << 16, ITEM_BITS = 32, RECORD = 0 };
#define NO_ITEM G_MAXUINT32

/* The record, or a repeated field on the way to some key. */
typedef struct {
  const PsColumn *scope;
  guint above;
  const guint32 *starts;       /* its items in each of the level above */
  const guint32 *whole_starts; /* the same with hidden items, by the origins of those above */
  const guint32 *origins;
  guint32 item; /* in the current row */
  /* NULL unless it is an anchor: each row's group and item as one PsDatum, and its record. */
  GArray *members, *records;
} Level;

/* The values of a key or a measure, by the items of a level. */
typedef struct {
  const PsDatum *values;
  const guint32 *starts;
  guint level;
} Lane;

typedef struct {
  PsBatch *batch;
  PsGroups *groups;
  PsFrame *whole, *frame;
  Level *levels;
  guint n_levels;
  Lane *keys, *measures;
  guint32 record;
  gsize n_rows; /* since the last delivery */
} Itemizer;

static void itemizer_clear(Itemizer *self) {
  for (guint i = 0; i < self->n_levels; i++) {
    g_clear_pointer(&self->levels[i].members, g_array_unref);
    g_clear_pointer(&self->levels[i].records, g_array_unref);
  }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Itemizer, itemizer_clear)

/* Returns: the deepest level that @scope lies in. */
static guint find_level(const Itemizer *self, const PsColumn *scope) {
  guint level = self->n_levels - 1;
  while (!ps_field_is_within(scope, self->levels[level].scope)) level--;
  return level;
}

static gboolean add_levels(Itemizer *self, const PsColumn *scope) {
  if (self->levels[find_level(self, scope)].scope == scope) return TRUE;
  const PsColumn *above = ps_scope_above(scope);
  if (!add_levels(self, above)) return FALSE;
  Level level = {.scope = scope,
                 .above = find_level(self, above),
                 .starts = ps_frame_starts(self->frame, scope, above)};
  if (level.starts == NULL) return FALSE;
  level.whole_starts = ps_frame_starts(self->whole, scope, above);
  level.origins = ps_frame_items(self->frame, scope)->origins;
  self->levels[self->n_levels++] = level;
  return TRUE;
}

static gboolean read_lane(Itemizer *self, guint input, PsValueForm form, const PsKey *key,
                          Lane *lane) {
  PsWorker *worker = self->batch->worker;
  lane->level = find_level(self, ps_column_scope(worker->run->plan->inputs->pdata[input]));
  const PsColumn *anchor = self->levels[lane->level].scope;
  PsScanCells cells = ps_batch_compute(self->batch, self->frame, input, form, anchor);
  if (worker->pins.error != NULL) return FALSE;
  if (key != NULL) ps_key_apply_to_cells(key, worker->run->plan->schema->zone, &cells);
  lane->values = cells.values;
  lane->starts = ps_owners_spread(cells.owners, cells.n_values,
                                  ps_frame_items(self->frame, anchor)->n_items, worker->arena);
  return TRUE;
}

static void make_anchor(Level *level) {
  if (level->members != NULL) return;
  level->members = g_array_new(FALSE, FALSE, sizeof(PsDatum));
  level->records = g_array_new(FALSE, FALSE, sizeof(guint32));
}

static gboolean prepare(Itemizer *self) {
  const PsPlan *plan = self->groups->run->plan;
  const PsGrouping *grouping = self->groups->grouping;
  for (guint k = 0; k < grouping->keys->len; k++)
    if (!add_levels(self, ps_column_scope(ps_grouping_key(grouping, k)->column))) return FALSE;
  for (guint k = 0; k < grouping->keys->len; k++) {
    const PsKey *key = ps_grouping_key(grouping, k);
    if (!read_lane(self, key->input, PS_AS_IDS, key, &self->keys[k])) return FALSE;
  }
  make_anchor(&self->levels[RECORD]);
  for (guint k = 0; k < plan->accumulators->len; k++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, k);
    if (!read_lane(self, accumulator->input, ps_gatherer(accumulator->kind)->form, NULL,
                   &self->measures[k]))
      return FALSE;
    make_anchor(&self->levels[self->measures[k].level]);
  }
  return TRUE;
}

/* A facet's row of missing values is for the records that `=null` selects. */
static gboolean is_left_out(const Itemizer *self) {
  const PsGrouping *grouping = self->groups->grouping;
  if (!grouping->is_facet) return FALSE;
  guint32 from = self->record, to = from + 1;
  for (guint i = RECORD + 1; i < self->n_levels; i++) {
    from = self->levels[i].starts[from];
    to = self->levels[i].starts[to];
  }
  return grouping->drops_missing || self->keys->starts[from] < self->keys->starts[to];
}

static gboolean add_row(Itemizer *self) {
  gint64 keys[PS_MAX_KEYS];
  guint64 missing = 0;
  for (guint k = 0; k < self->groups->n_keys; k++) {
    const Lane *key = &self->keys[k];
    guint32 item = self->levels[key->level].item;
    gboolean is_missing = item == NO_ITEM || key->starts[item] == key->starts[item + 1];
    missing |= (guint64)is_missing << k;
    keys[k] = is_missing ? 0 : key->values[key->starts[item]].ordinal;
  }
  if (missing != 0 && is_left_out(self)) return TRUE;
  guint64 group = ps_groups_find(self->groups, keys, missing);
  for (const Level *level = self->levels; level < self->levels + self->n_levels; level++) {
    if (level->members == NULL || level->item == NO_ITEM) continue;
    g_array_append_val(level->members, (PsDatum){(gint64)(group << ITEM_BITS | level->item)});
    g_array_append_val(level->records, self->record);
  }
  /* Fields that repeat side by side can make very many rows of one record. */
  PsWorker *worker = self->batch->worker;
  gsize row_bytes = self->n_levels * (sizeof(PsDatum) + sizeof(guint32));
  return ++self->n_rows % CHUNK != 0 ||
         ps_run_check_holding(worker->run, self->n_rows * row_bytes, &worker->pins.error);
}

static gboolean were_all_hidden(const Level *level, const Level *above) {
  guint32 origin = above->origins != NULL ? above->origins[above->item] : above->item;
  return level->whole_starts[origin] < level->whole_starts[origin + 1];
}

/* Adds the rows that have the current items in the levels before @nth. */
static gboolean unfold(Itemizer *self, guint nth) {
  if (nth == self->n_levels) return add_row(self);
  Level *level = &self->levels[nth];
  const Level *above = &self->levels[level->above];
  guint32 from = above->item != NO_ITEM ? level->starts[above->item] : 0,
          to = above->item != NO_ITEM ? level->starts[above->item + 1] : 0;
  level->item = NO_ITEM;
  if (from == to)
    return (above->item != NO_ITEM && were_all_hidden(level, above)) || unfold(self, nth + 1);
  for (level->item = from; level->item < to; level->item++)
    if (!unfold(self, nth + 1)) return FALSE;
  return TRUE;
}

static guint32 group_of(PsDatum member) {
  return (guint32)((guint64)member.ordinal >> ITEM_BITS);
}

static gboolean feed_accumulator(const Itemizer *self, guint accumulator) {
  PsWorker *worker = self->batch->worker;
  const PsGatherer *gatherer =
      ps_gatherer(ps_plan_accumulator(worker->run->plan, accumulator)->kind);
  const PsGatherContext *context = &worker->run->contexts[accumulator];
  const Lane *measure = &self->measures[accumulator];
  const GArray *members = self->levels[measure->level].members;
  if (members->len == 0) return TRUE;
  guint32 groups[CHUNK];
  PsDatum values[CHUNK];
  PsFeed feed = {ps_groups_state(self->groups, 0, accumulator), self->groups->row_bytes, groups,
                 values, 0};
  for (guint i = 0; i < members->len; i++) {
    PsDatum member = g_array_index(members, PsDatum, i);
    guint32 item = (guint32)member.ordinal;
    for (guint32 at = measure->starts[item]; at < measure->starts[item + 1]; at++) {
      groups[feed.n_values] = group_of(member);
      values[feed.n_values++] = measure->values[at];
      if (feed.n_values < CHUNK) continue;
      gatherer->add(&feed, context);
      feed.n_values = 0;
      if (!worker->may_go_on(worker)) return FALSE;
    }
  }
  gatherer->add(&feed, context);
  return TRUE;
}

static gboolean deliver(Itemizer *self) {
  self->n_rows = 0;
  for (const Level *level = self->levels; level < self->levels + self->n_levels; level++) {
    if (level->members == NULL) continue;
    PsScanCells cells = {(PsDatum *)level->members->data, level->members->len,
                         (guint32 *)level->records->data};
    ps_scan_cells_drop_repeats(&cells);
    g_array_set_size(level->members, cells.n_values);
    for (guint32 i = 0; level->scope == NULL && i < cells.n_values; i++)
      ps_groups_at(self->groups, group_of(cells.values[i]))->n_records++;
  }
  for (guint k = 0; k < self->groups->run->plan->accumulators->len; k++)
    if (!feed_accumulator(self, k)) return FALSE;
  for (const Level *level = self->levels; level < self->levels + self->n_levels; level++) {
    if (level->members == NULL) continue;
    g_array_set_size(level->members, 0);
    g_array_set_size(level->records, 0);
  }
  return TRUE;
}

void ps_itemizer_add(PsGroups *groups, PsBatch *batch) {
  PsArena *arena = batch->worker->arena;
  g_auto(PsArenaMark) mark = ps_arena_mark(arena);
  PsFrame *whole = ps_batch_frame(batch);
  g_auto(Itemizer) self = {
      batch,
      groups,
      whole,
      ps_frame_prune(whole),
      ps_arena_new(arena, Level, groups->n_keys * PS_MAX_DEPTH + 1),
      1,
      ps_arena_new(arena, Lane, groups->n_keys),
      .measures = ps_arena_new(arena, Lane, groups->run->plan->accumulators->len)};
  self.levels[RECORD] = (Level){0};
  if (!prepare(&self)) return;
  for (; self.record < batch->n_matches; self.record++) {
    self.levels[RECORD].item = self.record;
    if (!unfold(&self, RECORD + 1)) return;
    if (self.n_rows >= MOST_HELD && !deliver(&self)) return;
  }
  deliver(&self);
}
