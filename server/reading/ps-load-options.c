#include "server/reading/ps-load-options.h"

#include "server/reading/ps-cell.h"
#include "storage/shard/ps-access.h"
#include "storage/value/ps-words.h"

enum { REPEATS = 1, REMEMBERED = 2, IS_PATH = 4, NAMES_COLUMN = 8 };
enum { MAX_DEFAULT_THREADS = 16, MAX_THREADS = 256 };
enum { MAX_SKIPPED_LINES = 10000, MAX_LOAD_ID_BYTES = 256 };

static const struct {
  const char *name, *argument;
  guint flags;
  const char *help;
} table[PS_N_OPTIONS] = {
    [PS_OPTION_SCHEMA] = {"schema", "FILE", IS_PATH, "Declare the table, as --dry-run prints it"},
    [PS_OPTION_TYPE] = {"type", "COL=TYPE", REPEATS | NAMES_COLUMN,
                        "text, integer, decimal, decimal(N), double, boolean, date or timestamp"},
    [PS_OPTION_ROLE] = {"role", "COL=ROLE", REPEATS | NAMES_COLUMN, "attribute or measure"},
    [PS_OPTION_KEY] = {"key", "COL,...", REPEATS, "What identifies a record in its partition"},
    [PS_OPTION_ON_DUPLICATE] = {"on-duplicate", "RULE", REMEMBERED,
                                "For a repeated key: error (the default), first or last"},
    [PS_OPTION_PARTITION_BY] = {"partition-by", "COL", 0,
                                "What a load replaces; a timestamp partitions by day"},
    [PS_OPTION_TIMEZONE] = {"timezone", "ZONE", 0, "The table's time zone (default UTC)"},
    [PS_OPTION_CLUSTER_BY] = {"cluster-by", "COL,...", REPEATS,
                              "Store together the records that share these values"},
    [PS_OPTION_MULTI] = {"multi", "COL[=SEP]", REPEATS | REMEMBERED | NAMES_COLUMN,
                         "A cell holds several values, parted by SEP (default |)"},
    [PS_OPTION_PAIRS] = {"pairs", "COL", REPEATS | REMEMBERED | NAMES_COLUMN,
                         "A cell holds attributes, as ram:8GB;color:red or a JSON object"},
    [PS_OPTION_SET] = {"set", "COL=VALUE", REPEATS | NAMES_COLUMN, "Give every record this value"},
    [PS_OPTION_PARTITION] = {"partition", "V|FROM..TO", REPEATS,
                             "Replace exactly these partitions, and reject other rows"},
    [PS_OPTION_EXPECT] = {"expect", "METRIC=VALUE", REPEATS,
                          "Publish only if the loaded records give this"},
    [PS_OPTION_LOAD_ID] = {"load-id", "ID", 0, "Do nothing if a load with this id is in effect"},
    [PS_OPTION_MAX_REJECTS] = {"max-rejects", "N", 0, "Set up to N bad rows aside (default 0)"},
    [PS_OPTION_REJECTS] = {"rejects", "FILE", IS_PATH,
                           "Where they go (default TABLE-rejects-TIME.jsonl)"},
    [PS_OPTION_ENCODING] = {"encoding", "NAME", REMEMBERED, "The character set (default UTF-8)"},
    [PS_OPTION_DELIMITER] = {"delimiter", "CHAR", REMEMBERED, "What parts fields: , ; tab..."},
    [PS_OPTION_QUOTING] = {"quoting", "on|off", REMEMBERED, "With off, a quote is plain text"},
    [PS_OPTION_COLUMNS] = {"columns", "COL,...", REPEATS | REMEMBERED,
                           "The names, for files without a header"},
    [PS_OPTION_SKIP_LINES] = {"skip-lines", "N", REMEMBERED, "The lines above each file's header"},
    [PS_OPTION_NULL] = {"null", "TEXT", REPEATS | REMEMBERED, "Another spelling of no value"},
    [PS_OPTION_DATE_FORMAT] = {"date-format", "[COL=]FORMAT", REPEATS | REMEMBERED | NAMES_COLUMN,
                               "dmy, mdy, serial, or a pattern such as %d/%m/%Y"},
    [PS_OPTION_DECIMAL_MARK] = {"decimal-mark", "MARK", REMEMBERED, "point or comma"},
    [PS_OPTION_SHARDS] = {"shards", "N", 0, "The shards of a new data directory (default 2)"},
    [PS_OPTION_THREADS] = {"threads", "N", 0, "Threads to use (default: one a core, up to 16)"},
    [PS_OPTION_TEMP_DIR] = {"temp-dir", "DIR", IS_PATH, "Where temporary files go"},
};

void ps_load_options_clear(PsLoadOptions *options) {
  for (guint i = 0; i < PS_N_OPTIONS; i++) g_strfreev(options->values[i]);
}

static GOptionEntry entry_for(PsLoadOptions *options, PsOption option) {
  return (GOptionEntry){.long_name = table[option].name,
                        .arg = table[option].flags & IS_PATH ? G_OPTION_ARG_FILENAME_ARRAY
                                                             : G_OPTION_ARG_STRING_ARRAY,
                        .arg_data = &options->values[option],
                        .description = table[option].help,
                        .arg_description = table[option].argument};
}

GOptionEntry *ps_load_options_entries(PsLoadOptions *options) {
  const GOptionEntry switches[] = {
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &options->dry_run,
       "Print the schema and what would change; change nothing", NULL},
      {"append", 0, 0, G_OPTION_ARG_NONE, &options->append,
       "Add records, replacing only those with the same key", NULL},
      {"force", 0, 0, G_OPTION_ARG_NONE, &options->force,
       "Allow an empty load, or one that shrinks a partition by over half", NULL},
  };
  GOptionEntry *entries = g_new0(GOptionEntry, G_N_ELEMENTS(switches) + PS_N_OPTIONS + 1);
  memcpy(entries, switches, sizeof switches);
  for (PsOption option = 0; option < PS_N_OPTIONS; option++)
    entries[G_N_ELEMENTS(switches) + option] = entry_for(options, option);
  return entries;
}

void ps_load_options_append_reading_entries(PsLoadOptions *options, GArray *entries) {
  static const PsOption reading[] = {
      PS_OPTION_MULTI,        PS_OPTION_PAIRS,      PS_OPTION_SET,       PS_OPTION_MAX_REJECTS,
      PS_OPTION_REJECTS,      PS_OPTION_ENCODING,   PS_OPTION_DELIMITER, PS_OPTION_QUOTING,
      PS_OPTION_COLUMNS,      PS_OPTION_SKIP_LINES, PS_OPTION_NULL,      PS_OPTION_DATE_FORMAT,
      PS_OPTION_DECIMAL_MARK, PS_OPTION_THREADS,    PS_OPTION_TEMP_DIR};
  for (gsize i = 0; i < G_N_ELEMENTS(reading); i++) {
    GOptionEntry entry = entry_for(options, reading[i]);
    g_array_append_val(entries, entry);
  }
}

char *ps_name_normalize(const char *text) {
  g_autofree char *normal = ps_text_normalize(text);
  g_autoptr(GString) name = g_string_new(NULL);
  for (const char *at = normal; *at != '\0'; at++) {
    if (!g_ascii_iscntrl(*at))
      g_string_append_c(name, *at);
    else if (!g_str_has_suffix(name->str, " "))
      g_string_append_c(name, ' ');
  }
  return g_strdup(g_strstrip(name->str));
}

gboolean ps_names_differ_only_by_case(const char *a, const char *b) {
  if (g_str_is_ascii(a) && g_str_is_ascii(b)) return g_ascii_strcasecmp(a, b) == 0;
  g_autofree char *folded_a = g_utf8_casefold(a, -1);
  g_autofree char *folded_b = g_utf8_casefold(b, -1);
  return g_str_equal(folded_a, folded_b);
}

const char *ps_option_name(PsOption option) {
  return table[option].name;
}

const char *const *ps_option_values(const PsLoadOptions *options, PsOption option) {
  static const char *const none[] = {NULL};
  return options->values[option] != NULL ? (const char *const *)options->values[option] : none;
}

const char *ps_option_text(const PsLoadOptions *options, PsOption option) {
  const char *value = ps_option_values(options, option)[0];
  return value != NULL && *value != '\0' ? value : NULL;
}

guint64 ps_option_number(const PsLoadOptions *options, PsOption option, guint64 fallback) {
  const char *text = ps_option_text(options, option);
  return text != NULL ? g_ascii_strtoull(text, NULL, 10) : fallback;
}

guint ps_option_threads(const PsLoadOptions *options) {
  return ps_option_number(options, PS_OPTION_THREADS,
                          MIN(g_get_num_processors(), MAX_DEFAULT_THREADS));
}

GStrv ps_option_names(const PsLoadOptions *options, PsOption option) {
  g_autofree char *joined = g_strjoinv(",", (GStrv)ps_option_values(options, option));
  GStrv names = g_strsplit(joined, ",", -1);
  for (guint i = 0; names[i] != NULL; i++) {
    g_autofree char *typed = names[i];
    names[i] = ps_name_normalize(typed);
  }
  return names;
}

char *ps_option_split(PsOption option, const char *value, const char **setting) {
  gboolean has_plain_setting = option == PS_OPTION_TYPE || option == PS_OPTION_ROLE;
  const char *equals = has_plain_setting ? strrchr(value, '=') : strchr(value, '=');
  if (option == PS_OPTION_PAIRS) equals = NULL;
  *setting = value;
  if (option == PS_OPTION_DATE_FORMAT && equals == NULL) return NULL;
  *setting = equals != NULL ? equals + 1 : "";
  g_autofree char *typed =
      g_strndup(value, equals != NULL ? (gsize)(equals - value) : strlen(value));
  return ps_name_normalize(typed);
}

const char *ps_option_for_column(const PsLoadOptions *options, PsOption option,
                                 const char *column) {
  const char *nearly = NULL, *setting;
  for (const char *const *value = ps_option_values(options, option); *value != NULL; value++) {
    g_autofree char *name = ps_option_split(option, *value, &setting);
    if (g_strcmp0(name, column) == 0) return setting;
    if (nearly == NULL && name != NULL && column != NULL &&
        ps_names_differ_only_by_case(name, column))
      nearly = setting;
  }
  return nearly;
}

static char parse_delimiter(const char *text) {
  static const struct {
    const char *names;
    char delimiter;
  } known[] = {{"tab \\t", '\t'}, {"comma", ','}, {"semicolon", ';'},
               {"pipe", '|'},     {"space", ' '}, {"\\001 \\x01", '\1'}};
  for (gsize i = 0; i < G_N_ELEMENTS(known); i++)
    if (ps_is_one_of(text, known[i].names)) return known[i].delimiter;
  return strlen(text) == 1 && strchr("\"\r\n", *text) == NULL ? *text : '\0';
}

const char *ps_date_format_of(const PsLoadOptions *options, const char *column) {
  const char *format = ps_option_for_column(options, PS_OPTION_DATE_FORMAT, column);
  return format != NULL ? format : ps_option_for_column(options, PS_OPTION_DATE_FORMAT, NULL);
}

char ps_option_decimal_mark(const PsLoadOptions *options) {
  const char *mark = ps_option_text(options, PS_OPTION_DECIMAL_MARK);
  return mark == NULL ? '\0' : ps_is_one_of(mark, "comma ,") ? ',' : '.';
}

char ps_option_delimiter(const PsLoadOptions *options) {
  const char *text = ps_option_text(options, PS_OPTION_DELIMITER);
  return text != NULL ? parse_delimiter(text) : '\0';
}

gboolean ps_option_ignores_quotes(const PsLoadOptions *options) {
  const char *text = ps_option_text(options, PS_OPTION_QUOTING);
  return text != NULL && ps_is_one_of(text, "off");
}

static gboolean is_between(const char *text, guint64 least, guint64 most) {
  return g_ascii_string_to_unsigned(text, 10, least, most, NULL, NULL);
}

static const char *unmet_date_form(const char *format) {
  if (*format == '\0' || ps_is_one_of(format, "dmy mdy serial")) return NULL;
  if (!g_regex_match_simple("%[YyFD]", format, 0, 0))
    return "dmy, mdy, serial, or a pattern with a year, such as '%d/%m/%Y %H:%M'";
  if (!g_regex_match_simple("^([^%]|%[aAbBdDeFhHIjmMpRSTyYz%])+$", format, 0, 0))
    return "a pattern of the fields %Y %y %m %b %B %d %e %j %a %A %H %I %M %S %p %z %F %D %T %R "
           "(fractions of a second need no pattern: use dmy or mdy)";
  return NULL;
}

/* Returns: what @option takes, if @value is not that. @setting is what follows its COL=. */
static const char *unmet_form(PsOption option, const char *value, const char *setting) {
  PsType type;
  switch (option) {
    case PS_OPTION_TYPE:
      return ps_type_parse(setting, &type) || ps_is_one_of(setting, "decimal")
                 ? NULL
                 : "COL= and one of text, integer, decimal, decimal(1) to decimal(9), double, "
                   "boolean, date and timestamp";
    case PS_OPTION_ROLE:
      return ps_is_one_of(setting, "attribute measure") ? NULL : "COL=attribute or COL=measure";
    case PS_OPTION_ON_DUPLICATE:
      return ps_is_one_of(value, "error first last") ? NULL : "error, first or last";
    case PS_OPTION_SET:
      return *setting != '\0' ? NULL : "COL=VALUE";
    case PS_OPTION_EXPECT:
      return strchr(value, '=') != NULL ? NULL : "METRIC=VALUE, such as 'sum(amount)=123.45'";
    case PS_OPTION_LOAD_ID:
      return *value != '\0' && strlen(value) <= MAX_LOAD_ID_BYTES ? NULL : "1 to 256 bytes";
    case PS_OPTION_MAX_REJECTS:
      return is_between(value, 0, G_MAXINT64) ? NULL : "a number of rows";
    case PS_OPTION_DELIMITER:
      return *value == '\0' || parse_delimiter(value) != '\0'
                 ? NULL
                 : "tab, or one ASCII character other than a quote or a line end";
    case PS_OPTION_QUOTING:
      return *value == '\0' || ps_is_one_of(value, "on off") ? NULL : "on or off";
    case PS_OPTION_SKIP_LINES:
      return *value == '\0' || is_between(value, 0, MAX_SKIPPED_LINES) ? NULL : "0 to 10000";
    case PS_OPTION_DATE_FORMAT:
      return unmet_date_form(setting);
    case PS_OPTION_DECIMAL_MARK:
      return *value == '\0' || ps_is_one_of(value, "point comma . ,") ? NULL : "point or comma";
    case PS_OPTION_SHARDS:
      return is_between(value, 1, PS_MAX_SHARDS) ? NULL : "1 to 256";
    case PS_OPTION_THREADS:
      return is_between(value, 1, MAX_THREADS) ? NULL : "1 to 256";
    default:
      return NULL;
  }
}

static gboolean check_option(const PsLoadOptions *options, PsOption option, GError **error) {
  const char *const *values = ps_option_values(options, option);
  g_autoptr(GHashTable) columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; values[i] != NULL; i++) {
    if (i > 0 && !(table[option].flags & REPEATS))
      return ps_fail(error, PS_ERROR_USAGE, "--%s is given twice; keep one", table[option].name);
    const char *setting = "";
    g_autofree char *column =
        table[option].flags & NAMES_COLUMN ? ps_option_split(option, values[i], &setting) : NULL;
    const char *form = column != NULL && *column == '\0' ? table[option].argument
                                                         : unmet_form(option, values[i], setting);
    if (form != NULL)
      return ps_fail(error, PS_ERROR_USAGE, "--%s takes %s, not \"%s\"", table[option].name, form,
                     values[i]);
    if (column != NULL && !g_hash_table_add(columns, g_strdup(column)))
      return ps_fail(error, PS_ERROR_USAGE, "--%s names \"%s\" twice; keep one", table[option].name,
                     column);
  }
  return TRUE;
}

gboolean ps_load_options_check(PsLoadOptions *options, GError **error) {
  for (PsOption option = 0; option < PS_N_OPTIONS; option++) {
    if (!check_option(options, option, error)) return FALSE;
    options->n_given[option] = g_strv_length((GStrv)ps_option_values(options, option));
  }
  return TRUE;
}

static void add_value(GStrv *values, const char *value) {
  guint length = *values != NULL ? g_strv_length(*values) : 0;
  *values = g_renew(char *, *values, length + 2);
  (*values)[length] = g_strdup(value);
  (*values)[length + 1] = NULL;
}

void ps_load_options_add(PsLoadOptions *options, PsOption option, const char *value) {
  add_value(&options->values[option], value);
  options->n_given[option]++;
}

gboolean ps_load_options_check_entry(const char *entry, GError **error) {
  for (PsOption option = 0; option < PS_N_OPTIONS; option++) {
    gsize length = strlen(table[option].name);
    if (!(table[option].flags & REMEMBERED) || !g_str_has_prefix(entry, table[option].name) ||
        entry[length] != '=')
      continue;
    g_auto(PsLoadOptions) alone = {0};
    add_value(&alone.values[option], entry + length + 1);
    return check_option(&alone, option, error);
  }
  return ps_fail(error, PS_ERROR_USAGE,
                 "\"%s\" is not an option that tables remember; write one as \"encoding=GBK\"",
                 entry);
}

static void recall_option(PsLoadOptions *options, PsOption option, const GPtrArray *remembered) {
  g_autofree char *prefix = g_strconcat(table[option].name, "=", NULL);
  gboolean was_given = options->values[option] != NULL;
  for (guint i = 0; i < remembered->len; i++) {
    if (!g_str_has_prefix(remembered->pdata[i], prefix)) continue;
    const char *value = (const char *)remembered->pdata[i] + strlen(prefix), *setting;
    gboolean is_overridden = was_given;
    if (table[option].flags & NAMES_COLUMN) {
      g_autofree char *column = ps_option_split(option, value, &setting);
      is_overridden = ps_option_for_column(options, option, column) != NULL;
    }
    if (!is_overridden) add_value(&options->values[option], value);
  }
}

void ps_load_options_recall(PsLoadOptions *options, const GPtrArray *remembered) {
  for (PsOption option = 0; option < PS_N_OPTIONS; option++)
    if (table[option].flags & REMEMBERED) recall_option(options, option, remembered);
}

void ps_load_options_remember(const PsLoadOptions *options, GPtrArray *remembered) {
  for (PsOption option = 0; option < PS_N_OPTIONS; option++) {
    if (!(table[option].flags & REMEMBERED)) continue;
    for (const char *const *value = ps_option_values(options, option); *value != NULL; value++)
      if (**value != '\0' || option == PS_OPTION_NULL)
        g_ptr_array_add(remembered, g_strconcat(table[option].name, "=", *value, NULL));
  }
}

char *ps_load_options_describe_recalled(const PsLoadOptions *options) {
  GString *typed = g_string_new(NULL);
  for (PsOption option = 0; option < PS_N_OPTIONS; option++) {
    const char *const *value = ps_option_values(options, option) + options->n_given[option];
    for (; *value != NULL; value++) {
      g_autofree char *quoted = g_shell_quote(*value);
      g_string_append_printf(typed, "%s--%s %s", typed->len > 0 ? " " : "", table[option].name,
                             quoted);
    }
  }
  return g_string_free(typed, FALSE);
}
