#include <math.h>

#include "server/thrift/ps-idl-query.h"
#include "storage/value/ps-error.h"

/* The IDL's field ids. Its Kind has PsKind's numbers. */
enum {
  PARAMETER_NAME = 1,
  PARAMETER_KIND,
  PARAMETER_TEXT,
  PARAMETER_INTEGER,
  PARAMETER_DOUBLE,
  PARAMETER_BOOLEAN,
};

/* Every value goes as text, which keeps its spelling. */
void ps_parameters_write_field(PsWriter *writer, gint16 id, const PsRequest *request) {
  ps_write_list_field(writer, id, T_STRUCT, request->parameters->len);
  for (guint i = 0; i < request->parameters->len; i++) {
    const PsParameter *parameter = request->parameters->pdata[i];
    ps_write_struct(writer);
    if (parameter->name != NULL) ps_write_string_field(writer, PARAMETER_NAME, parameter->name);
    if (parameter->kind == PS_PARAMETER_NUMBER)
      ps_write_i32_field(writer, PARAMETER_KIND, PS_DECIMAL);
    if (parameter->kind == PS_PARAMETER_BOOLEAN)
      ps_write_i32_field(writer, PARAMETER_KIND, PS_BOOLEAN);
    if (parameter->kind != PS_PARAMETER_NULL)
      ps_write_string_field(writer, PARAMETER_TEXT, parameter->text);
    ps_write_struct_end(writer);
  }
}

static double read_double_field(PsWireReader *reader, const PsWireField *field) {
  if (field->type != T_DOUBLE) ps_read_reject(reader);
  return ps_read_double(reader);
}

static PsValue read_value(PsWireReader *reader, const PsWireField *field) {
  if (field->id == PARAMETER_TEXT) return ps_value_text(ps_read_string_field(reader, field));
  if (field->id == PARAMETER_INTEGER) return ps_value_integer(ps_read_i64_field(reader, field));
  if (field->id == PARAMETER_DOUBLE) return ps_value_double(read_double_field(reader, field));
  return (PsValue){.type = {PS_BOOLEAN, 0}, .number = ps_read_bool_field(reader, field)};
}

static PsParameterKind parameter_kind(gint32 kind) {
  if (kind == PS_INTEGER || kind == PS_DECIMAL || kind == PS_DOUBLE) return PS_PARAMETER_NUMBER;
  return kind == PS_BOOLEAN ? PS_PARAMETER_BOOLEAN : PS_PARAMETER_TEXT;
}

/* Returns: what is wrong with it, or NULL. */
static const char *read_parameter(PsWireReader *reader, PsRequest *request) {
  const char *name = NULL;
  gint32 text_kind = PS_TEXT;
  PsValue value = {0};
  guint n_values = 0;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == PARAMETER_NAME) {
      name = ps_read_string_field(reader, &field);
    } else if (field.id == PARAMETER_KIND) {
      text_kind = ps_read_i32_field(reader, &field);
    } else if (field.id >= PARAMETER_TEXT && field.id <= PARAMETER_BOOLEAN) {
      value = read_value(reader, &field);
      n_values++;
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  if (n_values > 1) return "has several values; set one, or none for null";
  if (value.type.kind == PS_DOUBLE && !isfinite(value.real))
    return "is infinite or NaN; give a finite number, or null";
  g_autofree char *text = n_values > 0 ? ps_value_to_text(&value) : NULL;
  gint32 kind = value.type.kind == PS_TEXT ? text_kind : value.type.kind;
  ps_request_add_parameter(request, name, text != NULL ? parameter_kind(kind) : PS_PARAMETER_NULL,
                           text);
  return NULL;
}

gboolean ps_parameters_read_field(PsWireReader *reader, const PsWireField *field,
                                  PsRequest *request, GError **error) {
  guint n_parameters = ps_read_list_field(reader, field, T_STRUCT);
  for (guint i = 0; i < n_parameters && reader->fault == NULL; i++) {
    const char *flaw = read_parameter(reader, request);
    if (flaw != NULL && reader->fault == NULL)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "parameter %u %s", i + 1, flaw);
  }
  return TRUE;
}
