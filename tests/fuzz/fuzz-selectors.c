/* Selectors, metrics, groups and literals, and the row keys that spell them for HBase's clients. */
#include "compute/language/ps-selector.h"
#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-literal.h"
#include "compute/view/ps-spelling.h"
#include "server/hbase/ps-record-key.h"
#include "site.h"

/* Lines: a selector, a metric, a group, an order, and a version or time. */
static gboolean ask(PsBlob input) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->selector = fuzz_take_line(&input);
  GPtrArray *lists[] = {request->metrics, request->group_by, request->order_by};
  for (gsize i = 0; i < G_N_ELEMENTS(lists) && input.length > 0; i++)
    g_ptr_array_add(lists[i], fuzz_take_line(&input));
  if (input.length > 0) request->as_of = fuzz_take_line(&input);
  return site_ask(request);
}

static gboolean read_conditions(PsBlob input) {
  GError *error = NULL;
  g_autoptr(PsRequest) request = ps_request_new();
  return fuzz_outcome(ps_selector_parse_conditions(fuzz_text(input), request->conditions, &error),
                      &error);
}

static gboolean quote(PsBlob input) {
  g_autoptr(GString) quoted = g_string_new(NULL);
  ps_syntax_append_quoted(fuzz_text(input), quoted);
  const char *at = quoted->str;
  g_autofree char *text = ps_syntax_take_quoted(&at);
  g_assert_cmpstr(text, ==, fuzz_text(input));
  g_assert_cmpstr(at, ==, "");
  g_autofree char *unquoted = ps_syntax_unquote(text);
  g_assert_true(g_utf8_validate(unquoted, -1, NULL));
  return TRUE;
}

static gboolean read_literal(PsBlob input) {
  const GPtrArray *columns = site_schema(SITE_FLAT)->columns;
  gboolean is_accepted = FALSE;
  for (guint i = 0; i < columns->len; i++) {
    const PsColumn *column = columns->pdata[i];
    GError *error = NULL;
    PsLiteral literal;
    if (column->type.kind == PS_TEXT ||
        !fuzz_outcome(ps_literal_parse(fuzz_text(input), column, NULL, &literal, &error), &error))
      continue;
    g_assert_true(literal.first <= literal.last + 1);
    is_accepted = TRUE;
  }
  return is_accepted;
}

static gboolean read_view_key(PsBlob input) {
  GError *error = NULL;
  gsize n_bytes = 0;
  g_autoptr(PsRequest) request =
      ps_view_key_parse(site_schema(SITE_FLAT), fuzz_text(input), &n_bytes, &error);
  if (!fuzz_outcome(request != NULL, &error)) return FALSE;
  g_assert_cmpuint(n_bytes, <=, input.length);
  return TRUE;
}

static gboolean rewrite_record_key(PsBlob input, GString *out) {
  const PsSchema *schema = site_schema(SITE_FLAT);
  GError *error = NULL;
  g_auto(PsRecordKey) key = {0};
  if (!fuzz_outcome(ps_record_key_parse(schema, input, &key, &error), &error)) return FALSE;
  if (key.values == NULL || key.partition == NULL) return FALSE;
  g_autofree char *spelled = ps_record_key_spell(schema, &key);
  g_string_append(out, spelled);
  return TRUE;
}

static const FuzzEntry entries[] = {
    {'q', .read = ask, .is_text = TRUE,
     SEEDS("things{kind=laptop, seller!=[1, -2, null], price>=1.5e0}\nsum(price)\nkind\n-kind",
           "things{kind=~\"l.*|\\u00e9cran\", day<2025-11-15}\nquantile(price, 0.9)\nweek(day)",
           "things{at>'2025-11-14T23:00+01:00', rare=true}\ncount_distinct(tags)\ntags\ntags\n1",
           "orders{items.sku!~\"a\"}\nstddev(id)\nitems.sku")},
    {'c', .read = read_conditions, .is_text = TRUE, SEEDS("a=1, \"b c\"!=['x', y]", "{a<=2}")},
    {'u', .read = quote, .is_text = TRUE, SEEDS("'a\\\"\\u00e9\\ud83d\\ude00\\d'\n")},
    {'l', .read = read_literal, .is_text = TRUE,
     SEEDS("-12.50e-1", "true", "2025-11-14T23:30:00.5Z")},
    {'v', .read = read_view_key, .is_text = TRUE,
     SEEDS("kind=phone", "{seller>1} by (kind, tags)[\"a\"")},
    {'r', .rewrite = rewrite_record_key, SEEDS("2025-11-14/7")},
    {0},
};

const FuzzTarget fuzz_selectors = {"selectors", entries};
