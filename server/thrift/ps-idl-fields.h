/* Small helpers for the fields of generated structs. Threads: any. */
#pragma once
#include <glib-object.h>

enum { PS_IDL_FIRST_ARGUMENT = 1, PS_IDL_FAILURE_FIELD = 1 }; /* the same in every method */

/* An optional field is written only if its flag is set. */
#define PS_IDL_SET(object, field, value) \
  ((object)->field = (value), (object)->__isset_##field = TRUE)

/* Sets an optional string to a copy of @text, unless that is NULL. */
#define PS_IDL_SET_TEXT(object, field, text) \
  ((object)->field = g_strdup(text), (object)->__isset_##field = (object)->field != NULL)

/* A string that its sender left out is NULL. */
static inline const char *ps_idl_text(const char *field) {
  return field != NULL ? field : "";
}

/* Returns: (transfer none): a new struct of @type at the end of @list. */
static inline gpointer ps_idl_append(GPtrArray *list, GType type) {
  gpointer item = g_object_new(type, NULL);
  g_ptr_array_add(list, item);
  return item;
}

/* Appends copies. Returns: whether there were any. */
static inline gboolean ps_idl_copy_strings(const GPtrArray *from, GPtrArray *to) {
  for (guint i = 0; i < from->len; i++) g_ptr_array_add(to, g_strdup(from->pdata[i]));
  return from->len > 0;
}
