/* A schema as a tree of fields. A field's `parent` and `levels` are there from ps_schema_add() on,
 * and a group's id is below those of its members. Threads: as the schema. */
#pragma once
#include "storage/schema/ps-schema.h"

typedef enum { PS_MODE_OPTIONAL, PS_MODE_REQUIRED, PS_MODE_REPEATED } PsFieldMode;

/* By PsFieldMode, and then NULL. */
extern const char *const ps_field_mode_names[];

/* The own name of an anonymous member. */
#define PS_ELEMENT_NAME "element"

PsFieldMode ps_field_mode(const PsColumn *field);

/* Also sets @field's `multi`, from its `parent`; but not that of its members. */
void ps_field_set_mode(PsColumn *field, PsFieldMode mode);

/* Whether @field is @outer or lies beneath it. NULL stands for the record, in which all lie. */
static inline gboolean ps_field_is_within(const PsColumn *field, const PsColumn *outer) {
  while (field != NULL && field != outer) field = field->parent;
  return field == outer;
}

/* Returns: (transfer full): the name of a member of @group, which is NULL for the top. */
char *ps_field_path(const PsColumn *group, const char *own_name);

/* Returns: (transfer container): all groups and columns in order of appearance, and so each after
 * its group. */
GPtrArray *ps_schema_list_fields(const PsSchema *schema);

/* Returns: (transfer container): those of a sealed schema, with each group's members following it
 * at once. */
GPtrArray *ps_schema_outline(const PsSchema *schema);

/* Whether it has a group or a required field, which disk formats before 5 cannot describe. */
gboolean ps_schema_is_nested(const PsSchema *schema);

/* Turns @field, which has never had a value, into a group, unless it is one. */
void ps_schema_make_group(PsSchema *schema, PsColumn *field);
