/* Queries and their answers, to and from the wire. The generated structs would take longer to build
 * than a small query takes to run, so these read and write the same bytes directly.
 * Threads: any. */
#pragma once
#include "compute/request/ps-request.h"
#include "compute/result/ps-result.h"
#include "thrift/runtime/ps-wire-reader.h"
#include "thrift/runtime/ps-writer.h"

void ps_request_write(const PsRequest *request, PsWriter *writer);

/* Reads a Query into @request. Fails if it was read well but lacks something; anything else that is
 * wrong is a fault of @reader's. */
gboolean ps_request_read(PsWireReader *reader, PsRequest *request, GError **error);

void ps_result_write(const PsResult *result, PsWriter *writer);

/* Reads an Answer. Returns: (transfer full): a result, of no use if @reader has met a fault. */
PsResult *ps_result_read(PsWireReader *reader);

/* A field that holds Rows, for other structs than Answer. The second replaces *@rows. */
void ps_rows_write_field(const PsRows *rows, gint16 field, PsWriter *writer);
void ps_rows_read_field(PsWireReader *reader, const PsWireField *field, PsRows **rows);

/* The same for a list of Condition, and for a string, which replaces *@text. */
void ps_conditions_write_field(PsWriter *writer, gint16 id, const GPtrArray *conditions);
gboolean ps_conditions_read_field(PsWireReader *reader, const PsWireField *field,
                                  GPtrArray *conditions, GError **error);
void ps_text_read_field(PsWireReader *reader, const PsWireField *field, char **text);

/* A list of Parameter, from and to @request's. Reading fails as ps_request_read() does. */
void ps_parameters_write_field(PsWriter *writer, gint16 id, const PsRequest *request);
gboolean ps_parameters_read_field(PsWireReader *reader, const PsWireField *field,
                                  PsRequest *request, GError **error);
