/* The repetition and definition levels of a nested field in one record, after Dremel (Melnik et
 * al., 2010). docs/nested.md explains them.
 *
 * They are stored as a text with two letters for each entry, so records of one shape share one
 * dictionary entry. Stored levels are *depths*: they count every field on the path, as if each were
 * optional and repeated. So they stay right when a field becomes either.
 * Threads: any. */
#pragma once
#include "storage/schema/ps-schema.h"

/* Those of the record itself. */
#define PS_ROOT_LEVELS "00"

/* Appends the levels of a field at @depth, given its parent's, and how many values or items it has
 * in each item of that parent. */
void ps_levels_extend(const char *parent_levels, guint depth, const guint32 *counts, GString *out);

/* The reverse. Appends a guint32 to @counts for each item of the parent. */
void ps_levels_count(const char *levels, guint depth, GArray *counts);

/* Returns: how many values or items the field has in the whole record. */
guint32 ps_levels_total(const char *levels, guint depth);

/* Appends the levels of a field that has none stored. With @n_values, it is a leaf whose parent has
 * one item. Without, it is absent, and has the levels of its parent. */
void ps_levels_imply(const char *parent_levels, guint depth, guint32 n_values, GString *out);

/* Appends @field's levels as the paper numbers them: "0,2 2,2 1,1". */
void ps_levels_describe(const char *levels, const PsColumn *field, GString *out);
