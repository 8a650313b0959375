/* The fixed-width row that a `data` cell holds for each record: every single-valued measure in 8
 * big-endian bytes, then a bit for each that is missing. No number is spare to mean missing.
 * Threads: immutable. It borrows the schema. */
#pragma once
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-datum.h"

enum { PS_DATA_FIELD_BYTES = 8 };

typedef struct {
  GPtrArray *measures; /* PsColumn */
  guint row_bytes;     /* 0 if there are none */
} PsDataLayout;

typedef struct {
  const PsColumn *column;
  const char *encoding; /* "int64", which is the value times 10^scale, or "float64" */
  guint offset, missing_byte;
  guint8 missing_mask;
} PsDataField;

PsDataLayout *ps_data_layout_new(const PsSchema *schema);
void ps_data_layout_free(PsDataLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsDataLayout, ps_data_layout_free)

PsDataField ps_data_layout_field(const PsDataLayout *layout, guint nth);

/* Fills in @field of @row, which began as zeros. @value is NULL if it is missing. */
void ps_data_field_put(const PsDataField *field, const PsDatum *value, guint8 *row);
