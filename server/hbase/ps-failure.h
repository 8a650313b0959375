/* Tells an error to a client as HBase would: in the same Thrift exception, with the name of HBase's
 * Java class in front of the message.
 *
 * Most errors are an IOError. PS_CELL_ERROR_ILLEGAL_ARGUMENT is Thrift's "internal error", as HBase
 * lets that exception escape. The methods that do otherwise recast the error as one of those below.
 * Threads: any. */
#pragma once
#include "storage/cells/ps-cell-error.h"
#include "thrift/runtime/ps-dispatch.h"

#define PS_FAILURE (ps_failure_quark())

typedef enum {
  PS_FAILURE_ILLEGAL_ARGUMENT, /* these two only from methods that declare them */
  PS_FAILURE_ALREADY_EXISTS,
  PS_FAILURE_UNDECLARED,
  PS_FAILURE_IO, /* Java's plain IOException */
  PS_FAILURE_WRONG_ROW,
  PS_FAILURE_IN_BATCH,
  PS_FAILURE_ACCESS_DENIED,
} PsFailure;

GQuark ps_failure_quark(void);

/* These set or change @error, and are FALSE. */
#define ps_failure(error, ...) (g_set_error(error, PS_FAILURE, __VA_ARGS__), FALSE)
#define ps_illegal_argument(error, ...) \
  ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, __VA_ARGS__)
gboolean ps_failure_recast(GError **error, PsFailure failure);
/* For a method that declares IllegalArgument, and uses it. */
gboolean ps_failure_declare_argument(GError **error);
/* For a call that HBase runs as a batch, which wraps what its region server throws. */
gboolean ps_failure_in_batch(GError **error);

/* A PsDispatcher's write_failure, for both services. */
gboolean ps_failure_write(PsCall *call, const GError *error);
