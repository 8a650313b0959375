/* The options of a load, and those of them that a table remembers.
 * Threads: set up by one thread, then read-only. */
#pragma once
#include "storage/schema/ps-schema.h"

typedef enum {
  PS_OPTION_SCHEMA,
  PS_OPTION_TYPE,
  PS_OPTION_ROLE,
  PS_OPTION_KEY,
  PS_OPTION_ON_DUPLICATE,
  PS_OPTION_PARTITION_BY,
  PS_OPTION_TIMEZONE,
  PS_OPTION_CLUSTER_BY,
  PS_OPTION_MULTI,
  PS_OPTION_PAIRS,
  PS_OPTION_SET,
  PS_OPTION_PARTITION,
  PS_OPTION_EXPECT,
  PS_OPTION_LOAD_ID,
  PS_OPTION_MAX_REJECTS,
  PS_OPTION_REJECTS,
  PS_OPTION_ENCODING,
  PS_OPTION_DELIMITER,
  PS_OPTION_QUOTING,
  PS_OPTION_COLUMNS,
  PS_OPTION_SKIP_LINES,
  PS_OPTION_NULL,
  PS_OPTION_DATE_FORMAT,
  PS_OPTION_DECIMAL_MARK,
  PS_OPTION_SHARDS,
  PS_OPTION_THREADS,
  PS_OPTION_TEMP_DIR,
  PS_N_OPTIONS,
} PsOption;

/* All zeros is a load without options. */
typedef struct {
  GStrv values[PS_N_OPTIONS]; /* in the order given; NULL if there are none */
  gboolean append, force, dry_run;
  gboolean keeps_nulls; /* as cells, since an update must tell them from what is left unsaid */
  gboolean keeps_groups_whole; /* see server/load/ps-jsonl.h */
  /* Set by ps_load_options_check(): how many of each option's values come first, and were typed
   * rather than recalled. */
  guint n_given[PS_N_OPTIONS];
} PsLoadOptions;

void ps_load_options_clear(PsLoadOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsLoadOptions, ps_load_options_clear)

/* Returns: (transfer full): the entries that fill @options, ended by G_OPTION_ENTRY_NULL. */
GOptionEntry *ps_load_options_entries(PsLoadOptions *options);

/* Appends to @entries only the GOptionEntry that say how files are read. */
void ps_load_options_append_reading_entries(PsLoadOptions *options, GArray *entries);

/* Checks the form of every value, which all that follows relies on. */
gboolean ps_load_options_check(PsLoadOptions *options, GError **error);

/* Adds a value of the right form to checked options, as if it had been typed. */
void ps_load_options_add(PsLoadOptions *options, PsOption option, const char *value);

/* Takes from the "name=value" strings in @remembered whatever @options leaves unsaid. */
void ps_load_options_recall(PsLoadOptions *options, const GPtrArray *remembered);

/* Appends the "name=value" strings that a table should remember. */
void ps_load_options_remember(const PsLoadOptions *options, GPtrArray *remembered);

/* Returns: (transfer full): the recalled options as they would be typed; may be empty. */
char *ps_load_options_describe_recalled(const PsLoadOptions *options);

/* Whether @entry is the "name=value" of an option that tables remember, in its right form. */
gboolean ps_load_options_check_entry(const char *entry, GError **error);

/* Without its dashes. */
const char *ps_option_name(PsOption option);

/* Returns: its values, NULL-terminated; never NULL. */
const char *const *ps_option_values(const PsLoadOptions *options, PsOption option);

/* Returns: its value, or NULL if that is absent or empty. */
const char *ps_option_text(const PsLoadOptions *options, PsOption option);

guint64 ps_option_number(const PsLoadOptions *options, PsOption option, guint64 fallback);

/* --threads, or its default. */
guint ps_option_threads(const PsLoadOptions *options);

/* Returns: (transfer full): the names in its COL,... values. */
GStrv ps_option_names(const PsLoadOptions *options, PsOption option);

/* Returns: (transfer full): the COL of one of @option's COL=SETTING values, or NULL if @value names
 * no column. @setting is "" if there is none. */
char *ps_option_split(PsOption option, const char *value, const char **setting);

/* Returns: the SETTING that @option has for @column, or NULL. Where no name matches exactly, case
 * is ignored. A NULL @column finds the value that names none. */
const char *ps_option_for_column(const PsLoadOptions *options, PsOption option, const char *column);

/* Returns: the FORMAT that --date-format has for @column or for all, or NULL. */
const char *ps_date_format_of(const PsLoadOptions *options, const char *column);

/* Returns: the character that --decimal-mark names, or 0. */
char ps_option_decimal_mark(const PsLoadOptions *options);

/* Returns: the character that --delimiter names, or 0. */
char ps_option_delimiter(const PsLoadOptions *options);

/* Whether --quoting is off. */
gboolean ps_option_ignores_quotes(const PsLoadOptions *options);

/* Returns: (transfer full): valid UTF-8 @text as a column's name: normalised, and on one line. */
char *ps_name_normalize(const char *text);

gboolean ps_names_differ_only_by_case(const char *a, const char *b);
