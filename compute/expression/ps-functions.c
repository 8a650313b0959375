/* Finds a function by its name, and fits a call's arguments to its parameters. */
#include "compute/expression/ps-draft.h"
#include "storage/value/ps-suggest.h"
#include "storage/value/ps-words.h"

static const PsScalarFunction *const families[] = {
    ps_operators,      ps_math_functions,          ps_choice_functions,
    ps_text_functions, ps_text_building_functions, ps_pattern_functions,
    ps_time_functions, ps_time_text_functions};

static const struct {
  const char *alias, *name;
} aliases[] = {
    {"ceiling", "ceil"},
    {"char_length", "length"},
    {"character_length", "length"},
    {"datediff", "date_diff"},
    {"datepart", "date_part"},
    {"datetrunc", "date_trunc"},
    {"dayofmonth", "day"},
    {"extract", "date_part"},
    {"ifnull", "coalesce"},
    {"instr", "strpos"},
    {"lcase", "lower"},
    {"len", "length"},
    {"mod", "%"},
    {"pow", "power"},
    {"regexp_like", "regexp_matches"},
    {"substr", "substring"},
    {"ucase", "upper"},
    {"weekofyear", "week"},
};

static gpointer index_functions(G_GNUC_UNUSED gpointer unused) {
  GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
  g_hash_table_insert(index, (char *)ps_coalesce_function.name, (gpointer)&ps_coalesce_function);
  for (gsize i = 0; i < G_N_ELEMENTS(families); i++)
    for (const PsScalarFunction *function = families[i]; function->name != NULL; function++)
      g_hash_table_insert(index, (char *)function->name, (gpointer)function);
  for (gsize i = 0; i < G_N_ELEMENTS(aliases); i++)
    g_hash_table_insert(index, (char *)aliases[i].alias,
                        g_hash_table_lookup(index, aliases[i].name));
  return index;
}

static GHashTable *functions_by_name(void) {
  static GOnce once = G_ONCE_INIT;
  return g_once(&once, index_functions, NULL);
}

static const PsExpr *refuse_name(const PsExprMaker *maker, PsPlace place, const char *name,
                                 const char *const *other_names) {
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  for (; other_names != NULL && *other_names != NULL; other_names++)
    g_ptr_array_add(names, (char *)*other_names);
  g_autoptr(GList) own =
      g_list_sort(g_hash_table_get_keys(functions_by_name()), (GCompareFunc)strcmp);
  for (const GList *link = own; link != NULL; link = link->next)
    if (g_ascii_isalpha(*(const char *)link->data)) g_ptr_array_add(names, link->data);
  g_ptr_array_add(names, NULL);
  g_autofree char *hint = ps_suggest(name, (const char *const *)names->pdata, "functions");
  gboolean is_near = g_str_has_suffix(hint, "?");
  return ps_refuse(maker, place, "there is no function \"%s\"; %s", name,
                   is_near ? hint : "docs/sql-functions.md lists those that there are");
}

const PsExpr *ps_draft_refuse_types(const PsDraft *draft) {
  g_autoptr(GString) given = g_string_new(NULL);
  for (guint i = 0; i < draft->shape.n_args; i++)
    g_string_append_printf(given, "%s%s", i > 0 ? " and " : "",
                           ps_type_phrase(draft->args[i]->type));
  return ps_refuse(draft->maker, draft->shape.place,
                   "%s cannot take %s; write %s, with CAST if need be", draft->shape.function->name,
                   given->str, draft->shape.function->form);
}

static gboolean takes_count(const char *parameters, guint n_args) {
  gsize n_letters = strlen(parameters) - (strchr(parameters, '|') != NULL);
  return n_args >= strcspn(parameters, "|*") &&
         (n_args <= n_letters || strchr(parameters, '*') != NULL);
}

/* What a parameter reads a literal or a bare NULL as. */
static PsType usual_type(char parameter) {
  switch (parameter) {
    case 'b':
      return PS_TYPE(PS_BOOLEAN);
    case 'i':
    case 'n':
      return PS_TYPE(PS_INTEGER);
    case 'r':
      return PS_TYPE(PS_DOUBLE);
    case 'd':
    case 'w':
      return PS_TYPE(PS_DATE);
    case 's':
      return PS_TYPE(PS_TIMESTAMP);
    default:
      return PS_TYPE(PS_TEXT);
  }
}

/* Returns: NULL if @arg suits @parameter, else what would. */
static const char *find_want(char parameter, const PsExpr *arg) {
  PsType type = arg->type, usual = usual_type(parameter);
  if (parameter == 'k')
    return ps_expr_is_known(arg) && type.kind == PS_TEXT ? NULL : "constant text";
  if (parameter == 'x' || type.kind == PS_NULL || type.kind == usual.kind) return NULL;
  if (parameter == 'i') return type.kind == PS_DECIMAL && type.scale == 0 ? NULL : "an integer";
  if (ps_type_is_number(usual)) return ps_type_is_number(type) ? NULL : "a number";
  if (ps_type_is_time(usual)) return ps_type_is_time(type) ? NULL : "a date or a timestamp";
  return ps_type_phrase(usual);
}

static const PsExpr *fit_arg(const PsDraft *draft, const char *name, char parameter,
                             const PsExpr *arg) {
  const PsExprMaker *maker = draft->maker;
  if (!ps_expr_check_plain(maker, arg)) return NULL;
  if (parameter == 'a') return arg;
  if ((arg = ps_expr_read_literal(maker, arg, usual_type(parameter))) == NULL) return NULL;
  const char *want = find_want(parameter, arg), *form = draft->shape.function->form;
  if (want != NULL && parameter == 'k')
    return ps_refuse(maker, arg->place, "%s needs %s here; write %s", name, want, form);
  if (want != NULL)
    return ps_refuse(maker, arg->place, "%s needs %s here, not %s; write %s, with CAST if need be",
                     name, want, ps_type_phrase(arg->type), form);
  gboolean keeps_type = (parameter == 'n' || parameter == 'w') && arg->type.kind != PS_NULL;
  return keeps_type ? arg : ps_expr_convert(maker, arg, usual_type(parameter));
}

static gboolean fit_args(PsDraft *draft, const char *name) {
  const PsScalarFunction *function = draft->shape.function;
  const char *parameter = function->parameters;
  guint n_args = draft->shape.n_args;
  if (!takes_count(parameter, n_args))
    return ps_fail_at(draft->shape.place, draft->maker->error, PS_ERROR_INVALID_ARGUMENT,
                      "%s cannot take %u argument%s; write %s", name, n_args, ps_plural(n_args),
                      function->form);
  if (n_args > PS_MAX_CALL_ARGS)
    return ps_fail_at(draft->shape.place, draft->maker->error, PS_ERROR_LIMIT,
                      "a function can take %d arguments; put one call within another",
                      PS_MAX_CALL_ARGS);
  for (guint i = 0; i < n_args; i++) {
    parameter += *parameter == '|';
    if ((draft->args[i] = fit_arg(draft, name, *parameter, draft->args[i])) == NULL) return FALSE;
    parameter += parameter[1] != '*';
  }
  return TRUE;
}

const PsExpr *ps_draft_finish(PsDraft *draft, PsType type) {
  draft->shape.type = type;
  return ps_expr_finish(draft->maker, &draft->shape);
}

const PsExpr *ps_expr_new_call(const PsExprMaker *maker, PsPlace place, const char *name,
                               const PsExpr *const *args, guint n_args,
                               const char *const *other_names) {
  const PsExpr **copies = ps_exprs_copy(maker, args, n_args);
  if (copies == NULL) return NULL;
  const PsScalarFunction *function = g_hash_table_lookup(functions_by_name(), name);
  if (function == NULL) return refuse_name(maker, place, name, other_names);
  PsDraft draft = {maker,
                   copies,
                   {.kind = PS_EXPR_CALL,
                    .place = place,
                    .args = copies,
                    .n_args = n_args,
                    .function = function}};
  if (!fit_args(&draft, name)) return NULL;
  return function->make != NULL ? function->make(&draft)
                                : ps_draft_finish(&draft, PS_TYPE(function->result));
}
