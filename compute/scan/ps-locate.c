#include "compute/scan/ps-locate.h"

#include "compute/scan/ps-matches.h"

static gboolean may_go_on(PsWorker *worker) {
  return worker->pins.error == NULL &&
         ps_run_check(worker->run, g_get_monotonic_time(), &worker->pins.error);
}

/* Returns: NULL on failure. */
static const PsMatcher *bind_plan(PsWorker *worker, const PsSlice *slice) {
  const GArray *conjuncts = worker->run->plan->conjuncts;
  const PsMatcher **children =
      ps_arena_take(worker->arena, (conjuncts->len + 1) * sizeof(gconstpointer));
  for (guint i = 0; i < conjuncts->len; i++) {
    children[i] = ps_matcher_bind(worker, g_array_index(conjuncts, PsConjunct, i).filter);
    if (children[i] == NULL || ps_matcher_is_nothing(children[i])) return children[i];
  }
  children[conjuncts->len] = ps_matcher_of_slices(worker, &(PsPlacedSlice){.slice = *slice}, 1);
  return children[conjuncts->len] != NULL ? ps_matcher_all_of(worker, children, conjuncts->len + 1)
                                          : NULL;
}

static void list_matches(PsWorker *worker, const PsSlice *slice, GArray *positions) {
  const PsMatcher *matcher = bind_plan(worker, slice);
  PsMatches matches;
  if (matcher == NULL || ps_matcher_is_nothing(matcher) ||
      !ps_matches_find(worker, matcher, &matches) || matches.n_matches == 0)
    return;
  g_array_set_size(positions, matches.n_matches + PS_KERNEL_SLACK);
  worker->run->kernels->positions(matches.mask, ps_bits_n_words(matches.n_tried), matches.first,
                                  (guint32 *)positions->data);
  g_array_set_size(positions, matches.n_matches);
}

gboolean ps_locate(PsRun *run, const PsSlice *slice, GArray *positions, GError **error) {
  g_auto(PsArenaMark) mark = ps_arena_mark(ps_arena_get());
  PsWorker worker = {.run = run,
                     .arena = mark.arena,
                     .pins = ps_pins_init(run->view.store->cache),
                     .shard = slice->shard,
                     .may_go_on = may_go_on};
  g_array_set_size(positions, 0);
  worker.segment = ps_read_view_segment(run->view, slice, &worker.pins);
  if (may_go_on(&worker)) list_matches(&worker, slice, positions);
  gboolean is_found = ps_pins_check(&worker.pins, error);
  ps_pins_clear(&worker.pins);
  return is_found;
}
