/* The views of docs/views.md: joins and unions of queries, HBase tables and HTTP services.
 * Threads: any, between ps_joins_start() and ps_joins_free(). */
#pragma once
#include "server/joins/ps-section.h"
#include "server/service/ps-service.h"

/* Threads that a port needs, so that requests waiting for sources cannot hold them all. */
enum { PS_JOIN_WORKERS = 1024 };

typedef struct {
  char *name, *text;
} PsNamedText;

GPtrArray *ps_named_texts_new(void);
/* Copies both. */
void ps_named_texts_add(GPtrArray *texts, const char *name, const char *text);
/* Returns: (transfer none): the first text of that name, or NULL. */
const char *ps_named_texts_find(const GPtrArray *texts, const char *name);

/* Borrows all that it points to. */
typedef struct {
  const char *view;
  const GPtrArray *arguments; /* PsNamedText */
  gint64 max_age_us;          /* of what may be used: 0 for nothing, G_MAXINT64 for anything */
  gboolean no_store;          /* only with a max_age_us of 0 */
} PsJoinCall;

typedef struct {
  PsRows *rows;
  /* PsNamedText: each parameter's value, each table's version, each optional source's error. */
  GPtrArray *parameters, *versions, *failures;
  gint64 max_age_s;
  gboolean no_store;
  gboolean unconfirmed; /* as a PsResult */
} PsJoinAnswer;

PsJoinAnswer *ps_join_answer_new(void);
void ps_join_answer_free(PsJoinAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJoinAnswer, ps_join_answer_free)

/* What clients may know of a view. */
typedef struct {
  char *name;
  GPtrArray *types;    /* PsNamedText, for each parameter */
  GPtrArray *defaults; /* the same, for those that have one */
} PsJoinInfo;

GPtrArray *ps_join_infos_new(void);
/* Returns: (transfer none): a new item of @infos, without parameters. */
PsJoinInfo *ps_join_infos_add(GPtrArray *infos, const char *name);

typedef struct PsJoins PsJoins;

/* Checks @sections (PsConfigSection; nullable), and calls nobody. Every failure is PS_ERROR_USAGE.
 */
PsJoins *ps_joins_new(const GPtrArray *sections, GError **error);
/* Call it once no other call is running. */
void ps_joins_free(PsJoins *joins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJoins, ps_joins_free)

/* @coordinator must come from ps_coordinator_open(), and last until ps_joins_finish(). */
void ps_joins_start(PsJoins *joins, PsService *coordinator);
/* Makes running and later calls to sources fail with PS_ERROR_UNAVAILABLE, ahead of a shutdown. */
void ps_joins_cancel(PsJoins *joins);
/* After that, and once no view is running: lets go of the coordinator. */
void ps_joins_finish(PsJoins *joins);

/* Returns: (transfer full): PsJoinInfo, in the file's order. */
GPtrArray *ps_joins_list(const PsJoins *joins);

/* Blocks for as long as the sources take. Returns: (transfer full): the answer, or NULL. */
PsJoinAnswer *ps_joins_answer(PsJoins *joins, const PsJoinCall *call, GError **error);
