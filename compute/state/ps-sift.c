/* What is done to a facet's groups between the scan and any cut: a search drops some, and those
 * that no limit may drop move to a grouping of their own. */
#include "compute/state/ps-partial.h"

gboolean ps_facet_finds(const PsFacet *facet, const PsValue *value, gboolean *is_found,
                        GError **error) {
  *is_found = TRUE;
  if (facet->search == NULL || value->type.kind == PS_NULL) return TRUE;
  g_autofree char *spelt = value->type.kind != PS_TEXT ? ps_value_to_text(value) : NULL;
  PsDatum text = {.text = spelt != NULL ? spelt : value->text};
  guint64 matches = 0;
  if (!ps_pattern_match(facet->search, &text, 0, 1, &matches, error)) return FALSE;
  *is_found = matches != 0;
  return TRUE;
}

static gboolean search(const PsFacet *facet, PsGroups *groups, GError **error) {
  g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint32 i = 0; i < groups->n_groups; i++) {
    PsValue value = ps_groups_key_value(groups, i, 0);
    gboolean is_found;
    if (!ps_facet_finds(facet, &value, &is_found, error) ||
        !ps_run_check_now_and_then(groups->run, i + 1, error))
      return FALSE;
    if (is_found) g_array_append_val(found, i);
  }
  ps_groups_keep(groups, found);
  return TRUE;
}

static void pin(const PsFacet *facet, PsGroups *groups, PsGroups *pinned) {
  guint32 index;
  if (ps_groups_look_up_value(groups, NULL, &index)) ps_groups_move(pinned, groups, index);
  for (guint i = 0; facet->ticks != NULL && i < facet->ticks->len; i++)
    if (ps_groups_look_up_value(groups, &g_array_index(facet->ticks, PsDatum, i), &index))
      ps_groups_move(pinned, groups, index);

  g_autoptr(GArray) rest = g_array_sized_new(FALSE, FALSE, sizeof(guint32), groups->n_groups);
  for (guint32 i = 0; i < groups->n_groups; i++)
    if (!ps_groups_look_up(pinned, ps_groups_at(groups, i), &index)) g_array_append_val(rest, i);
  ps_groups_keep(groups, rest);
}

gboolean ps_partial_sift(PsPartial *partial, GError **error) {
  const PsPlan *plan = partial->run->plan;
  for (guint i = 0; i < plan->facets->len; i++) {
    const PsFacet *facet = ps_plan_facet(plan, i);
    PsGroups *groups = &partial->groups[facet->grouping];
    if (facet->search != NULL && !search(facet, groups, error)) return FALSE;
    if (facet->pinned != 0) pin(facet, groups, &partial->groups[facet->pinned]);
  }
  return TRUE;
}
