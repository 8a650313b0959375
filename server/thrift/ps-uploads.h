/* The receiving end of a remote load. It gathers each segment's files in the ticket's staging
 * folder, and makes every step safe to repeat for a client that lost the reply.
 * Threads: any number at once. */
#pragma once
#include "ps_idl_promsel_types.h"
#include "server/service/ps-service.h"

typedef struct PsUploads PsUploads;

/* Borrows @coordinator, which comes from ps_coordinator_open(). */
PsUploads *ps_uploads_new(PsService *coordinator);
void ps_uploads_free(PsUploads *uploads);

/* The IDL's upload(): sets @size to what the file now holds. */
gboolean ps_uploads_store(PsUploads *uploads, const PsIdlChunk *chunk, gint64 *size,
                          GError **error);

gboolean ps_uploads_add_segment(PsUploads *uploads, const PsIdlSegment *segment,
                                const PsIdlFileDigest *const digests[PS_N_FAMILIES],
                                GError **error);

/* A repeat waits for the first call, and shares its outcome.
 * Returns: (transfer full): the change, or NULL. */
PsIdlChange *ps_uploads_publish(PsUploads *uploads, guint64 serial, const PsLoad *load,
                                GError **error);
