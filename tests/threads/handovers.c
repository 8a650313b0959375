/* The ways in which one thread hands work to another: queues, pools, main contexts and epoll. */
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "wrap.h"

/* An item may be a number, so the queue stands for all of them. */
static gpointer popped(GAsyncQueue *queue, gpointer item) {
  if (item != NULL) __tsan_acquire(queue);
  return item;
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, gpointer item) {
  __tsan_release(queue);
  REAL(g_async_queue_push)(queue, item);
}

WRAP(void, g_async_queue_push_front, GAsyncQueue *queue, gpointer item) {
  __tsan_release(queue);
  REAL(g_async_queue_push_front)(queue, item);
}

WRAP(gpointer, g_async_queue_pop, GAsyncQueue *queue) {
  return popped(queue, REAL(g_async_queue_pop)(queue));
}

WRAP(gpointer, g_async_queue_try_pop, GAsyncQueue *queue) {
  return popped(queue, REAL(g_async_queue_try_pop)(queue));
}

WRAP(gpointer, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us) {
  return popped(queue, REAL(g_async_queue_timeout_pop)(queue, timeout_us));
}

typedef struct {
  GFunc func;
  gpointer data;
} Pool;

static void run_task(gpointer task, gpointer data) {
  Pool *pool = data;
  __tsan_acquire(task);
  pool->func(task, pool->data);
  __tsan_release(pool);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc func, gpointer data, gint max_threads,
     gboolean is_exclusive, GError **error) {
  Pool *pool = g_memdup2(&(Pool){func, data}, sizeof *pool);
  return REAL(g_thread_pool_new)(run_task, pool, max_threads, is_exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *threads, gpointer task, GError **error) {
  __tsan_release(task);
  return REAL(g_thread_pool_push)(threads, task, error);
}

WRAP(void, g_thread_pool_free, GThreadPool *threads, gboolean is_immediate, gboolean waits) {
  g_assert(waits);
  Pool *pool = threads->user_data;
  REAL(g_thread_pool_free)(threads, is_immediate, waits);
  __tsan_acquire(pool);
  g_free(pool);
}

typedef struct {
  GSourceFunc func;
  gpointer data;
} Invocation;

static gboolean invoke(gpointer data) {
  Invocation *invocation = data;
  __tsan_acquire(invocation);
  return invocation->func(invocation->data);
}

WRAP(void, g_main_context_invoke, GMainContext *context, GSourceFunc func, gpointer data) {
  Invocation *invocation = g_memdup2(&(Invocation){func, data}, sizeof *invocation);
  __tsan_release(invocation);
  g_main_context_invoke_full(context, G_PRIORITY_DEFAULT, invoke, invocation, g_free);
}

WRAP(void, g_cancellable_cancel, GCancellable *cancellable) {
  if (cancellable != NULL) __tsan_release(cancellable);
  REAL(g_cancellable_cancel)(cancellable);
}

WRAP(gboolean, g_cancellable_is_cancelled, GCancellable *cancellable) {
  gboolean is_cancelled = REAL(g_cancellable_is_cancelled)(cancellable);
  if (is_cancelled) __tsan_acquire(cancellable);
  return is_cancelled;
}

typedef struct {
  void (*func)(GCancellable *cancellable, gpointer data);
  gpointer data;
} Handler;

/* On the thread that cancels. Disconnecting waits for it. */
static void handle_cancel(GCancellable *cancellable, gpointer data) {
  Handler *handler = data;
  __tsan_acquire(handler);
  handler->func(cancellable, handler->data);
  __tsan_release(cancellable);
}

WRAP(gulong, g_cancellable_connect, GCancellable *cancellable, GCallback func, gpointer data,
     GDestroyNotify destroy) {
  g_assert(destroy == NULL);
  Handler *handler = g_new(Handler, 1);
  *handler = (Handler){(__typeof__(handler->func))func, data};
  __tsan_release(handler);
  return REAL(g_cancellable_connect)(cancellable, G_CALLBACK(handle_cancel), handler, g_free);
}

WRAP(void, g_cancellable_disconnect, GCancellable *cancellable, gulong id) {
  REAL(g_cancellable_disconnect)(cancellable, id);
  if (id != 0) __tsan_acquire(cancellable);
}

/* Arming a one-shot descriptor gives its data to the next thread that is woken. ThreadSanitizer's
 * own epoll_ctl() knows only of adding, and would count as a use of the descriptor after that. */
WRAP(int, epoll_ctl, int epoll, int operation, int descriptor, struct epoll_event *event) {
  if (operation != EPOLL_CTL_DEL) __tsan_release(event->data.ptr);
  return (int)syscall(SYS_epoll_ctl, epoll, operation, descriptor, event);
}

WRAP(int, epoll_wait, int epoll, struct epoll_event *events, int max_events, int timeout_ms) {
  int n_events = REAL(epoll_wait)(epoll, events, max_events, timeout_ms);
  for (int i = 0; i < n_events; i++) __tsan_acquire(events[i].data.ptr);
  return n_events;
}
