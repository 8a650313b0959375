/* HBase's rules for the names of namespaces, tables and families. */
#include "storage/cells/ps-cell-table.h"

enum { MAX_NAME_BYTES = 255, MAX_FAMILY_BYTES = 127 };

static gboolean is_made_of(PsBlob name, const char *signs) {
  const char *text = (const char *)name.bytes;
  if (name.length == 0 || name.length > MAX_NAME_BYTES ||
      !g_utf8_validate_len(text, name.length, NULL))
    return FALSE;
  for (const char *at = text; at < text + name.length; at = g_utf8_next_char(at)) {
    gunichar letter = g_utf8_get_char(at);
    /* Many scripts write their vowels as marks. */
    if (!g_unichar_isalnum(letter) && !g_unichar_ismark(letter) && strchr(signs, *at) == NULL)
      return FALSE;
  }
  return !ps_blob_equal(name, ps_blob_of_text("zookeeper"));
}

static gboolean refuse(const char *what, PsBlob name, const char *rule, GError **error) {
  g_autofree char *shown = ps_blob_printable(name);
  return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "Illegal %s name \"%s\"; use %s", what,
                      shown, rule);
}

gboolean ps_namespace_name_check(PsBlob name, GError **error) {
  return is_made_of(name, "_") ||
         refuse("namespace", name, "1 to 255 bytes of letters, digits and _, and not \"zookeeper\"",
                error);
}

char *ps_cell_table_name(PsBlob space, PsBlob table, GError **error) {
  if (space.length > 0 && !ps_namespace_name_check(space, error)) return NULL;
  if (!is_made_of(table, "_-.") || table.bytes[0] == '-' || table.bytes[0] == '.') {
    refuse("table", table,
           "1 to 255 bytes of letters, digits, _, - and ., beginning with neither - nor ., and "
           "not \"zookeeper\"",
           error);
    return NULL;
  }
  if (space.length == 0 || ps_blob_equal(space, ps_blob_of_text(PS_DEFAULT_NAMESPACE)))
    return g_strndup((const char *)table.bytes, table.length);
  return g_strdup_printf("%.*s:%.*s", PS_BLOB_FORMAT(space), PS_BLOB_FORMAT(table));
}

char *ps_cell_table_name_parse(PsBlob name, GError **error) {
  const guint8 *colon = name.length > 0 ? memchr(name.bytes, ':', name.length) : NULL;
  if (colon == NULL) return ps_cell_table_name((PsBlob){0}, name, error);
  PsBlob space = {name.bytes, (gsize)(colon - name.bytes)};
  return ps_namespace_name_check(space, error)
             ? ps_cell_table_name(space, (PsBlob){colon + 1, name.length - space.length - 1}, error)
             : NULL;
}

void ps_cell_table_name_split(const char *name, PsBlob *space, PsBlob *table) {
  const char *colon = strchr(name, ':');
  *space = colon != NULL ? (PsBlob){(const guint8 *)name, (gsize)(colon - name)}
                         : ps_blob_of_text(PS_DEFAULT_NAMESPACE);
  *table = ps_blob_of_text(colon != NULL ? colon + 1 : name);
}

int ps_cell_table_name_compare(const char *a, const char *b) {
  gboolean a_has_space = strchr(a, ':') != NULL, b_has_space = strchr(b, ':') != NULL;
  if (a_has_space == b_has_space) return strcmp(a, b);
  /* No name spells out the default namespace, so the order is settled within this much. */
  return a_has_space ? strcmp(a, PS_DEFAULT_NAMESPACE ":") : strcmp(PS_DEFAULT_NAMESPACE ":", b);
}

gboolean ps_cell_family_name_check(PsBlob name, GError **error) {
  gboolean is_legal = name.length > 0 && name.length <= MAX_FAMILY_BYTES && name.bytes[0] != '.' &&
                      !ps_blob_equal(name, ps_blob_of_text("recovered.edits"));
  for (gsize i = 0; is_legal && i < name.length; i++)
    is_legal = !g_ascii_iscntrl(name.bytes[i]) && strchr(":/\\", name.bytes[i]) == NULL;
  return is_legal || refuse("column family", name,
                            "1 to 127 bytes without control characters, :, / or \\, not beginning "
                            "with ., and not \"recovered.edits\"",
                            error);
}
