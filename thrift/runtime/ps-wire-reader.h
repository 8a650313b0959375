/* Reads Thrift straight from bytes, in either protocol, with no object or allocation per value:
 *
 *   for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);)
 *     if (field.id == NAME) name = ps_read_string_field(reader, &field);
 *     else ps_read_skip_field(reader, &field);
 *
 * It is safe for any input. The first fault is kept, and from then on it reads zeros, empty strings
 * and empty structs, so one check at the end covers everything.
 * Threads: plain data. A copy reads on from the same place. */
#pragma once
#include "storage/cells/ps-blob.h"
#include "thrift/runtime/ps-wire.h"

/* What one message may hold. This bounds its memory, which its size does not: an empty struct is
 * one byte on the wire and hundreds once decoded. */
typedef struct {
  guint n_list_items, n_structs;
} PsWireBudget;

#define PS_WIRE_UNLIMITED ((PsWireBudget){G_MAXUINT, G_MAXUINT})

typedef struct {
  PsCursor cursor;
  PsWire wire;
  PsWireBudget left;
  const char *fault; /* static; NULL while there is none */
} PsWireReader;

typedef struct {
  const char *method;
  ThriftMessageType type;
  gint32 sequence;
} PsMessageHeader;

typedef struct {
  gint16 id;
  guint8 type;    /* ThriftType */
  guint8 is_true; /* the compact protocol has a boolean's value here */
} PsWireField;

/* Starts on a message, up to its one struct. Strings are terminated where they lie, so they last as
 * long as @bytes do, and each can be read only once. */
PsWireReader ps_read_message(guint8 *bytes, gsize length, PsWireBudget budget,
                             PsMessageHeader *header);

/* Fails with a THRIFT_PROTOCOL_ERROR if there was a fault, or the message goes on. */
gboolean ps_read_end(const PsWireReader *reader, GError **error);

/* Records that the message is not what the IDL describes. */
void ps_read_reject(PsWireReader *reader);
/* Records another @fault, which is static. */
void ps_read_fail(PsWireReader *reader, const char *fault);

/* Returns: the state for ps_read_field(), which returns FALSE once the struct has ended. */
PsWireField ps_read_struct(PsWireReader *reader);
gboolean ps_read_field(PsWireReader *reader, PsWireField *field);

/* The items of a list. A string is valid UTF-8 without NUL. */
gboolean ps_read_bool_item(PsWireReader *reader);
gint16 ps_read_i16(PsWireReader *reader);
gint32 ps_read_i32(PsWireReader *reader);
gint64 ps_read_i64(PsWireReader *reader);
double ps_read_double(PsWireReader *reader);
const char *ps_read_string(PsWireReader *reader);
/* Returns: any bytes, where they lie, and never absent. The message is left as it was. */
PsBlob ps_read_blob(PsWireReader *reader);
/* @type is not that of a struct or a container. */
void ps_read_skip_items(PsWireReader *reader, ThriftType type, guint n_items);

/* The value of @field. One of another type is a fault: to skip it could drop a query's filter. */
gboolean ps_read_bool_field(PsWireReader *reader, const PsWireField *field);
gint32 ps_read_i32_field(PsWireReader *reader, const PsWireField *field);
gint64 ps_read_i64_field(PsWireReader *reader, const PsWireField *field);
const char *ps_read_string_field(PsWireReader *reader, const PsWireField *field);
PsBlob ps_read_blob_field(PsWireReader *reader, const PsWireField *field);
/* Returns: how many items follow, which is no more than the bytes that are left. */
guint ps_read_list_field(PsWireReader *reader, const PsWireField *field, ThriftType item_type);
guint ps_read_set_field(PsWireReader *reader, const PsWireField *field, ThriftType item_type);
/* The same for entries, each a key and then a value. */
guint ps_read_map_field(PsWireReader *reader, const PsWireField *field, ThriftType key_type,
                        ThriftType value_type);
/* Only checks the type; ps_read_struct() comes next. */
void ps_read_struct_field(PsWireReader *reader, const PsWireField *field);
void ps_read_skip_field(PsWireReader *reader, const PsWireField *field);
