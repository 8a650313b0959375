#include "storage/cells/ps-cell-error.h"

GQuark ps_cell_error_quark(void) {
  static _Atomic GQuark quark;
  if (quark == 0) quark = g_quark_from_static_string("ps-cell-error");
  return quark;
}
