#include "compute/result/ps-json-writer.h"

#include <math.h>
#include <yajl/yajl_gen.h>

struct PsJsonWriter {
  yajl_gen generator;
  GString *document;
  GString *spelling; /* of the value being written */
};

/* yajl escapes only the controls below U+0020, but terminals also obey DEL and U+0080 to U+009F. */
static void append_output(void *document, const char *text, size_t length) {
  const guchar *bytes = (const guchar *)text;
  for (size_t i = 0; i < length; i++) {
    if (bytes[i] == 0xc2 && i + 1 < length && bytes[i + 1] < 0xa0)
      g_string_append_printf(document, "\\u%04X", bytes[++i]);
    else if (bytes[i] == 0x7f)
      g_string_append(document, "\\u007F");
    else
      g_string_append_c(document, text[i]);
  }
}

static void check(yajl_gen_status status) {
  g_assert(status == yajl_gen_status_ok);
}

PsJsonWriter *ps_json_writer_new(void) {
  PsJsonWriter *writer = g_new(PsJsonWriter, 1);
  *writer = (PsJsonWriter){yajl_gen_alloc(NULL), g_string_new(NULL), g_string_new(NULL)};
  yajl_gen_config(writer->generator, yajl_gen_print_callback, append_output, writer->document);
  return writer;
}

void ps_json_writer_free(PsJsonWriter *writer) {
  yajl_gen_free(writer->generator);
  if (writer->document != NULL) g_string_free(writer->document, TRUE);
  g_string_free(writer->spelling, TRUE);
  g_free(writer);
}

void ps_json_begin_object(PsJsonWriter *writer) {
  check(yajl_gen_map_open(writer->generator));
}

void ps_json_end_object(PsJsonWriter *writer) {
  check(yajl_gen_map_close(writer->generator));
}

void ps_json_begin_array(PsJsonWriter *writer) {
  check(yajl_gen_array_open(writer->generator));
}

void ps_json_end_array(PsJsonWriter *writer) {
  check(yajl_gen_array_close(writer->generator));
}

void ps_json_key(PsJsonWriter *writer, const char *key) {
  ps_json_text(writer, key);
}

void ps_json_text(PsJsonWriter *writer, const char *text) {
  if (text == NULL) {
    check(yajl_gen_null(writer->generator));
    return;
  }
  g_autofree char *repaired = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
  if (repaired != NULL) text = repaired;
  check(yajl_gen_string(writer->generator, (const guchar *)text, strlen(text)));
}

void ps_json_value(PsJsonWriter *writer, const PsValue *value) {
  PsKind kind = value->type.kind;
  if (kind == PS_NULL || (kind == PS_DOUBLE && !isfinite(value->real))) {
    ps_json_text(writer, NULL);
  } else if (kind == PS_TEXT) {
    ps_json_text(writer, value->text);
  } else if (kind == PS_JSON) {
    /* yajl copies what it is told is a number. */
    check(yajl_gen_number(writer->generator, value->text, strlen(value->text)));
  } else if (kind == PS_BOOLEAN) {
    check(yajl_gen_bool(writer->generator, value->number != 0));
  } else if (kind == PS_LIST) {
    ps_json_begin_array(writer);
    for (guint i = 0; i < value->n_items; i++) ps_json_value(writer, &value->items[i]);
    ps_json_end_array(writer);
  } else {
    GString *spelling = g_string_truncate(writer->spelling, 0);
    ps_value_append(value, spelling);
    if (ps_type_is_number(value->type))
      check(yajl_gen_number(writer->generator, spelling->str, spelling->len));
    else
      ps_json_text(writer, spelling->str);
  }
}

void ps_json_begin_object_field(PsJsonWriter *writer, const char *key) {
  ps_json_key(writer, key);
  ps_json_begin_object(writer);
}

void ps_json_text_field(PsJsonWriter *writer, const char *key, const char *text) {
  ps_json_key(writer, key);
  ps_json_text(writer, text);
}

void ps_json_integer_field(PsJsonWriter *writer, const char *key, PsInt128 number) {
  PsValue value = ps_value_integer(number);
  ps_json_key(writer, key);
  ps_json_value(writer, &value);
}

void ps_json_boolean_field(PsJsonWriter *writer, const char *key, gboolean truth) {
  ps_json_key(writer, key);
  check(yajl_gen_bool(writer->generator, truth));
}

const GString *ps_json_writer_peek(const PsJsonWriter *writer) {
  return writer->document;
}

void ps_json_writer_restart(PsJsonWriter *writer) {
  yajl_gen_reset(writer->generator, NULL);
  g_string_truncate(writer->document, 0);
}

GBytes *ps_json_writer_finish(PsJsonWriter *writer) {
  g_string_append_c(writer->document, '\n');
  return g_string_free_to_bytes(g_steal_pointer(&writer->document));
}
