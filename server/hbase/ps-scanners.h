/* The open scanners of a process, by id. One that nobody has used for the lease is freed.
 *
 * Ids follow the clock, so a restarted server does not hand out those that its clients still hold.
 * Threads: any. */
#pragma once
#include "compute/cells/ps-cell-read.h"

enum { PS_MAX_SCANNERS = 1000000 };

typedef struct {
  char *table; /* its name */
  PsCellScan *scan;
  gboolean sorts_columns; /* thrift1's option */
} PsScanner;

void ps_scanner_clear(PsScanner *scanner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsScanner, ps_scanner_clear)

typedef struct PsScanners PsScanners;

PsScanners *ps_scanners_new(gint64 lease_ms);
void ps_scanners_free(PsScanners *scanners);

gint64 ps_scanners_lease_ms(const PsScanners *scanners);

/* Takes over what @scanner holds, unless it fails, with PS_ERROR_UNAVAILABLE, for lack of room. */
gboolean ps_scanners_open(PsScanners *scanners, PsScanner *scanner, gint32 *id, GError **error);

/* Waits until no other call is using it.
 * Returns: (transfer none): the scanner, which must be given back; NULL if there is none. */
PsScanner *ps_scanners_borrow(PsScanners *scanners, gint32 id);
/* Starts its lease anew. If it has grown by more than there is room for, its scan is abandoned and
 * this fails, with PS_ERROR_LIMIT. */
gboolean ps_scanners_give_back(PsScanners *scanners, PsScanner *scanner, GError **error);

/* Returns: FALSE if there was none. */
gboolean ps_scanners_close(PsScanners *scanners, gint32 id);
