/* What a view reads: a source or another view. Each kind reads its own section of the file.
 * Threads: an input is constant once it is read; a run belongs to one request's thread. */
#pragma once
#include "server/hbase/ps-gateway.h"
#include "server/joins/ps-joins.h"
#include "server/joins/ps-parameter.h"
#include "server/joins/ps-relation.h"

struct PsJoins {
  GPtrArray *parameters; /* PsViewParameter */
  GPtrArray *inputs;     /* PsInput, in the file's order */
  GPtrArray *fetchers;   /* PsFetcher, which their sources own */
  gboolean reads_own_tables;
  gint n_waiting;     /* atomic: requests that wait for any fetcher */
  GAsyncQueue *turns; /* an item for each query that may start now: views have many threads */
  /* Once started. */
  PsService *service;
  PsHbase *hbase; /* these two only if it reads its own tables */
  PsGateway *gateway;
};

/* One request. */
typedef struct {
  PsJoins *joins;
  const PsJoinCall *call;
  PsJoinAnswer *answer; /* all but its rows and lifetime, so far */
  PsWorkbench bench;
  GHashTable *finished; /* a view's PsInput -> its PsRows */
  GPtrArray
      *moments; /* PsNamedText: for each table, the as_of that reads what its first query did */
  GHashTable *table_ids; /* a table's name -> the guint64 id of what was read by it */
  GPtrArray *held;       /* PsMemoEntry, whose cells the bench borrows */
  gint64 lapse_us;       /* by the monotonic clock: the earliest of all that was read */
} PsJoinRun;

/* The first member of each kind's own struct. */
typedef struct PsInput PsInput;
struct PsInput {
  char *name;
  gboolean is_view;
  GPtrArray *parameters; /* PsViewParameter, borrowed: all that it and its own inputs use */
  const char *key;       /* nullable: it can be read only by a join on this column */
  /* With @on, rows that cannot match may be left out. Returns: (transfer none): rows, or NULL. */
  const PsRows *(*read)(PsInput *self, PsJoinRun *run, const PsJoinOn *on, GError **error);
  void (*clear)(PsInput *self);
};

/* Each fills in @input, whose name is set, and which must be cleared even if that fails. */
typedef struct {
  gsize size; /* of its struct */
  gboolean (*init)(PsInput *input, PsJoins *joins, const PsConfigSection *section, GError **error);
} PsInputKind;

extern const PsInputKind ps_input_query, ps_input_http, ps_input_hbase, ps_input_view;

/* Finds the inputs that a view names, once all have been read. */
gboolean ps_recipe_link(PsInput *view, PsJoins *joins, GError **error);

/* Notes that @input uses the parameter @name. Returns: (transfer none): it, or NULL. */
PsViewParameter *ps_input_use(PsInput *input, PsJoins *joins, const char *name, GError **error);

/* A limit or an offset: a number, or a parameter. */
typedef struct {
  gint64 number;
  const PsViewParameter *parameter; /* nullable */
} PsRowCount;

gboolean ps_row_count_read(PsRowCount *count, PsInput *input, PsJoins *joins,
                           const PsConfigSection *section, const char *key, GError **error);
gboolean ps_row_count_get(const PsRowCount *count, const PsJoinRun *run, gint64 *number,
                          GError **error);

/* Returns: (transfer none): the input of that name, or NULL. */
PsInput *ps_joins_find(const PsJoins *joins, const char *name, gboolean only_views, GError **error);

static inline const char *ps_join_run_value(const PsJoinRun *run, const char *parameter) {
  return ps_named_texts_find(run->answer->parameters, parameter);
}
