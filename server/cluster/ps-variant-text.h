/* Values that are kept in etcd as GVariant text, which people can read and may edit. Threads: any.
 */
#pragma once
#include <glib.h>

/* Returns: (transfer full): NULL unless @text spells a value of @type. */
GVariant *ps_variant_from_text(const char *type, GBytes *text);
