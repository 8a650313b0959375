/* Shared by the files of storage/schema. */
#pragma once
#include "storage/schema/ps-fields.h"

gboolean ps_schema_check_new_name(const PsSchema *schema, const char *name, GError **error);
void ps_schema_index_names_anew(PsSchema *schema);

/* Finds @field's group, and gives it the levels and the list of members that it needs. */
void ps_schema_link(const PsSchema *schema, PsColumn *field);

/* Does that for every field, and fills the lists of members and of fields at the top. */
void ps_schema_link_all(PsSchema *schema);
