#include "compute/view/ps-view-question.h"

#include <stdlib.h>

#include "storage/value/ps-words.h"

void ps_view_question_write(const PsViewQuestion *question, GString *out) {
  ps_put_u32(out, question->n_qualifiers);
  for (guint i = 0; i < question->n_qualifiers; i++) ps_view_put_blob(out, question->qualifiers[i]);
  ps_put_text(out, ps_or_empty(question->key));
  ps_put_u32(out, question->column);
  ps_put_u64(out, question->n_records);
  ps_view_put_blob(out, question->range.first);
  ps_view_put_blob(out, question->range.last);
  ps_put_u8(out, question->range.excludes_first != FALSE);
  ps_put_u8(out, question->range.includes_last != FALSE);
  ps_put_u8(out, question->range.is_reversed != FALSE);
  ps_put_u8(out, question->is_by_number != FALSE);
  ps_put_u8(out, question->is_data != FALSE);
  ps_put_u32(out, question->most_rows);
  ps_put_u64(out, question->most_bytes);
  ps_put_u64(out, question->memory_bytes);
}

static gboolean is_sound(const PsViewQuestion *question) {
  for (guint i = 1; i < question->n_qualifiers; i++)
    if (ps_blob_compare(question->qualifiers[i - 1], question->qualifiers[i]) >= 0) return FALSE;
  return g_utf8_validate(question->key, -1, NULL) && question->most_rows > 0 &&
         question->most_rows <= PS_MOST_PAGE_ROWS;
}

PsViewQuestion *ps_view_question_read(PsReader *reader) {
  guint n_qualifiers = ps_take_u32(reader);
  if (!ps_reader_has(reader, n_qualifiers, sizeof(guint32))) return NULL;
  g_autofree PsViewQuestion *question = g_malloc(sizeof *question + n_qualifiers * sizeof(PsBlob));
  PsBlob *qualifiers = (PsBlob *)(question + 1);
  *question = (PsViewQuestion){.qualifiers = qualifiers, .n_qualifiers = n_qualifiers};
  for (guint i = 0; i < n_qualifiers; i++) qualifiers[i] = ps_view_take_blob(reader);
  question->key = ps_take_text(reader);
  question->column = ps_take_u32(reader);
  question->n_records = ps_take_u64(reader);
  question->range.first = ps_view_take_blob(reader);
  question->range.last = ps_view_take_blob(reader);
  question->range.excludes_first = ps_take_u8(reader) != 0;
  question->range.includes_last = ps_take_u8(reader) != 0;
  question->range.is_reversed = ps_take_u8(reader) != 0;
  question->is_by_number = ps_take_u8(reader) != 0;
  question->is_data = ps_take_u8(reader) != 0;
  question->most_rows = ps_take_u32(reader);
  question->most_bytes = ps_take_u64(reader);
  question->memory_bytes = ps_take_u64(reader);
  return ps_reader_is_done(reader) && is_sound(question) ? g_steal_pointer(&question) : NULL;
}

static int compare_blobs(const void *a, const void *b) {
  return ps_blob_compare(*(const PsBlob *)a, *(const PsBlob *)b);
}

gboolean ps_view_question_wants(const PsViewQuestion *question, PsBlob qualifier) {
  return question->n_qualifiers == 0 ||
         bsearch(&qualifier, question->qualifiers, question->n_qualifiers, sizeof qualifier,
                 compare_blobs) != NULL;
}
