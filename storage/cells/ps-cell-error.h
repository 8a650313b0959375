/* The failures that HBase's clients tell apart, each named after its exception there. A message
 * opens with HBase's words where an application may search for them, and goes on to the remedy.
 * Faults of the system, such as a full disk, stay PS_ERRORs. */
#pragma once
#include "storage/value/ps-error.h"

#define PS_CELL_ERROR (ps_cell_error_quark())

typedef enum {
  PS_CELL_ERROR_ILLEGAL_ARGUMENT,
  PS_CELL_ERROR_DO_NOT_RETRY, /* any other request that can never succeed */
  PS_CELL_ERROR_TABLE_NOT_FOUND,
  PS_CELL_ERROR_TABLE_EXISTS,
  PS_CELL_ERROR_TABLE_NOT_ENABLED,
  PS_CELL_ERROR_TABLE_NOT_DISABLED,
  PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY,
  PS_CELL_ERROR_INVALID_FAMILY_OPERATION,
  PS_CELL_ERROR_NAMESPACE_NOT_FOUND,
  PS_CELL_ERROR_NAMESPACE_EXIST,
  PS_CELL_ERROR_CONSTRAINT,
  PS_CELL_ERROR_INCOMPATIBLE_FILTER,
  PS_CELL_ERROR_ROW_TOO_BIG,
  PS_CELL_ERROR_IN_DOUBT, /* a write that may have been applied, and must not be applied twice */
} PsCellError;

GQuark ps_cell_error_quark(void);

/* Sets @error and is FALSE, for `return ps_cell_fail(...)`. */
#define ps_cell_fail(error, ...) (g_set_error(error, PS_CELL_ERROR, __VA_ARGS__), FALSE)
