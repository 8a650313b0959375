#include "storage/value/ps-memory.h"

#include <unistd.h>

static gsize read_limit(const char *folder, const char *file) {
  g_autofree char *path = g_build_filename(folder, file, NULL), *text = NULL;
  guint64 bytes = G_MAXSIZE; /* as for "max" */
  if (g_file_get_contents(path, &text, NULL, NULL))
    g_ascii_string_to_unsigned(g_strchomp(text), 10, 1, G_MAXSIZE, &bytes, NULL);
  return bytes;
}

/* A container may see only its own group, at @top, under the path that the host has for it. */
static gsize read_lowest(const char *top, const char *group, const char *file) {
  g_autofree char *folder = g_strconcat(top, group, NULL);
  gsize lowest = read_limit(folder, file);
  for (char *slash; (slash = strrchr(folder + strlen(top), '/')) != NULL;) {
    *slash = '\0';
    gsize limit = read_limit(folder, file);
    lowest = MIN(lowest, limit);
  }
  return lowest;
}

gsize ps_memory_read_cap(const char *membership, const char *root) {
  const char *first_version = strstr(membership, ":memory:/");
  const char *line = first_version != NULL ? first_version : strstr(membership, "0::/");
  if (line == NULL) return G_MAXSIZE;
  const char *start = strchr(line, '/');
  g_autofree char *group = g_strndup(start, strcspn(start, "\n"));
  if (first_version == NULL) return read_lowest(root, group, "memory.max");
  g_autofree char *top = g_build_filename(root, "memory", NULL);
  return read_lowest(top, group, "memory.limit_in_bytes");
}

static gsize machine_bytes(void) {
  return (gsize)sysconf(_SC_PHYS_PAGES) * (gsize)sysconf(_SC_PAGESIZE);
}

static gpointer find_cap(G_GNUC_UNUSED gpointer data) {
  g_autofree char *membership = NULL;
  g_file_get_contents("/proc/self/cgroup", &membership, NULL, NULL);
  return GSIZE_TO_POINTER(
      ps_memory_read_cap(membership != NULL ? membership : "", "/sys/fs/cgroup"));
}

static gsize cap(void) {
  static GOnce once = G_ONCE_INIT;
  return GPOINTER_TO_SIZE(g_once(&once, find_cap, NULL));
}

gsize ps_memory_available(void) {
  return MIN(machine_bytes(), cap());
}

gsize ps_memory_within_cap(gsize bytes, guint share) {
  return MIN(bytes, cap() / share);
}
