/* librdkafka starts its threads with C11's calls, which ThreadSanitizer does not intercept, and it
 * crashes on a thread that it does not know. These replace the C library's. */
#include <glib.h>
#include <pthread.h>
#include <threads.h>

typedef struct {
  thrd_start_t func;
  void *data;
} Start;

static void *run(void *data) {
  g_autofree Start *start = data;
  return GINT_TO_POINTER(start->func(start->data));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
int thrd_create(thrd_t *thread, thrd_start_t func, void *data) {
  Start *start = g_memdup2(&(Start){func, data}, sizeof *start);
  return pthread_create(thread, NULL, run, start) == 0 ? thrd_success : thrd_error;
}

int thrd_join(thrd_t thread, int *result) {
  void *returned = NULL;
  if (pthread_join(thread, &returned) != 0) return thrd_error;
  if (result != NULL) *result = GPOINTER_TO_INT(returned);
  return thrd_success;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
