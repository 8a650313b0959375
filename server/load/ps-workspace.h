/* A private folder for one load's temporary files. It is locked while in use, and whoever makes one
 * removes its unlocked neighbours, so that killed loads leave nothing to pile up. Threads: one. */
#pragma once
#include <glib.h>

typedef struct {
  char *path;
  int lock_fd; /* private */
} PsWorkspace;

PsWorkspace *ps_workspace_new(const char *parent, GError **error);

/* Removes the folder and all that it holds. */
void ps_workspace_free(PsWorkspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsWorkspace, ps_workspace_free)
