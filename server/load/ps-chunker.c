#include "server/load/ps-chunker.h"

#include "server/load/ps-csv.h"
#include "server/load/ps-stream.h"

enum { CHUNK_BYTES = 4 << 20, MAX_RECORD_BYTES = 32 << 20, DOS_END_OF_FILE = 0x1A };

struct PsChunker {
  const GPtrArray *inputs;
  const PsLoadOptions *options;
  PsMonitor *monitor;
  guint n_opened;
  PsStream *stream; /* NULL between inputs */
  GString *rest;    /* the start of a record that the last piece could not hold */
  gboolean has_failed;
  GPtrArray *dialects;
  GHashTable *spellings; /* a folded name to the first header's spelling of it */
  GPtrArray *digests;
};

void ps_passage_free(PsPassage *passage) {
  if (passage->text != NULL) g_string_free(passage->text, TRUE);
  g_clear_error(&passage->error);
  g_free(passage);
}

PsChunker *ps_chunker_new(const GPtrArray *inputs, const PsLoadOptions *options,
                          PsMonitor *monitor) {
  PsChunker *chunker = g_new(PsChunker, 1);
  *chunker = (PsChunker){
      .inputs = inputs,
      .options = options,
      .monitor = monitor,
      .rest = g_string_new(NULL),
      .dialects = g_ptr_array_new_with_free_func((GDestroyNotify)ps_dialect_free),
      .spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
      .digests = g_ptr_array_new_with_free_func(g_free),
  };
  return chunker;
}

void ps_chunker_free(PsChunker *chunker) {
  g_clear_pointer(&chunker->stream, ps_stream_free);
  g_string_free(chunker->rest, TRUE);
  g_ptr_array_unref(chunker->dialects);
  g_hash_table_unref(chunker->spellings);
  g_ptr_array_unref(chunker->digests);
  g_free(chunker);
}

GPtrArray *ps_chunker_digests(const PsChunker *chunker) {
  return g_ptr_array_ref(chunker->digests);
}

static gboolean open_input(PsChunker *chunker, const PsInput *input, GError **error) {
  const char *encoding =
      input->is_labelled ? NULL : ps_option_text(chunker->options, PS_OPTION_ENCODING);
  if (encoding != NULL && g_regex_match_simple("^utf-?8(-sig)?$", encoding, G_REGEX_CASELESS, 0))
    encoding = NULL;
  chunker->stream = ps_stream_open(input, encoding, chunker->monitor, error);
  if (chunker->stream == NULL) return FALSE;
  gboolean is_recalled = chunker->options->n_given[PS_OPTION_ENCODING] == 0;
  if (is_recalled && ps_stream_is_marked_utf8(chunker->stream))
    return ps_fail(error, PS_ERROR_BAD_INPUT,
                   "%s begins with UTF-8's byte order mark, but the table remembers --encoding %s, "
                   "which would garble it; add --encoding utf-8",
                   input->name, encoding);
  return TRUE;
}

/* Reads until the text is @length long. Returns FALSE once the input has ended or failed. */
static gboolean fill(PsChunker *chunker, PsPassage *passage, gsize length) {
  GString *text = passage->text;
  ps_stream_fill(chunker->stream, text, length, &passage->error);
  gsize filled = text->len;
  gboolean has_more = passage->error == NULL && filled >= length;
  while (!has_more && filled > 0 && text->str[filled - 1] == DOS_END_OF_FILE) filled--;
  g_string_set_size(text, filled + PS_CSV_PADDING);
  memset(text->str + filled, 0, PS_CSV_PADDING);
  g_string_truncate(text, filled);
  return has_more;
}

/* Makes one column of "Price" in one file and "PRICE" in the next. */
static void respell(PsChunker *chunker, GStrv names) {
  g_autoptr(GHashTable) own = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; names[i] != NULL; i++) g_hash_table_add(own, g_strdup(names[i]));
  for (guint i = 0; names[i] != NULL; i++) {
    g_autofree char *folded = g_utf8_casefold(names[i], -1);
    const char *first = g_hash_table_lookup(chunker->spellings, folded);
    if (first == NULL) {
      g_hash_table_insert(chunker->spellings, g_steal_pointer(&folded), g_strdup(names[i]));
    } else if (g_hash_table_add(own, g_strdup(first))) {
      g_free(names[i]);
      names[i] = g_strdup(first);
    }
  }
}

static gboolean detect_dialect(PsChunker *chunker, PsPassage *passage) {
  g_autoptr(GError) error = NULL;
  PsDialect *dialect = ps_dialect_detect(passage->input, passage->text->str, passage->text->len,
                                         chunker->options, chunker->monitor, &error);
  if (dialect == NULL) {
    if (passage->error != NULL)
      g_prefix_error(&passage->error, "%s: ", passage->input->name);
    else
      passage->error = g_steal_pointer(&error);
    g_string_free(g_steal_pointer(&passage->text), TRUE);
    return FALSE;
  }
  respell(chunker, dialect->names);
  g_ptr_array_add(chunker->dialects, dialect);
  passage->start = dialect->data_start;
  return TRUE;
}

static void read_passage(PsChunker *chunker, PsPassage *passage) {
  GString *text = passage->text = g_string_new_len(chunker->rest->str, (gssize)chunker->rest->len);
  g_string_truncate(chunker->rest, 0);
  gboolean has_more = fill(chunker, passage, text->len + CHUNK_BYTES);
  if (passage->is_first && !detect_dialect(chunker, passage)) return;
  passage->dialect = chunker->dialects->pdata[chunker->dialects->len - 1];

  char delimiter = ps_option_ignores_quotes(chunker->options) ? 0 : passage->dialect->delimiter;
  while (has_more || passage->error != NULL) {
    gsize cut = passage->start + ps_csv_whole_records(text->str + passage->start,
                                                      text->len - passage->start, delimiter);
    if (cut == passage->start && text->len >= MAX_RECORD_BYTES && passage->error == NULL)
      ps_set_error(&passage->error, PS_ERROR_LIMIT,
                   "a record is longer than %d MiB; check that the file has one on each line",
                   MAX_RECORD_BYTES >> 20);
    if (cut > passage->start || passage->error != NULL) {
      g_string_append_len(chunker->rest, text->str + cut, (gssize)(text->len - cut));
      g_string_truncate(text, cut);
      return;
    }
    has_more = fill(chunker, passage, text->len + CHUNK_BYTES);
  }
  passage->is_last = TRUE;
  g_ptr_array_add(chunker->digests, ps_stream_digest(chunker->stream));
  g_clear_pointer(&chunker->stream, ps_stream_free);
}

PsPassage *ps_chunker_next(PsChunker *chunker) {
  gboolean is_first = chunker->stream == NULL;
  if (chunker->has_failed || (is_first && chunker->n_opened == chunker->inputs->len)) return NULL;
  chunker->n_opened += is_first;
  PsPassage *passage = g_new0(PsPassage, 1);
  passage->input = chunker->inputs->pdata[chunker->n_opened - 1];
  passage->is_first = is_first;
  if (!is_first || open_input(chunker, passage->input, &passage->error))
    read_passage(chunker, passage);
  chunker->has_failed = passage->error != NULL;
  return passage;
}
