/* Memory for the many small parts of one statement, which are all freed together.
 * Threads: one at a time. */
#pragma once
#include <glib.h>

typedef struct PsPool PsPool;

PsPool *ps_pool_new(void);
void ps_pool_free(PsPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPool, ps_pool_free)

/* Zeroed, and aligned for any number. */
gpointer ps_pool_take(PsPool *pool, gsize n_bytes);
#define ps_pool_new0(pool, Type, n) ((Type *)ps_pool_take(pool, sizeof(Type) * (gsize)(n)))

gpointer ps_pool_copy(PsPool *pool, gconstpointer bytes, gsize n_bytes);
/* Returns: @n_bytes of @text, and a NUL. */
char *ps_pool_copy_text(PsPool *pool, const char *text, gsize n_bytes);

/* Has @free_value called on @value (nullable) with the pool, the latest first. Returns: @value. */
gpointer ps_pool_adopt(PsPool *pool, gpointer value, GDestroyNotify free_value);
