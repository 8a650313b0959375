/* Putting a group together again, as JSON, from any of its members. */
#include "compute/nested/ps-frame-private.h"
#include "compute/result/ps-json-writer.h"

/* @member is NULL if no item has it. */
static gboolean has_value(const PsValue *member, guint32 item) {
  return member != NULL && member[item].type.kind != PS_NULL;
}

static void write_item(PsJsonWriter *writer, const PsExpr *assembly, const PsValue *const *members,
                       guint32 item) {
  if (assembly->n_args == 1 && *assembly->names[0] == '\0') {
    const PsValue empty = {.type = {PS_LIST, 0}};
    ps_json_value(writer, has_value(members[0], item) ? &members[0][item] : &empty);
    return;
  }
  ps_json_begin_object(writer);
  for (guint k = 0; k < assembly->n_args; k++) {
    if (!has_value(members[k], item)) continue;
    ps_json_key(writer, assembly->names[k]);
    ps_json_value(writer, &members[k][item]);
  }
  ps_json_end_object(writer);
}

gboolean ps_frame_assemble(PsFrame *frame, const PsExpr *assembly, PsVector *vector) {
  const PsColumn *group = assembly->column, *scope = ps_expr_scope(assembly);
  const PsValue **members =
      ps_arena_take_zeroed(frame->arena, assembly->n_args * sizeof(gconstpointer));
  for (guint k = 0; k < assembly->n_args; k++) {
    const PsExpr *member = assembly->args[k];
    if (member->kind == PS_EXPR_COLUMN && ps_stripe_is_empty(frame, member->column)) continue;
    if (!ps_frame_show(frame, member, group, &members[k])) return FALSE;
  }
  const guint32 *starts = ps_frame_starts(frame, group, scope);
  if (starts == NULL) return FALSE;

  guint32 n = ps_frame_items(frame, scope)->n_items;
  PsScalar *values = ps_arena_new0(frame->arena, PsScalar, n);
  guint8 *nulls = ps_arena_new(frame->arena, guint8, n);
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  for (guint32 i = 0; i < n; i++) {
    nulls[i] = starts[i] == starts[i + 1];
    if (nulls[i]) continue;
    ps_json_writer_restart(writer);
    if (ps_field_is_repeated(group)) ps_json_begin_array(writer);
    for (guint32 item = starts[i]; item < starts[i + 1]; item++)
      write_item(writer, assembly, members, item);
    if (ps_field_is_repeated(group)) ps_json_end_array(writer);
    values[i].text = ps_frame_keep_text(frame, ps_json_writer_peek(writer));
  }
  *vector = (PsVector){values, nulls};
  return ps_frame_may_go_on(frame);
}
