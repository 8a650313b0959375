#include "server/load/ps-dialect.h"
#include "server/load/ps-sheet-private.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-words.h"

/* These follow a key's identity in those of its groups. No name has a control character. */
#define OBJECTS_MARK "\n"
#define ARRAYS_MARK "\r"

void ps_sheet_members_clear(PsSheetMembers *members) {
  ps_column_builder_clear(&members->spellings);
  g_clear_pointer(&members->columns, g_ptr_array_unref);
}

void ps_sheet_column_free(PsSheetColumn *column) {
  ps_column_builder_clear(&column->builder);
  ps_column_builder_clear(&column->owners);
  ps_sheet_members_clear(&column->members);
  g_free(column->identity);
  g_free(column->name);
  g_free(column);
}

/* Takes @name and @identity. */
static PsSheetColumn *add_column(PsSheet *sheet, PsSheetColumn *parent, char *name,
                                 char *identity) {
  PsSheetColumn *column = g_new0(PsSheetColumn, 1);
  column->name = name;
  column->identity = identity;
  column->parent = parent;
  column->depth = parent != NULL ? parent->depth + 1 : 1;
  g_ptr_array_add(sheet->columns, column);
  g_hash_table_insert(sheet->by_identity, identity, column);
  return column;
}

PsSheetColumn *ps_sheet_find_or_add(PsSheet *sheet, PsSheetColumn *group, const char *name) {
  g_autofree char *identity = g_strconcat(group != NULL ? group->identity : "", name, NULL);
  PsSheetColumn *column = g_hash_table_lookup(sheet->by_identity, identity);
  if (column != NULL) return column;
  char *path = group != NULL ? g_strconcat(group->name, ".", name, NULL) : g_strdup(name);
  column = add_column(sheet, group, path, g_steal_pointer(&identity));
  column->separator = ps_option_for_column(sheet->options, PS_OPTION_MULTI, path);
  if (column->separator != NULL) column->shape |= PS_SHAPE_MULTI;
  if (column->separator != NULL && *column->separator == '\0') column->separator = "|";
  if (ps_option_for_column(sheet->options, PS_OPTION_PAIRS, path) != NULL)
    column->shape |= PS_SHAPE_PAIRS;
  return column;
}

/* Returns: how long a name in @group can be. */
static gsize room_in(const PsSheetColumn *group) {
  return PS_MAX_NAME_BYTES - (group != NULL ? MIN(strlen(group->name) + 1, PS_MAX_NAME_BYTES) : 0);
}

/* Returns: NULL if that cannot be a name. */
static PsSheetColumn *column_spelled(PsSheet *sheet, PsSheetColumn *group, const char *spelling,
                                     gsize length) {
  PsSheetMembers *members = group != NULL ? &group->members : &sheet->members;
  guint32 code = ps_column_builder_intern(&members->spellings, PS_CELL_BARE, spelling, length);
  if (code == members->columns->len) {
    g_autofree char *text = g_strndup(spelling, length);
    g_autofree char *name =
        g_utf8_validate_len(spelling, length, NULL) ? ps_name_normalize(text) : NULL;
    gboolean is_name = name != NULL && *name != '\0' && strlen(name) <= room_in(group) &&
                       (group == NULL || group->depth < PS_MAX_DEPTH);
    g_ptr_array_add(members->columns, is_name ? ps_sheet_find_or_add(sheet, group, name) : NULL);
  }
  return members->columns->pdata[code];
}

static void fail_name(PsSheet *sheet, const PsSheetColumn *group, const char *name, gsize length) {
  if (group != NULL && group->depth == PS_MAX_DEPTH) {
    ps_sheet_fail(sheet, "what \"%s\" holds is more than %d fields deep; flatten it, as jq can",
                  group->name, PS_MAX_DEPTH);
    return;
  }
  g_autofree char *text = g_strndup(name, length);
  g_autofree char *excerpt = ps_excerpt(text);
  g_autofree char *where = group != NULL ? g_strdup_printf(" in \"%s\"", group->name) : NULL;
  ps_sheet_fail(sheet, "the name %s%s is not 1 to %zu bytes of UTF-8; %s", excerpt,
                ps_or_empty(where), room_in(group),
                g_utf8_validate(text, -1, NULL) ? "rename it" : PS_ENCODING_REMEDY);
}

static void make_real(const PsSheet *sheet, PsSheetColumn *column) {
  if (!column->is_real) column->first_attempt = sheet->attempt;
  column->is_real = TRUE;
}

PsSheetColumn *ps_sheet_column(PsSheet *sheet, PsSheetColumn *group, const char *name, gsize length,
                               gboolean is_pair) {
  PsSheetColumn *column = column_spelled(sheet, group, name, length);
  if (column == NULL) {
    fail_name(sheet, group, name, length);
    return NULL;
  }
  guint32 attempt = group != NULL ? group->n_items : sheet->attempt;
  /* A header's columns are in every record, though it is only read once. */
  gboolean is_field = column->field_attempt >= attempt;
  if (is_field || (!is_pair && column->pair_attempt == attempt)) {
    ps_sheet_fail(sheet, "\"%s\" is given twice; rename or remove one", column->name);
    return NULL;
  }
  make_real(sheet, column);
  *(is_pair ? &column->pair_attempt : &column->field_attempt) = attempt;
  if (!is_pair) column->shape |= PS_SHAPE_FIELD;
  return column;
}

void ps_sheet_add_owner(const PsSheet *sheet, PsSheetColumn *column) {
  const PsSheetColumn *group = column->parent;
  *ps_column_builder_add_ordinals(&column->owners, sheet->n_records, NULL, 1) =
      group != NULL ? group->n_items - 1 - group->first_item : 0;
}

static PsSheetColumn *add_group(PsSheet *sheet, PsSheetColumn *key, PsShape shape) {
  const char *mark = shape == PS_SHAPE_ARRAYS ? ARRAYS_MARK : OBJECTS_MARK;
  PsSheetColumn *group =
      add_column(sheet, key->parent, g_strdup(key->name), g_strconcat(key->identity, mark, NULL));
  group->shape = shape;
  group->key = key;
  group->members.columns = g_ptr_array_new();
  return group;
}

static PsSheetColumn *add_item(const PsSheet *sheet, PsSheetColumn *group) {
  if (group->item_attempt != sheet->attempt) group->first_item = group->n_items;
  group->item_attempt = sheet->attempt;
  group->n_items++;
  make_real(sheet, group);
  ps_sheet_add_owner(sheet, group);
  return group;
}

PsSheetColumn *ps_sheet_add_object(PsSheet *sheet, PsSheetColumn *column) {
  if (column->objects == NULL) column->objects = add_group(sheet, column, PS_SHAPE_OBJECTS);
  return add_item(sheet, column->objects);
}

PsSheetColumn *ps_sheet_add_array(PsSheet *sheet, PsSheetColumn *column) {
  if (column->arrays == NULL) column->arrays = add_group(sheet, column, PS_SHAPE_ARRAYS);
  PsSheetColumn *element = ps_sheet_column(sheet, add_item(sheet, column->arrays), PS_ELEMENT_NAME,
                                           strlen(PS_ELEMENT_NAME), FALSE);
  if (element != NULL) element->shape |= PS_SHAPE_ANONYMOUS;
  return element;
}
