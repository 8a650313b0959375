/* Tables, loads and changes, to and from the IDL's form.
 * Ownership: arguments are borrowed, and results are the caller's. Threads: any. */
#pragma once
#include "ps_idl_promsel_types.h"
#include "server/service/ps-service.h"

PsIdlTable *ps_table_info_to_idl(const PsTableInfo *info);
PsTableInfo *ps_table_info_from_idl(const PsIdlTable *table, GError **error);

PsIdlChange *ps_change_to_idl(const PsChange *change);
PsChange *ps_change_from_idl(const PsIdlChange *change);

PsIdlLoadTicket *ps_load_ticket_to_idl(const PsLoadTicket *ticket);
PsLoadTicket *ps_load_ticket_from_idl(const PsIdlLoadTicket *ticket, GError **error);

/* Fills in @out, which is new. */
void ps_load_to_idl(const PsLoad *load, PsIdlLoad *out);
PsLoad *ps_load_from_idl(const PsIdlLoad *load, GError **error);
