/* Which selector a scan of "T" is after. There is no end to the selectors that could be written, so
 * they are not listed: a scan names one, in its bounds or in its filter. One that plainly wants
 * rows that it would not get is refused. */
#include "compute/cells/ps-cell-read.h"
#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-view-private.h"

/* A lone "{" is just the byte after "z", at which a scan of pairs may start or stop. */
static gboolean is_selector(PsBlob bound) {
  return bound.length > 1 && bound.bytes[0] == '{';
}

/* Drops the 00 or ff bytes that clients add to step past a key. */
static PsBlob without_step(PsBlob bound) {
  while (bound.length > 0 &&
         (bound.bytes[bound.length - 1] == 0 || bound.bytes[bound.length - 1] == G_MAXUINT8))
    bound.length--;
  return bound;
}

char *ps_view_key_text(PsBlob key, GError **error) {
  const char *text = (const char *)key.bytes;
  if (g_utf8_validate_len(text, key.length, NULL)) return g_strndup(text, key.length);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "the row key is not text; write a pair or selector in UTF-8");
  return NULL;
}

static gboolean is_among_pairs(const GArray *attributes, PsBlob key) {
  const PsViewSection *section = ps_view_section_find(attributes, &(PsCellRange){.first = key});
  return section != NULL && (ps_blob_has_prefix(key, ps_blob_of_text(section->prefix)) ||
                             ps_blob_has_prefix(ps_blob_of_text(section->prefix), key));
}

/* Any bytes may bound a scan, but these signs show that a pair or a selector was meant. */
static gboolean check_pair_prefix(PsViewScan *scan, PsBlob prefix, GError **error) {
  prefix = without_step(prefix);
  g_autofree char *text = prefix.length > 0 ? ps_view_key_text(prefix, NULL) : NULL;
  if (text == NULL || strpbrk(text, "=<>{(") == NULL ||
      is_among_pairs(ps_view_scan_attributes(scan), prefix))
    return TRUE;
  const PsSchema *schema = scan->version->schema;
  g_autoptr(PsRequest) pair = ps_pair_parse(schema, text, error);
  if (pair == NULL) return FALSE;
  const PsCondition *condition = pair->conditions->pdata[0];
  const PsColumn *column = ps_schema_find(schema, condition->column, NULL);
  if (column->role != PS_ROLE_ATTRIBUTE)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "only attributes have their pairs listed, and \"%s\" is not one; use a selector",
                   column->name);
  g_autofree char *listed = ps_pair_prefix(schema, column);
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a scan matches keys byte for byte; begin the prefix with %s", listed);
}

/* A selector as a scan names it, without any group's values. */
typedef struct {
  PsBlob text;
  gboolean has_groups;
} Selector;

static gboolean parse_selector(const PsViewScan *scan, PsBlob key, Selector *selector,
                               GError **error) {
  g_autofree char *text = ps_view_key_text(without_step(key), error);
  if (text == NULL) return FALSE;
  gsize n_bytes;
  g_autoptr(PsRequest) request = ps_view_key_parse(scan->version->schema, text, &n_bytes, error);
  if (request == NULL) return FALSE;
  *selector = (Selector){{key.bytes, n_bytes}, request->group_by->len > 0};
  return ps_view_group_check_prefix(text + n_bytes, error);
}

static gboolean fail_mixed(GError **error) {
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a scan reads the rows of one selector, and no others with them; get several "
                 "selectors as a list of rows, or group, as in {size=[1,2]} by (size)");
}

static gboolean check_same(const PsViewScan *scan, Selector selector, PsBlob key, GError **error) {
  Selector other;
  if (!is_selector(key)) return fail_mixed(error);
  return parse_selector(scan, key, &other, error) &&
         (ps_blob_equal(other.text, selector.text) || fail_mixed(error));
}

/* The high bound of a prefix, its last byte raised, is not a selector or is the same one. */
static gboolean check_bounds(const PsViewScan *scan, Selector selector, const PsCellRange *range,
                             GError **error) {
  PsBlob high = range->is_reversed ? range->first : range->last;
  Selector other;
  if (is_selector(high) && parse_selector(scan, high, &other, NULL) &&
      !ps_blob_equal(other.text, selector.text))
    return fail_mixed(error);
  if (!range->is_reversed) return TRUE;
  if (selector.has_groups)
    return !ps_blob_equal(high, selector.text) ||
           ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "groups come after their selector, so a reversed scan that starts at it has "
                   "none; make the selector the stop row");
  return !ps_blob_equal(range->last, selector.text) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a scan leaves out its stop row, which is this selector's only row; get it, or "
                 "scan forwards");
}

/* A client that scans by prefix sends it as the low bound, which in reverse is the stop row. One
 * that resumes a scan starts from a row that it has seen, and so from the prefix too. */
gboolean ps_view_aim(PsViewScan *scan, const PsCellRange *range, GError **error) {
  g_autoptr(GArray) named = g_array_new(FALSE, FALSE, sizeof(PsBlob));
  gboolean keeps_to_named = ps_cell_filter_name_rows(ps_scan_filter_of(range), named);
  const PsBlob *keys = (PsBlob *)named->data;
  PsBlob low = range->is_reversed ? range->last : range->first;
  PsBlob aim = is_selector(low) ? low : range->first;
  for (guint i = 0; i < named->len && !is_selector(aim); i++) {
    if (is_selector(keys[i]) && !keeps_to_named) return fail_mixed(error);
    aim = keys[i];
  }

  if (!is_selector(aim)) {
    for (guint i = 0; i < named->len; i++)
      if (!check_pair_prefix(scan, keys[i], error)) return FALSE;
    return ps_blob_equal(low, ps_blob_of_text("{")) || check_pair_prefix(scan, low, error);
  }
  Selector selector;
  if (!parse_selector(scan, aim, &selector, error) || !check_bounds(scan, selector, range, error))
    return FALSE;
  for (guint i = 0; i < named->len; i++)
    if (!check_same(scan, selector, keys[i], error)) return FALSE;
  scan->selection = ps_view_key_text(selector.text, error);
  return scan->selection != NULL;
}
