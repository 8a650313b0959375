/* Fuzz targets. A target groups some *entries*, each a way into one parser or decoder, and the
 * first byte of an input is the letter of its entry. A broken invariant aborts. Threads: one. */
#pragma once
#include "storage/cells/ps-blob.h"
#include "storage/value/ps-bytes.h"

typedef struct {
  char letter;      /* the inputs in found/ depend on it */
  gboolean is_text; /* the product's callers give it only UTF-8 without NUL */
  /* Returns: whether @input was accepted, as every seed must be. A NUL follows its bytes only if
   * the entry @is_text. */
  gboolean (*read)(PsBlob input);
  /* In place of that: decodes @input and encodes it again. What it writes must be accepted in turn,
   * and come out unchanged. */
  gboolean (*rewrite)(PsBlob input, GString *out);
  const char *const *seeds;
  void (*sow)(GPtrArray *seeds); /* makes more, with fuzz_sow() */
} FuzzEntry;

#define SEEDS(...) .seeds = ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
  const char *name;
  const FuzzEntry *entries; /* up to one without a letter */
} FuzzTarget;

extern const FuzzTarget fuzz_selectors, fuzz_sql, fuzz_patterns, fuzz_values, fuzz_loader,
    fuzz_json, fuzz_http, fuzz_thrift, fuzz_hbase, fuzz_stored, fuzz_queries, fuzz_cluster,
    fuzz_changes, fuzz_rewrites, fuzz_copies, fuzz_backups;
/* Up to a NULL. */
extern const FuzzTarget *const fuzz_targets[];

/* Returns: the entry that @input names, or NULL. */
const FuzzEntry *fuzz_find_entry(const FuzzTarget *target, PsBlob input);
/* Returns: whether @input was accepted. */
gboolean fuzz_run(const FuzzTarget *target, PsBlob input);
/* Returns: (transfer full): whole inputs, as GBytes. */
GPtrArray *fuzz_seeds(const FuzzTarget *target);

/* For entries. */

void fuzz_sow(GPtrArray *seeds, PsBlob seed);

static inline const char *fuzz_text(PsBlob input) {
  return (const char *)input.bytes;
}

/* Returns: (transfer full): bytes that borrow @input. */
static inline GBytes *fuzz_bytes(PsBlob input) {
  return g_bytes_new_static(input.bytes, input.length);
}

/* Takes over the nullable @bytes. */
void fuzz_append(GString *out, GBytes *bytes);

/* Both take from the start of @input: a byte, or 0 if there is none; and a line without its end. */
guint8 fuzz_take_byte(PsBlob *input);
char *fuzz_take_line(PsBlob *input);

/* Checks that a call either @succeeded or set *@error to a message that any client can decode, and
 * clears that. */
void fuzz_check_error(gboolean succeeded, GError **error);

static inline gboolean fuzz_outcome(gboolean succeeded, GError **error) {
  fuzz_check_error(succeeded, error);
  return succeeded;
}
