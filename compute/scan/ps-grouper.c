/* A match is in one group for each combination of its keys' values, and gives each of them all its
 * values of an accumulator's column. Both products can be large, so they pass through in chunks. */
#include "compute/scan/ps-grouper.h"

enum { CHUNK = 1024, PREFETCH_DISTANCE = 16 };
#define UNKNOWN_GROUP (PS_NO_GROUP - 1)

struct PsGrouper {
  const PsGrid *grids;
  guint32 **groups_of_cells; /* by grid */
  guint n_grids;
};

/* A column's values by match: those of match i are values[starts[i] .. starts[i + 1]). */
typedef struct {
  const PsDatum *values;
  const guint32 *starts; /* NULL if each has exactly one */
} Spread;

/* Which matches are in which groups. */
typedef struct {
  guint32 *groups;
  guint32 *matches; /* NULL if this is each of the batch's, once */
  guint32 n_members;
} Members;

typedef struct {
  PsBatch *batch;
  const Spread *measures; /* by accumulator */
  PsGroups *groups;
} Delivery;

PsGrouper *ps_grouper_new(PsBatch *batch, const PsGrid *grids, guint n_grids) {
  PsArena *arena = batch->worker->arena;
  const PsPlan *plan = batch->worker->run->plan;
  PsGrouper *grouper = ps_arena_new(arena, PsGrouper, 1);
  *grouper = (PsGrouper){grids, ps_arena_new(arena, guint32 *, n_grids), n_grids};
  for (guint i = 0; i < plan->accumulators->len; i++)
    ps_batch_read(batch, ps_batch_measure(batch, i));
  for (guint i = 0; i < n_grids; i++) {
    guint32 *known = grouper->groups_of_cells[i] = ps_arena_new(arena, guint32, grids[i].n_cells);
    for (guint32 cell = 0; cell < grids[i].n_cells; cell++) known[cell] = UNKNOWN_GROUP;
    for (guint k = 0; grids[i].n_cells == 0 && k < grids[i].groups->n_keys; k++)
      ps_batch_read(batch, batch->inputs[ps_grouping_key(grids[i].groups->grouping, k)->input]);
  }
  return grouper;
}

static Spread spread_out(PsScanCells cells, const PsBatch *batch) {
  if (cells.owners == NULL) return (Spread){cells.values, NULL};
  return (Spread){cells.values, ps_owners_spread(cells.owners, cells.n_values, batch->n_matches,
                                                 batch->worker->arena)};
}

static inline guint32 start_of(const Spread *spread, guint32 match) {
  return spread->starts != NULL ? spread->starts[match] : match;
}

static void feed_accumulator(const Delivery *delivery, const Members *members, guint accumulator) {
  PsWorker *worker = delivery->batch->worker;
  const PsGatherer *gatherer =
      ps_gatherer(ps_plan_accumulator(worker->run->plan, accumulator)->kind);
  const PsGatherContext *context = &worker->run->contexts[accumulator];
  const Spread *measure = &delivery->measures[accumulator];
  PsFeed feed = {ps_groups_state(delivery->groups, 0, accumulator), delivery->groups->row_bytes,
                 members->groups, measure->values, members->n_members};
  if (members->matches == NULL && measure->starts == NULL) {
    gatherer->add(&feed, context);
    return;
  }
  guint32 groups[CHUNK];
  PsDatum values[CHUNK];
  feed = (PsFeed){feed.states, feed.stride, groups, values, 0};
  for (guint32 i = 0; i < members->n_members; i++) {
    guint32 match = members->matches != NULL ? members->matches[i] : i;
    for (guint32 at = start_of(measure, match); at < start_of(measure, match + 1); at++) {
      groups[feed.n_values] = members->groups[i];
      values[feed.n_values++] = measure->values[at];
      if (feed.n_values < CHUNK) continue;
      gatherer->add(&feed, context);
      feed.n_values = 0;
      if (!worker->may_go_on(worker)) return;
    }
  }
  gatherer->add(&feed, context);
}

static void deliver(const Delivery *delivery, const Members *members) {
  for (guint32 i = 0; i < members->n_members; i++)
    ps_groups_at(delivery->groups, members->groups[i])->n_records++;
  for (guint i = 0; members->n_members > 0 && i < delivery->groups->run->plan->accumulators->len;
       i++)
    feed_accumulator(delivery, members, i);
}

static void add_by_grid(const Delivery *delivery, const PsGrid *grid, guint32 *groups_of_cells) {
  PsBatch *batch = delivery->batch;
  guint32 *cells = ps_grids_find_cells(grid, 1, batch);
  Members members = {cells, ps_arena_new(batch->worker->arena, guint32, batch->n_matches), 0};
  for (guint32 i = 0; i < batch->n_matches; i++) {
    guint32 *group = &groups_of_cells[cells[i]];
    if (G_UNLIKELY(*group == UNKNOWN_GROUP)) *group = ps_grid_find_group(grid, batch, cells[i]);
    members.groups[members.n_members] = *group;
    members.matches[members.n_members] = i;
    members.n_members += *group != PS_NO_GROUP;
  }
  if (members.n_members == batch->n_matches) members.matches = NULL;
  deliver(delivery, &members);
}

/* Matches without a value are left out, so a sparse facet costs only what it has. */
static void add_by_values(const Delivery *delivery, PsScanCells cells) {
  Members members = {ps_arena_new(delivery->batch->worker->arena, guint32, cells.n_values),
                     cells.owners, cells.n_values};
  for (guint32 i = 0; i < cells.n_values; i++) {
    if (i + PREFETCH_DISTANCE < cells.n_values)
      ps_groups_prefetch(delivery->groups, cells.values[i + PREFETCH_DISTANCE].ordinal);
    members.groups[i] = ps_groups_find_one(delivery->groups, cells.values[i].ordinal);
  }
  deliver(delivery, &members);
}

/* Steps @at to @match's next combination of values, as an odometer does. */
static gboolean advance(const Spread *keys, guint n_keys, guint32 match, guint32 *at) {
  for (guint k = 0; k < n_keys; k++) {
    if (++at[k] < start_of(&keys[k], match + 1)) return TRUE;
    at[k] = start_of(&keys[k], match);
  }
  return FALSE;
}

static guint32 find_group(PsGroups *groups, const Spread *keys, guint n_keys, guint32 match,
                          const guint32 *at) {
  gint64 values[PS_MAX_KEYS];
  guint64 missing = 0;
  for (guint k = 0; k < n_keys; k++) {
    gboolean is_missing = at[k] == start_of(&keys[k], match + 1);
    missing |= (guint64)is_missing << k;
    values[k] = is_missing ? 0 : keys[k].values[at[k]].ordinal;
  }
  return ps_groups_find(groups, values, missing);
}

static void add_by_combinations(const Delivery *delivery, const Spread *keys, guint n_keys) {
  PsWorker *worker = delivery->batch->worker;
  guint32 groups[CHUNK], matches[CHUNK], at[PS_MAX_KEYS];
  Members members = {groups, matches, 0};
  for (guint32 match = 0; match < delivery->batch->n_matches; match++) {
    for (guint k = 0; k < n_keys; k++) at[k] = start_of(&keys[k], match);
    do {
      groups[members.n_members] = find_group(delivery->groups, keys, n_keys, match, at);
      matches[members.n_members++] = match;
      if (members.n_members < CHUNK) continue;
      deliver(delivery, &members);
      members.n_members = 0;
      if (!worker->may_go_on(worker)) return;
    } while (advance(keys, n_keys, match, at));
  }
  deliver(delivery, &members);
}

static void add_by_hashing(const Delivery *delivery) {
  const PsGrouping *grouping = delivery->groups->grouping;
  guint n_keys = grouping->keys->len;
  Spread keys[PS_MAX_KEYS];
  for (guint k = 0; k < n_keys; k++) {
    PsScanCells cells = ps_key_cells(delivery->batch, ps_grouping_key(grouping, k), PS_AS_IDS);
    if (n_keys == 1 && (grouping->drops_missing || cells.owners == NULL)) {
      add_by_values(delivery, cells);
      return;
    }
    keys[k] = spread_out(cells, delivery->batch);
  }
  add_by_combinations(delivery, keys, n_keys);
}

void ps_grouper_add(const PsGrouper *grouper, PsBatch *batch) {
  const PsPlan *plan = batch->worker->run->plan;
  Spread *measures = ps_arena_new(batch->worker->arena, Spread, plan->accumulators->len);
  for (guint i = 0; i < plan->accumulators->len; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, i);
    measures[i] = spread_out(ps_batch_cells(batch, batch->inputs[accumulator->input],
                                            ps_gatherer(accumulator->kind)->form),
                             batch);
  }
  for (guint i = 0; i < grouper->n_grids; i++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
    const PsGrid *grid = &grouper->grids[i];
    Delivery delivery = {batch, measures, grid->groups};
    if (grid->n_cells > 0)
      add_by_grid(&delivery, grid, grouper->groups_of_cells[i]);
    else
      add_by_hashing(&delivery);
  }
}
