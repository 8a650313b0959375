/* What an update leaves of a nested record. Threads: any. */
#pragma once
#include "storage/journal/ps-row.h"
#include "storage/schema/ps-schema.h"

/* Appends to @cells those of the @old record that outlast the update @changed.
 *
 * A cell that empties a group empties all that is in it, even fields that the writer did not know
 * of, but never a key or partition column. A leaf's levels go with its values. */
void ps_nested_update_keep(const PsSchema *schema, PsReader old, PsReader changed, GString *cells);
