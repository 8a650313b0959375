#include "compute/expression/ps-projection.h"

static const char *member_name(const PsColumn *field, guint n_members) {
  return field->is_anonymous && n_members == 1 ? "" : ps_field_own_name(field);
}

const PsExpr *ps_expr_of_field(const PsExprMaker *maker, PsPlace place, const PsColumn *field) {
  PsExpr shape = {.kind = PS_EXPR_COLUMN, .type = field->type, .place = place, .column = field};
  if (!ps_field_is_group(field)) return ps_expr_new(maker, &shape);
  guint n = field->members->len;
  const PsExpr **args = ps_pool_take(maker->pool, n * sizeof(gconstpointer));
  const char **names = ps_pool_new0(maker->pool, const char *, n);
  for (guint i = 0; i < n; i++) {
    args[i] = ps_expr_of_field(maker, place, field->members->pdata[i]);
    if (args[i] == NULL) return NULL;
    names[i] = member_name(field->members->pdata[i], n);
  }
  shape.kind = PS_EXPR_ASSEMBLY;
  shape.args = args;
  shape.names = names;
  shape.n_args = n;
  return ps_expr_new(maker, &shape);
}

const PsColumn *ps_expr_field(const PsExpr *expr) {
  return expr->kind == PS_EXPR_COLUMN || expr->kind == PS_EXPR_ASSEMBLY ? expr->column : NULL;
}

/* The group of which @output is a member; NULL if it is a column of its own. */
static const PsColumn *home_of(const PsOutput *output) {
  const PsColumn *field = ps_expr_field(output->value), *scope = ps_expr_scope(output->value);
  const PsColumn *home = field != NULL                                ? field->parent
                         : scope != NULL && !ps_field_is_group(scope) ? scope->parent
                                                                      : scope;
  return ps_field_scope(home) != NULL ? home : NULL;
}

/* The field in @group on the way down to @home. */
static const PsColumn *step_towards(const PsColumn *group, const PsColumn *home) {
  while (home->parent != group) home = home->parent;
  return home;
}

/* A member of a group as it will be shown: an output, or a group that holds some. */
typedef struct {
  const PsExpr *value;   /* NULL for such a group */
  const PsColumn *field; /* nullable: the one whose name it has, */
  const char *name;      /* or else this */
} Member;

static GArray *list_members(const GArray *outputs, const PsColumn *group) {
  GArray *members = g_array_new(FALSE, FALSE, sizeof(Member));
  g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < outputs->len; i++) {
    const PsOutput *output = &g_array_index(outputs, PsOutput, i);
    const PsColumn *home = home_of(output);
    if (home == NULL || !ps_field_is_within(home, group)) continue;
    Member member =
        home == group
            ? (Member){output->value, output->is_aliased ? NULL : ps_expr_field(output->value),
                       output->name}
            : (Member){NULL, step_towards(group, home), NULL};
    if (home == group || g_hash_table_add(entered, (gpointer)member.field))
      g_array_append_val(members, member);
  }
  return members;
}

static const PsExpr *assemble(const PsExprMaker *maker, const GArray *outputs,
                              const PsColumn *group) {
  g_autoptr(GArray) members = list_members(outputs, group);
  g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
  const PsExpr **args = ps_pool_take(maker->pool, members->len * sizeof(gconstpointer));
  const char **names = ps_pool_new0(maker->pool, const char *, members->len);
  for (guint i = 0; i < members->len; i++) {
    const Member *member = &g_array_index(members, Member, i);
    args[i] = member->value != NULL ? member->value : assemble(maker, outputs, member->field);
    if (args[i] == NULL) return NULL;
    names[i] = member->field != NULL ? member_name(member->field, members->len) : member->name;
    if (g_hash_table_add(taken, (gpointer)names[i])) continue;
    ps_place_set_error(args[i]->place, maker->error, PS_ERROR_INVALID_ARGUMENT,
                       "\"%s\" is asked for twice in \"%s\"; leave one out, or rename it", names[i],
                       group->name);
    return NULL;
  }
  return ps_expr_new(maker, &(PsExpr){.kind = PS_EXPR_ASSEMBLY,
                                      .type = group->type,
                                      .place = args[0]->place,
                                      .args = args,
                                      .n_args = members->len,
                                      .column = group,
                                      .names = names});
}

gboolean ps_outputs_nest(const PsExprMaker *maker, GArray *outputs) {
  g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(PsOutput));
  g_autoptr(GHashTable) assembled = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < outputs->len; i++) {
    PsOutput output = g_array_index(outputs, PsOutput, i);
    const PsColumn *group = ps_field_outermost_scope(home_of(&output));
    if (group != NULL && !g_hash_table_add(assembled, (gpointer)group)) continue;
    if (group != NULL) output = (PsOutput){group->name, assemble(maker, outputs, group), FALSE};
    if (output.value == NULL) return FALSE;
    g_array_append_val(columns, output);
  }
  g_array_append_vals(g_array_set_size(outputs, 0), columns->data, columns->len);
  return TRUE;
}
