#include "compute/request/ps-request-text.h"

enum { MOST_SHOWN_ITEMS = 50 };

static void append_omission(GString *text, const GPtrArray *items) {
  if (items->len > MOST_SHOWN_ITEMS)
    g_string_append_printf(text, " (and %u more)", items->len - MOST_SHOWN_ITEMS);
}

static void append_options(GString *text, const char *option, const GPtrArray *values) {
  for (guint i = 0; i < MIN(values->len, MOST_SHOWN_ITEMS); i++)
    g_string_append_printf(text, " --%s %s", option, (const char *)values->pdata[i]);
  append_omission(text, values);
}

static void append_conditions(GString *text, const char *option, const GPtrArray *conditions) {
  for (guint i = 0; i < MIN(conditions->len, MOST_SHOWN_ITEMS); i++) {
    const PsCondition *condition = conditions->pdata[i];
    g_string_append_printf(text, " --%s %s%s[", option, condition->column, condition->op);
    for (guint k = 0; k < MIN(condition->values->len, MOST_SHOWN_ITEMS); k++) {
      const char *value = condition->values->pdata[k];
      g_string_append_printf(text, "%s%s", k > 0 ? "," : "", value != NULL ? value : "null");
    }
    append_omission(text, condition->values);
    g_string_append_c(text, ']');
  }
  append_omission(text, conditions);
}

char *ps_request_to_text(const PsRequest *request) {
  if (request->sql != NULL) return g_strdup(request->sql);
  GString *text = g_string_new(request->selector != NULL ? request->selector : request->table);
  append_conditions(text, "where", request->conditions);
  append_conditions(text, "scope", request->scope);
  append_options(text, "metric", request->metrics);
  append_options(text, "by", request->group_by);
  append_options(text, "order", request->order_by);
  if (request->limit != PS_NO_LIMIT)
    g_string_append_printf(text, " --limit %" G_GINT64_FORMAT, request->limit);
  for (guint i = 0; i < MIN(request->facets->len, MOST_SHOWN_ITEMS); i++)
    g_string_append_printf(text, " --facet %s",
                           ((const PsFacetRequest *)request->facets->pdata[i])->column);
  append_omission(text, request->facets);
  if (request->records != NULL)
    g_string_append_printf(text, " --records %" G_GINT64_FORMAT, request->records->limit);
  if (request->as_of != NULL) g_string_append_printf(text, " --as-of %s", request->as_of);
  return g_string_free(text, FALSE);
}
