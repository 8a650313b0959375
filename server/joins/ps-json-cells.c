#include "server/joins/ps-json-cells.h"

enum { MAX_DIGITS = 38 };

static const PsJsonNode *step_into(const PsJsonNode *node, const char *step) {
  guint64 position = 0;
  if (ps_json_count_items(node) > 0 &&
      g_ascii_string_to_unsigned(step, 10, 0, node->children->len - 1, &position, NULL))
    return node->children->pdata[position];
  return ps_json_find(node, step);
}

const PsJsonNode *ps_json_follow(const PsJsonNode *node, const char *path) {
  if (path == NULL) return node;
  const PsJsonNode *whole = step_into(node, path); /* a name may have dots of its own */
  const char *dot = strchr(path, '.');
  if (whole != NULL || dot == NULL) return whole;
  g_autofree char *step = g_strndup(path, (gsize)(dot - path));
  return ps_json_follow(step_into(node, step), dot + 1);
}

/* An integer or a decimal; past 38 digits or places, text that borrows @digits. */
static PsValue number_of(const char *digits) {
  gsize length = strcspn(digits, "eE");
  g_autofree char *mantissa = g_strndup(digits, length);
  gint64 exponent = 0;
  PsValue value;
  if (!ps_value_parse(PS_DECIMAL, mantissa, &value) ||
      (digits[length] != '\0' && !g_ascii_string_to_signed(digits + length + 1, 10, -MAX_DIGITS,
                                                           MAX_DIGITS, &exponent, NULL)))
    return ps_value_text(digits);
  gint64 scale = value.type.scale - exponent;
  if (scale > MAX_DIGITS ||
      (scale < 0 &&
       __builtin_mul_overflow(value.number, ps_power_of_ten((guint)-scale), &value.number)))
    return ps_value_text(digits);
  value.type = scale > 0 ? (PsType){PS_DECIMAL, (guint8)scale} : (PsType){PS_INTEGER, 0};
  return value;
}

static PsValue scalar_of(const PsJsonNode *node) {
  if (node == NULL || node->kind == PS_JSON_NULL) return (PsValue){.type = {PS_NULL, 0}};
  if (node->kind == PS_JSON_NUMBER) return number_of(node->text);
  if (node->kind == PS_JSON_STRING) return ps_value_text(node->text);
  return (PsValue){.type = {PS_BOOLEAN, 0}, .number = g_str_equal(node->text, "true")};
}

gboolean ps_rows_add_json(PsRows *rows, const PsJsonNode *node) {
  if (node == NULL || node->children == NULL) {
    PsValue value = scalar_of(node);
    ps_rows_add_cell(rows, &value);
    return TRUE;
  }
  if (node->kind == PS_JSON_OBJECT) return FALSE;
  g_autofree PsValue *items = g_new(PsValue, node->children->len);
  PsValue list = {.type = {PS_LIST, 0}, .items = items};
  for (guint i = 0; i < node->children->len; i++) {
    const PsJsonNode *item = node->children->pdata[i];
    if (item->children != NULL) return FALSE;
    if (item->kind != PS_JSON_NULL) items[list.n_items++] = scalar_of(item);
  }
  ps_rows_add_cell(rows, &list);
  return TRUE;
}
