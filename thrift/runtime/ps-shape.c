#include "thrift/runtime/ps-shape.h"

const PsShape ps_bool_shape = {.type = T_BOOL, .size = sizeof(PsWireNumber)};
const PsShape ps_i16_shape = {.type = T_I16, .size = sizeof(PsWireNumber)};
const PsShape ps_i32_shape = {.type = T_I32, .size = sizeof(PsWireNumber)};
const PsShape ps_i64_shape = {.type = T_I64, .size = sizeof(PsWireNumber)};
const PsShape ps_blob_shape = {.type = T_STRING, .size = sizeof(PsBlob)};
const PsShape ps_blob_entry_shape = PS_STRUCT(PsBlobEntry, PS_OPTIONAL(PsBlobEntry, key, PS_BLOB),
                                              PS_OPTIONAL(PsBlobEntry, value, PS_BLOB));

enum { BLOCK_OVERHEAD_BYTES = 32 };

gpointer ps_wire_pool_alloc(PsWirePool *pool, gsize n_bytes) {
  if (pool->blocks == NULL) pool->blocks = g_ptr_array_new_with_free_func(g_free);
  gpointer block = g_malloc0(MAX(n_bytes, 1));
  g_ptr_array_add(pool->blocks, block);
  pool->n_bytes += n_bytes + BLOCK_OVERHEAD_BYTES;
  return block;
}

void ps_wire_pool_clear(PsWirePool *pool) {
  g_clear_pointer(&pool->blocks, g_ptr_array_unref);
  pool->n_bytes = 0;
}

static void read_value(PsWireReader *reader, const PsShape *shape, PsWirePool *pool, gpointer into);

static void read_member(PsWireReader *reader, const PsShapeMember *member, PsWirePool *pool,
                        guint8 *owner) {
  read_value(reader, member->shape, pool, owner + member->offset);
}

static void read_struct(PsWireReader *reader, const PsShape *shape, PsWirePool *pool,
                        guint8 *into) {
  guint32 seen = 0;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    const PsShapeMember *member =
        &shape->members[(guint)field.id < shape->n_members ? field.id : 0];
    if (member->shape == NULL) {
      ps_read_skip_field(reader, &field);
      continue;
    }
    seen |= 1U << field.id;
    if (field.type != member->shape->type)
      ps_read_reject(reader);
    else if (field.type == T_BOOL)
      *(PsWireNumber *)(into + member->offset) =
          (PsWireNumber){ps_read_bool_field(reader, &field), TRUE};
    else
      read_member(reader, member, pool, into);
  }
  for (guint id = 1; id < shape->n_members && reader->fault == NULL; id++) {
    if (shape->members[id].required == NULL || (seen & 1U << id) != 0) continue;
    pool->missing = shape->members[id].required;
    ps_read_reject(reader);
  }
}

static PsList read_container(PsWireReader *reader, const PsShape *shape, PsWirePool *pool) {
  const PsShape *item = shape->item;
  const PsWireField field = {.type = (guint8)shape->type};
  guint length = 0;
  if (shape->type == T_MAP)
    length = ps_read_map_field(reader, &field, item->members[1].shape->type,
                               item->members[2].shape->type);
  else if (shape->type == T_SET)
    length = ps_read_set_field(reader, &field, item->type);
  else
    length = ps_read_list_field(reader, &field, item->type);
  if (pool->n_bytes + length * item->size > PS_WIRE_POOL_MAX_BYTES) {
    ps_read_fail(reader, "its lists have too many items");
    length = 0;
  }
  guint8 *items = ps_wire_pool_alloc(pool, length * item->size);
  for (guint i = 0; i < length && reader->fault == NULL; i++) {
    guint8 *into = items + i * item->size;
    if (shape->type == T_MAP) {
      read_member(reader, &item->members[1], pool, into);
      read_member(reader, &item->members[2], pool, into);
    } else {
      read_value(reader, item, pool, into);
    }
  }
  return (PsList){items, length};
}

static gint64 read_number(PsWireReader *reader, ThriftType type) {
  if (type == T_BOOL) return ps_read_bool_item(reader);
  if (type == T_I16) return ps_read_i16(reader);
  return type == T_I32 ? ps_read_i32(reader) : ps_read_i64(reader);
}

static void read_value(PsWireReader *reader, const PsShape *shape, PsWirePool *pool,
                       gpointer into) {
  if (shape->type == T_STRING)
    *(PsBlob *)into = ps_read_blob(reader);
  else if (shape->type == T_STRUCT)
    read_struct(reader, shape, pool, into);
  else if (shape->item != NULL)
    *(PsList *)into = read_container(reader, shape, pool);
  else
    *(PsWireNumber *)into = (PsWireNumber){read_number(reader, shape->type), TRUE};
}

gpointer ps_read_shape(PsWireReader *reader, const PsShape *shape, PsWirePool *pool) {
  gpointer value = ps_wire_pool_alloc(pool, shape->size);
  read_value(reader, shape, pool, value);
  return value;
}
