#include "server/cluster/ps-admin.h"

#include "server/cluster/ps-mirror-ledger.h"
#include "server/cluster/ps-roster-private.h"

char *ps_cluster_settings_to_options(const PsClusterSettings *settings) {
  return g_strdup_printf("--shards %u --replicas %u --fan-out %u --lease %us --repair-after %us",
                         settings->n_shards, settings->n_replicas, settings->fan_out,
                         settings->lease_s, settings->repair_after_s);
}

static gboolean create_if_absent(PsEtcd *etcd, const PsClusterSettings *settings, GError **error) {
  g_autoptr(GBytes) value = ps_cluster_settings_to_bytes(settings);
  g_autoptr(GBytes) ledger = ps_ledger_to_bytes(&(PsLedger){0});
  const PsEtcdGuard absent[] = {{PS_SETTINGS_KEY, 0}, {PS_GENERATION_KEY, 0}};
  const PsEtcdStep puts[] = {{.verb = PS_ETCD_PUT, .key = PS_SETTINGS_KEY, .value = value},
                             {.verb = PS_ETCD_PUT, .key = PS_GENERATION_KEY, .value = ledger}};
  g_auto(PsEtcdOutcome) outcome = {0};
  return ps_etcd_transact(etcd, absent, G_N_ELEMENTS(absent), puts, G_N_ELEMENTS(puts), &outcome,
                          error);
}

static PsRoster *read_settings(PsEtcd *etcd, GError **error) {
  PsEtcdStep get = {.verb = PS_ETCD_GET, .key = PS_SETTINGS_KEY};
  g_auto(PsEtcdOutcome) outcome = {0};
  if (!ps_etcd_transact(etcd, NULL, 0, &get, 1, &outcome, error)) return NULL;
  const PsEtcdEntry *entry = ps_etcd_entry(&outcome, 0);
  if (entry != NULL) return ps_roster_from_settings(entry->value, error);
  ps_set_error(error, PS_ERROR_CORRUPT,
               "etcd at %s holds the remains of a cluster, without its settings; restore them, or "
               "start afresh with `etcdctl del --prefix /promsel/`",
               ps_etcd_urls(etcd));
  return NULL;
}

PsRoster *ps_admin_init_cluster(PsEtcd *etcd, const PsClusterSettings *wanted, gboolean *is_new,
                                GError **error) {
  g_autofree char *id = g_uuid_string_random();
  PsClusterSettings settings = *wanted;
  settings.id = id;
  if (!create_if_absent(etcd, &settings, error)) return NULL;
  g_autoptr(PsRoster) roster = read_settings(etcd, error);
  if (roster == NULL) return NULL;
  *is_new = g_str_equal(roster->settings.id, id);

  g_autofree char *asked = ps_cluster_settings_to_options(wanted);
  g_autofree char *found = ps_cluster_settings_to_options(&roster->settings);
  if (g_str_equal(asked, found)) return g_steal_pointer(&roster);
  ps_set_error(error, PS_ERROR_REFUSED,
               "etcd at %s already holds a cluster with other settings (%s), which cannot be "
               "changed; use that cluster, or another etcd",
               ps_etcd_urls(etcd), found);
  return NULL;
}
