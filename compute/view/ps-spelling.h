/* How row keys spell pairs, groups and records; docs/hbase-selectors.md has the rules for users.
 * All of them are UTF-8. Threads: any. */
#pragma once
#include "compute/request/ps-request.h"
#include "storage/schema/ps-schema.h"

/* Returns: (transfer full): "name=", with which each pair of @column begins. The name is quoted
 * only where it could be misread, and no column's prefix begins with another's. */
char *ps_pair_prefix(const PsSchema *schema, const PsColumn *column);

/* Returns: (transfer full): a request with the one condition that the pair @key means, or NULL. */
PsRequest *ps_pair_parse(const PsSchema *schema, const char *key, GError **error);

/* Reads the pair or selector with which @key begins, and sets @n_bytes to its length.
 * Returns: (transfer full): its conditions and groups, or NULL. */
PsRequest *ps_view_key_parse(const PsSchema *schema, const char *key, gsize *n_bytes,
                             GError **error);

/* Appends @values as a JSON array: the keys of a group, or the items of a multi-valued cell. */
void ps_spell_list(const PsValue *values, guint n_values, GString *out);

/* The columns that name a record within its partition: the key, or else the record number. */
guint ps_record_key_length(const PsSchema *schema);
const PsColumn *ps_record_key_column(const PsSchema *schema, guint nth);

/* Returns: (transfer full): "partition/", or "" if the table has no partitions. */
char *ps_partition_prefix(const PsSchema *schema, const char *partition);

/* Appends what follows that prefix in the row key of a record with these @values of those columns.
 */
void ps_spell_record_key(const PsSchema *schema, const PsValue *values, GString *out);

/* Returns: (transfer full): the parts of a record's row key. */
GStrv ps_record_key_split(const PsSchema *schema, const char *key);
