/* How much memory this process may have, by which its defaults are set. Threads: any. */
#pragma once
#include <glib.h>

/* Returns: the lowest limit on the control groups that @membership, the text of /proc/self/cgroup,
 * names under the folder @root, and on their parents; G_MAXSIZE if there is none. */
gsize ps_memory_read_cap(const char *membership, const char *root);

/* Returns: the machine's, or the cap on this process if that is less. */
gsize ps_memory_available(void);

/* Returns: @bytes or, under a cap, one @share of that if it is less. */
gsize ps_memory_within_cap(gsize bytes, guint share);
