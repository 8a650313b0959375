/* A [view] section: a union of one input or more, then joins, then an arrangement. */
#include "compute/language/ps-syntax.h"
#include "server/joins/ps-input.h"

typedef struct {
  char *name;
  PsInput *input;              /* once linked */
  GStrv left_keys, right_keys; /* NULL for a part of the union */
  gboolean keeps_unmatched;
} Step;

typedef struct {
  PsInput input;
  GArray *steps; /* Step; the union's first */
  guint n_united;
  GPtrArray *columns; /* PsColumnItem, all named */
  GStrv order_by;
  PsRowCount limit, offset;
  enum { UNLINKED, LINKING, LINKED } state;
} Recipe;

static void step_clear(gpointer data) {
  Step *step = data;
  g_free(step->name);
  g_strfreev(step->left_keys);
  g_strfreev(step->right_keys);
}

static void clear(PsInput *input) {
  Recipe *recipe = (Recipe *)input;
  g_array_unref(recipe->steps);
  g_clear_pointer(&recipe->columns, g_ptr_array_unref);
  g_strfreev(recipe->order_by);
}

static const PsRows *fail_in(const Recipe *recipe, GError **error) {
  g_prefix_error(error, "view \"%s\": ", recipe->input.name);
  return NULL;
}

static const PsRows *unite(const Recipe *recipe, PsJoinRun *run, GError **error) {
  g_autoptr(GPtrArray) parts = g_ptr_array_new();
  for (guint i = 0; i < recipe->n_united; i++) {
    PsInput *input = g_array_index(recipe->steps, Step, i).input;
    const PsRows *part = input->read(input, run, NULL, error);
    if (part == NULL || recipe->n_united == 1) return part;
    g_ptr_array_add(parts, (gpointer)part);
  }
  const PsRows *all = ps_relation_union(&run->bench, parts, error);
  return all != NULL ? all : fail_in(recipe, error);
}

static const PsRows *join(const Recipe *recipe, PsJoinRun *run, const PsRows *left,
                          const Step *step, GError **error) {
  PsJoinOn on = {left, step->left_keys, step->right_keys};
  if (ps_join_on_check(&on, error)) {
    const PsRows *right = step->input->read(step->input, run, &on, error);
    if (right == NULL) return NULL;
    const PsRows *joined =
        ps_relation_join(&run->bench, &on, right, step->name, step->keeps_unmatched, error);
    if (joined != NULL) return joined;
  }
  g_prefix_error(error, "join %s: ", step->name);
  return fail_in(recipe, error);
}

static const PsRows *read_view(PsInput *input, PsJoinRun *run, G_GNUC_UNUSED const PsJoinOn *on,
                               GError **error) {
  const Recipe *recipe = (Recipe *)input;
  const PsRows *rows = g_hash_table_lookup(run->finished, input);
  if (rows != NULL) return rows;
  PsArrangement how = {.columns = recipe->columns, .order_by = recipe->order_by};
  if (!ps_row_count_get(&recipe->limit, run, &how.limit, error) ||
      !ps_row_count_get(&recipe->offset, run, &how.offset, error))
    return NULL;
  rows = unite(recipe, run, error);
  for (guint i = recipe->n_united; rows != NULL && i < recipe->steps->len; i++)
    rows = join(recipe, run, rows, &g_array_index(recipe->steps, Step, i), error);
  if (rows == NULL) return NULL;
  rows = ps_relation_arrange(&run->bench, rows, &how, error);
  if (rows == NULL) return fail_in(recipe, error);
  g_hash_table_insert(run->finished, input, (gpointer)rows);
  return rows;
}

/* Returns: @column without any "@input." before it. */
static const char *unqualify(const char *column, const char *input) {
  gsize length = strlen(input);
  return g_str_has_prefix(column, input) && column[length] == '.' ? column + length + 1 : column;
}

/* The first input's columns keep their names, unless it is also joined to itself. */
static const char *unqualify_left(const Recipe *recipe, const char *column) {
  const char *first = g_array_index(recipe->steps, Step, 0).name;
  for (guint i = 1; i < recipe->steps->len; i++)
    if (g_str_equal(g_array_index(recipe->steps, Step, i).name, first)) return column;
  return unqualify(column, first);
}

/* @text is "NAME on a = b and c = d". */
static gboolean parse_join(const Recipe *recipe, const char *text, Step *step) {
  g_auto(GStrv) halves = ps_split_outside_quotes(text, " on ");
  if (g_strv_length(halves) != 2) return FALSE;
  g_auto(GStrv) pairs = ps_split_outside_quotes(halves[1], " and ");
  step->name = g_strdup(halves[0]);
  step->left_keys = g_new0(char *, g_strv_length(pairs) + 1);
  step->right_keys = g_new0(char *, g_strv_length(pairs) + 1);
  for (gsize i = 0; pairs[i] != NULL; i++) {
    g_auto(GStrv) sides = ps_split_outside_quotes(pairs[i], "=");
    if (g_strv_length(sides) != 2 || *sides[0] == '\0' || *sides[1] == '\0') return FALSE;
    step->left_keys[i] = ps_syntax_unquote(unqualify_left(recipe, sides[0]));
    step->right_keys[i] = ps_syntax_unquote(unqualify(sides[1], step->name));
  }
  return TRUE;
}

/* The file's syntax takes all before a line's first "=" for its key. */
static gboolean read_joins(Recipe *recipe, const PsConfigSection *section, GError **error) {
  for (gsize i = 0; section->keys[i] != NULL; i++) {
    g_autofree char *line = g_strconcat(section->keys[i], " = ", section->values[i], NULL);
    g_autofree char *lower = g_ascii_strdown(section->keys[i], -1);
    const char *word = strstr(lower, "join ");
    if (word == NULL) continue;
    Step step = {.keeps_unmatched = g_str_has_prefix(lower, "left ")};
    gboolean is_read = parse_join(recipe, line + (word - lower) + strlen("join "), &step);
    g_array_append_val(recipe->steps, step);
    if (!is_read)
      return ps_fail(error, PS_ERROR_USAGE,
                     "cannot read \"%s\"; write it as: join products on product_id = id", line);
  }
  return TRUE;
}

static gboolean read_start(Recipe *recipe, const PsConfigSection *section, GError **error) {
  const char *from = ps_section_get(section, "from"), *parts = ps_section_get(section, "union");
  g_auto(GStrv) names = ps_split_outside_quotes(from != NULL ? from : parts, ",");
  if ((from == NULL) == (parts == NULL) || (from != NULL && names[1] != NULL))
    return ps_fail(error, PS_ERROR_USAGE, "a view needs one of from = NAME and union = NAME, NAME");
  for (char **name = names; *name != NULL; name++)
    g_array_append_vals(recipe->steps, &(Step){.name = g_strdup(*name)}, 1);
  recipe->n_united = recipe->steps->len;
  return TRUE;
}

static gboolean read_columns(Recipe *recipe, const PsConfigSection *section, GError **error) {
  recipe->columns = ps_section_columns(section, error);
  if (recipe->columns == NULL) return FALSE;
  g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < recipe->columns->len; i++) {
    PsColumnItem *item = recipe->columns->pdata[i];
    if (item->name == NULL) item->name = g_strdup(item->what);
    if (!g_hash_table_add(names, item->name))
      return ps_fail(error, PS_ERROR_USAGE, "two columns are named \"%s\"; rename one with as",
                     item->name);
  }
  return TRUE;
}

static gboolean init(PsInput *input, PsJoins *joins, const PsConfigSection *section,
                     GError **error) {
  static const char *const keys[] = {"from",    "union",    "join ", "left join ", "inner join ",
                                     "columns", "order_by", "limit", "offset",     NULL};
  Recipe *recipe = (Recipe *)input;
  input->is_view = TRUE;
  input->read = read_view;
  input->clear = clear;
  recipe->steps = g_array_new(FALSE, FALSE, sizeof(Step));
  g_array_set_clear_func(recipe->steps, step_clear);
  recipe->order_by = ps_split_outside_quotes(ps_section_get(section, "order_by"), ",");
  recipe->limit.number = PS_NO_LIMIT;
  return ps_section_check_keys(section, keys, error) && read_start(recipe, section, error) &&
         read_joins(recipe, section, error) && read_columns(recipe, section, error) &&
         ps_row_count_read(&recipe->limit, input, joins, section, "limit", error) &&
         ps_row_count_read(&recipe->offset, input, joins, section, "offset", error);
}

const PsInputKind ps_input_view = {sizeof(Recipe), init};

static gboolean find_input(Step *step, const PsJoins *joins, GError **error) {
  PsInput *input = step->input = ps_joins_find(joins, step->name, FALSE, error);
  if (input == NULL) return FALSE;
  if (input->is_view && ((Recipe *)input)->state == LINKING)
    return ps_fail(error, PS_ERROR_USAGE,
                   "it reads %s, which is made from it; views cannot form a cycle, so remove one "
                   "of these uses",
                   input->name);
  return input->key == NULL ||
         (step->right_keys != NULL &&
          g_strv_contains((const char *const *)step->right_keys, input->key)) ||
         ps_fail(error, PS_ERROR_USAGE,
                 "%s looks up rows by their %s; write join %s on COLUMN = %s, or change its key",
                 input->name, input->key, input->name, input->key);
}

gboolean ps_recipe_link(PsInput *view, PsJoins *joins, GError **error) {
  Recipe *recipe = (Recipe *)view;
  if (recipe->state == LINKED) return TRUE;
  recipe->state = LINKING;
  for (guint i = 0; i < recipe->steps->len; i++) {
    Step *step = &g_array_index(recipe->steps, Step, i);
    if (!find_input(step, joins, error)) {
      g_prefix_error(error, "[view %s]: ", view->name);
      return FALSE;
    }
    if (step->input->is_view && !ps_recipe_link(step->input, joins, error)) return FALSE;
    const GPtrArray *used = step->input->parameters;
    for (guint j = 0; j < used->len; j++)
      ps_input_use(view, joins, ((PsViewParameter *)used->pdata[j])->name, NULL);
  }
  recipe->state = LINKED;
  return TRUE;
}
