/* The locks by which processes share a data directory. The kernel drops them when a process dies.
 *
 * One process at a time is the writer. It closes the gate while it adds or removes files, and a
 * reader holds the gate open while it opens its own; so each reader sees one consistent state, and
 * keeps it by its open descriptors.
 * Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

#define PS_GATE_FILE "lock"

typedef struct PsGate PsGate;

/* If another process is the writer, asking to be one is PS_ERROR_UNAVAILABLE. */
PsGate *ps_gate_open(const char *directory, gboolean as_writer, GError **error);
void ps_gate_free(PsGate *gate);

/* Returns: a number for its lock file, which no other has while this is open, on any machine. So a
 * process that was the writer under the number that the writer has now is dead. */
guint64 ps_gate_identify(const PsGate *gate);

/* Waits until the writer is alone, or a reader has no writer beside it. */
typedef PsGate PsGatePass;
PsGatePass *ps_gate_enter(PsGate *gate);
void ps_gate_leave(PsGatePass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsGatePass, ps_gate_leave)
