#include "server/hbase/ps-failure.h"

GQuark ps_failure_quark(void) {
  static _Atomic GQuark quark;
  if (quark == 0) quark = g_quark_from_static_string("ps-failure");
  return quark;
}

/* The same in every method of both services. */
enum { IO_ERROR_FIELD = 1, ILLEGAL_ARGUMENT_FIELD, ALREADY_EXISTS_FIELD };
enum { MESSAGE_FIELD = 1, CAN_RETRY_FIELD };

#define HBASE "org.apache.hadoop.hbase."

typedef struct {
  const char *name;
  gboolean can_retry; /* it does not descend from DoNotRetryIOException */
} JavaClass;

static const JavaClass cell_classes[] = {
    [PS_CELL_ERROR_ILLEGAL_ARGUMENT] = {"java.lang.IllegalArgumentException", FALSE},
    [PS_CELL_ERROR_DO_NOT_RETRY] = {HBASE "DoNotRetryIOException", FALSE},
    [PS_CELL_ERROR_TABLE_NOT_FOUND] = {HBASE "TableNotFoundException", FALSE},
    [PS_CELL_ERROR_TABLE_EXISTS] = {HBASE "TableExistsException", FALSE},
    [PS_CELL_ERROR_TABLE_NOT_ENABLED] = {HBASE "TableNotEnabledException", FALSE},
    [PS_CELL_ERROR_TABLE_NOT_DISABLED] = {HBASE "TableNotDisabledException", FALSE},
    [PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY] = {HBASE "regionserver.NoSuchColumnFamilyException",
                                             FALSE},
    [PS_CELL_ERROR_INVALID_FAMILY_OPERATION] = {HBASE "InvalidFamilyOperationException", FALSE},
    [PS_CELL_ERROR_NAMESPACE_NOT_FOUND] = {HBASE "NamespaceNotFoundException", FALSE},
    [PS_CELL_ERROR_NAMESPACE_EXIST] = {HBASE "NamespaceExistException", FALSE},
    [PS_CELL_ERROR_CONSTRAINT] = {HBASE "constraint.ConstraintException", FALSE},
    [PS_CELL_ERROR_INCOMPATIBLE_FILTER] = {HBASE "filter.IncompatibleFilterException", FALSE},
    [PS_CELL_ERROR_ROW_TOO_BIG] = {HBASE "client.RowTooBigException", FALSE},
    [PS_CELL_ERROR_IN_DOUBT] = {HBASE "DoNotRetryIOException", FALSE},
};

static const JavaClass failure_classes[] = {
    [PS_FAILURE_IO] = {"java.io.IOException", TRUE},
    [PS_FAILURE_WRONG_ROW] = {HBASE "client.WrongRowIOException", TRUE},
    [PS_FAILURE_IN_BATCH] = {HBASE "client.RetriesExhaustedWithDetailsException", TRUE},
    [PS_FAILURE_ACCESS_DENIED] = {HBASE "security.AccessDeniedException", FALSE},
};

static JavaClass class_of(const GError *error) {
  guint code = (guint)error->code; /* another member's may be unknown here */
  if (error->domain == PS_CELL_ERROR && code < G_N_ELEMENTS(cell_classes))
    return cell_classes[code];
  if (error->domain == PS_FAILURE && code < G_N_ELEMENTS(failure_classes))
    return failure_classes[code];
  gboolean may_pass = ps_error_is_transient(error) || g_error_matches(error, PS_ERROR, PS_ERROR_IO);
  return may_pass ? failure_classes[PS_FAILURE_IO] : cell_classes[PS_CELL_ERROR_DO_NOT_RETRY];
}

static gboolean is_illegal_argument(const GError *error) {
  return g_error_matches(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT);
}

gboolean ps_failure_recast(GError **error, PsFailure failure) {
  (*error)->domain = PS_FAILURE;
  (*error)->code = (int)failure;
  return FALSE;
}

static gboolean wrap(GError **error, const char *opening, PsFailure failure) {
  g_prefix_error(error, "%s%s: ", opening, class_of(*error).name);
  return ps_failure_recast(error, failure);
}

gboolean ps_failure_declare_argument(GError **error) {
  return is_illegal_argument(*error) && wrap(error, "", PS_FAILURE_ILLEGAL_ARGUMENT);
}

gboolean ps_failure_in_batch(GError **error) {
  return (*error)->domain == PS_CELL_ERROR && !is_illegal_argument(*error) &&
         (*error)->code != PS_CELL_ERROR_IN_DOUBT &&
         wrap(error, "Failed 1 action: ", PS_FAILURE_IN_BATCH);
}

/* Leaves the exception's struct open. */
static void write_message(PsWriter *writer, gint16 field, const char *message) {
  g_autofree char *text = g_utf8_make_valid(message, -1);
  ps_write_struct_field(writer, field);
  ps_write_string_field(writer, MESSAGE_FIELD, text);
}

gboolean ps_failure_write(PsCall *call, const GError *error) {
  PsWriter *writer = &call->writer;
  if (is_illegal_argument(error) || g_error_matches(error, PS_FAILURE, PS_FAILURE_UNDECLARED))
    return FALSE;
  if (g_error_matches(error, PS_FAILURE, PS_FAILURE_ILLEGAL_ARGUMENT)) {
    write_message(writer, ILLEGAL_ARGUMENT_FIELD, error->message);
  } else if (g_error_matches(error, PS_FAILURE, PS_FAILURE_ALREADY_EXISTS)) {
    write_message(writer, ALREADY_EXISTS_FIELD, error->message);
  } else {
    JavaClass class = class_of(error);
    g_autofree char *message = g_strdup_printf("%s: %s", class.name, error->message);
    write_message(writer, IO_ERROR_FIELD, message);
    ps_write_bool_field(writer, CAN_RETRY_FIELD, class.can_retry);
  }
  ps_write_struct_end(writer);
  return TRUE;
}
