#include "compute/cells/ps-read-plan.h"

#include <stdlib.h>

static gboolean check_time(PsTimeRange time, GError **error) {
  if (time.min >= 0 && time.max >= time.min) return TRUE;
  return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                      "%s. minStamp:%" G_GINT64_FORMAT ", maxStamp:%" G_GINT64_FORMAT
                      "; give 0 <= minStamp <= maxStamp",
                      time.min < 0 || time.max < 0 ? "Timestamp cannot be negative"
                                                   : "maxStamp is smaller than minStamp",
                      time.min, time.max);
}

gboolean ps_cell_query_check(const PsCellQuery *query, GError **error) {
  for (guint i = 0; i < query->n_family_times; i++)
    if (!check_time(query->family_times[i].time, error)) return FALSE;
  return check_time(query->time, error);
}

gboolean ps_row_bound_check(PsBlob row, GError **error) {
  return row.length <= PS_MAX_ROW_KEY_BYTES ||
         ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                      "Row length %zu is > %d; use a shorter row key", row.length,
                      PS_MAX_ROW_KEY_BYTES);
}

static PsFamilyChoice choose_family(const PsCellQuery *query, const PsCellFamily *family) {
  PsFamilyChoice choice = {.family = family, .time = query->time};
  for (guint i = 0; i < query->n_family_times; i++)
    if (ps_blob_equal(query->family_times[i].family, ps_blob_of_text(family->name)))
      choice.time = query->family_times[i].time;
  return choice;
}

static int compare_blobs(const void *a, const void *b) {
  return ps_blob_compare(*(const PsBlob *)a, *(const PsBlob *)b);
}

/* Returns: how many distinct ones are left. */
static guint sort_distinct(PsBlob *blobs, guint n_blobs) {
  if (n_blobs < 2) return n_blobs;
  qsort(blobs, n_blobs, sizeof *blobs, compare_blobs);
  guint n_distinct = 1;
  for (guint i = 1; i < n_blobs; i++)
    if (!ps_blob_equal(blobs[i], blobs[n_distinct - 1])) blobs[n_distinct++] = blobs[i];
  return n_distinct;
}

/* Puts the qualifiers that @query reads of @choice's family in @room.
 * Returns: whether it names the family at all. */
static gboolean choose_qualifiers(const PsCellQuery *query, PsFamilyChoice *choice, PsBlob *room) {
  PsBlob family = ps_blob_of_text(choice->family->name);
  gboolean is_named = FALSE;
  guint n_qualifiers = 0;
  for (guint i = 0; i < query->n_columns; i++) {
    const PsColumnName *column = &query->columns[i];
    if (!ps_blob_equal(column->family, family)) continue;
    is_named = TRUE;
    if (column->qualifier.bytes == NULL)
      n_qualifiers = 0;
    else
      room[n_qualifiers++] = column->qualifier;
  }
  choice->qualifiers = room;
  choice->n_qualifiers = sort_distinct(room, n_qualifiers);
  return is_named;
}

gboolean ps_read_plan_init(PsReadPlan *plan, const PsCellQuery *query, const PsCellTable *table,
                           GError **error) {
  for (guint i = 0; i < query->n_columns; i++)
    if (ps_cell_table_family(table, query->columns[i].family, error) == NULL) return FALSE;
  plan->families = g_new(PsFamilyChoice, table->families->len);
  plan->qualifiers = g_new(PsBlob, query->n_columns);
  guint n_qualifiers = 0;
  for (guint i = 0; i < table->families->len; i++) {
    PsFamilyChoice choice = choose_family(query, table->families->pdata[i]);
    if (query->n_columns > 0 && !choose_qualifiers(query, &choice, plan->qualifiers + n_qualifiers))
      continue;
    n_qualifiers += choice.n_qualifiers;
    plan->families[plan->n_families++] = choice;
  }
  return TRUE;
}

void ps_read_plan_clear(PsReadPlan *plan) {
  g_free(plan->families);
  g_free(plan->qualifiers);
}
