/* Writes Thrift straight to bytes, in either protocol, with no object or virtual call per value.
 * A field or a list's opening is followed by its values, as in the generated code.
 * Threads: plain data. It borrows its output; set @out and @wire, and zero the rest. */
#pragma once
#include <thrift/c_glib/thrift_application_exception.h>

#include "storage/cells/ps-blob.h"
#include "thrift/runtime/ps-wire.h"

typedef struct {
  GString *out;
  PsWire wire;
  guint depth;
  gint16 last_ids[PS_WIRE_MAX_DEPTH + 1]; /* the compact protocol writes ids as differences */
} PsWriter;

/* One struct follows: the arguments or the result. */
void ps_write_header(PsWriter *writer, const char *method, ThriftMessageType type, gint32 sequence);

/* A whole message: the exception that any method may answer with. */
void ps_write_application_exception(PsWriter *writer, const char *method, gint32 sequence,
                                    ThriftApplicationExceptionError type, const char *message);

void ps_write_struct(PsWriter *writer);
void ps_write_struct_end(PsWriter *writer);

/* Not for booleans. */
void ps_write_field(PsWriter *writer, gint16 id, ThriftType type);
/* Or a set. */
void ps_write_list(PsWriter *writer, ThriftType item_type, guint n_items);

/* For a list whose length is known only at its end. Returns: what ps_write_list_end() needs. */
gsize ps_write_list_start(PsWriter *writer);
void ps_write_list_end(PsWriter *writer, gsize start, ThriftType item_type, guint n_items);

void ps_write_bool_item(PsWriter *writer, gboolean value);
void ps_write_i32(PsWriter *writer, gint32 value);
void ps_write_i64(PsWriter *writer, gint64 value);
void ps_write_double(PsWriter *writer, double value);
void ps_write_string(PsWriter *writer, const char *text);
void ps_write_blob(PsWriter *writer, PsBlob blob);
/* One value: @head, @separator and @tail. */
void ps_write_joined(PsWriter *writer, PsBlob head, char separator, PsBlob tail);

void ps_write_bool_field(PsWriter *writer, gint16 id, gboolean value);
void ps_write_byte_field(PsWriter *writer, gint16 id, gint8 value);
void ps_write_i16_field(PsWriter *writer, gint16 id, gint16 value);
void ps_write_i32_field(PsWriter *writer, gint16 id, gint32 value);
void ps_write_i64_field(PsWriter *writer, gint16 id, gint64 value);
void ps_write_string_field(PsWriter *writer, gint16 id, const char *text);
void ps_write_blob_field(PsWriter *writer, gint16 id, PsBlob blob);
void ps_write_list_field(PsWriter *writer, gint16 id, ThriftType item_type, guint n_items);
void ps_write_map_field(PsWriter *writer, gint16 id, ThriftType key_type, ThriftType value_type,
                        guint n_entries);
/* Also opens the struct. */
void ps_write_struct_field(PsWriter *writer, gint16 id);

/* Puts the framed transport's length in front of @message. */
void ps_frame_message(GString *message);
