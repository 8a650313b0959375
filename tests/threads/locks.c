/* GLib's locks are bare futexes. ThreadSanitizer also checks the order in which these are taken. */
#include "wrap.h"

enum { TRIED = 1 << 4 };
void __tsan_mutex_destroy(void *mutex, unsigned flags);
void __tsan_mutex_pre_lock(void *mutex, unsigned flags);
void __tsan_mutex_post_lock(void *mutex, unsigned flags, int recursion);
int __tsan_mutex_pre_unlock(void *mutex, unsigned flags);
void __tsan_mutex_post_unlock(void *mutex, unsigned flags);

static void note_lock(GMutex *mutex, unsigned flags) {
  __tsan_mutex_pre_lock(mutex, flags);
  __tsan_mutex_post_lock(mutex, flags, 0);
}

static void note_unlock(GMutex *mutex) {
  __tsan_mutex_pre_unlock(mutex, 0);
  __tsan_mutex_post_unlock(mutex, 0);
}

WRAP(void, g_mutex_lock, GMutex *mutex) {
  REAL(g_mutex_lock)(mutex);
  note_lock(mutex, 0);
}

WRAP(gboolean, g_mutex_trylock, GMutex *mutex) {
  gboolean is_taken = REAL(g_mutex_trylock)(mutex);
  if (is_taken) note_lock(mutex, TRIED);
  return is_taken;
}

WRAP(void, g_mutex_unlock, GMutex *mutex) {
  note_unlock(mutex);
  REAL(g_mutex_unlock)(mutex);
}

WRAP(void, g_mutex_clear, GMutex *mutex) {
  __tsan_mutex_destroy(mutex, 0);
  REAL(g_mutex_clear)(mutex);
}

WRAP(void, g_cond_wait, GCond *cond, GMutex *mutex) {
  note_unlock(mutex);
  REAL(g_cond_wait)(cond, mutex);
  note_lock(mutex, 0);
}

WRAP(gboolean, g_cond_wait_until, GCond *cond, GMutex *mutex, gint64 end_us) {
  note_unlock(mutex);
  gboolean was_woken = REAL(g_cond_wait_until)(cond, mutex, end_us);
  note_lock(mutex, 0);
  return was_woken;
}

/* The quick paths of g_once() and g_once_init_enter() are macros, whose acquiring loads are seen.
 */

typedef struct {
  GOnce *once;
  GThreadFunc func;
  gpointer data;
} Once;

static gpointer run_once(gpointer data) {
  const Once *call = data;
  gpointer result = call->func(call->data);
  __tsan_release((gpointer)&call->once->status);
  return result;
}

WRAP(gpointer, g_once_impl, GOnce *once, GThreadFunc func, gpointer data) {
  gpointer result = REAL(g_once_impl)(once, run_once, &(Once){once, func, data});
  __tsan_acquire((gpointer)&once->status);
  return result;
}

WRAP(gboolean, g_once_init_enter, volatile void *location) {
  gboolean is_first = REAL(g_once_init_enter)(location);
  __tsan_acquire((gpointer)location);
  return is_first;
}

WRAP(void, g_once_init_leave, volatile void *location, gsize result) {
  __tsan_release((gpointer)location);
  REAL(g_once_init_leave)(location, result);
}

/* GObject sets up a class for its first instance, under a lock of its own. */

static GQuark class_init_key(void) {
  return g_quark_from_static_string("real-class-init");
}

static void init_class(gpointer class, gpointer data) {
  ((GClassInitFunc)g_type_get_qdata(G_TYPE_FROM_CLASS(class), class_init_key()))(class, data);
  __tsan_release(class);
}

WRAP(GType, g_type_register_static_simple, GType parent, const char *name, guint class_bytes,
     GClassInitFunc class_init, guint instance_bytes, GInstanceInitFunc init, GTypeFlags flags) {
  GType type = REAL(g_type_register_static_simple)(parent, name, class_bytes, init_class,
                                                   instance_bytes, init, flags);
  g_type_set_qdata(type, class_init_key(), class_init);
  return type;
}

WRAP(gpointer, g_object_new, GType type, const char *first_property, ...) {
  va_list properties;
  va_start(properties, first_property);
  GObject *object = g_object_new_valist(type, first_property, properties);
  va_end(properties);
  __tsan_acquire(G_OBJECT_GET_CLASS(object));
  return object;
}
