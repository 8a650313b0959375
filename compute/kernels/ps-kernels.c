/* Built without instruction-set flags, so that it runs on any processor. */
#include "compute/kernels/ps-kernels.h"

extern const PsKernels ps_kernels_portable, ps_kernels_avx2, ps_kernels_avx512;

/* Fills @sets, best first, and returns how many. */
static guint list_supported(const PsKernels **sets) {
  guint n_sets = 0;
#ifdef __x86_64__
  gboolean has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                      __builtin_cpu_supports("popcnt");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
    sets[n_sets++] = &ps_kernels_avx512;
  if (has_avx2) sets[n_sets++] = &ps_kernels_avx2;
#endif
  sets[n_sets++] = &ps_kernels_portable;
  return n_sets;
}

const PsKernels *ps_kernels_find(const char *name, GError **error) {
  const PsKernels *sets[3];
  guint n_sets = list_supported(sets);
  g_autoptr(GString) names = g_string_new(NULL);
  for (guint i = 0; i < n_sets; i++) {
    if (name == NULL || g_str_equal(name, sets[i]->name)) return sets[i];
    g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", sets[i]->name);
  }
  ps_set_error(error, PS_ERROR_UNSUPPORTED,
               "this processor has no \"%.40s\" kernels; unset PROMSEL_KERNELS, or choose from %s",
               name, names->str);
  return NULL;
}
