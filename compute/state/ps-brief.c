#include "compute/state/ps-brief.h"

#include "compute/state/ps-wire.h"

/* FORMAT changes whenever a brief or a reply does. */
enum { FORMAT = 1, MIN_BINS = 2, MAX_BINS = 1 << 16 };

static void forget_named(PsAsk *ask) {
  if (ask->named != NULL) ps_groups_clear(ask->named);
  g_clear_pointer(&ask->named, g_free);
}

void ps_ask_set(PsAsk *ask, PsAskKind kind, PsRun *run, const PsGrouping *grouping) {
  forget_named(ask);
  ask->kind = kind;
  if (kind >= PS_ASK_NAMED) ps_groups_init(ask->named = g_new(PsGroups, 1), run, grouping);
}

void ps_brief_init(PsBrief *brief, PsRun *run) {
  *brief = (PsBrief){.run = run, .asks = g_new0(PsAsk, run->plan->groupings->len)};
}

void ps_brief_clear(PsBrief *brief) {
  for (guint i = 0; i < brief->run->plan->groupings->len; i++) forget_named(&brief->asks[i]);
  g_free(brief->asks);
}

static PsDetail detail_of(const PsAsk *ask) {
  return ask->kind == PS_ASK_CLOSER ? PS_DETAIL_SAMPLES : PS_DETAIL_NONE;
}

void ps_brief_put(const PsBrief *brief, GString *out) {
  ps_put_u8(out, FORMAT);
  ps_wire_put(out, (guint64)brief->is_first);
  ps_wire_put(out, brief->n_bins);
  for (guint i = 0; i < brief->run->plan->groupings->len; i++) {
    const PsAsk *ask = &brief->asks[i];
    ps_wire_put(out, ask->kind);
    ps_wire_put(out, ask->counting);
    if (ps_ask_is_open(ask)) ps_wire_put(out, ask->depth);
    if (ask->named != NULL) ps_groups_put(ask->named, detail_of(ask), out);
  }
}

void ps_brief_take(PsBrief *brief, PsReader *reader) {
  const PsPlan *plan = brief->run->plan;
  if (ps_take_u8(reader) != FORMAT) ps_reader_refuse(reader);
  brief->is_first = (gboolean)ps_wire_take_up_to(reader, TRUE);
  brief->n_bins = (guint32)ps_wire_take_up_to(reader, MAX_BINS);
  if (brief->n_bins < MIN_BINS) ps_reader_refuse(reader);
  for (guint i = 0; i < plan->groupings->len; i++) {
    PsAsk *ask = &brief->asks[i];
    ps_ask_set(ask, (PsAskKind)ps_wire_take_up_to(reader, PS_ASK_CLOSER), brief->run,
               ps_plan_grouping(plan, i));
    ask->counting = (PsCounting)ps_wire_take_up_to(reader, PS_COUNT_BY_LIST);
    if (ps_ask_is_open(ask)) ask->depth = ps_wire_take(reader);
    if (ask->named != NULL) ps_groups_take(ask->named, detail_of(ask), reader);
  }
}

gboolean ps_brief_fail(const PsBrief *brief, GError **error) {
  return ps_run_check(brief->run, g_get_monotonic_time(), error) &&
         ps_fail(error, PS_ERROR_CORRUPT,
                 "a message between members does not fit its query; run the same release "
                 "everywhere");
}
