/* A plain table with one entry of every kind, for pinning the disk format. */
#pragma once
#include "server/service/ps-service.h"

void plain_sample_store(PsService *coordinator);
void plain_sample_assert_stored(PsService *coordinator);
