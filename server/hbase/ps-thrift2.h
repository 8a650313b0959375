/* What thrift2's reads and writes share. Threads: any. */
#pragma once
#include "server/hbase/ps-fetch.h"

/* A TColumn. */
typedef struct {
  PsBlob family, qualifier;
  PsScalar timestamp;
} PsColumnChoice;

extern const PsShape ps_column_choice_shape;

/* Writes a TResult, which has no row if the key is absent. A PsRowWriter. */
void ps_thrift2_write_result(PsWriter *writer, const PsScanResult *row, gboolean unused);
/* The same for a row that has no cells if it was missed. */
void ps_thrift2_write_row(PsWriter *writer, const PsRow *row);
