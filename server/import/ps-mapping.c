#include "server/import/ps-mapping.h"

#include "storage/value/ps-suggest.h"
#include "storage/value/ps-words.h"

#define DEFAULT_ROW_KEY "row_key"

void ps_spell_bytes(PsBlob bytes, GString *out) {
  gboolean is_utf8 = g_utf8_validate_len((const char *)bytes.bytes, bytes.length, NULL);
  for (gsize i = 0; i < bytes.length; i++) {
    guint8 byte = bytes.bytes[i];
    if (byte < 0x80 ? g_ascii_isprint(byte) && byte != '\\' : is_utf8)
      g_string_append_c(out, (char)byte);
    else
      g_string_append_printf(out, "\\x%02X", byte);
  }
}

void ps_unspell_bytes(const char *text, GString *out) {
  for (g_string_truncate(out, 0); *text != '\0'; text++) {
    gboolean is_escape =
        g_str_has_prefix(text, "\\x") && g_ascii_isxdigit(text[2]) && g_ascii_isxdigit(text[3]);
    int byte =
        is_escape ? g_ascii_xdigit_value(text[2]) * 16 + g_ascii_xdigit_value(text[3]) : *text;
    g_string_append_c(out, (char)byte);
    if (is_escape) text += 3;
  }
}

void ps_spell_column(const PsCell *cell, GString *out) {
  ps_spell_bytes(cell->family, g_string_truncate(out, 0));
  ps_spell_bytes(cell->qualifier, g_string_append_c(out, ':'));
}

/* Returns: (transfer full): the one spelling of the column or family that was @typed. */
static char *respell(const char *typed) {
  g_auto(GStrv) parts = g_strsplit(typed, ":", 2);
  g_autoptr(GString) bytes = g_string_new(NULL);
  GString *spelled = g_string_new(NULL);
  for (guint i = 0; parts[i] != NULL; i++) {
    ps_unspell_bytes(parts[i], bytes);
    ps_spell_bytes(ps_blob_of_string(bytes), i > 0 ? g_string_append_c(spelled, ':') : spelled);
  }
  return g_string_free(spelled, FALSE);
}

/* Returns: (transfer full): what precedes the last "=", or all. @tail is what follows, or NULL. */
static char *split(const char *value, const char **tail) {
  const char *equals = strrchr(value, '=');
  *tail = equals != NULL ? equals + 1 : NULL;
  return equals != NULL ? g_strndup(value, (gsize)(equals - value)) : g_strdup(value);
}

static void mapped_free(gpointer data) {
  PsMapped *mapped = data;
  g_free(mapped->source);
  g_free(mapped->name);
  g_free(mapped);
}

static PsMapped *add_entry(PsMapping *mapping, const char *option, const char *encoding,
                           GError **error) {
  PsMapped *mapped = g_new0(PsMapped, 1);
  g_ptr_array_add(mapping->entries, mapped);
  mapped->encoding = ps_encoding_find(encoding != NULL ? encoding : "text");
  if (mapped->encoding != NULL) return mapped;
  ps_set_error(error, PS_ERROR_USAGE,
               "--%s: \"%s\" is not an encoding; use " PS_ENCODING_NAMES
               ". For numbers or dates that are stored as text, use text and add --type NAME=TYPE",
               option, encoding);
  return NULL;
}

static gboolean add_row_key(PsMapping *mapping, const char *value, GError **error) {
  const char *encoding;
  g_autofree char *name = split(value, &encoding);
  PsMapped *mapped = add_entry(mapping, "row-key", encoding, error);
  if (mapped == NULL) return FALSE;
  mapped->name = ps_name_normalize(*name != '\0' ? name : DEFAULT_ROW_KEY);
  mapping->row_key = mapped;
  return TRUE;
}

static gboolean add_column(PsMapping *mapping, const char *value, GError **error) {
  const char *encoding;
  g_autofree char *typed = split(value, &encoding);
  PsMapped *mapped = add_entry(mapping, "column", encoding, error);
  if (mapped == NULL) return FALSE;
  mapped->source = respell(typed);
  const char *colon = strchr(mapped->source, ':');
  if (*mapped->source == '\0' || colon == mapped->source)
    return ps_fail(error, PS_ERROR_USAGE,
                   "--column takes FAMILY:QUALIFIER or a whole FAMILY, and then =ENCODING unless "
                   "that is text; not \"%s\"",
                   value);
  if (colon != NULL)
    mapped->name = ps_name_normalize(colon[1] != '\0' ? colon + 1 : mapped->source);
  mapping->n_families += colon == NULL;
  return g_hash_table_insert(mapping->by_source, mapped->source, mapped) ||
         ps_fail(error, PS_ERROR_USAGE, "--column names %s twice; keep one", mapped->source);
}

static gboolean rename_column(PsMapping *mapping, const char *value, GError **error) {
  const char *name;
  g_autofree char *typed = split(value, &name);
  g_autofree char *source = respell(typed);
  PsMapped *mapped = g_hash_table_lookup(mapping->by_source, source);
  if (mapped == NULL || mapped->name == NULL || name == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "--rename takes FAMILY:QUALIFIER=NAME, for a column that --column names; not "
                   "\"%s\"",
                   value);
  g_free(mapped->name);
  mapped->name = ps_name_normalize(name);
  return TRUE;
}

static gboolean index_names(PsMapping *mapping, GError **error) {
  for (guint i = 0; i < mapping->entries->len; i++) {
    PsMapped *mapped = mapping->entries->pdata[i];
    if (mapped->name == NULL) continue;
    if (*mapped->name == '\0' || !g_hash_table_insert(mapping->by_name, mapped->name, mapped))
      return ps_fail(
          error, PS_ERROR_USAGE,
          "the name \"%s\" is empty or taken; give %s another with --rename or --row-key",
          mapped->name, mapped->source != NULL ? mapped->source : "the row key");
  }
  return TRUE;
}

PsMapping *ps_mapping_new(char *const *columns, char *const *renames, const char *row_key,
                          GError **error) {
  g_autoptr(PsMapping) mapping = g_new(PsMapping, 1);
  *mapping = (PsMapping){.entries = g_ptr_array_new_with_free_func(mapped_free),
                         .by_source = g_hash_table_new(g_str_hash, g_str_equal),
                         .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
  if (row_key == NULL) row_key = DEFAULT_ROW_KEY;
  if (*row_key != '\0' && !add_row_key(mapping, row_key, error)) return NULL;
  for (; *columns != NULL; columns++)
    if (!add_column(mapping, *columns, error)) return NULL;
  for (; renames != NULL && *renames != NULL; renames++)
    if (!rename_column(mapping, *renames, error)) return NULL;
  return index_names(mapping, error) ? g_steal_pointer(&mapping) : NULL;
}

void ps_mapping_free(PsMapping *mapping) {
  g_hash_table_unref(mapping->by_source);
  g_hash_table_unref(mapping->by_name);
  g_ptr_array_unref(mapping->entries);
  g_free(mapping);
}

const PsMapped *ps_mapping_find(const PsMapping *mapping, const char *column, const char **name) {
  const PsMapped *mapped = g_hash_table_lookup(mapping->by_source, column);
  if (mapped != NULL) *name = mapped->name;
  if (mapped != NULL || mapping->n_families == 0) return mapped;
  gsize n_family_bytes = strcspn(column, ":");
  g_autofree char *family = g_strndup(column, n_family_bytes);
  const char *qualifier = column + n_family_bytes + 1;
  /* The family stays in the name wherever two columns could otherwise share one. */
  gboolean is_clear = mapping->n_families == 1 && *qualifier != '\0' &&
                      !g_hash_table_contains(mapping->by_name, qualifier);
  *name = is_clear ? qualifier : column;
  return g_hash_table_lookup(mapping->by_source, family);
}

void ps_mapping_complete_options(const PsMapping *mapping, PsLoadOptions *options) {
  gboolean has_schema = ps_option_text(options, PS_OPTION_SCHEMA) != NULL;
  for (guint i = 0; i < mapping->entries->len && !has_schema; i++) {
    const PsMapped *mapped = mapping->entries->pdata[i];
    if (mapped->name == NULL ||
        ps_option_for_column(options, PS_OPTION_TYPE, mapped->name) != NULL ||
        ps_option_for_column(options, PS_OPTION_PAIRS, mapped->name) != NULL)
      continue;
    g_autofree char *type = g_strconcat(mapped->name, "=", mapped->encoding->type, NULL);
    ps_load_options_add(options, PS_OPTION_TYPE, type);
  }
  if (mapping->row_key != NULL && options->values[PS_OPTION_KEY] == NULL && !has_schema)
    ps_load_options_add(options, PS_OPTION_KEY, mapping->row_key->name);
}

static gboolean check_name(const PsMapping *mapping, const PsLoadOptions *options, PsOption option,
                           const char *name, GError **error) {
  if (ps_option_for_column(options, PS_OPTION_SET, name) != NULL) return TRUE;
  g_autofree const char **names = g_new0(const char *, mapping->entries->len + 1);
  for (guint i = 0; i < mapping->entries->len; i++) {
    names[i] = ((const PsMapped *)mapping->entries->pdata[i])->name;
    if (ps_names_differ_only_by_case(names[i], name)) return TRUE;
  }
  g_autofree char *advice = ps_suggest(name, names, "columns");
  return ps_fail(error, PS_ERROR_USAGE, "--%s: no --column is called \"%s\" once imported; %s",
                 ps_option_name(option), name, advice);
}

gboolean ps_mapping_check_options(const PsMapping *mapping, const PsLoadOptions *options,
                                  GError **error) {
  static const PsOption with_settings[] = {PS_OPTION_TYPE, PS_OPTION_ROLE, PS_OPTION_MULTI};
  static const PsOption with_names[] = {PS_OPTION_KEY, PS_OPTION_PARTITION_BY,
                                        PS_OPTION_CLUSTER_BY};
  gboolean is_open_ended = mapping->n_families > 0 || options->n_given[PS_OPTION_PAIRS] > 0 ||
                           options->n_given[PS_OPTION_SCHEMA] > 0;
  for (gsize i = 0; i < G_N_ELEMENTS(with_settings) && !is_open_ended; i++)
    for (const char *const *value = ps_option_values(options, with_settings[i]); *value != NULL;
         value++) {
      const char *setting;
      g_autofree char *name = ps_option_split(with_settings[i], *value, &setting);
      if (!check_name(mapping, options, with_settings[i], name, error)) return FALSE;
    }
  for (gsize i = 0; i < G_N_ELEMENTS(with_names) && !is_open_ended; i++) {
    const char *whole = ps_option_text(options, with_names[i]);
    if (whole == NULL || g_hash_table_contains(mapping->by_name, whole)) continue;
    g_auto(GStrv) names = ps_option_names(options, with_names[i]);
    for (guint k = 0; names[k] != NULL; k++)
      if (!check_name(mapping, options, with_names[i], names[k], error)) return FALSE;
  }
  return TRUE;
}

char *ps_mapping_describe(const PsMapping *mapping) {
  GString *text = g_string_new(NULL);
  for (guint i = 0; i < mapping->entries->len; i++) {
    const PsMapped *mapped = mapping->entries->pdata[i];
    g_string_append_printf(text, "%s\t%s\t%s\n", ps_or_empty(mapped->source),
                           ps_or_empty(mapped->name), mapped->encoding->name);
  }
  return g_string_free(text, FALSE);
}
