/* A schema as the JSON document that --dry-run prints and --schema reads. Threads: any. */
#pragma once
#include "compute/result/ps-json-writer.h"
#include "storage/schema/ps-schema.h"

/* The role of a column whose file leaves it to be inferred. */
#define PS_ROLE_UNDECLARED ((PsRole)(PS_ROLE_MEASURE + 1))

/* Returns: (transfer full): an unsealed schema, whose kept_versions is 0 if the file has none. */
PsSchema *ps_schema_file_read(const char *path, GError **error);

/* Returns: (transfer full): the document, laid out for editing, with a column on each line. */
char *ps_schema_file_format(const PsSchema *schema);

/* Adds the document's members to an object that the caller has begun. Reading ignores a "change"
 * beside them. */
void ps_schema_file_write_fields(PsJsonWriter *writer, const PsSchema *schema);
