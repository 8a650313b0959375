#include "server/watch/ps-meters.h"

enum { N_SLOTS = 1024 }; /* several times as many as there are routes and methods */

PsMeters ps_meters;

const gint64 ps_duration_bounds_us[PS_N_DURATION_BOUNDS] = {
    250,    500,    1000,   2500,    5000,    10000,    25000,   50000,
    100000, 250000, 500000, 1000000, 2500000, 10000000, 60000000};

static PsCallMeter *_Atomic slots[N_SLOTS];

const char *ps_outcome_name(guint outcome) {
  static const char *const own[] = {"ok", "rejected", "abandoned"};
  return outcome >= PS_OUTCOME_OK
             ? own[outcome - PS_OUTCOME_OK]
             : ps_error_name(&(GError){.domain = PS_ERROR, .code = (int)outcome});
}

/* Returns: what @slot holds, which is a new meter unless another thread was first. */
static PsCallMeter *fill(PsCallMeter *_Atomic *slot, const char *api, const char *call) {
  g_autofree PsCallMeter *made = g_new0(PsCallMeter, 1);
  made->api = api;
  made->call = call;
  PsCallMeter *held = NULL;
  return atomic_compare_exchange_strong(slot, &held, made) ? g_steal_pointer(&made) : held;
}

static PsCallMeter *meter_of(const char *api, const char *call) {
  for (guint i = g_str_hash(call);; i++) {
    PsCallMeter *meter = slots[i % N_SLOTS];
    if (meter == NULL) meter = fill(&slots[i % N_SLOTS], api, call);
    if (g_str_equal(meter->call, call) && g_str_equal(meter->api, api)) return meter;
  }
}

void ps_meters_count_request(const char *api, const char *call, guint outcome, gint64 elapsed_us) {
  PsCallMeter *meter = meter_of(api, call);
  guint bucket = 0;
  while (bucket < PS_N_DURATION_BOUNDS && elapsed_us > ps_duration_bounds_us[bucket]) bucket++;
  meter->n_by_outcome[outcome]++;
  meter->n_by_duration[bucket]++;
  meter->total_us += (guint64)elapsed_us;
}

static int compare_meters(gconstpointer left, gconstpointer right) {
  const PsCallMeter *a = *(PsCallMeter *const *)left, *b = *(PsCallMeter *const *)right;
  int order = strcmp(a->api, b->api);
  return order != 0 ? order : strcmp(a->call, b->call);
}

GPtrArray *ps_meters_list_calls(void) {
  GPtrArray *meters = g_ptr_array_new();
  for (guint i = 0; i < N_SLOTS; i++)
    if (slots[i] != NULL) g_ptr_array_add(meters, slots[i]);
  g_ptr_array_sort(meters, compare_meters);
  return meters;
}
