/* Records of the replicas' log, for pinning their format. A broker may hold such for a week, so a
 * release must apply those of every earlier one. Both need a directory with the plain sample. */
#pragma once
#include "server/service/ps-service.h"

/* Prints a line for each: the record and its outcome, in hex. */
void log_sample_print(PsService *coordinator);
void log_sample_assert_applies(PsService *coordinator, const char *lines);
