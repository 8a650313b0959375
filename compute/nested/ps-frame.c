/* The shape of a frame: which items there are, and how they lie in one another. */
#include "compute/nested/ps-frame-private.h"

struct PsUnfolded {
  const PsColumn *field;
  PsItems items;
  PsUnfolded *next;
};

PsFrame *ps_frame_new(PsRun *run, const PsSegment *segment, PsPins *pins, const guint32 *positions,
                      guint32 n_records) {
  PsArena *arena = ps_arena_get();
  PsFrame *frame = ps_arena_new(arena, PsFrame, 1);
  *frame = (PsFrame){run, segment, pins, arena, positions, .records = {.n_items = n_records}};
  return frame;
}

guint32 ps_frame_best_size(const PsSegment *segment) {
  enum { MOST_RECORDS = 2048, MOST_ITEMS = 1 << 15 };
  const PsSegmentHeader *header = &segment->header;
  guint64 n_values = 1;
  for (guint32 i = 0; i < header->n_columns; i++)
    n_values = MAX(n_values, header->columns[i].n_values);
  return (guint32)CLAMP((guint64)MOST_ITEMS * header->n_records / n_values, 1, MOST_RECORDS);
}

PsFrame *ps_frame_prune(PsFrame *whole) {
  if (whole->run->plan->prunings == NULL) return whole;
  PsFrame *pruned = ps_frame_new(whole->run, whole->segment, whole->pins, whole->positions,
                                 whole->records.n_items);
  pruned->whole = whole;
  return pruned;
}

gboolean ps_frame_may_go_on(PsFrame *frame) {
  return frame->pins->error == NULL &&
         ps_run_check_holding(frame->run, ps_arena_spilled_bytes(frame->arena),
                              &frame->pins->error);
}

const char *ps_frame_keep_text(PsFrame *frame, const GString *text) {
  return memcpy(ps_arena_take(frame->arena, text->len + 1), text->str, text->len + 1);
}

/* Returns: a 1 for each of the whole frame's @n_items of @field that fails one of its conditions.
 */
static const guint8 *find_hidden(PsFrame *frame, const PsColumn *field, guint32 n_items) {
  const GArray *prunings = frame->run->plan->prunings;
  guint8 *is_hidden = ps_arena_new0(frame->arena, guint8, n_items);
  for (guint i = 0; i < prunings->len; i++) {
    const PsPruning *pruning = &g_array_index(prunings, PsPruning, i);
    PsVector passes;
    if (pruning->group != field) continue;
    if (!ps_frame_evaluate(frame->whole, pruning->condition, field, &passes)) return NULL;
    for (guint32 k = 0; k < n_items; k++) is_hidden[k] |= !ps_vector_is_true(&passes, k);
  }
  return is_hidden;
}

static gboolean prune_items(PsFrame *frame, const PsColumn *field, PsItems *items) {
  const PsItems *all = ps_frame_items(frame->whole, field);
  const PsItems *parents = all != NULL ? ps_frame_items(frame, field->parent) : NULL;
  if (parents == NULL) return FALSE;
  *items = *all;
  if (!ps_plan_prunes(frame->run->plan, field)) return TRUE;
  const guint8 *is_hidden = find_hidden(frame, field, all->n_items);
  const guint32 *starts = ps_frame_starts(frame->whole, field, field->parent);
  if (is_hidden == NULL || starts == NULL) return FALSE;

  guint32 *owners = ps_arena_new(frame->arena, guint32, all->n_items),
          *origins = ps_arena_new(frame->arena, guint32, all->n_items), n_kept = 0;
  for (guint32 i = 0; i < parents->n_items; i++) {
    guint32 parent = parents->origins != NULL ? parents->origins[i] : i;
    for (guint32 k = starts[parent]; k < starts[parent + 1]; k++) {
      owners[n_kept] = i;
      origins[n_kept] = k;
      n_kept += !is_hidden[k];
    }
  }
  PsScalar *values = all->values != NULL ? ps_arena_new(frame->arena, PsScalar, n_kept) : NULL;
  for (guint32 i = 0; values != NULL && i < n_kept; i++) values[i] = all->values[origins[i]];
  *items = (PsItems){n_kept, owners, origins, values};
  return TRUE;
}

const PsItems *ps_frame_items(PsFrame *frame, const PsColumn *field) {
  if (field == NULL) return &frame->records;
  PsUnfolded **chain = &frame->unfolded[field->id % PS_UNFOLDED_CHAINS];
  for (const PsUnfolded *known = *chain; known != NULL; known = known->next)
    if (known->field == field) return &known->items;
  PsUnfolded *unfolded = ps_arena_new(frame->arena, PsUnfolded, 1);
  if (!(frame->whole != NULL ? prune_items : ps_stripe_unfold)(frame, field, &unfolded->items))
    return NULL;
  unfolded->field = field;
  unfolded->next = *chain;
  *chain = unfolded;
  return &unfolded->items;
}

const guint32 *ps_frame_owners(PsFrame *frame, const PsColumn *field, const PsColumn *outer) {
  const PsItems *items = ps_frame_items(frame, field);
  if (items == NULL) return NULL;
  if (field != outer && field->parent == outer) return items->parents;
  guint32 *owners = ps_arena_new(frame->arena, guint32, items->n_items);
  for (guint32 i = 0; i < items->n_items; i++) owners[i] = i;
  for (; field != outer; field = field->parent) {
    const guint32 *parents = ps_frame_items(frame, field)->parents;
    for (guint32 i = 0; i < items->n_items; i++) owners[i] = parents[owners[i]];
  }
  return owners;
}

const guint32 *ps_frame_starts(PsFrame *frame, const PsColumn *field, const PsColumn *outer) {
  const guint32 *owners = ps_frame_owners(frame, field, outer);
  return owners != NULL ? ps_owners_spread(owners, ps_frame_items(frame, field)->n_items,
                                           ps_frame_items(frame, outer)->n_items, frame->arena)
                        : NULL;
}

const guint32 *ps_owners_spread(const guint32 *owners, guint32 n_owned, guint32 n_owners,
                                PsArena *arena) {
  guint32 *starts = ps_arena_new0(arena, guint32, n_owners + 1);
  for (guint32 i = 0; i < n_owned; i++) starts[(owners != NULL ? owners[i] : i) + 1]++;
  for (guint32 i = 0; i < n_owners; i++) starts[i + 1] += starts[i];
  return starts;
}
