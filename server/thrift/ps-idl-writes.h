/* Online writes and definitions of tables, to and from the IDL's form. Writes go straight between
 * the wire and their structs, as in ps-idl-query.h.
 * Ownership: arguments are borrowed, and results are the caller's. Threads: any. */
#pragma once
#include "ps_idl_promsel_types.h"
#include "server/write/ps-definition.h"
#include "server/write/ps-edits.h"
#include "thrift/runtime/ps-wire-reader.h"
#include "thrift/runtime/ps-writer.h"

/* A Write. @request_id stands in for that of @edits. */
void ps_edits_write(const PsEdits *edits, const char *request_id, PsWriter *writer);
/* Fills the empty @edits. It fails as ps_request_read() does. */
gboolean ps_edits_read(PsWireReader *reader, PsEdits *edits, GError **error);

void ps_deletion_write(const PsDeletion *deletion, PsWriter *writer);
/* Fills @which, and the rest of @deletion, whose id borrows from the message. */
gboolean ps_deletion_read(PsWireReader *reader, PsRequest *which, PsDeletion *deletion,
                          GError **error);

PsIdlWriteReport *ps_write_report_to_idl(const PsWriteReport *report);
PsWriteReport *ps_write_report_from_idl(const PsIdlWriteReport *report);

/* Fills in @out, which is new. */
void ps_definition_to_idl(const PsDefinition *definition, PsIdlDefinition *out);
PsDefinition *ps_definition_from_idl(const PsIdlDefinition *definition, GError **error);
