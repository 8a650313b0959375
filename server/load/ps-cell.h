/* For tests/fuzz/fuzz-values.c, which includes it by this path. */
#pragma once
#include "server/reading/ps-cell.h"
