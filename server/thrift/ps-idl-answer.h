/* The field ids of the IDL's Answer. A unit test compares its encoder with the generated one. */
#pragma once
#include "server/thrift/ps-idl-query.h"

enum {
  ANSWER_ROWS = 1,
  ANSWER_FACETS,
  ANSWER_RECORDS,
  ANSWER_VERSION,
  ANSWER_STATS,
  ANSWER_PLAN,
  ANSWER_SNAPSHOT
};
enum { STATS_ELAPSED_US = 1, STATS_CACHED, STATS_UNCONFIRMED };
enum { ROWS_COLUMNS = 1, ROWS_COUNT, ROWS_TOTAL };
enum {
  COLUMN_NAME = 1,
  COLUMN_KIND,
  COLUMN_TEXTS,
  COLUMN_INTEGERS,
  COLUMN_DOUBLES,
  COLUMN_BOOLEANS,
  COLUMN_NULLS,
  COLUMN_LENGTHS,
};

/* Of the lists among a Column's fields. */
static inline ThriftType ps_column_item_type(gint16 field) {
  static const ThriftType types[] = {
      [COLUMN_TEXTS] = T_STRING,  [COLUMN_INTEGERS] = T_I64, [COLUMN_DOUBLES] = T_DOUBLE,
      [COLUMN_BOOLEANS] = T_BOOL, [COLUMN_NULLS] = T_I32,    [COLUMN_LENGTHS] = T_I32,
  };
  return types[field];
}

/* The list that holds values of @kind, unless they come as texts. */
static inline gint16 ps_column_field(PsKind kind) {
  if (kind == PS_INTEGER) return COLUMN_INTEGERS;
  if (kind == PS_DOUBLE) return COLUMN_DOUBLES;
  return kind == PS_BOOLEAN ? COLUMN_BOOLEANS : COLUMN_TEXTS;
}
