/* Every kernel of every set against a plain loop. Buffers are exactly as large as the header
 * promises, so that AddressSanitizer sees any access beyond. */
#include "compute/kernels/ps-kernels.h"
#include "storage/segment/ps-layout.h"
#include "storage/value/ps-bits.h"

#ifdef EMULATED_AVX512
extern const PsKernels ps_kernels_emulated;
#endif

typedef enum { MASK_EMPTY, MASK_FULL, MASK_HALF, MASK_SPARSE, MASK_ENDS, N_MASK_KINDS } MaskKind;
typedef enum { CODES_ANY, CODES_EDGES, CODES_GREATEST, N_CODE_KINDS } CodeKind;

/* @n records. The codes after them, to the end of the last word, are noise. */
typedef struct {
  const PsKernels *kernels;
  GRand *rand;
  gsize n, n_words;
  guint width;
  guint64 greatest;
  guint64 *mask;
  void *codes;
} Input;

static guint64 draw_word(GRand *rand) {
  guint64 high = g_rand_int(rand);
  return high << 32 | g_rand_int(rand);
}

/* Where signed and unsigned comparisons differ, and where arithmetic wraps. */
static guint64 draw_edge(const Input *in) {
  guint64 top = in->greatest, edges[] = {0, 1, top / 2, top / 2 + 1, top - 1, top};
  return edges[g_rand_int(in->rand) % G_N_ELEMENTS(edges)];
}

static Input input_new(const PsKernels *kernels, GRand *rand, gsize n, guint width, MaskKind masked,
                       CodeKind coded) {
  gsize n_words = ps_bits_n_words(n);
  Input in = {kernels,
              rand,
              n,
              n_words,
              width,
              G_MAXUINT64 >> (64 - 8 * width),
              g_new0(guint64, n_words),
              g_aligned_alloc(n_words, 64 * (gsize)width, 64)};
  for (gsize i = 0; i < n; i++)
    if (masked == MASK_FULL || (masked == MASK_HALF && g_rand_boolean(rand)) ||
        (masked == MASK_SPARSE && g_rand_int(rand) % 90 == 0) ||
        (masked == MASK_ENDS && (i == 0 || i == n - 1)))
      ps_bits_set(in.mask, i);
  for (gsize i = 0; i < n_words * 64; i++) {
    guint64 code = coded == CODES_ANY || i >= n ? draw_word(rand)
                   : coded == CODES_EDGES       ? draw_edge(&in)
                                                : in.greatest;
    memcpy((guint8 *)in.codes + i * width, &code, width);
  }
  return in;
}

static void input_clear(Input *in) {
  g_free(in->mask);
  g_aligned_free(in->codes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

static guint64 code_at(const Input *in, gsize index) {
  guint64 code = 0;
  memcpy(&code, (const guint8 *)in->codes + index * in->width, in->width);
  return code;
}

static gboolean is_set(const Input *in, gsize index) {
  return ps_bits_get(in->mask, index);
}

static guint64 *copy_mask(const Input *in) {
  return g_memdup2(in->mask, in->n_words * sizeof *in->mask);
}

static guint32 *output_new(gsize n) {
  return g_new(guint32, n + PS_KERNEL_SLACK);
}

static guint32 count_set(const Input *in) {
  guint32 count = 0;
  for (gsize i = 0; i < in->n; i++) count += (guint32)is_set(in, i);
  return count;
}

static void check_logic(const Input *in) {
  const guint64 *bits = in->codes;
  g_autofree guint64 *both = copy_mask(in), *only = copy_mask(in), *either = copy_mask(in);
  in->kernels->intersect(both, bits, in->n_words);
  in->kernels->subtract(only, bits, in->n_words);
  in->kernels->unite(either, bits, in->n_words);
  for (gsize i = 0; i < in->n_words; i++) {
    g_assert_cmphex(both[i], ==, in->mask[i] & bits[i]);
    g_assert_cmphex(only[i], ==, in->mask[i] & ~bits[i]);
    g_assert_cmphex(either[i], ==, in->mask[i] | bits[i]);
  }
  g_assert_cmpuint(in->kernels->count(in->mask, in->n_words), ==, count_set(in));
}

static void check_keep_range(const Input *in) {
  for (guint round = 0; round < 6; round++) {
    guint64 a = draw_edge(in), b = round % 2 ? draw_edge(in) : draw_word(in->rand) & in->greatest;
    guint64 low = MIN(a, b), high = MAX(a, b);
    g_autofree guint64 *kept = copy_mask(in);
    in->kernels->keep_range(kept, in->n_words, in->codes, in->width, low, high);
    for (gsize i = 0; i < in->n_words * 64; i++)
      g_assert_cmpint(ps_bits_get(kept, i), ==,
                      is_set(in, i) && code_at(in, i) >= low && code_at(in, i) <= high);
  }
}

/* Sets go by dictionary codes, so the widest are cut down to what a dictionary might have. */
static void check_keep_set(const Input *in) {
  enum { MAX_CODE = (1 << 17) - 1 };
  for (gsize i = 0; in->width == 4 && i < in->n_words * 64; i++)
    ((guint32 *)in->codes)[i] &= MAX_CODE;
  gsize n_set_words = ps_bits_n_words(MIN(in->greatest, MAX_CODE) + 1);
  g_autofree guint64 *set = g_new(guint64, n_set_words), *kept = copy_mask(in);
  for (gsize i = 0; i < n_set_words; i++) set[i] = draw_word(in->rand);
  in->kernels->keep_set(kept, in->n_words, in->codes, in->width, set);
  for (gsize i = 0; i < in->n_words * 64; i++)
    g_assert_cmpint(ps_bits_get(kept, i), ==, is_set(in, i) && ps_bits_get(set, code_at(in, i)));
}

static void check_extraction(const Input *in) {
  enum { FIRST = 70000 };
  guint32 count = count_set(in);
  g_autofree guint32 *positions = output_new(count), *shifted = output_new(count);
  g_autofree guint32 *selected = output_new(count), *gathered = output_new(count);
  in->kernels->positions(in->mask, in->n_words, 0, positions);
  in->kernels->positions(in->mask, in->n_words, FIRST, shifted);
  in->kernels->select(in->mask, in->n_words, in->codes, in->width, selected);
  in->kernels->gather(positions, count, in->codes, in->width, gathered);
  for (gsize i = 0, k = 0; i < in->n; i++) {
    if (!is_set(in, i)) continue;
    g_assert_cmpuint(positions[k], ==, i);
    g_assert_cmpuint(shifted[k], ==, FIRST + i);
    g_assert_cmpuint(selected[k], ==, code_at(in, i));
    g_assert_cmpuint(gathered[k], ==, code_at(in, i));
    k++;
  }
}

static void check_moments(const Input *in) {
  const PsCodeMoments starts[] = {PS_NO_CODE_MOMENTS, {200, 2, 20, 10, 10}};
  for (gsize k = 0; k < G_N_ELEMENTS(starts); k++) {
    PsCodeMoments found = starts[k], wanted = starts[k];
    in->kernels->moments(in->mask, in->n_words, in->codes, in->width, &found);
    for (gsize i = 0; i < in->n; i++) {
      if (!is_set(in, i)) continue;
      guint32 code = (guint32)code_at(in, i);
      wanted = (PsCodeMoments){wanted.squares + (PsUint128)code * code, wanted.count + 1,
                               wanted.sum + code, MIN(wanted.min, code), MAX(wanted.max, code)};
    }
    g_assert_cmpuint(found.count, ==, wanted.count);
    g_assert_cmpuint(found.sum, ==, wanted.sum);
    g_assert_cmpuint(found.min, ==, wanted.min);
    g_assert_cmpuint(found.max, ==, wanted.max);
    g_assert_true(found.squares == wanted.squares);
  }
}

static void check_grouping(const Input *in) {
  enum { RADIX = 3, N_CELLS = 5 * RADIX };
  const guint64 unit = (guint64)1 << 48;
  g_autofree guint32 *joint = output_new(in->n), *digits = output_new(in->n),
                     *codes = output_new(in->n);
  for (gsize i = 0; i < in->n; i++) {
    codes[i] = (guint32)code_at(in, i);
    joint[i] = codes[i] % 5;
    digits[i] = (guint32)i % RADIX;
  }
  in->kernels->append_digit(joint, digits, RADIX, in->n);
  guint64 wanted[N_CELLS] = {0}, found[N_CELLS * PS_TALLY_COPIES] = {0};
  for (gsize i = 0; i < in->n; i++) {
    g_assert_cmpuint(joint[i], ==, codes[i] % 5 * RADIX + i % RADIX);
    wanted[joint[i]] += unit + codes[i] + 1;
  }
  in->kernels->append_field(digits, codes, 1, 3, 0, in->n);
  in->kernels->append_field(digits, codes, 5, 16, 9, in->n);
  for (gsize i = 0; i < in->n; i++)
    g_assert_cmpuint(digits[i], ==, codes[i] / 2 % 8 * 9 + codes[i] / 32 % 65536);
  in->kernels->tally(found, N_CELLS, joint, codes, unit, in->n);
  in->kernels->tally(found, 0, joint, NULL, 1, in->n);
  for (gsize i = N_CELLS; i < G_N_ELEMENTS(found); i++) found[i % N_CELLS] += found[i];
  g_assert_cmpmem(found, sizeof wanted, wanted, sizeof wanted);
}

static void check_cuts(const Input *in) {
  static const guint32 counts[] = {0, 1, 2, 7, 32, 33, 200};
  g_autofree guint32 *codes = output_new(in->n), *found = output_new(in->n);
  for (gsize i = 0; i < in->n; i++) codes[i] = (guint32)code_at(in, i);
  for (gsize k = 0; k < G_N_ELEMENTS(counts); k++) {
    guint32 cuts[200], greatest = G_MAXUINT32 >> (32 - 8 * in->width);
    for (guint32 i = 0; i < counts[k]; i++)
      cuts[i] = greatest - (counts[k] - 1 - i) * (greatest / counts[k]);
    memcpy(found, codes, in->n * sizeof *codes);
    in->kernels->count_cuts(found, in->n, cuts, counts[k]);
    for (gsize i = 0; i < in->n; i++) {
      g_assert_true(found[i] == 0 || cuts[found[i] - 1] <= codes[i]);
      g_assert_true(found[i] == counts[k] || codes[i] < cuts[found[i]]);
    }

    guint32 low = counts[k] > 1 ? cuts[counts[k] - 2] : 0, n_wanted = 0;
    guint32 high = counts[k] > 0 ? greatest - counts[k] % 2 : G_MAXUINT32;
    guint32 n_found = in->kernels->find_range(codes, (guint32)in->n, low, high, found);
    for (gsize i = 0; i < in->n; i++)
      if (low <= codes[i] && codes[i] <= high) g_assert_cmpuint(found[n_wanted++], ==, i);
    g_assert_cmpuint(n_found, ==, n_wanted);
  }
}

static const struct {
  const char *name;
  void (*check)(const Input *in);
  guint widest;
} checks[] = {
    {"logic", check_logic, 1},       {"keep-range", check_keep_range, 8},
    {"keep-set", check_keep_set, 4}, {"extraction", check_extraction, 4},
    {"moments", check_moments, 4},   {"grouping", check_grouping, 4},
    {"cuts", check_cuts, 4},
};

typedef struct {
  const PsKernels *kernels;
  gsize nth_check;
} Case;

static void test_kernel(gconstpointer data) {
  static const gsize lengths[] = {0,  1,   7,   8,   9,   15,  16,  17,  31,  32,  33,   63,  64,
                                  65, 127, 128, 129, 255, 256, 257, 511, 512, 513, 1025, 4099};
  const Case *row = data;
  if (row->kernels == NULL) {
    g_test_skip("this processor cannot run the set");
    return;
  }
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  for (guint width = 1; width <= checks[row->nth_check].widest; width *= 2) {
    for (gsize i = 0; i < G_N_ELEMENTS(lengths); i++) {
      for (guint kinds = 0; kinds < N_MASK_KINDS * N_CODE_KINDS; kinds++) {
        g_auto(Input) in = input_new(row->kernels, rand, lengths[i], width, kinds % N_MASK_KINDS,
                                     kinds / N_MASK_KINDS);
        checks[row->nth_check].check(&in);
      }
    }
    /* The most that one call may have to add up. */
    if (checks[row->nth_check].check != check_moments) continue;
    g_auto(Input) most = input_new(row->kernels, rand, 1 << 20, width, MASK_FULL, CODES_GREATEST);
    check_moments(&most);
  }
}

static void add_tests(const char *name, const PsKernels *kernels) {
  for (gsize i = 0; i < G_N_ELEMENTS(checks); i++) {
    g_autofree char *path = g_strdup_printf("/kernels/%s/%s", name, checks[i].name);
    g_test_add_data_func_full(path, g_memdup2(&(Case){kernels, i}, sizeof(Case)), test_kernel,
                              g_free);
  }
}

static void test_choice(void) {
  g_autoptr(GError) error = NULL;
  g_assert_cmpstr(ps_kernels_find("portable", NULL)->name, ==, "portable");
  g_assert_nonnull(ps_kernels_find(NULL, NULL));
  g_assert_null(ps_kernels_find("neon", &error));
  g_assert_error(error, PS_ERROR, PS_ERROR_UNSUPPORTED);
  g_assert_true(g_str_has_suffix(error->message, "portable"));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/kernels/choice", test_choice);
#ifdef EMULATED_AVX512
  add_tests("emulated-avx512", &ps_kernels_emulated);
#else
  add_tests("portable", ps_kernels_find("portable", NULL));
  add_tests("avx2", ps_kernels_find("avx2", NULL));
  add_tests("avx512", ps_kernels_find("avx512", NULL));
#endif
  return g_test_run();
}
