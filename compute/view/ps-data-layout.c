#include "compute/view/ps-data-layout.h"

PsDataLayout *ps_data_layout_new(const PsSchema *schema) {
  GPtrArray *measures = g_ptr_array_new();
  for (guint i = 0; i < schema->columns->len; i++) {
    PsColumn *column = schema->columns->pdata[i];
    if (column->role == PS_ROLE_MEASURE && !column->multi) g_ptr_array_add(measures, column);
  }
  PsDataLayout *layout = g_new(PsDataLayout, 1);
  *layout = (PsDataLayout){measures, measures->len * PS_DATA_FIELD_BYTES + (measures->len + 7) / 8};
  return layout;
}

void ps_data_layout_free(PsDataLayout *layout) {
  g_ptr_array_unref(layout->measures);
  g_free(layout);
}

PsDataField ps_data_layout_field(const PsDataLayout *layout, guint nth) {
  const PsColumn *column = layout->measures->pdata[nth];
  return (PsDataField){.column = column,
                       .encoding = column->type.kind == PS_DOUBLE ? "float64" : "int64",
                       .offset = nth * PS_DATA_FIELD_BYTES,
                       .missing_byte = layout->measures->len * PS_DATA_FIELD_BYTES + nth / 8,
                       .missing_mask = (guint8)(1u << nth % 8)};
}

void ps_data_field_put(const PsDataField *field, const PsDatum *value, guint8 *row) {
  if (value == NULL) {
    row[field->missing_byte] |= field->missing_mask;
    return;
  }
  union {
    gint64 ordinal;
    double real;
    guint64 bits;
  } number = {value->ordinal};
  if (field->column->type.kind == PS_DOUBLE) number.real = ps_ordinal_to_double(value->ordinal);
  guint64 big_endian = GUINT64_TO_BE(number.bits);
  memcpy(row + field->offset, &big_endian, sizeof big_endian);
}
