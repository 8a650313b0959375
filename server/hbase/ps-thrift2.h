/* What thrift2's reads and writes share. Threads: any. */
#pragma once
#include "server/hbase/ps-fetch.h"

/* A TColumn. */
typedef struct {
  PsBlob family, qualifier;
  PsWireNumber timestamp;
} PsColumnChoice;

extern const PsShape ps_column_choice_shape;

/* Writes a TResult. @row has no cells if it was missed. */
void ps_thrift2_write_row(PsWriter *writer, const PsRow *row);
