/* Writes one JSON document, compactly, with every digit of every number.
 * Calls out of JSON's order, such as a value where a key belongs, are bugs and abort.
 * Threads: one at a time. */
#pragma once
#include "storage/value/ps-value.h"

typedef struct PsJsonWriter PsJsonWriter;

PsJsonWriter *ps_json_writer_new(void);
void ps_json_writer_free(PsJsonWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJsonWriter, ps_json_writer_free)

void ps_json_begin_object(PsJsonWriter *writer);
void ps_json_end_object(PsJsonWriter *writer);
void ps_json_begin_array(PsJsonWriter *writer);
void ps_json_end_array(PsJsonWriter *writer);
void ps_json_key(PsJsonWriter *writer, const char *key);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void ps_json_text(PsJsonWriter *writer, const char *text);

/* Dates and times are ISO text, a list is an array, and PS_JSON is written as it is. */
void ps_json_value(PsJsonWriter *writer, const PsValue *value);

/* A key, and the start of its object. */
void ps_json_begin_object_field(PsJsonWriter *writer, const char *key);

/* A key and its value. */
void ps_json_text_field(PsJsonWriter *writer, const char *key, const char *text);
void ps_json_integer_field(PsJsonWriter *writer, const char *key, PsInt128 number);
void ps_json_boolean_field(PsJsonWriter *writer, const char *key, gboolean truth);

/* Returns: (transfer none): the document so far, until the next call. */
const GString *ps_json_writer_peek(const PsJsonWriter *writer);
/* Forgets it, and begins another. */
void ps_json_writer_restart(PsJsonWriter *writer);

/* Returns: (transfer full): the document and a line end. Call it once, last. */
GBytes *ps_json_writer_finish(PsJsonWriter *writer);
