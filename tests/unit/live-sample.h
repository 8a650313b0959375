/* A small table, "notes", that takes online writes, and ways to write and read it. Its columns are
 * day (the partition), id (the key), word and price. */
#pragma once
#include "server/service/ps-service.h"

void live_create(PsService *service);

/* @values is "DAY ID [WORD [PRICE]]". Returns: (transfer full): the snapshot after the write. */
char *live_write(PsService *service, PsVerb verb, const char *values);

/* Returns: (transfer full): its records, in order, as "DAY ID WORD PRICE" parted by "; ". */
char *live_read(PsService *service, const char *as_of);

/* With every kind of stored thing that writes make, for pinning the disk format. The rows in
 * format-4.txt hold this very history, so it must never change. */
void live_sample_store(PsService *service);
void live_sample_assert_stored(PsService *service);
