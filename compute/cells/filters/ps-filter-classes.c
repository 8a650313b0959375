/* The filters that arrive as protobuf. */
#include "compute/cells/filters/ps-filter-decoder.h"

static PsFilterNode *decode_filter(PsDecoder *decoder, const Ps__Pb__Object *object);

static PsBlob value_of(const Ps__Pb__Bytes *message) {
  return ps_blob_of_field(message->value);
}

static PsBlob optional_blob(gboolean is_present, ProtobufCBinaryData field) {
  return is_present ? ps_blob_of_field(field) : (PsBlob){0};
}

static PsBlobRange range_of(const Ps__Pb__Range *range) {
  return (PsBlobRange){optional_blob(range->has_min, range->min),
                       optional_blob(range->has_max, range->max), range->includes_min,
                       range->includes_max};
}

/* Only NO_OP, which compares nothing, may lack a @comparator. */
static gboolean decode_test(PsDecoder *decoder, gint32 compare, const Ps__Pb__Object *comparator,
                            PsCellTest *test) {
  if (compare < PS_COMPARE_LESS || compare > PS_COMPARE_NO_OP) {
    ps_decoder_fail(decoder, "the operator is %d; give a CompareOperator, from 0 to 6", compare);
    return FALSE;
  }
  *test = (PsCellTest){.compare = compare};
  if (comparator != NULL)
    test->comparator = ps_decoder_make(decoder, comparator, ps_comparator_classes, "comparators");
  else if (compare == PS_COMPARE_NO_OP)
    return TRUE;
  else
    ps_decoder_fail(decoder, "the comparator is missing; give one such as BinaryComparator");
  return test->comparator != NULL;
}

static gpointer make_list(PsDecoder *decoder, gconstpointer message) {
  enum { ALL = 1, ANY };
  const Ps__Pb__List *list = message;
  if (list->junction != ALL && list->junction != ANY)
    return ps_decoder_fail(decoder,
                           "the operator is %d; give 1 for MUST_PASS_ALL or 2 for MUST_PASS_ONE",
                           list->junction);
  g_autofree PsFilterNode **children = g_new(PsFilterNode *, list->n_filters);
  for (gsize i = 0; i < list->n_filters; i++) {
    children[i] = decode_filter(decoder, list->filters[i]);
    if (children[i] == NULL) return NULL;
  }
  return (list->junction == ALL ? ps_filter_all_of : ps_filter_any_of)(decoder->owner, children,
                                                                       list->n_filters);
}

static gpointer make_skip(PsDecoder *decoder, gconstpointer message) {
  PsFilterNode *child = decode_filter(decoder, ((const Ps__Pb__Wrapper *)message)->filter);
  return child != NULL ? ps_filter_skip(decoder->owner, child) : NULL;
}

static gpointer make_while(PsDecoder *decoder, gconstpointer message) {
  PsFilterNode *child = decode_filter(decoder, ((const Ps__Pb__Wrapper *)message)->filter);
  return child != NULL ? ps_filter_while(decoder->owner, child) : NULL;
}

static gpointer make_tested(PsDecoder *decoder, const Ps__Pb__Tested *tested,
                            PsFilterNode *(*make)(PsCellFilter *, PsCellTest)) {
  PsCellTest test;
  return decode_test(decoder, tested->test->compare, tested->test->comparator, &test)
             ? make(decoder->owner, test)
             : NULL;
}

static gpointer make_row(PsDecoder *decoder, gconstpointer message) {
  return make_tested(decoder, message, ps_filter_row);
}

static gpointer make_family(PsDecoder *decoder, gconstpointer message) {
  return make_tested(decoder, message, ps_filter_family);
}

static gpointer make_qualifier(PsDecoder *decoder, gconstpointer message) {
  return make_tested(decoder, message, ps_filter_qualifier);
}

static gpointer make_value(PsDecoder *decoder, gconstpointer message) {
  return make_tested(decoder, message, ps_filter_value);
}

static gpointer make_prefix(PsDecoder *decoder, gconstpointer message) {
  if (!((const Ps__Pb__Bytes *)message)->has_value)
    return ps_decoder_fail(decoder, "the prefix is null; give one, which may be empty");
  return ps_filter_prefix(decoder->owner, value_of(message));
}

static gpointer make_inclusive_stop(PsDecoder *decoder, gconstpointer message) {
  return ps_filter_inclusive_stop(decoder->owner, value_of(message));
}

static gpointer make_page(PsDecoder *decoder, gconstpointer message) {
  return ps_filter_page(decoder->owner, ((const Ps__Pb__Count *)message)->value, decoder->error);
}

static gpointer make_row_ranges(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__Ranges *list = message;
  g_autofree PsBlobRange *ranges = g_new(PsBlobRange, list->n_ranges);
  for (gsize i = 0; i < list->n_ranges; i++) ranges[i] = range_of(list->ranges[i]);
  return ps_filter_row_ranges(decoder->owner, ranges, list->n_ranges, decoder->error);
}

/* A client sends a mask either as its user wrote it, with 0 for a fixed byte and 1 for any, or
 * recoded with 0xFF and @recoded_any. Returns: whether it is one of these. */
static gboolean read_mask(PsBlob mask, guint8 recoded_any, guint8 *is_fixed) {
  gboolean is_recoded = TRUE, is_as_written = TRUE;
  for (gsize i = 0; i < mask.length; i++) {
    is_recoded &= mask.bytes[i] == G_MAXUINT8 || mask.bytes[i] == recoded_any;
    is_as_written &= mask.bytes[i] <= 1;
  }
  for (gsize i = 0; i < mask.length; i++)
    is_fixed[i] = mask.bytes[i] == (is_recoded ? G_MAXUINT8 : 0);
  return is_recoded || is_as_written;
}

static gpointer make_fuzzy_rows(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__FuzzyKeys *list = message;
  g_autofree PsFuzzyKey *keys = g_new(PsFuzzyKey, list->n_keys);
  for (gsize i = 0; i < list->n_keys; i++) {
    Ps__Pb__FuzzyKey *fuzzy = list->keys[i];
    keys[i] = (PsFuzzyKey){ps_blob_of_field(fuzzy->key), ps_blob_of_field(fuzzy->mask)};
    if (fuzzy->key.len != fuzzy->mask.len ||
        !read_mask(keys[i].is_fixed, list->is_second_version ? 2 : 0, fuzzy->mask.data))
      return ps_decoder_fail(decoder,
                             "a mask does not fit its key; for each byte of the key, give "
                             "0 if it is fixed or 1 if it may be any");
  }
  return ps_filter_fuzzy_rows(decoder->owner, keys, list->n_keys);
}

static gpointer make_key_only(PsDecoder *decoder, gconstpointer message) {
  return ps_filter_key_only(decoder->owner, ((const Ps__Pb__Flag *)message)->value);
}

static gpointer make_first_key(PsDecoder *decoder, G_GNUC_UNUSED gconstpointer message) {
  return ps_filter_first_key(decoder->owner);
}

static gpointer make_column_prefixes(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__BytesList *list = message;
  g_autofree PsBlob *prefixes = g_new(PsBlob, list->n_values);
  for (gsize i = 0; i < list->n_values; i++) prefixes[i] = ps_blob_of_field(list->values[i]);
  return ps_filter_column_prefixes(decoder->owner, prefixes, list->n_values, decoder->error);
}

static gpointer make_column_range(PsDecoder *decoder, gconstpointer message) {
  return ps_filter_column_range(decoder->owner, range_of(message));
}

static gpointer make_column_count(PsDecoder *decoder, gconstpointer message) {
  return ps_filter_column_count(decoder->owner, ((const Ps__Pb__ColumnPage *)message)->limit,
                                decoder->error);
}

static gpointer make_column_page(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__ColumnPage *page = message;
  return ps_filter_column_page(decoder->owner, page->limit, page->offset,
                               optional_blob(page->has_first, page->first), decoder->error);
}

static gpointer make_timestamps(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__Timestamps *list = message;
  return ps_filter_timestamps(decoder->owner, list->timestamps, list->n_timestamps, list->seeks,
                              decoder->error);
}

static gpointer make_column_test(PsDecoder *decoder, const Ps__Pb__ColumnTest *message,
                                 gboolean drops_column,
                                 PsFilterNode *(*make)(PsCellFilter *, PsColumnTest)) {
  PsColumnTest column = {ps_blob_of_field(message->family), ps_blob_of_field(message->qualifier),
                         .drops_column = drops_column, .needs_column = message->needs_column,
                         .tests_all_versions = !message->tests_newest_only};
  return decode_test(decoder, message->compare, message->comparator, &column.test)
             ? make(decoder->owner, column)
             : NULL;
}

static gpointer make_single_column(PsDecoder *decoder, gconstpointer message) {
  return make_column_test(decoder, message, FALSE, ps_filter_single_column);
}

static gpointer make_single_column_exclude(PsDecoder *decoder, gconstpointer message) {
  return make_column_test(decoder, ((const Ps__Pb__ExcludedColumn *)message)->column, TRUE,
                          ps_filter_single_column);
}

static gpointer make_column_value(PsDecoder *decoder, gconstpointer message) {
  return make_column_test(decoder, message, FALSE, ps_filter_column_value);
}

static gpointer make_dependent_column(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__DependentColumn *dependent = message;
  const Ps__Pb__Test *test = dependent->test;
  PsColumnTest column = {ps_blob_of_field(dependent->family),
                         ps_blob_of_field(dependent->qualifier),
                         .drops_column = dependent->drops_column};
  if (test->comparator != NULL &&
      !decode_test(decoder, test->compare, test->comparator, &column.test))
    return NULL;
  return ps_filter_dependent_column(decoder->owner, column);
}

static PsFilterNode *decode_filter(PsDecoder *decoder, const Ps__Pb__Object *object) {
  static const PsJavaClass classes[] = {
      {"FilterList", &ps__pb__list__descriptor, make_list},
      {"SkipFilter", &ps__pb__wrapper__descriptor, make_skip},
      {"WhileMatchFilter", &ps__pb__wrapper__descriptor, make_while},
      {"RowFilter", &ps__pb__tested__descriptor, make_row},
      {"FamilyFilter", &ps__pb__tested__descriptor, make_family},
      {"QualifierFilter", &ps__pb__tested__descriptor, make_qualifier},
      {"ValueFilter", &ps__pb__tested__descriptor, make_value},
      {"PrefixFilter", &ps__pb__bytes__descriptor, make_prefix},
      {"InclusiveStopFilter", &ps__pb__bytes__descriptor, make_inclusive_stop},
      {"PageFilter", &ps__pb__count__descriptor, make_page},
      {"MultiRowRangeFilter", &ps__pb__ranges__descriptor, make_row_ranges},
      {"FuzzyRowFilter", &ps__pb__fuzzy_keys__descriptor, make_fuzzy_rows},
      {"KeyOnlyFilter", &ps__pb__flag__descriptor, make_key_only},
      {"FirstKeyOnlyFilter", &ps__pb__nothing__descriptor, make_first_key},
      {"ColumnPrefixFilter", &ps__pb__bytes_list__descriptor, make_column_prefixes},
      {"MultipleColumnPrefixFilter", &ps__pb__bytes_list__descriptor, make_column_prefixes},
      {"ColumnRangeFilter", &ps__pb__range__descriptor, make_column_range},
      {"ColumnCountGetFilter", &ps__pb__column_page__descriptor, make_column_count},
      {"ColumnPaginationFilter", &ps__pb__column_page__descriptor, make_column_page},
      {"TimestampsFilter", &ps__pb__timestamps__descriptor, make_timestamps},
      {"SingleColumnValueFilter", &ps__pb__column_test__descriptor, make_single_column},
      {"SingleColumnValueExcludeFilter", &ps__pb__excluded_column__descriptor,
       make_single_column_exclude},
      {"ColumnValueFilter", &ps__pb__column_test__descriptor, make_column_value},
      {"DependentColumnFilter", &ps__pb__dependent_column__descriptor, make_dependent_column},
      {0},
  };
  return ps_decoder_make(decoder, object, classes, "filters");
}

PsCellFilter *ps_cell_filter_decode(PsBlob protobuf, GError **error) {
  g_autoptr(PsCellFilter) filter = ps_cell_filter_new();
  g_autoptr(GError) failure = NULL;
  if (ps_filter_check_length(protobuf, &failure)) {
    Ps__Pb__Object *object = ps__pb__object__unpack(NULL, protobuf.length, protobuf.bytes);
    if (object == NULL) {
      g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                  "filterBytes is not a protobuf Filter; send what ProtobufUtil.toFilter() gives, "
                  "or text in filterString");
      return NULL;
    }
    filter->source = ps_cell_filter_keep(filter, protobuf);
    filter->is_protobuf = TRUE;
    filter->root = decode_filter(&(PsDecoder){.owner = filter, .error = &failure}, object);
    ps__pb__object__free_unpacked(object, NULL);
  }
  if (failure == NULL) return g_steal_pointer(&filter);
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_DO_NOT_RETRY, "Incorrect filterBytes: %s",
              failure->message);
  return NULL;
}
