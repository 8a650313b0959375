/* A request's SQL, from its text to its result. Private to server/coordinator.
 * Threads: one at a time. It borrows the request. */
#pragma once
#include "compute/sql/ps-sql.h"
#include "server/coordinator/ps-coordinator-private.h"

typedef struct {
  const PsRequest *request;
  PsPool *pool;
  const PsSqlStatement *syntax;
  GPtrArray *tables; /* the NAME nodes of those that it reads, each once */
} PsStatement;

PsStatement *ps_statement_new(const PsRequest *request, GError **error);
void ps_statement_free(PsStatement *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsStatement, ps_statement_free)

static inline const PsSqlNode *ps_statement_table(const PsStatement *statement, guint index) {
  return statement->tables->pdata[index];
}

/* Whether its text and what it reads decide its result. */
gboolean ps_statement_is_repeatable(const PsStatement *statement);

/* @versions has a PsVersion for each of its tables. */
PsResult *ps_statement_answer(const PsStatement *parsed, PsCoordinator *coordinator,
                              const GPtrArray *versions, const PsLimits *limits, GError **error);
