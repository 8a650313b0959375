/* promsel cluster: creates a cluster, shows it, and takes nodes out of it. */
#include "server/cli/ps-command.h"
#include "server/cli/ps-print-status.h"
#include "server/cli/ps-quantity.h"
#include "server/cluster/ps-admin.h"
#include "server/cluster/ps-status.h"
#include "storage/value/ps-suggest.h"
#include "storage/value/ps-words.h"

enum { MAX_LEASE_S = 600, MAX_REPAIR_AFTER_S = 365 * 24 * 3600, POLL_US = 200 * 1000 };

#define FILE_OPTION(name, path, help) \
  { name, 0, 0, G_OPTION_ARG_FILENAME, path, help, "FILE" }
#define ETCD_OPTIONS(invocation, urls)                                                           \
  {"etcd", 0, 0, G_OPTION_ARG_STRING, urls, "The client URLs of the cluster's etcd", "URL,..."}, \
      FILE_OPTION("etcd-ca", &(invocation)->etcd_ca, "Has signed etcd's certificate"),           \
      FILE_OPTION("etcd-cert", &(invocation)->etcd_cert, "The certificate to show to etcd"),     \
      FILE_OPTION("etcd-key", &(invocation)->etcd_key, "Its key")

static PsEtcd *open_etcd(const PsInvocation *invocation, const char *urls, GError **error) {
  PsTlsFiles tls = {invocation->etcd_cert, invocation->etcd_key, invocation->etcd_ca};
  if (urls != NULL) return ps_etcd_new_with_tls(urls, &tls, error);
  ps_set_error(error, PS_ERROR_USAGE, "%s needs --etcd, such as --etcd http://localhost:2379",
               invocation->command->name);
  return NULL;
}

static gboolean take_count(const char *option, const char *text, guint min, guint max, guint *count,
                           GError **error) {
  gint64 number = *count;
  if (!ps_parse_count(option, text, min, max, &number, error)) return FALSE;
  *count = (guint)number;
  return number > 0 || ps_fail(error, PS_ERROR_USAGE,
                               "cluster init needs --%s, which cannot be changed later; see "
                               "promsel cluster init --help",
                               option);
}

static gboolean take_seconds(const char *option, const char *text, guint min, guint max,
                             guint *seconds, GError **error) {
  gint64 ms = (gint64)*seconds * 1000;
  if (!ps_parse_duration(option, text, &ms, error)) return FALSE;
  if (ms % 1000 != 0 || ms / 1000 < min || ms / 1000 > max)
    return ps_fail(error, PS_ERROR_USAGE, "--%s takes whole seconds from %u to %u, not \"%s\"",
                   option, min, max, text);
  *seconds = (guint)(ms / 1000);
  return TRUE;
}

static gboolean run_init(PsInvocation *invocation, GError **error) {
  g_autofree char *urls = NULL, *shards = NULL, *replicas = NULL, *fan_out = NULL, *lease = NULL,
                  *repair_after = NULL;
  const GOptionEntry options[] = {
      ETCD_OPTIONS(invocation, &urls),
      {"shards", 0, 0, G_OPTION_ARG_STRING, &shards, "The parts of every table, 1 to 256", "N"},
      {"replicas", 0, 0, G_OPTION_ARG_STRING, &replicas, "The copies of each shard, 1 to 7", "N"},
      {"fan-out", 0, 0, G_OPTION_ARG_STRING, &fan_out,
       "The most members that one calls for a query (default 16)", "N"},
      {"lease", 0, 0, G_OPTION_ARG_STRING, &lease,
       "A member that is silent this long is down (default 5s)", "TIME"},
      {"repair-after", 0, 0, G_OPTION_ARG_STRING, &repair_after,
       "Copy a node's shards to others once it is down this long (default 60s)", "TIME"},
      G_OPTION_ENTRY_NULL,
  };
  PsClusterSettings wanted = {.fan_out = PS_DEFAULT_FAN_OUT,
                              .lease_s = PS_DEFAULT_MEMBER_LEASE_S,
                              .repair_after_s = PS_DEFAULT_REPAIR_AFTER_S};
  if (!ps_invocation_parse(invocation, options, error)) return FALSE;
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  if (etcd == NULL || !take_count("shards", shards, 1, PS_MAX_SHARDS, &wanted.n_shards, error) ||
      !take_count("replicas", replicas, 1, PS_MAX_REPLICAS, &wanted.n_replicas, error) ||
      !take_count("fan-out", fan_out, 2, PS_MAX_NODES, &wanted.fan_out, error) ||
      !take_seconds("lease", lease, 2, MAX_LEASE_S, &wanted.lease_s, error) ||
      !take_seconds("repair-after", repair_after, 0, MAX_REPAIR_AFTER_S, &wanted.repair_after_s,
                    error))
    return FALSE;

  gboolean is_new = FALSE;
  g_autoptr(PsRoster) roster = ps_admin_init_cluster(etcd, &wanted, &is_new, error);
  if (roster == NULL) return FALSE;
  g_autofree char *settings = ps_cluster_settings_to_options(&roster->settings);
  if (is_new)
    ps_print_text(
        "Created cluster %s (%s).\nStart each node with: promsel serve --etcd %s --listen "
        "ADDRESS --tokens FILE --cluster-key FILE\n",
        roster->settings.id, settings, urls);
  else
    ps_print_text("Cluster %s already exists with these settings; nothing changed.\n",
                  roster->settings.id);
  return TRUE;
}

static GBytes *ask_server(const PsInvocation *invocation, GError **error) {
  g_autoptr(PsService) service = ps_invocation_open(invocation, NULL, error);
  return service != NULL ? service->cluster_status(service, error) : NULL;
}

static GBytes *ask_etcd(const PsInvocation *invocation, const char *urls, GError **error) {
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  g_autoptr(PsMirror) mirror = etcd != NULL ? ps_mirror_open(etcd, error) : NULL;
  return mirror != NULL ? ps_admin_cluster_status(mirror) : NULL;
}

static gboolean verify(const PsInvocation *invocation, const char *urls, GError **error) {
  if (urls == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "--verify needs --etcd, such as --etcd http://localhost:2379");
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  g_autoptr(PsMirror) mirror = etcd != NULL ? ps_mirror_open(etcd, error) : NULL;
  gboolean are_identical = FALSE;
  g_autoptr(GBytes) status =
      mirror != NULL ? ps_admin_compare_replicas(mirror, &are_identical, error) : NULL;
  return status != NULL && ps_print_cluster_status(status, invocation->format, error) &&
         (are_identical || ps_fail(error, PS_ERROR_CORRUPT,
                                   "the replicas of a shard differ; stop the node whose disk is at "
                                   "fault, remove that shard's cells- folder, and start it"));
}

static gboolean run_status(PsInvocation *invocation, GError **error) {
  g_autofree char *urls = NULL;
  gboolean verifies = FALSE;
  const GOptionEntry options[] = {
      ETCD_OPTIONS(invocation, &urls),
      {"verify", 0, 0, G_OPTION_ARG_NONE, &verifies,
       "Also compare the replicas that follow the log", NULL},
      G_OPTION_ENTRY_NULL,
  };
  if (!ps_invocation_parse(invocation, options, error)) return FALSE;
  if (urls != NULL && invocation->server != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "--etcd and --server both say where to look; give one");
  if (verifies) return verify(invocation, urls, error);
  if (urls == NULL && invocation->server == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "cluster status needs --etcd URL, or --server HOST to ask a member");
  g_autoptr(GBytes) status =
      urls != NULL ? ask_etcd(invocation, urls, error) : ask_server(invocation, error);
  return status != NULL && ps_print_cluster_status(status, invocation->format, error);
}

static gboolean cancel_drain(PsMirror *mirror, const char *name, GError **error) {
  PsNodeChange change = {0};
  if (!ps_admin_cancel_drain(mirror, name, &change, error)) return FALSE;
  if (change.is_changed)
    ps_print_text("%s is no longer draining, and will be given shards again.\n", name);
  else
    ps_print_text("%s is not draining; nothing changed.\n", name);
  return TRUE;
}

static gboolean begin_drain(PsMirror *mirror, const char *name, GError **error) {
  PsNodeChange change = {0};
  if (!ps_admin_drain_node(mirror, name, &change, error)) return FALSE;
  ps_print_text("%s is %sdraining.\n", name, change.is_changed ? "" : "already ");
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  if (change.n_other_nodes < roster->settings.n_replicas)
    ps_print_message(
        "only %u running node%s will remain, too few for %u copies of each shard; add another",
        change.n_other_nodes, ps_plural(change.n_other_nodes), roster->settings.n_replicas);
  return TRUE;
}

/* A drain may take hours, so it outlasts an absence of etcd. */
static gboolean await_drain(PsMirror *mirror, const char *urls, const char *name, GError **error) {
  g_autofree char *last_said = NULL;
  for (;; g_usleep(POLL_US)) {
    g_autofree char *obstacle = NULL;
    g_autoptr(GError) cause = NULL;
    if (ps_admin_check_drain(mirror, name, &obstacle, &cause) && obstacle == NULL) break;
    if (g_error_matches(cause, PS_ERROR, PS_ERROR_UNAVAILABLE)) {
      obstacle = g_strdup("etcd to answer");
    } else if (cause != NULL) {
      g_propagate_error(error, g_steal_pointer(&cause));
      return FALSE;
    }
    if (g_strcmp0(obstacle, last_said) != 0) ps_print_message("waiting for %s", obstacle);
    g_free(last_said);
    last_said = g_steal_pointer(&obstacle);
  }
  ps_print_text("%s is drained. Stop it, and run: promsel cluster remove %s --etcd %s\n", name,
                name, urls);
  return TRUE;
}

static gboolean run_drain(PsInvocation *invocation, GError **error) {
  g_autofree char *urls = NULL;
  gboolean waits = FALSE, cancels = FALSE;
  const GOptionEntry options[] = {
      ETCD_OPTIONS(invocation, &urls),
      {"wait", 0, 0, G_OPTION_ARG_NONE, &waits, "Return only once the node is drained", NULL},
      {"cancel", 0, 0, G_OPTION_ARG_NONE, &cancels, "Put the node back to work", NULL},
      G_OPTION_ENTRY_NULL,
  };
  if (!ps_invocation_parse(invocation, options, error)) return FALSE;
  if (waits && cancels)
    return ps_fail(error, PS_ERROR_USAGE, "--cancel leaves no drain to --wait for; give one");
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  g_autoptr(PsMirror) mirror = etcd != NULL ? ps_mirror_open(etcd, error) : NULL;
  if (mirror == NULL) return FALSE;
  const char *name = invocation->operands[0];
  if (cancels) return cancel_drain(mirror, name, error);
  return begin_drain(mirror, name, error) && (!waits || await_drain(mirror, urls, name, error));
}

static void warn_of_loss(PsShardSet lost, const char *what, const char *remedy) {
  g_autofree char *shards = ps_shards_to_phrase(lost);
  if (ps_shards_count(lost) > 0)
    ps_print_message("no running node has %s %s; %s", what, shards, remedy);
}

static gboolean run_remove(PsInvocation *invocation, GError **error) {
  g_autofree char *urls = NULL;
  gboolean is_forced = FALSE;
  const GOptionEntry options[] = {
      ETCD_OPTIONS(invocation, &urls),
      {"force", 0, 0, G_OPTION_ARG_NONE, &is_forced, "Even if it has the only copy of some data",
       NULL},
      G_OPTION_ENTRY_NULL,
  };
  if (!ps_invocation_parse(invocation, options, error)) return FALSE;
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  g_autoptr(PsMirror) mirror = etcd != NULL ? ps_mirror_open(etcd, error) : NULL;
  const char *name = invocation->operands[0];
  PsNodeChange change = {0};
  if (mirror == NULL || !ps_admin_remove_node(mirror, name, is_forced, &change, error))
    return FALSE;
  ps_print_text("%s is removed. %s\n", name,
                change.is_running ? "It is still running: stop it, or it may join again."
                                  : "If it is started, it joins as a new node.");
  warn_of_loss(change.lost_segments, "the records in",
               "unless one that is down does, drop the tables and load them again");
  warn_of_loss(change.lost_cells, "the rows of plain tables in",
               "truncate or delete each plain table");
  if (change.has_lost_journals)
    warn_of_loss(change.lost_cells, "the online writes to",
                 "drop each table that takes any, and load it again");
  return TRUE;
}

static gboolean run_restart_log(PsInvocation *invocation, GError **error) {
  g_autofree char *urls = NULL;
  const GOptionEntry options[] = {ETCD_OPTIONS(invocation, &urls), G_OPTION_ENTRY_NULL};
  if (!ps_invocation_parse(invocation, options, error)) return FALSE;
  g_autoptr(PsEtcd) etcd = open_etcd(invocation, urls, error);
  g_autoptr(PsMirror) mirror = etcd != NULL ? ps_mirror_open(etcd, error) : NULL;
  PsShardSet restarted = {0};
  if (mirror == NULL || !ps_admin_restart_log(mirror, &restarted, error)) return FALSE;
  g_autofree char *shards = ps_shards_to_phrase(restarted);
  if (ps_shards_count(restarted) > 0)
    ps_print_text("The log of %s starts afresh, from the replica that is furthest on.\n", shards);
  else
    ps_print_text("No shard has lost its log; nothing changed.\n");
  return TRUE;
}

static const PsCommand init_command = {
    .name = "cluster init",
    .summary = "Create a cluster in etcd",
    .details =
        "The settings cannot be changed later. A shard is the least that a node can hold, so have\n"
        "several for each node that you will ever run. Repeating the command changes nothing.\n\n"
        "Example:\n  promsel cluster init --etcd http://localhost:2379 --shards 12 --replicas 2",
    .is_daemon = TRUE,
    .has_no_data = TRUE,
    .run = run_init,
};

static const PsCommand status_command = {
    .name = "cluster status",
    .summary = "Show the nodes and shards, and what is wrong",
    .details =
        "A node should hold the shards that it is `assigned`, and answers for those it is\n"
        "`serving`. `cells` are the shards whose plain rows and online writes it has. `lag`\n"
        "counts the changes in etcd that it has yet to see, and `log_lag` those in Kafka.\n"
        "`address` is for other members, and `client_address` for --server. CSV has only the\n"
        "nodes. The exit status is 0 whatever the cluster's health, unless --verify fails.\n\n"
        "Example:\n  promsel cluster status --etcd http://localhost:2379",
    .has_no_data = TRUE,
    .run = run_status,
};

static const PsCommand drain_command = {
    .name = "cluster drain",
    .operands = "NODE",
    .summary = "Move a node's shards to the other nodes",
    .details =
        "The node serves each shard until the others do. The drain goes on if this command is\n"
        "interrupted, and lasts through restarts. A restart alone needs no drain.\n\n"
        "Example:\n  promsel cluster drain n3 --etcd http://localhost:2379 --wait",
    .min_operands = 1,
    .max_operands = 1,
    .is_daemon = TRUE,
    .has_no_data = TRUE,
    .run = run_drain,
};

static const PsCommand remove_command = {
    .name = "cluster remove",
    .operands = "NODE",
    .summary = "Forget a node that is drained or down",
    .details =
        "Any shards that it had are copied to other nodes at once. Its directory is left alone.\n\n"
        "Example:\n  promsel cluster remove n3 --etcd http://localhost:2379",
    .min_operands = 1,
    .max_operands = 1,
    .is_daemon = TRUE,
    .has_no_data = TRUE,
    .run = run_remove,
};

static const PsCommand restart_log_command = {
    .name = "cluster restart-log",
    .summary = "Go on after Kafka has lost records or the topic",
    .details =
        "Each shard that no replica can follow goes on from the replica that is furthest on, and\n"
        "the others copy that. Writes that no replica has applied are given up.\n\n"
        "Example:\n  promsel cluster restart-log --etcd http://localhost:2379",
    .is_daemon = TRUE,
    .has_no_data = TRUE,
    .run = run_restart_log,
};

static const PsCommand *const actions[] = {&init_command, &status_command, &drain_command,
                                           &remove_command, &restart_log_command};

static const char *verb_of(const PsCommand *action) {
  return strchr(action->name, ' ') + 1;
}

static void print_help(void) {
  ps_print_text("Usage:\n  promsel cluster COMMAND [OPTION...]\n\n%s.\n\nCommands:\n",
                ps_command_cluster.summary);
  for (gsize i = 0; i < G_N_ELEMENTS(actions); i++)
    ps_print_text("  %-13s%s\n", verb_of(actions[i]), actions[i]->summary);
  ps_print_text(
      "\nExample:\n"
      "  promsel cluster init --etcd http://etcd:2379 --shards 12 --replicas 2\n"
      "  promsel serve --etcd http://etcd:2379 --config member.conf    # on each machine\n"
      "  promsel cluster status --etcd http://etcd:2379\n\n"
      "`promsel cluster COMMAND --help` describes a command.\n");
}

static gboolean run_cluster(PsInvocation *invocation, GError **error) {
  const char *verb = invocation->arguments[1];
  if (verb == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "cluster needs a command; promsel cluster --help lists them");
  if (g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, verb)) {
    print_help();
    return TRUE;
  }
  const char *verbs[G_N_ELEMENTS(actions) + 1] = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(actions); i++) {
    verbs[i] = verb_of(actions[i]);
    if (!g_str_equal(verb, verbs[i])) continue;
    invocation->command = actions[i];
    invocation->arguments++;
    return actions[i]->run(invocation, error);
  }
  g_autofree char *advice = *verb == '-' ? g_strdup("the command comes first, then its options")
                                         : ps_suggest(verb, verbs, "commands");
  return ps_fail(error, PS_ERROR_USAGE, "unknown cluster command \"%s\"; %s", verb, advice);
}

const PsCommand ps_command_cluster = {
    .name = "cluster",
    .summary = "Create, show and change a cluster of servers",
    .run = run_cluster,
};
