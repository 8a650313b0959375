#include "compute/cells/compare/ps-comparator.h"

#include "compute/cells/compare/ps-big-decimal.h"
#include "compute/cells/compare/ps-regex.h"

enum { MATCH = 0, MISMATCH = -1, MAX_REGEXES = 1000 };

typedef int (*Order)(const PsComparator *self, PsBlob stored, PsFilterInput *input);

struct PsComparator {
  Order order;
  PsBlob given;
  union {
    guint32 offset;
    PsBitOperator bit_operator;
    struct {
      PsRegex *regex;
      PsCharset charset;
    };
  };
};

static PsComparator *comparator_new(PsCellFilter *owner, Order order, PsBlob given) {
  PsComparator *comparator = ps_cell_filter_allocate(owner, sizeof *comparator);
  comparator->order = order;
  comparator->given = ps_cell_filter_keep(owner, given);
  return comparator;
}

int ps_comparator_order(const PsComparator *comparator, PsBlob stored, PsFilterInput *input) {
  return input->error == NULL ? comparator->order(comparator, stored, input) : MISMATCH;
}

static GString *scratch_of(PsFilterInput *input) {
  if (input->scratch == NULL) input->scratch = g_string_new(NULL);
  return input->scratch;
}

static int order_binary(const PsComparator *self, PsBlob stored,
                        G_GNUC_UNUSED PsFilterInput *input) {
  return ps_blob_compare(stored, self->given);
}

PsComparator *ps_comparator_binary(PsCellFilter *owner, PsBlob given) {
  return comparator_new(owner, order_binary, given);
}

static int order_part(const PsComparator *self, PsBlob stored, G_GNUC_UNUSED PsFilterInput *input) {
  PsBlob part = {0};
  if (self->offset < stored.length)
    part = (PsBlob){stored.bytes + self->offset,
                    MIN(stored.length - self->offset, self->given.length)};
  return ps_blob_compare(part, self->given);
}

PsComparator *ps_comparator_part(PsCellFilter *owner, PsBlob given, guint32 offset) {
  PsComparator *comparator = comparator_new(owner, order_part, given);
  comparator->offset = offset;
  return comparator;
}

PsBlob ps_comparator_prefix(const PsComparator *comparator) {
  gboolean is_prefix = comparator->order == order_part && comparator->offset == 0;
  return is_prefix || comparator->order == order_binary ? comparator->given : (PsBlob){0};
}

static int refuse_stored(const char *comparator, const char *number, PsBlob stored,
                         PsFilterInput *input) {
  g_autofree char *row = ps_blob_printable(input->row);
  g_set_error(&input->error, PS_CELL_ERROR, PS_CELL_ERROR_DO_NOT_RETRY,
              "%s met %zu bytes in row '%s', which are not %s; test only columns that hold one",
              comparator, stored.length, row, number);
  return MISMATCH;
}

static PsComparator *refuse_given(const char *number, PsBlob given, GError **error) {
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
              "its %zu bytes are not %s; encode the number as Bytes.toBytes() does", given.length,
              number);
  return NULL;
}

#define A_LONG "a long of 8 bytes"

static int order_long(const PsComparator *self, PsBlob stored, PsFilterInput *input) {
  if (stored.length != sizeof(gint64))
    return refuse_stored("LongComparator", A_LONG, stored, input);
  int by_sign = (self->given.bytes[0] >> 7) - (stored.bytes[0] >> 7);
  return by_sign != 0 ? by_sign : ps_blob_compare(stored, self->given);
}

PsComparator *ps_comparator_long(PsCellFilter *owner, PsBlob given, GError **error) {
  return given.length == sizeof(gint64) ? comparator_new(owner, order_long, given)
                                        : refuse_given(A_LONG, given, error);
}

#define A_DECIMAL "a BigDecimal of 5 to " G_STRINGIFY(PS_MAX_BIG_DECIMAL_BYTES) " bytes"

static int order_decimal(const PsComparator *self, PsBlob stored, PsFilterInput *input) {
  return ps_is_big_decimal(stored)
             ? ps_big_decimal_compare(stored, self->given)
             : refuse_stored("BigDecimalComparator", A_DECIMAL, stored, input);
}

PsComparator *ps_comparator_decimal(PsCellFilter *owner, PsBlob given, GError **error) {
  return ps_is_big_decimal(given) ? comparator_new(owner, order_decimal, given)
                                  : refuse_given(A_DECIMAL, given, error);
}

/* Nothing that is stored is null, not even an empty value. */
static int order_null(G_GNUC_UNUSED const PsComparator *self, G_GNUC_UNUSED PsBlob stored,
                      G_GNUC_UNUSED PsFilterInput *input) {
  return MISMATCH;
}

PsComparator *ps_comparator_null(PsCellFilter *owner) {
  return comparator_new(owner, order_null, (PsBlob){0});
}

static int order_bits(const PsComparator *self, PsBlob stored, G_GNUC_UNUSED PsFilterInput *input) {
  if (stored.length != self->given.length) return MISMATCH;
  for (gsize i = 0; i < stored.length; i++) {
    guint8 a = stored.bytes[i], b = self->given.bytes[i];
    const guint8 results[] = {[PS_BITS_AND] = a & b, [PS_BITS_OR] = a | b, [PS_BITS_XOR] = a ^ b};
    if (results[self->bit_operator] != 0) return MATCH;
  }
  return MISMATCH;
}

PsComparator *ps_comparator_bits(PsCellFilter *owner, PsBlob given, PsBitOperator bit_operator) {
  PsComparator *comparator = comparator_new(owner, order_bits, given);
  comparator->bit_operator = bit_operator;
  return comparator;
}

static int order_substring(const PsComparator *self, PsBlob stored, PsFilterInput *input) {
  PsBlob text = ps_java_lower_case(stored, scratch_of(input));
  return memmem(text.bytes, text.length, self->given.bytes, self->given.length) != NULL ? MATCH
                                                                                        : MISMATCH;
}

PsComparator *ps_comparator_substring(PsCellFilter *owner, PsBlob given) {
  g_autoptr(GString) room = g_string_new(NULL);
  return comparator_new(owner, order_substring, ps_java_lower_case(given, room));
}

static int order_regex(const PsComparator *self, PsBlob stored, PsFilterInput *input) {
  PsBlob text = ps_java_decode(stored, self->charset, scratch_of(input));
  PsRegexOutcome outcome = ps_regex_find(self->regex, text);
  if (outcome == PS_REGEX_TOO_COSTLY) {
    g_autofree char *pattern = ps_blob_printable(self->given);
    g_autofree char *row = ps_blob_printable(input->row);
    g_set_error(&input->error, PS_CELL_ERROR, PS_CELL_ERROR_DO_NOT_RETRY,
                "the regular expression '%s' takes too much time or memory on %zu bytes in row "
                "'%s'; use fewer repeats, such as .*, and none within another",
                pattern, stored.length, row);
  }
  return outcome == PS_REGEX_FOUND ? MATCH : MISMATCH;
}

PsComparator *ps_comparator_regex(PsCellFilter *owner, PsBlob pattern, PsRegexFlags flags,
                                  PsCharset charset, GError **error) {
  if (++owner->n_regexes > MAX_REGEXES) {
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                "a filter can have %d regular expressions; join some with |", MAX_REGEXES);
    return NULL;
  }
  PsRegex *regex = ps_regex_new(pattern, flags, error);
  if (regex == NULL) return NULL;
  PsComparator *comparator = comparator_new(owner, order_regex, pattern);
  comparator->regex =
      ps_cell_filter_hold(owner, regex, (GDestroyNotify)ps_regex_free, ps_regex_bytes(regex));
  comparator->charset = charset;
  return comparator;
}
