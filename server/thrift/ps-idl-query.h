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
