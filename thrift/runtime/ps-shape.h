/* Reads a Thrift value into plain C structs, from a table that gives its shape. Bytes are not
 * copied, and each list is one array. What is absent from the message stays zero.
 *
 *   typedef struct { PsBlob key; PsWireNumber limit; } Lookup;
 *   static const PsShape lookup_shape = PS_STRUCT(Lookup,
 *       [1] = PS_REQUIRED(Lookup, key, PS_BLOB), [2] = PS_OPTIONAL(Lookup, limit, PS_I32));
 *
 * Threads: shapes are constant; a pool is for one at a time. */
#pragma once
#include "thrift/runtime/ps-wire-reader.h"

/* A boolean, an integer of any width, or a member of an enumeration. */
typedef struct {
  gint64 value;
  gboolean is_set;
} PsWireNumber;

static inline gint64 ps_wire_number_or(PsWireNumber number, gint64 otherwise) {
  return number.is_set ? number.value : otherwise;
}

/* A list, a set or a map. */
typedef struct {
  gconstpointer items; /* NULL if absent, but not if empty */
  guint length;
} PsList;

/* An entry of a PS_BLOB_MAP. */
typedef struct {
  PsBlob key, value;
} PsBlobEntry;

typedef struct PsShape PsShape;

typedef struct {
  const PsShape *shape; /* NULL for a field that is skipped */
  gsize offset;
  const char *required; /* its name, if it is */
} PsShapeMember;

struct PsShape {
  ThriftType type;
  gsize size;                   /* of what it is read into */
  const PsShapeMember *members; /* of a struct, by field id */
  guint n_members;
  const PsShape *item; /* of a container; for a map, a struct with the key as 1, the value as 2 */
};

extern const PsShape ps_bool_shape, ps_i16_shape, ps_i32_shape, ps_i64_shape, ps_blob_shape,
    ps_blob_entry_shape;

#define PS_BOOL (&ps_bool_shape)
#define PS_I16 (&ps_i16_shape)
#define PS_I32 (&ps_i32_shape)
#define PS_I64 (&ps_i64_shape)
#define PS_BLOB (&ps_blob_shape) /* binary or string, into a PsBlob */
#define PS_CONTAINER(kind, of) \
  (&(const PsShape){.type = (kind), .size = sizeof(PsList), .item = (of)})
#define PS_LIST(of) PS_CONTAINER(T_LIST, of)
#define PS_BLOB_MAP PS_CONTAINER(T_MAP, &ps_blob_entry_shape)

/* Members without an index count up from 1. Ids are below 32. */
#define PS_STRUCT(Type, ...)                                                                      \
  {                                                                                               \
    .type = T_STRUCT, .size = sizeof(Type), .members = (const PsShapeMember[]){{0}, __VA_ARGS__}, \
    .n_members = sizeof((const PsShapeMember[]){{0}, __VA_ARGS__}) / sizeof(PsShapeMember)        \
  }
#define PS_OPTIONAL(Type, member, shape) \
  { shape, offsetof(Type, member), NULL }
#define PS_REQUIRED(Type, member, shape) \
  { shape, offsetof(Type, member), #member }
#define PS_SKIPPED \
  { 0 }

/* Owns what is read. Zero it at first. */
typedef struct {
  GPtrArray *blocks;
  gsize n_bytes;
  const char *missing; /* the required member that a failed read lacked, if that was why */
} PsWirePool;

enum { PS_WIRE_POOL_MAX_BYTES = 256 << 20 }; /* for what is read; more is a fault of the reader */

/* Returns: (transfer none): zeroed memory, never NULL. */
gpointer ps_wire_pool_alloc(PsWirePool *pool, gsize n_bytes);
#define ps_wire_pool_new(pool, Type, n) ((Type *)ps_wire_pool_alloc(pool, sizeof(Type) * (n)))
void ps_wire_pool_clear(PsWirePool *pool);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsWirePool, ps_wire_pool_clear)

/* Reads the next value. Unknown fields are skipped; one of the wrong type, or a required one that
 * is missing, is a fault of @reader, and then the result must not be used.
 * Returns: (transfer none): the value, which borrows from the message and from @pool. */
gpointer ps_read_shape(PsWireReader *reader, const PsShape *shape, PsWirePool *pool);
