/* HBase's comparators: each holds something given, and orders stored bytes against it.
 * Each function copies its arguments and returns what @owner frees, or NULL with @error set.
 * Threads: one at a time. */
#pragma once
#include "compute/cells/compare/ps-java-regex.h"
#include "compute/cells/filters/ps-filter.h"

typedef struct PsComparator PsComparator;

/* With HBase's numbers. */
typedef enum { PS_BITS_AND = 1, PS_BITS_OR, PS_BITS_XOR } PsBitOperator;

PsComparator *ps_comparator_binary(PsCellFilter *owner, PsBlob given);
/* Looks at as many stored bytes as are @given, from @offset on. */
PsComparator *ps_comparator_part(PsCellFilter *owner, PsBlob given, guint32 offset);
PsComparator *ps_comparator_long(PsCellFilter *owner, PsBlob given, GError **error);
PsComparator *ps_comparator_decimal(PsCellFilter *owner, PsBlob given, GError **error);

/* These only match or not. What does not match counts as less than what is given. */
PsComparator *ps_comparator_null(PsCellFilter *owner);
PsComparator *ps_comparator_bits(PsCellFilter *owner, PsBlob given, PsBitOperator bit_operator);
PsComparator *ps_comparator_substring(PsCellFilter *owner, PsBlob given);
PsComparator *ps_comparator_regex(PsCellFilter *owner, PsBlob pattern, PsRegexFlags flags,
                                  PsCharset charset, GError **error);

/* Returns: the bytes with which all that equals @comparator begins; empty if it does not say. */
PsBlob ps_comparator_prefix(const PsComparator *comparator);

/* Returns: negative, zero or positive as @stored is below, at or above what is given. If it cannot
 * say, it sets @input's error. */
int ps_comparator_order(const PsComparator *comparator, PsBlob stored, PsFilterInput *input);
