/* Every miss pays for writing a note, so most of it is a copy of what tallies had in hand anyway.
 * The other ways of adding up fill a draft, which is written as for another node and then merged.
 *
 * A note is its Head, its tallies, its records if it has them, and then the index and the groups of
 * each grouping that has some. */
#include "compute/scan/ps-notes.h"

#include "compute/scan/ps-candidates.h"
#include "compute/scan/ps-passes.h"
#include "compute/scan/ps-tally.h"

enum {
  /* A larger note is kept only if it has fewer bytes than the steps that it spares. */
  SMALL_NOTE_BYTES = 16 << 10,
  MOST_LIVES = 32, /* a note has one for each step that a byte of it spares */
};

typedef struct {
  guint64 n_bytes, n_tally_bytes, n_matches;
} Head;

gboolean ps_notes_suit(const PsRun *run) {
  /* An exact quantile needs every value. */
  for (guint i = 0; i < run->plan->accumulators->len; i++)
    if (ps_plan_accumulator(run->plan, i)->kind == PS_GATHER_SAMPLES) return FALSE;
  return run->notes != NULL;
}

PsNotes ps_notes_init(const PsRun *run, XXH128_hash_t digest) {
  /* A note pays off at the next load, so a flood of them would only push each other out. */
  return (PsNotes){digest, ps_pins_init(run->notes),
                   .has_given_up = ps_cache_is_churning(run->notes)};
}

void ps_notes_clear(PsNotes *notes) {
  ps_pins_clear(&notes->pins);
  if (notes->draft != NULL) ps_partial_free(notes->draft);
  if (notes->text != NULL) g_string_free(notes->text, TRUE);
}

static PsCacheKey key_of(const PsNotes *notes, const PsWorker *worker, const PsPlacedSlice *slices,
                         guint n_slices) {
  XXH128_hash_t hash = notes->digest;
  for (const PsPlacedSlice *placed = slices; placed < slices + n_slices; placed++) {
    const PsSlice *slice = &placed->slice;
    const guint64 words[] = {hash.low64,       hash.high64,      slice->shard,      slice->start,
                             slice->n_records, slice->mask_file, slice->mask_number};
    hash = XXH3_128bits(words, sizeof words);
  }
  return (PsCacheKey){worker->segment->id, hash.low64, (guint32)hash.high64, PS_CACHED_NOTE, {0}};
}

static void read_note(PsWorker *worker, const Head *note, gboolean has_records) {
  PsPartial *partial = worker->partial;
  const guint8 *body = (const guint8 *)(note + 1);
  ps_tally_replay(worker, body, note->n_tally_bytes);
  PsReader reader = {body + note->n_tally_bytes, note->n_bytes - sizeof *note - note->n_tally_bytes,
                     FALSE};
  if (has_records) {
    ps_records_take(&partial->records, &reader);
    ps_top_find_last(&partial->records.top);
  }
  while (reader.n_left > 0 && !reader.failed)
    ps_groups_take(&partial->groups[ps_take_u32(&reader)], PS_DETAIL_ALL, &reader);
  if (reader.failed && worker->may_go_on(worker))
    ps_set_error(&worker->pins.error, PS_ERROR_LIMIT,
                 "the query needs more memory; narrow it, or raise --query-memory");
  partial->work[PS_WORK_MATCHES] += note->n_matches;
  partial->work[PS_WORK_CACHED]++;
}

static gsize measure_draft(const PsPartial *draft) {
  gsize n_bytes =
      draft->records.top.items != NULL ? draft->records.top.items->len * sizeof(PsRecordPlace) : 0;
  for (guint i = 0; i < draft->run->plan->groupings->len; i++)
    if (!ps_groups_are_empty(&draft->groups[i]))
      n_bytes += draft->groups[i].n_groups * draft->groups[i].row_bytes +
                 ps_groups_measure_states(&draft->groups[i]);
  return n_bytes;
}

static void write_note(PsNotes *notes, const PsCacheKey *key, guint64 n_steps) {
  PsPartial *draft = notes->draft;
  GString *text = notes->text;
  Head head = {0, text->len - sizeof head, draft->work[PS_WORK_MATCHES]};
  if (key->kind == PS_CACHED_NOTE_WITH_RECORDS) ps_records_put(&draft->records, text);
  for (guint i = 0; i < draft->run->plan->groupings->len; i++) {
    if (ps_groups_are_empty(&draft->groups[i])) continue;
    ps_put_u32(text, i);
    ps_groups_put(&draft->groups[i], PS_DETAIL_ALL, text);
  }
  head.n_bytes = text->len;
  memcpy(text->str, &head, sizeof head);
  if (text->len > PS_LARGEST_NOTE_BYTES) return;
  ps_cache_add_costly(&notes->pins, key, g_memdup2(text->str, text->len), text->len, g_free,
                      (guint8)CLAMP(n_steps / text->len, 1, MOST_LIVES));
}

static void run_and_write(PsNotes *notes, PsWorker *worker, const PsPlacedSlice *slices,
                          guint n_slices, const PsCacheKey *key) {
  if (notes->draft == NULL) {
    notes->draft = ps_partial_new(worker->run);
    notes->text = g_string_sized_new(SMALL_NOTE_BYTES);
  }
  PsDrafting drafting = {worker->partial, g_string_set_size(notes->text, sizeof(Head)),
                         key->kind == PS_CACHED_NOTE_WITH_RECORDS, 0};
  worker->partial = notes->draft;
  worker->drafting = &drafting;
  ps_passes_run(worker, slices, n_slices);
  worker->partial = drafting.whole;
  worker->drafting = NULL;

  /* Nothing is gained where a header or a summary gave the answer. */
  if (drafting.n_steps > 0 && worker->may_go_on(worker)) {
    gsize n_bytes = measure_draft(notes->draft),
          most_bytes = CLAMP(drafting.n_steps, SMALL_NOTE_BYTES, PS_LARGEST_NOTE_BYTES);
    if (n_bytes + notes->text->len <= most_bytes) write_note(notes, key, drafting.n_steps);
    /* The next segment is likely to be the same, and a large draft is costly to merge. */
    notes->has_given_up = n_bytes > most_bytes || notes->text->len > PS_LARGEST_NOTE_BYTES;
  }
  ps_partial_drain(worker->partial, notes->draft);
}

void ps_notes_run(PsNotes *notes, PsWorker *worker, const PsPlacedSlice *slices, guint n_slices) {
  /* A segment that sorts after the page is not searched for records, so its note has none. */
  PsCacheKey key = key_of(notes, worker, slices, n_slices);
  gboolean wants_records = ps_candidates_are_wanted(worker);
  const Head *note = wants_records ? NULL : ps_cache_find(&notes->pins, &key);
  if (note == NULL && worker->run->plan->records != NULL) {
    key.kind = PS_CACHED_NOTE_WITH_RECORDS;
    note = ps_cache_find(&notes->pins, &key);
    if (note == NULL && !wants_records) key.kind = PS_CACHED_NOTE;
  }
  if (note != NULL)
    read_note(worker, note, key.kind == PS_CACHED_NOTE_WITH_RECORDS);
  else if (notes->has_given_up)
    ps_passes_run(worker, slices, n_slices);
  else
    run_and_write(notes, worker, slices, n_slices, &key);
  ps_pins_release(&notes->pins, 0);
}
