/* The list of what a backup holds. It is written last, so a folder without one is no backup.
 * docs/backup.md has the format. Threads: one at a time. */
#pragma once
#include "server/backup/ps-steps.h"

enum { PS_BACKUP_FORMAT = 1 };

/* An item, and the file that has it. */
typedef struct {
  PsItemKind kind;
  char *name;
  char *path;
  guint64 count; /* of its records or cells */
  guint64 n_bytes;
  char *checksum;
} PsItem;

typedef struct {
  char *folder;
  char *id;
  char *time;       /* when the backup began, in ISO 8601 */
  GPtrArray *items; /* PsItem */
} PsManifest;

/* Returns: (transfer full): that of a backup which begins now. */
PsManifest *ps_manifest_new(const char *folder);
void ps_manifest_free(PsManifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsManifest, ps_manifest_free)

/* Returns: (transfer none): a new last item, which has a path but no file yet. */
PsItem *ps_manifest_add(PsManifest *manifest, PsItemKind kind, const char *name);

/* Returns once it is on disk, and so are the names of the items' files. */
gboolean ps_manifest_write(const PsManifest *manifest, GError **error);
/* Returns: (transfer full): NULL if it is missing, damaged or of a newer format. */
PsManifest *ps_manifest_read(const char *folder, GError **error);

/* Keeps only the @tables, unless that is NULL, and the namespaces that they are in. Fails if it
 * lacks one of them. */
gboolean ps_manifest_choose(PsManifest *manifest, char **tables, GError **error);

/* "namespace", "selector" or "plain". */
const char *ps_item_kind_name(PsItemKind kind);
