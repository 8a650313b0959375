/* Chooses a column's type, and how its cells are read, from the evidence. Where two readings give
 * different values and nothing settles which is meant, it fails and names the option that would.
 * Threads: one. */
#pragma once
#include "server/load/ps-intake.h"
#include "server/reading/ps-findings.h"

typedef struct {
  const PsLoadContext *context;
  GHashTable *findings; /* the table's, as in ps-findings.h; it owns them */
  /* What this load's columns of numbers and dates prove. */
  guint n_point_columns, n_comma_columns;
  gboolean shows_day_first, shows_month_first;
} PsInference;

/* What is settled about a column's type before its cells are looked at. */
typedef struct {
  PsType type;          /* PS_NULL if nothing is; PS_DECIMAL without a scale for any decimal */
  gboolean is_declared; /* in this load, rather than only had by the table */
  gboolean may_widen;
  gboolean is_partition;
} PsConstraint;

/* Call it for every source before the first ps_infer_reading(). */
void ps_inference_observe(PsInference *inference, const PsSource *source);

/* Sets @source's reading, but for its zone. @name is its column's. */
gboolean ps_infer_reading(PsInference *inference, PsSource *source, const char *name,
                          PsConstraint constraint, GError **error);

/* Adds to the findings what the load as a whole has shown. Call it last. */
void ps_inference_conclude(PsInference *inference);

/* Whether @source, whose reading is set, holds numbers that people would add up. */
gboolean ps_looks_like_measure(const PsSource *source);
