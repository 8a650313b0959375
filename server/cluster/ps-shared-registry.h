/* The registry of a cluster. A change holds a leased lock, so that long work is not wasted on a
 * race, and commits by compare-and-swap, so that a holder that has lost the lock unawares does no
 * harm. Threads: as PsRegistry. Private to this folder. */
#pragma once
#include "server/cluster/ps-membership.h"

/* Borrows its arguments. It can only be read until @membership has joined. */
PsRegistry *ps_shared_registry_new(PsEtcd *etcd, PsMirror *mirror, PsMembership *membership);
void ps_shared_registry_free(PsRegistry *registry);

/* Frees the lock if it was left held because etcd did not answer. */
void ps_shared_registry_tidy(PsRegistry *registry);
