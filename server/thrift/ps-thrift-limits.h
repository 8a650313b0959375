/* What one call to the Selector service and its reply may hold. docs/limits.md states the same. */
#pragma once

enum {
  PS_THRIFT_MAX_REQUEST_BYTES = 32 << 20,
  PS_THRIFT_MAX_LIST_ITEMS = 2000000,
  PS_THRIFT_MAX_STRUCTS = 200000,
  PS_THRIFT_MAX_REPLY_BYTES = 1 << 30,
};
