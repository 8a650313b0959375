/* A group's values in a row key. They are listed in one spelling, and a get takes any. */
#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-literal.h"
#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-view-private.h"
#include "server/json/ps-json-tree.h"

/* Only control characters are listed as \uXXXX. The escape may be cut short. */
static gboolean is_needless_escape(const char *letter) {
  char digits[] = "0000";
  if (*letter != 'u' || strnlen(letter + 1, sizeof digits - 1) < sizeof digits - 1) return FALSE;
  memcpy(digits, letter + 1, sizeof digits - 1);
  guint64 code = g_ascii_strtoull(digits, NULL, 16);
  return code > G_MAXINT8 || !g_ascii_iscntrl(code);
}

static gboolean is_listed_spelling(const char *at) {
  for (gboolean is_quoted = FALSE; *at != '\0'; at++) {
    if (*at == '"') is_quoted = !is_quoted;
    if (!is_quoted && (g_ascii_isspace(*at) || *at == '\'')) return FALSE;
    if (*at == '\\' && at[1] != '\0' && is_needless_escape(++at)) return FALSE;
  }
  return TRUE;
}

gboolean ps_view_group_check_prefix(const char *values, GError **error) {
  return is_listed_spelling(values) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a scan matches keys byte for byte; write a group's values in double quotes, "
                 "without spaces between them or \\u escapes, as in [\"red\",2]");
}

/* Reads @text as the @group has it. A period, or what no one value equals, is left as text.
 * @value borrows from @texts. */
static gboolean read_value(const PsSchema *schema, const char *group, const char *text,
                           GPtrArray *texts, PsValue *value, GError **error) {
  char *normal = ps_text_normalize(text);
  g_ptr_array_add(texts, normal);
  *value = (PsValue){.type.kind = PS_TEXT, .text = normal};
  g_autofree char *name = ps_syntax_unquote(group);
  const PsColumn *column = ps_schema_find(schema, name, NULL);
  if (column == NULL || column->type.kind == PS_TEXT) return TRUE;
  PsLiteral literal;
  if (!ps_literal_parse(normal, column, schema->zone, &literal, error)) return FALSE;
  if (literal.first == literal.last && literal.first == (gint64)literal.first)
    *value = ps_value_from_ordinal(column->type, (gint64)literal.first, schema->zone);
  return TRUE;
}

static gboolean is_list_of(const PsJsonNode *list, guint n_values) {
  if (list == NULL || list->kind != PS_JSON_ARRAY || list->children->len != n_values) return FALSE;
  for (guint i = 0; i < n_values; i++)
    if (((PsJsonNode *)list->children->pdata[i])->children != NULL) return FALSE;
  return TRUE;
}

static gboolean respell(const PsSchema *schema, const GPtrArray *groups, const char *json,
                        GString *out, GError **error) {
  g_autoptr(PsJsonNode) list = ps_json_parse(json, strlen(json), NULL);
  if (!is_list_of(list, groups->len))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a group's key ends in a JSON array with a value for each name after \"by\", as "
                   "in {} by (color, size)[\"red\",2]; for several groups, scan with a prefix");
  g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
  g_autofree PsValue *values = g_new(PsValue, groups->len);
  for (guint i = 0; i < groups->len; i++) {
    const char *text = ((PsJsonNode *)list->children->pdata[i])->text;
    values[i] = (PsValue){.type.kind = PS_NULL};
    if (text != NULL && !read_value(schema, groups->pdata[i], text, texts, &values[i], error))
      return FALSE;
  }
  ps_spell_list(values, groups->len, out);
  return TRUE;
}

PsViewPage *ps_view_group_get(const PsSchema *schema, const GPtrArray *groups, PsViewPage *all,
                              const char *key, gsize n_selector_bytes, GError **error) {
  if (ps_view_page_find(all, key) != NULL) return ps_view_page_ref(all);
  g_autoptr(GString) listed = g_string_new_len(key, (gssize)n_selector_bytes);
  if (!respell(schema, groups, key + n_selector_bytes, listed, error)) return NULL;
  const PsViewRow *found = ps_view_page_find(all, listed->str);
  PsViewPage *page = ps_view_page_new();
  if (found != NULL)
    ps_view_page_copy_row(page, key, all, found, ps_view_page_copy_qualifiers(page, all));
  return page;
}
