/* Commits the fault that its argument names. Its two threads run one after the other, in an order
 * that ThreadSanitizer cannot see, so the report does not depend on timing. */
#include <glib.h>
#include <stdatomic.h>

static const char *fault;
static GMutex locks[2];
static GHashTable *table;
static volatile int *counter;
static atomic_int turn;

static gpointer take_turn(gpointer data) {
  int self = GPOINTER_TO_INT(data);
  while (atomic_load_explicit(&turn, memory_order_relaxed) != self) g_thread_yield();
  g_mutex_lock(&locks[self]); /* not the other thread's */
  if (g_str_equal(fault, "counter")) (*counter)++;
  if (g_str_equal(fault, "table")) g_hash_table_add(table, data);
  if (g_str_equal(fault, "free")) self == 0 ? (void)*counter : g_free((gpointer)counter);
  if (g_str_equal(fault, "order")) g_mutex_locker_free(g_mutex_locker_new(&locks[1 - self]));
  g_mutex_unlock(&locks[self]);
  atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
  return NULL;
}

int main(int argc, char **argv) {
  g_assert_cmpint(argc, ==, 2);
  fault = argv[1];
  table = g_hash_table_new(NULL, NULL);
  counter = g_new0(int, 1);
  GThread *other = g_thread_new("other", take_turn, GINT_TO_POINTER(1));
  take_turn(GINT_TO_POINTER(0));
  g_thread_join(other);
  return 0;
}
