/* What loads have found out about a table's spellings: a set of "fact=COLUMN" strings. COLUMN is
 * empty for a fact about them all. Threads: any, while nobody changes the set. */
#pragma once
#include "server/reading/ps-cell.h"
#include "server/reading/ps-load-options.h"

/* Stored with tables, so never renamed. */
#define PS_FOUND_POINT "found-decimal-point"
#define PS_FOUND_COMMA "found-decimal-comma"
#define PS_FOUND_DAY_FIRST "found-day-first"
#define PS_FOUND_MONTH_FIRST "found-month-first"
#define PS_FOUND_PADDING "found-leading-zeros"
#define PS_FOUND_CURRENCY "found-currency" /* and again with the sign after it */
#define PS_FOUND_PLACEHOLDERS "found-only-placeholders"

gboolean ps_findings_have(GHashTable *findings, const char *fact, const char *column);
/* @findings must own its strings. */
void ps_findings_set(GHashTable *findings, const char *fact, const char *column, gboolean holds);

/* Returns: the decimal mark that the loads so far have proved, or 0. */
char ps_findings_mark(GHashTable *findings);

/* How the loads so far have read @column, given the @options and @findings that they left. */
PsReading ps_recall_reading(const PsLoadOptions *options, GHashTable *findings,
                            const PsColumn *column);
