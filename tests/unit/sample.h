/* A small table that has every kind of stored row. The rows in format-1.txt hold these very
 * records, so they must never change. */
#pragma once
#include "records.h"

/* Loads it as the table that random queries name. */
void sample_load(PsService *service);
/* The same into the new data directory @directory. */
void sample_store(const char *directory);

/* Returns: (transfer full): what the table then holds. */
Records *sample_records(void);
