#include "storage/cells/ps-cell-error.h"

G_DEFINE_QUARK(ps - cell - error, ps_cell_error)
