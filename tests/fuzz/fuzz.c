#include "fuzz.h"

const FuzzTarget *const fuzz_targets[] = {
    &fuzz_selectors, &fuzz_sql,      &fuzz_patterns, &fuzz_values,  &fuzz_loader,  &fuzz_json,
    &fuzz_http,      &fuzz_thrift,   &fuzz_hbase,    &fuzz_stored,  &fuzz_queries, &fuzz_cluster,
    &fuzz_changes,   &fuzz_rewrites, &fuzz_copies,   &fuzz_backups, NULL};

const FuzzEntry *fuzz_find_entry(const FuzzTarget *target, PsBlob input) {
  char letter = (char)fuzz_take_byte(&input);
  for (const FuzzEntry *entry = target->entries; entry->letter != '\0'; entry++)
    if (entry->letter == letter) return entry;
  return NULL;
}

static gboolean rewrite_twice(const FuzzEntry *entry, PsBlob input) {
  g_autoptr(GString) first = g_string_new(NULL), second = g_string_new(NULL);
  if (!entry->rewrite(input, first)) return FALSE;
  g_assert_true(entry->rewrite(ps_blob_of_string(first), second));
  g_assert_cmpmem(first->str, first->len, second->str, second->len);
  return TRUE;
}

gboolean fuzz_run(const FuzzTarget *target, PsBlob input) {
  const FuzzEntry *entry = fuzz_find_entry(target, input);
  if (entry == NULL) return FALSE;
  fuzz_take_byte(&input);
  if (entry->is_text && !g_utf8_validate_len(fuzz_text(input), input.length, NULL)) return FALSE;
  /* A copy is aligned, and has nothing readable on either side. */
  g_autofree guint8 *copy = g_malloc0(MAX(input.length + (entry->is_text ? 1 : 0), 1));
  input.bytes = memcpy(copy, input.bytes, input.length);
  return entry->read != NULL ? entry->read(input) : rewrite_twice(entry, input);
}

void fuzz_sow(GPtrArray *seeds, PsBlob seed) {
  g_ptr_array_add(seeds, g_bytes_new(seed.bytes, seed.length));
}

static GBytes *prepend_letter(char letter, GBytes *seed) {
  GByteArray *bytes = g_bytes_unref_to_array(seed);
  return g_byte_array_free_to_bytes(g_byte_array_prepend(bytes, (const guint8 *)&letter, 1));
}

GPtrArray *fuzz_seeds(const FuzzTarget *target) {
  GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  for (const FuzzEntry *entry = target->entries; entry->letter != '\0'; entry++) {
    guint first = seeds->len;
    for (const char *const *seed = entry->seeds; seed != NULL && *seed != NULL; seed++)
      fuzz_sow(seeds, ps_blob_of_text(*seed));
    if (entry->sow != NULL) entry->sow(seeds);
    g_assert_cmpuint(seeds->len, >, first);
    for (guint i = first; i < seeds->len; i++)
      seeds->pdata[i] = prepend_letter(entry->letter, seeds->pdata[i]);
  }
  return seeds;
}

void fuzz_append(GString *out, GBytes *bytes) {
  if (bytes == NULL) return;
  ps_blob_append(out, ps_blob_of_bytes(bytes));
  g_bytes_unref(bytes);
}

guint8 fuzz_take_byte(PsBlob *input) {
  if (input->length == 0) return 0;
  input->length--;
  return *input->bytes++;
}

char *fuzz_take_line(PsBlob *input) {
  GString *line = g_string_new(NULL);
  for (guint8 byte; input->length > 0 && (byte = fuzz_take_byte(input)) != '\n';)
    g_string_append_c(line, (char)byte);
  return g_string_free(line, FALSE);
}

void fuzz_check_error(gboolean succeeded, GError **error) {
  if (succeeded) {
    g_assert_no_error(*error);
    return;
  }
  g_assert_nonnull(*error);
  const char *message = (*error)->message;
  if (*message == '\0' || !g_utf8_validate(message, -1, NULL))
    g_error("a message is empty, or is not UTF-8: %s", message);
  g_debug("refused: %s", message);
  g_clear_error(error);
}
