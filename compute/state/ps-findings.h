/* The inside of a PsFindings. Private to ps-inquiry.h. */
#pragma once
#include "compute/state/ps-brief.h"
#include "compute/state/ps-census.h"
#include "compute/state/ps-cut.h"
#include "compute/state/ps-inquiry.h"

/* What comes with the groups of one grouping. */
typedef struct {
  gboolean is_lean; /* only the states that order them are complete */
  PsGroupCuts cuts;
  PsCensus census;
} PsReport;

struct PsFindings {
  PsBrief brief;
  PsPartial *own;    /* nullable: scanned here, and not cut unless it has to travel */
  PsPartial *merged; /* nullable: the rest */
  PsReport *reports; /* by grouping */
};

/* For the coordinator. Returns: (transfer full): all that was found, which the reports describe. */
PsPartial *ps_findings_close(PsFindings *findings);
