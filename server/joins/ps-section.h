/* Reads the lines of a configuration file's section. A key that is absent leaves its result alone.
 * Every failure is PS_ERROR_USAGE. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

/* Headed [KIND NAME]. Its lines are in order, and without comments. */
typedef struct {
  char *kind; /* "parameter", "source" or "view" */
  char *name;
  GStrv keys, values;
} PsConfigSection;

void ps_section_free(PsConfigSection *section);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsConfigSection, ps_section_free)

/* Takes the quotes off each value that has no syntax of its own. In each line that takes no
 * parameters, refuses them and reads $$. Returns: (transfer full): such a copy, or NULL. */
PsConfigSection *ps_section_unescape(const PsConfigSection *section, GError **error);

/* Each key must be among @known, or start with one that ends in a space. */
gboolean ps_section_check_keys(const PsConfigSection *section, const char *const *known,
                               GError **error);

/* Returns: (transfer none): the value, or NULL. In a key, "-" stands for "_". */
const char *ps_section_get(const PsConfigSection *section, const char *key);

gboolean ps_section_count(const PsConfigSection *section, const char *key, gint64 min, gint64 max,
                          gint64 *count, GError **error);
gboolean ps_section_size(const PsConfigSection *section, const char *key, gsize *bytes,
                         GError **error);
gboolean ps_section_time(const PsConfigSection *section, const char *key, gint64 *us,
                         GError **error);
/* Sets @choice to a position in the NULL-terminated @words. */
gboolean ps_section_choice(const PsConfigSection *section, const char *key,
                           const char *const *words, int *choice, GError **error);
gboolean ps_section_flag(const PsConfigSection *section, const char *key, gboolean *flag,
                         GError **error);

/* Splits at each @separator, in any case, that is outside quotes and brackets.
 * Returns: (transfer full): the pieces, trimmed; none if @text is NULL. */
GStrv ps_split_outside_quotes(const char *text, const char *separator);

/* An item of a "columns" line: "WHAT" or "WHAT as NAME". */
typedef struct {
  char *what;           /* without its quotes */
  char *name;           /* NULL if not given */
  gboolean is_constant; /* it was in single quotes */
} PsColumnItem;

/* Returns: (transfer full): PsColumnItem, none if there is no such line; or NULL. */
GPtrArray *ps_section_columns(const PsConfigSection *section, GError **error);
