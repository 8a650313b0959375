#include "compute/kernels/ps-kernels-plain.h"

const PsKernels ps_kernels_portable = {
    .name = "portable",
    .intersect = plain_intersect,
    .subtract = plain_subtract,
    .unite = plain_unite,
    .count = plain_count,
    .keep_range = plain_keep_range,
    .keep_set = plain_keep_set,
    .positions = plain_positions,
    .select = plain_select,
    .gather = plain_gather,
    .moments = plain_moments,
    .count_cuts = plain_count_cuts,
    .find_range = plain_find_range,
    .append_digit = plain_append_digit,
    .append_field = plain_append_field,
    .append_codes = plain_append_codes,
    .tally = plain_tally,
};
