/* A small nested table, "orders", with every kind of field, and with levels both stored and
 * implied, in segments and in journals. The rows in format-5.txt hold these very records, so they
 * must never change. */
#pragma once
#include "server/service/ps-service.h"

void nested_sample_store(PsService *service);
void nested_sample_assert_stored(PsService *service);
