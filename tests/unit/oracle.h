/* Answers a query the slow and obvious way: it tests every record, and sorts to group. It shares
 * no logic with the engine, and takes its calendar from the C library. */
#pragma once
#include "compute/result/ps-result.h"
#include "random-query.h"

/* Sets the process's time zone, which must be the table's. NULL is UTC. */
void oracle_set_timezone(const char *timezone);

typedef struct Answer Answer;

/* It borrows both arguments. */
Answer *oracle_answer(const Records *records, const Query *query);
void answer_free(Answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)

guint answer_count_matches(const Answer *answer);
/* Those of its facets included, and before any limit. */
guint answer_count_groups(const Answer *answer);

/* Returns: (transfer full): the first thing that is wrong with @result, or NULL. */
char *answer_find_fault(const Answer *answer, const PsResult *result);
