/* --expect METRIC=VALUE: control totals that a load must reproduce before it is published. */
#include <math.h>

#include "compute/plan/ps-literal.h"
#include "server/coordinator/ps-coordinator-private.h"

#define DOUBLE_TOLERANCE 1e-9

/* A double need only agree as far as the decimals that were given. */
static gboolean is_near(double actual, const char *text) {
  PsValue expected;
  if (!ps_value_parse(PS_DOUBLE, text, &expected)) return FALSE;
  const char *point = strpbrk(text, "eE") == NULL ? strchr(text, '.') : NULL;
  double rounding = point != NULL ? pow(10, -(double)strlen(point + 1)) / 2 : 0;
  return fabs(actual - expected.real) <= rounding + DOUBLE_TOLERANCE * fabs(actual);
}

static gboolean is_expected(const PsValue *actual, const char *text) {
  if (actual->type.kind == PS_NULL) return g_ascii_strcasecmp(text, "null") == 0;
  if (actual->type.kind == PS_DOUBLE) return is_near(actual->real, text);
  PsLiteral number;
  if (ps_type_is_exact_number(actual->type))
    return ps_literal_parse_number(text, actual->type.scale, &number) &&
           number.first == actual->number && number.last == actual->number;
  PsValue expected;
  return ps_value_parse(actual->type.kind, text, &expected) &&
         ps_value_compare(actual, &expected) == 0;
}

/* The sign follows the metric's closing bracket, if it has one, because a name may hold one too. */
static const char *find_equals_sign(const char *expectation) {
  gboolean is_quoted = FALSE, is_bracketed = FALSE;
  for (const char *at = expectation; *at != '\0'; at++) {
    if (*at == '"') is_quoted = !is_quoted;
    if (!is_quoted && (*at == '(' || *at == ')')) is_bracketed = *at == '(';
    if (!is_quoted && !is_bracketed && *at == '=') return at;
  }
  return NULL;
}

static gboolean check_one(PsCoordinator *coordinator, const char *expectation,
                          const PsSchema *schema, const PsVersion *loaded, GError **error) {
  const char *sign = find_equals_sign(expectation);
  if (sign == NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "--expect \"%.200s\" has no value; write it as sum(amount)=123.45", expectation);
  g_autoptr(PsRequest) request = ps_request_new();
  request->no_cache = TRUE;
  char *name = g_strstrip(g_strndup(expectation, (gsize)(sign - expectation)));
  g_ptr_array_add(request->metrics, name);
  g_auto(PsMetric) metric = {0};
  if (!ps_metric_parse(name, schema, &metric, error)) {
    g_prefix_error(error, "--expect: ");
    return FALSE;
  }
  if (loaded == NULL) return TRUE;

  PsLimits limits = {coordinator->options.query_memory_bytes,
                     .is_cancelled = &coordinator->is_cancelled};
  g_autoptr(PsResult) result =
      ps_coordinator_answer(coordinator, request, NULL, loaded, &limits, error);
  if (result == NULL) return FALSE;
  const PsValue *actual = ps_rows_cell(result->rows, 0, 0);
  g_autofree char *expected = g_strstrip(g_strdup(sign + 1));
  if (is_expected(actual, expected)) return TRUE;
  g_autofree char *found =
      actual->type.kind != PS_NULL ? ps_value_to_text(actual) : g_strdup("null");
  return ps_fail(error, PS_ERROR_REFUSED,
                 "%s of the input is %s, not the expected %.200s, so nothing was loaded; check the "
                 "export, or correct --expect",
                 name, found, expected);
}

gboolean ps_expectations_check(PsCoordinator *coordinator, const PsLoad *load,
                               const PsVersion *loaded, GError **error) {
  for (guint i = 0; i < load->expectations->len; i++)
    if (!check_one(coordinator, load->expectations->pdata[i], load->schema, loaded, error))
      return FALSE;
  return TRUE;
}
