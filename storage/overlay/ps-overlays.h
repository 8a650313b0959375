/* The overlays that this process has in memory. They are only a cache of the journals: each is made
 * when it is first needed, and dropped when it has not been for a while.
 * Threads: any. It has a thread of its own, from the first overlay on, which merges and drops. */
#pragma once
#include "storage/overlay/ps-overlay.h"
#include "storage/shard/ps-shard-set.h"

typedef struct PsOverlays PsOverlays;

PsOverlays *ps_overlays_new(const PsOverlaySource *source);
void ps_overlays_free(PsOverlays *overlays);

/* Returns: (transfer none). */
const PsOverlaySource *ps_overlays_source(const PsOverlays *overlays);

/* Lets go at once of every edition that is not its table's latest. */
void ps_overlays_drop_older(PsOverlays *overlays);

/* Returns: (transfer full): that of @edition in @shard, advanced to @position_us; or NULL. */
PsOverlay *ps_overlays_get(PsOverlays *overlays, const PsVersion *edition, guint shard,
                           gint64 position_us, GError **error);

/* Returns: (transfer full): a version to read @shards of @version from, or NULL. If that is a
 * snapshot, its writes are replayed, and the slices of other shards may be left out. */
PsVersion *ps_overlays_resolve(PsOverlays *overlays, const PsVersion *version, PsShardSet shards,
                               GError **error);
