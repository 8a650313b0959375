/* The floor under any scan: adds up N four-byte values in memory on all cores, again and again, and
 * prints the nanoseconds of each pass. Its threads spin, so no wake-up is counted. */
#include <glib.h>
#include <stdio.h>
#include <sys/mman.h>

#include "bench.h"

enum { N_PASSES = 201, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
  const guint32 *values;
  gsize n_values;
  guint32 total;
  gboolean prints_times;
} Slice;

static gint n_threads, n_arrivals; /* the second is atomic */

static gpointer read_slice(gpointer data) {
  Slice *slice = data;
  for (int pass = 1; pass <= N_PASSES; pass++) {
    gint64 start_ns = now_ns();
    guint32 total = 0;
    for (gsize i = 0; i < slice->n_values; i++) total += slice->values[i];
    slice->total = total;
    g_atomic_int_inc(&n_arrivals);
    while (g_atomic_int_get(&n_arrivals) < pass * n_threads) continue;
    if (slice->prints_times) printf("%" G_GINT64_FORMAT "\n", now_ns() - start_ns);
  }
  return NULL;
}

int main(int argc, char **argv) {
  guint64 n_values = 0;
  if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXUINT32, &n_values, NULL)) {
    g_printerr("Usage: read-column N\n");
    return 2;
  }
  guint32 *values = g_aligned_alloc(n_values, sizeof *values, HUGE_PAGE_BYTES);
  madvise(values, n_values * sizeof *values, MADV_HUGEPAGE);
  for (gsize i = 0; i < n_values; i++) values[i] = (guint32)i;

  n_threads = (gint)g_get_num_processors();
  g_autofree Slice *slices = g_new(Slice, n_threads);
  g_autofree GThread **threads = g_new(GThread *, n_threads);
  gsize share = n_values / n_threads / 16 * 16; /* whole cache lines */
  for (int i = 0; i < n_threads; i++) {
    slices[i] = (Slice){values + i * share, share, 0, i == 0};
    threads[i] = g_thread_new("reader", read_slice, &slices[i]);
  }
  for (int i = 0; i < n_threads; i++) g_thread_join(threads[i]);
  g_aligned_free(values);
  return 0;
}
