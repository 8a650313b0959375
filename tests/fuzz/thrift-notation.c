#include "thrift-notation.h"

#include "thrift/runtime/ps-walker.h"

enum { MAX_MESSAGE_BYTES = 1 << 30 };

static ThriftType type_at(const char *at) {
  static const char marks[] = "'LTF[{";
  static const ThriftType types[] = {T_STRING, T_I64, T_BOOL, T_BOOL, T_LIST, T_STRUCT, T_I32};
  return types[strchrnul(marks, *at) - marks];
}

static gint64 take_number(const char **at) {
  return g_ascii_strtoll(*at + (**at == 'L'), (char **)at, 10);
}

/* Passes spaces. Returns: FALSE once it has passed @closer too. */
static gboolean goes_on(const char **at, char closer) {
  *at += strspn(*at, " ");
  if (**at != closer) return TRUE;
  ++*at;
  return FALSE;
}

static void write_value(PsWriter *writer, const char **at);

static void write_struct(PsWriter *writer, const char **at) {
  ps_write_struct(writer);
  for (++*at; goes_on(at, '}');) {
    gint16 id = (gint16)take_number(at);
    ThriftType type = type_at(++*at);
    if (type == T_BOOL) {
      ps_write_bool_field(writer, id, *(*at)++ == 'T');
    } else {
      ps_write_field(writer, id, type);
      write_value(writer, at);
    }
  }
  ps_write_struct_end(writer);
}

static void write_list(PsWriter *writer, const char **at) {
  ThriftType type = type_at(++*at);
  gsize start = ps_write_list_start(writer);
  guint n_items = 0;
  for (; goes_on(at, ']'); n_items++) write_value(writer, at);
  ps_write_list_end(writer, start, type, n_items);
}

static void write_text(PsWriter *writer, const char **at) {
  gsize length = strcspn(++*at, "'");
  ps_write_blob(writer, (PsBlob){(const guint8 *)*at, length});
  *at += length + 1;
}

static void write_value(PsWriter *writer, const char **at) {
  ThriftType type = type_at(*at);
  if (type == T_STRUCT) write_struct(writer, at);
  if (type == T_LIST) write_list(writer, at);
  if (type == T_STRING) write_text(writer, at);
  if (type == T_I64) ps_write_i64(writer, take_number(at));
  if (type == T_I32) ps_write_i32(writer, (gint32)take_number(at));
}

void thrift_sow(GPtrArray *seeds, const char *const *calls) {
  for (guint i = 0; calls[i] != NULL; i++) {
    const char *at = strchr(calls[i], '{');
    g_autofree char *method = g_strndup(calls[i], at - calls[i]);
    g_autoptr(GString) message = g_string_new(NULL);
    PsWriter writer = {.out = message, .wire = i % 2 == 0 ? PS_WIRE_COMPACT : PS_WIRE_BINARY};
    ps_write_header(&writer, method, T_CALL, 1);
    write_struct(&writer, &at);
    fuzz_sow(seeds, ps_blob_of_string(message));
  }
}

static gboolean is_result(GString *reply) {
  PsWalker walker = {0};
  guint8 *bytes = (guint8 *)reply->str;
  g_assert_cmpint(ps_walker_walk(&walker, bytes, reply->len, MAX_MESSAGE_BYTES), ==,
                  PS_WALK_COMPLETE);
  g_assert_cmpuint(walker.offset, ==, reply->len);
  PsMessageHeader header;
  PsWireReader reader = ps_read_message(bytes, reply->len, PS_WIRE_UNLIMITED, &header);
  PsWireField field = ps_read_struct(&reader);
  return header.type == T_REPLY && (!ps_read_field(&reader, &field) || field.id == PS_RESULT_FIELD);
}

gboolean thrift_call(const PsDispatcher *dispatcher, PsBlob input) {
  if (input.length == 0) return FALSE;
  PsWalker walker = {0};
  gboolean is_whole =
      ps_walker_walk(&walker, input.bytes, input.length, MAX_MESSAGE_BYTES) == PS_WALK_COMPLETE;
  gsize length = is_whole ? walker.offset : input.length;
  g_autofree guint8 *message = g_memdup2(input.bytes, length);
  g_autoptr(GString) reply = g_string_new(NULL);
  g_autoptr(PsCodec) codec = ps_codec_new();
  if (is_whole)
    ps_dispatch(dispatcher, codec, message, length, reply);
  else
    ps_dispatch_refusal(message, length, "malformed", reply);
  return is_result(reply);
}
