/* Tells ThreadSanitizer what happens inside libraries that were built without it.
 * The linker sends our calls of each function that is named in a WRAP() to the body that follows,
 * which may call the library's own as REAL(). Libraries' calls to one another are not seen. */
#pragma once
#include <gio/gio.h>

#define WRAP(type, name, ...)                    \
  __typeof__(name) __real_##name, __wrap_##name; \
  type __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name

/* All that a thread did before a release happens before what follows an acquire of that address. */
void __tsan_release(void *address);
void __tsan_acquire(void *address);
