/* The port on which a member answers the others. It remembers the versions that they name, so that
 * it depends on no catalog of its own. Threads: as PsPort. Private to this folder. */
#pragma once
#include "server/access/ps-tls.h"
#include "server/cluster/ps-errand.h"

typedef enum {
  PS_READS_NOTHING,
  PS_READS_HELD_VERSION, /* an errand */
  PS_READS_ANY_VERSION,  /* even one of which the store lacks a part */
} PsReads;

typedef struct {
  const char *method;
  PsServeFunc serve;
  gpointer data;
  PsReads reads;
} PsOffer;

typedef struct PsNodePort PsNodePort;

/* Takes over @listener. Borrows @store, which is named, and @offers, an array of PsOffer.
 * Returns: (transfer full): the port, already answering, or NULL. */
PsNodePort *ps_node_port_open(int listener, PsStore *store, const GArray *offers, const PsTls *tls,
                              GError **error);
void ps_node_port_close(PsNodePort *port);
