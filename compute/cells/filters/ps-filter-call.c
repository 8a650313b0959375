#include "compute/cells/filters/ps-filter-call.h"

#include "compute/cells/filters/ps-filter-kinds.h"
#include "storage/value/ps-suggest.h"
#include "storage/value/ps-words.h"

/* An argument, read as the letter of its filter's signature says. */
typedef union {
  PsBlob text;                    /* t */
  gboolean flag;                  /* b */
  gint64 number;                  /* i, of 32 bits; l, of 64 */
  PsCompare compare;              /* o */
  const PsComparator *comparator; /* c; or m, which must follow = or != if it only matches */
} Value;

typedef struct {
  PsCellFilter *owner;
  const Value *values;
  guint n_values;
  GError **error;
} Arguments;

static PsCellTest test_at(const Arguments *given, guint index) {
  return (PsCellTest){given->values[index].compare, given->values[index + 1].comparator};
}

static gboolean flag_at(const Arguments *given, guint index, gboolean otherwise) {
  return index < given->n_values ? given->values[index].flag : otherwise;
}

static PsBlob bound_at(const Arguments *given, guint index) {
  return given->values[index].text.length > 0 ? given->values[index].text : (PsBlob){0};
}

static PsFilterNode *make_key_only(const Arguments *given) {
  return ps_filter_key_only(given->owner, flag_at(given, 0, FALSE));
}

static PsFilterNode *make_first_key(const Arguments *given) {
  return ps_filter_first_key(given->owner);
}

static PsFilterNode *make_prefix(const Arguments *given) {
  return ps_filter_prefix(given->owner, given->values[0].text);
}

static PsFilterNode *make_inclusive_stop(const Arguments *given) {
  return ps_filter_inclusive_stop(given->owner, given->values[0].text);
}

static PsFilterNode *make_page(const Arguments *given) {
  return ps_filter_page(given->owner, given->values[0].number, given->error);
}

static PsFilterNode *make_row(const Arguments *given) {
  return ps_filter_row(given->owner, test_at(given, 0));
}

static PsFilterNode *make_family(const Arguments *given) {
  return ps_filter_family(given->owner, test_at(given, 0));
}

static PsFilterNode *make_qualifier(const Arguments *given) {
  return ps_filter_qualifier(given->owner, test_at(given, 0));
}

static PsFilterNode *make_value(const Arguments *given) {
  return ps_filter_value(given->owner, test_at(given, 0));
}

static PsFilterNode *make_column_prefixes(const Arguments *given) {
  g_autofree PsBlob *prefixes = g_new(PsBlob, given->n_values);
  for (guint i = 0; i < given->n_values; i++) prefixes[i] = given->values[i].text;
  return ps_filter_column_prefixes(given->owner, prefixes, given->n_values, given->error);
}

static PsFilterNode *make_column_range(const Arguments *given) {
  return ps_filter_column_range(
      given->owner, (PsBlobRange){bound_at(given, 0), bound_at(given, 2), given->values[1].flag,
                                  given->values[3].flag});
}

static PsFilterNode *make_column_count(const Arguments *given) {
  return ps_filter_column_count(given->owner, given->values[0].number, given->error);
}

static PsFilterNode *make_column_page(const Arguments *given) {
  return ps_filter_column_page(given->owner, given->values[0].number, given->values[1].number,
                               (PsBlob){0}, given->error);
}

static PsFilterNode *make_timestamps(const Arguments *given) {
  g_autofree gint64 *timestamps = g_new(gint64, given->n_values);
  for (guint i = 0; i < given->n_values; i++) timestamps[i] = given->values[i].number;
  return ps_filter_timestamps(given->owner, timestamps, given->n_values, FALSE, given->error);
}

static PsColumnTest column_test(const Arguments *given, gboolean drops_column) {
  return (PsColumnTest){given->values[0].text,
                        given->values[1].text,
                        test_at(given, 2),
                        drops_column,
                        .needs_column = flag_at(given, 4, FALSE),
                        .tests_all_versions = !flag_at(given, 5, TRUE)};
}

static PsFilterNode *make_single_column(const Arguments *given) {
  return ps_filter_single_column(given->owner, column_test(given, FALSE));
}

static PsFilterNode *make_single_column_exclude(const Arguments *given) {
  return ps_filter_single_column(given->owner, column_test(given, TRUE));
}

static PsFilterNode *make_column_value(const Arguments *given) {
  return ps_filter_column_value(given->owner, column_test(given, FALSE));
}

static PsFilterNode *make_dependent_column(const Arguments *given) {
  PsColumnTest column = {given->values[0].text, given->values[1].text,
                         .drops_column = flag_at(given, 2, FALSE)};
  if (given->n_values > 3) column.test = test_at(given, 3);
  return ps_filter_dependent_column(given->owner, column);
}

typedef struct {
  const char *name;
  /* A letter for each argument. The list may stop at a |. With a *, it is any number of one kind.
   */
  const char *signature;
  const char *usage;
  PsFilterNode *(*make)(const Arguments *given);
} Kind;

#define TEST_USAGE "=, 'binary:value'"
#define COLUMN_USAGE "'family', 'qualifier', " TEST_USAGE
#define SINGLE_USAGE COLUMN_USAGE "[, filterIfMissing, latestVersionOnly]"

static const Kind kinds[] = {
    {"PrefixFilter", "t", "'prefix'", make_prefix},
    {"RowFilter", "om", TEST_USAGE, make_row},
    {"ValueFilter", "om", TEST_USAGE, make_value},
    {"QualifierFilter", "om", TEST_USAGE, make_qualifier},
    {"FamilyFilter", "om", TEST_USAGE, make_family},
    {"SingleColumnValueFilter", "ttom|bb", SINGLE_USAGE, make_single_column},
    {"SingleColumnValueExcludeFilter", "ttom|bb", SINGLE_USAGE, make_single_column_exclude},
    {"ColumnValueFilter", "ttom", COLUMN_USAGE, make_column_value},
    {"DependentColumnFilter", "tt|b|oc", "'family', 'qualifier'[, drop[, " TEST_USAGE "]]",
     make_dependent_column},
    {"KeyOnlyFilter", "|b", "[lengthAsValue]", make_key_only},
    {"FirstKeyOnlyFilter", "", "", make_first_key},
    {"InclusiveStopFilter", "t", "'row'", make_inclusive_stop},
    {"PageFilter", "l", "rows", make_page},
    {"ColumnPrefixFilter", "t", "'prefix'", make_column_prefixes},
    {"MultipleColumnPrefixFilter", "*t", "'prefix', ...", make_column_prefixes},
    {"ColumnRangeFilter", "tbtb", "'min', includesMin, 'max', includesMax", make_column_range},
    {"ColumnCountGetFilter", "i", "limit", make_column_count},
    {"ColumnPaginationFilter", "ii", "limit, offset", make_column_page},
    {"TimestampsFilter", "*l", "timestamp, ...", make_timestamps},
};

#define refuse(error, ...) ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, __VA_ARGS__)

static const Kind *find_kind(PsBlob name, GError **error) {
  const char *names[G_N_ELEMENTS(kinds) + 1] = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
    if (ps_blob_equal(name, ps_blob_of_text(kinds[i].name))) return &kinds[i];
    names[i] = kinds[i].name;
  }
  g_autofree char *typed = ps_blob_printable(name);
  g_autofree char *suggestion = ps_suggest(typed, names, "filters");
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
              "Filter Name %s not supported; %s", typed, suggestion);
  return NULL;
}

static gboolean takes_count(const char *signature, guint n_arguments) {
  if (*signature == '*') return TRUE;
  for (; *signature != '\0' && n_arguments > 0; signature++) n_arguments -= *signature != '|';
  return n_arguments == 0 && (*signature == '\0' || *signature == '|');
}

/* Returns: the index of @text among the NULL-terminated @words, or -1. */
static int find_word(PsBlob text, const char *const *words) {
  for (int i = 0; words[i] != NULL; i++)
    if (ps_blob_equal(text, ps_blob_of_text(words[i]))) return i;
  return -1;
}

static gboolean read_comparator(PsCellFilter *owner, PsBlob text, gboolean needs_order,
                                Value *value, GError **error) {
  enum { BINARY, BINARY_PREFIX, SUBSTRING, REGEX, REGEX_NO_CASE };
  static const char *const types[] = {"binary",      "binaryprefix",      "substring",
                                      "regexstring", "regexstringnocase", NULL};
  const guint8 *colon = memchr(text.bytes, ':', text.length);
  PsBlob name = {text.bytes, colon != NULL ? (gsize)(colon - text.bytes) : text.length};
  int type = find_word(name, types);
  if (colon == NULL || type < 0) {
    g_autofree char *typed = ps_blob_printable(name);
    if (colon == NULL) return refuse(error, "the comparator has no type; write 'binary:%s'", typed);
    g_autofree char *suggestion = ps_suggest(typed, types, "types");
    return refuse(error, "no comparator has the type \"%s\"; %s", typed, suggestion);
  }
  if (needs_order && type >= SUBSTRING)
    return refuse(error,
                  "%s can only be used with EQUAL and NOT_EQUAL; write = or !=", types[type]);
  PsBlob given = {colon + 1, text.length - name.length - 1};
  PsRegexFlags flags = PS_REGEX_DOTALL | (type == REGEX_NO_CASE ? PS_REGEX_CASE_INSENSITIVE : 0);
  value->comparator = type == BINARY          ? ps_comparator_binary(owner, given)
                      : type == BINARY_PREFIX ? ps_comparator_part(owner, given, 0)
                      : type == SUBSTRING
                          ? ps_comparator_substring(owner, given)
                          : ps_comparator_regex(owner, given, flags, PS_CHARSET_UTF_8, error);
  return value->comparator != NULL;
}

/* Returns: NULL, or what @text should have been. */
static const char *read_unquoted(char letter, PsBlob text, Value *value) {
  static const char *const operators[] = {"<", "<=", "=", "!=", ">=", ">", NULL};
  if (letter == 'o') {
    int index = find_word(text, operators);
    value->compare = MAX(index, 0);
    return index >= 0 ? NULL : "one of < <= = != >= >";
  }
  g_autofree char *word = ps_blob_printable(text);
  if (letter == 'b') {
    value->flag = g_ascii_strcasecmp(word, "true") == 0;
    return value->flag || g_ascii_strcasecmp(word, "false") == 0 ? NULL : "true or false";
  }
  gint64 max = letter == 'i' ? G_MAXINT32 : G_MAXINT64;
  if (g_ascii_string_to_signed(word, 10, -max, max, &value->number, NULL)) return NULL;
  return letter == 'i' ? "a whole number below 2^31" : "a whole number below 2^63";
}

/* A comparator's operator is the value before it. */
static gboolean read_value(PsCellFilter *owner, char letter, const PsFilterArgument *argument,
                           Value *value, GError **error) {
  gboolean is_text = strchr("tcm", letter) != NULL;
  const char *expected = is_text ? NULL : read_unquoted(letter, argument->text, value);
  if (expected != NULL || is_text != argument->is_quoted) {
    g_autofree char *typed = ps_blob_printable(argument->text);
    if (expected != NULL) return refuse(error, "%s is out of place; give %s", typed, expected);
    return is_text ? refuse(error, "text needs single quotes; write '%s'", typed)
                   : refuse(error, "only text takes quotes; write %s without them", typed);
  }
  if (letter == 't') value->text = argument->text;
  if (letter != 'c' && letter != 'm') return TRUE;
  gboolean needs_order = letter == 'm' && value[-1].compare != PS_COMPARE_EQUAL &&
                         value[-1].compare != PS_COMPARE_NOT_EQUAL;
  return read_comparator(owner, argument->text, needs_order, value, error);
}

PsFilterNode *ps_filter_call(PsFilterCall *call, GError **error) {
  const Kind *kind = find_kind(call->name, error);
  if (kind == NULL) return NULL;
  if (!takes_count(kind->signature, call->n_arguments)) {
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                "%s cannot take %u argument%s; write %s(%s)", kind->name, call->n_arguments,
                ps_plural(call->n_arguments), kind->name, kind->usage);
    return NULL;
  }
  g_autofree Value *values = g_new0(Value, call->n_arguments + 1);
  const char *letter = kind->signature;
  for (guint i = 0; i < call->n_arguments; i++) {
    letter += strspn(letter, "*|");
    if (!read_value(call->owner, *letter, &call->arguments[i], &values[i], error)) {
      call->at = call->arguments[i].at;
      return NULL;
    }
    if (*kind->signature != '*') letter++;
  }
  return kind->make(&(Arguments){call->owner, values, call->n_arguments, error});
}
