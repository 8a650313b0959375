/* Assertions that several tests share. */
#pragma once
#include <string.h>

#include "storage/value/ps-error.h"

/* That @error has @code and a message that contains @words. It is then cleared. */
#define assert_says(error, code, words)                                                        \
  do {                                                                                         \
    g_assert_error(error, PS_ERROR, (int)(code));                                              \
    if (strstr((error)->message, words) == NULL) g_assert_cmpstr((error)->message, ==, words); \
    g_clear_error(&(error));                                                                   \
  } while (0)
