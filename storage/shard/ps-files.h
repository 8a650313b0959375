/* File-system chores. Threads: any. */
#pragma once
#include <glib.h>

/* Removes @path and all below it, as far as it can. Symbolic links are not followed. */
void ps_remove_tree(const char *path);

/* Waits until the names in the folder @path are on disk. */
gboolean ps_sync_folder(const char *path, GError **error);

/* Sets PS_ERROR_IO to "cannot @verb @path: " and the text of errno. Returns FALSE. */
gboolean ps_fail_errno(GError **error, const char *verb, const char *path);
