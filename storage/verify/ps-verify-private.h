/* What this folder's files share. */
#pragma once
#include "storage/verify/ps-verify.h"

/* Reports a problem that touches no version in particular. */
void ps_verify_report(const PsVerification *self, PsHarmed harmed, const char *table,
                      const char *file, const GError *error);

/* A selector table. */
typedef struct {
  char *name;
  GPtrArray *editions; /* newest first; holding them keeps their files */
} PsVerifiedTable;

/* @tables has those. */
void ps_verify_segments(PsVerification *self, const GArray *tables);
void ps_verify_cells(PsVerification *self, const GArray *tables);
