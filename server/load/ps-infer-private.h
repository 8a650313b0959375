/* What ps-infer.c and ps-infer-numbers.c share. Threads: one. */
#pragma once
#include "server/load/ps-infer.h"
#include "server/reading/ps-name-hints.h"

#define COUNT(source, trait) ps_evidence_count(&(source)->evidence, PS_TRAIT_##trait)
#define SIGHTING(source, trait) (&(source)->evidence.sightings[PS_TRAIT_##trait])

/* For printf(): sales.csv, line 7: column "price" has "1,5". */
#define SEEN_FORMAT PS_PLACE_FORMAT ": column \"%s\" has %s"
#define SEEN_ARGUMENTS(source, sighting) \
  PS_PLACE_ARGUMENTS((sighting)->place), (source)->name, (sighting)->excerpt

/* Whether @source has values, and none of them, or at most half, are an @exception. */
static inline gboolean ps_source_is_all(const PsSource *source, PsTrait exception) {
  return COUNT(source, VALUE) > 0 && ps_evidence_count(&source->evidence, exception) == 0;
}

static inline gboolean ps_source_is_mostly(const PsSource *source, PsTrait exception) {
  return COUNT(source, VALUE) > 0 &&
         ps_evidence_count(&source->evidence, exception) * 2 <= COUNT(source, VALUE);
}

/* ps-infer.c */

/* Tells the user that @sighting keeps @source from having @type. */
void ps_infer_report_text(const PsInference *inference, const PsSource *source,
                          const PsSighting *sighting, const char *why, const char *type);

/* ps-infer-numbers.c */

/* Returns: the decimal mark that a column of numbers proves, or 0. */
char ps_source_proven_mark(const PsSource *source);
/* Sets the decimal mark of @source's reading, or fails if that is in doubt. */
gboolean ps_infer_mark(PsInference *inference, PsSource *source, GError **error);
/* For a new column of mostly numbers, which stays text if something stands in the way. */
gboolean ps_infer_number(PsInference *inference, PsSource *source, const char *name,
                         GError **error);
/* For a column that has a number type, which it may widen. */
gboolean ps_infer_fit_number(PsInference *inference, PsSource *source, const char *name,
                             PsConstraint constraint, GError **error);
