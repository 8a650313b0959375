/* A name for all that a plan's scan of a segment depends on, and for nothing else. The order of
 * conditions does not count, nor does what is applied after the scan: names, searches, and the
 * groups' order and limits. Threads: any. */
#pragma once
#include <xxhash.h>

#include "compute/plan/ps-plan.h"

/* It differs from one process to the next, so nobody can prepare two plans with one digest. */
XXH128_hash_t ps_digest_plan(const PsPlan *plan);
