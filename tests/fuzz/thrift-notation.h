/* Thrift calls for seeds, and a check of what a service answers. */
#pragma once
#include "fuzz.h"
#include "thrift/runtime/ps-dispatch.h"

/* Adds each of @calls, up to a NULL, in alternating protocols. A call is a method's name and a
 * struct. Values are 'text', 5 (an i32), L5 (an i64), T, F, [item item] and {id:value id:value}. */
void thrift_sow(GPtrArray *seeds, const char *const *calls);

/* Gives @dispatcher the message at the start of @input, as a port does. The reply must be one whole
 * message. Returns: whether it was a result, and not an exception. */
gboolean thrift_call(const PsDispatcher *dispatcher, PsBlob input);
