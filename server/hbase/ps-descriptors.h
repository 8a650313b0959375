/* Tables, families and namespaces in the forms that the two services give them.
 *
 * A family is stored as its attributes alone, under HBase's names for them; the typed fields of a
 * descriptor are another way to give and to see some of those.
 * Threads: any. */
#pragma once
#include "storage/cells/ps-cell-table.h"
#include "thrift/runtime/ps-shape.h"
#include "thrift/runtime/ps-writer.h"

enum { PS_LAST_FAMILY_FIELD = 20 };

/* thrift1's ColumnDescriptor. */
typedef struct {
  PsBlob name, compression, bloom_filter;
  PsWireNumber max_versions, is_in_memory, has_block_cache, ttl_s;
} PsColumnDescriptor;

/* The rest are thrift2's. */
typedef struct {
  PsBlob name;
  PsList attributes, configuration;
  PsWireNumber fields[PS_LAST_FAMILY_FIELD + 1]; /* by id */
} PsFamilyDescriptor;

typedef struct {
  PsBlob space, qualifier;
} PsTableName;

typedef struct {
  PsTableName name;
  PsList families, attributes;
  PsWireNumber durability;
} PsTableDescriptor;

typedef struct {
  PsBlob name;
  PsList configuration;
} PsNamespaceDescriptor;

extern const PsShape ps_column_descriptor_shape, ps_family_descriptor_shape, ps_table_name_shape,
    ps_table_descriptor_shape, ps_namespace_descriptor_shape;

/* As ps_cell_table_new(), with the attributes that HBase gives every table. */
PsCellTable *ps_table_draft(const char *name);

/* Each returns (transfer full) a draft with the service's defaults filled in, or NULL. */
PsCellFamily *ps_family_of_column_descriptor(const PsColumnDescriptor *descriptor, GError **error);
PsCellFamily *ps_family_of_descriptor(const PsFamilyDescriptor *descriptor, GError **error);
PsCellTable *ps_table_of_descriptor(const PsTableDescriptor *descriptor, GError **error);
PsNamespace *ps_namespace_of_descriptor(const PsNamespaceDescriptor *descriptor, GError **error);

/* Each writes one struct, as a list's item or after ps_write_field(). */
void ps_write_column_descriptor(PsWriter *writer, const PsCellFamily *family);
void ps_write_table_name(PsWriter *writer, const char *name);
void ps_write_table_descriptor(PsWriter *writer, const PsCellTable *table);
void ps_write_namespace_descriptor(PsWriter *writer, const PsNamespace *space);
