/* Queries and their answers, to and from the IDL's form. Threads: any. */
#pragma once
#include "compute/request/ps-request.h"
#include "compute/result/ps-result.h"
#include "ps_idl_promsel_types.h"
#include "thrift/runtime/ps-writer.h"

/* Fills in @query, which is new. */
void ps_request_to_idl(const PsRequest *request, PsIdlQuery *query);

/* Moves the strings out of @query. Returns: (transfer full): the request, or NULL. */
PsRequest *ps_request_from_idl(PsIdlQuery *query, GError **error);

/* Writes an Answer: the bytes that the generated code would, without building its structs. */
void ps_result_write(const PsResult *result, PsWriter *writer);

/* Returns: (transfer full): the result, or NULL if @answer contradicts itself. */
PsResult *ps_result_from_idl(const PsIdlAnswer *answer, GError **error);
