#include "server/thrift/ps-uploads.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>
#include <zlib.h>

#include "server/coordinator/ps-coordinator.h"
#include "server/thrift/ps-idl-catalog.h"
#include "storage/shard/ps-files.h"

enum { N_SEGMENT_LOCKS = 61, N_KEPT_OUTCOMES = 1024, READ_BYTES = 64 << 10 };

G_STATIC_ASSERT((int)PS_FAMILY_DATA == PS_IDL_FAMILY_DATA);

/* Of publishing a ticket. While that runs, it has neither a change nor an error. */
typedef struct {
  guint64 serial;
  PsIdlChange *change;
  GError *error;
} Outcome;

struct PsUploads {
  PsService *coordinator;
  /* By segment id. A retry may overtake the call that it repeats, and a file must not grow
   * between being checked and being stored. */
  GMutex segment_locks[N_SEGMENT_LOCKS];
  GMutex lock; /* guards @outcomes and what they hold */
  GCond outcome_known;
  GQueue outcomes; /* Outcome, counted references, newest first */
};

static void outcome_clear(gpointer data) {
  Outcome *outcome = data;
  g_clear_object(&outcome->change);
  g_clear_error(&outcome->error);
}

static void outcome_release(gpointer outcome) {
  g_rc_box_release_full(outcome, outcome_clear);
}

PsUploads *ps_uploads_new(PsService *coordinator) {
  PsUploads *uploads = g_new0(PsUploads, 1);
  uploads->coordinator = coordinator;
  for (guint i = 0; i < N_SEGMENT_LOCKS; i++) g_mutex_init(&uploads->segment_locks[i]);
  g_mutex_init(&uploads->lock);
  g_cond_init(&uploads->outcome_known);
  return uploads;
}

void ps_uploads_free(PsUploads *uploads) {
  g_queue_clear_full(&uploads->outcomes, outcome_release);
  for (guint i = 0; i < N_SEGMENT_LOCKS; i++) g_mutex_clear(&uploads->segment_locks[i]);
  g_mutex_clear(&uploads->lock);
  g_cond_clear(&uploads->outcome_known);
  g_free(uploads);
}

/* Renews the lease. Returns: (transfer full): how the paths of the segment's files begin. */
static char *segment_stem(const PsUploads *uploads, const PsIdlSegment *segment, GError **error) {
  PsService *coordinator = uploads->coordinator;
  guint64 serial = (guint64)segment->serial;
  if (!coordinator->renew_load(coordinator, serial, error)) return NULL;
  g_autofree char *folder = ps_coordinator_staging_folder(coordinator, serial, error);
  if (folder == NULL) return NULL;
  return g_strdup_printf("%s/upload-%u-%" G_GUINT64_FORMAT, folder, (guint)segment->shard,
                         (guint64)segment->id);
}

static char *family_path(const char *stem, guint family) {
  return g_strconcat(stem, family == PS_FAMILY_INDEX ? "-index.sst" : "-data.sst", NULL);
}

static GMutex *segment_lock(PsUploads *uploads, const PsIdlSegment *segment) {
  return &uploads->segment_locks[(guint64)segment->id % N_SEGMENT_LOCKS];
}

/* Appends the part of @content, which belongs at @offset, that lies just past the file's end. */
static gboolean extend_file(const char *path, gint64 offset, const GByteArray *content,
                            gint64 *size, GError **error) {
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return ps_fail_errno(error, "create", path);
  *size = lseek(file, 0, SEEK_END);
  gboolean is_written = *size >= 0;
  while (is_written && offset <= *size && *size - offset < content->len) {
    gint64 n_known = *size - offset;
    gssize n_written = write(file, content->data + n_known, content->len - n_known);
    is_written = n_written > 0;
    *size += n_written;
  }
  if (!is_written) ps_fail_errno(error, "write", path);
  close(file);
  return is_written;
}

gboolean ps_uploads_store(PsUploads *uploads, const PsIdlChunk *chunk, gint64 *size,
                          GError **error) {
  static const GByteArray nothing = {0};
  const GByteArray *content = chunk->content != NULL ? chunk->content : &nothing;
  if ((guint)chunk->family >= PS_N_FAMILIES || chunk->offset < 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a chunk needs the family INDEX or DATA, and an offset of 0 or more");
  if ((gint64)crc32(0, content->data, content->len) != chunk->crc32)
    return ps_fail(error, PS_ERROR_CORRUPT, "the chunk does not match its CRC-32; send it again");
  g_autofree char *stem = segment_stem(uploads, chunk->segment, error);
  if (stem == NULL) return FALSE;
  g_autofree char *path = family_path(stem, chunk->family);
  g_mutex_lock(segment_lock(uploads, chunk->segment));
  gboolean is_stored = extend_file(path, chunk->offset, content, size, error);
  g_mutex_unlock(segment_lock(uploads, chunk->segment));
  return is_stored;
}

static gboolean check_file(const char *path, const PsIdlFileDigest *digest, GError **error) {
  int file = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666); /* never uploaded is empty */
  if (file < 0) return ps_fail_errno(error, "open", path);
  guint8 bytes[READ_BYTES];
  gint64 size = 0;
  uLong crc = 0;
  gssize n_read;
  for (; (n_read = read(file, bytes, sizeof bytes)) > 0; size += n_read)
    crc = crc32(crc, bytes, (uInt)n_read);
  if (n_read < 0) ps_fail_errno(error, "read", path);
  close(file);
  if (n_read < 0) return FALSE;
  if (size == digest->size && (gint64)crc == digest->crc32) return TRUE;
  g_unlink(path);
  return ps_fail(error, PS_ERROR_CORRUPT,
                 "the %" G_GINT64_FORMAT
                 " bytes uploaded do not match the file's size and CRC-32; upload it again",
                 size);
}

static gboolean add_files(PsService *coordinator, const PsIdlSegment *segment, const char *stem,
                          const PsIdlFileDigest *const digests[PS_N_FAMILIES], GError **error) {
  /* The coordinator moves the files away, so a repeat would find nothing to check. */
  g_autofree char *receipt = g_strconcat(stem, "-added", NULL);
  if (g_file_test(receipt, G_FILE_TEST_EXISTS)) return TRUE;
  g_autofree char *index_path = family_path(stem, PS_FAMILY_INDEX);
  g_autofree char *data_path = family_path(stem, PS_FAMILY_DATA);
  const char *const paths[PS_N_FAMILIES] = {index_path, data_path};
  return check_file(index_path, digests[PS_FAMILY_INDEX], error) &&
         check_file(data_path, digests[PS_FAMILY_DATA], error) &&
         coordinator->add_segment(coordinator, (guint64)segment->serial, (guint)segment->shard,
                                  (guint64)segment->id, paths, error) &&
         g_file_set_contents_full(receipt, "", 0, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

gboolean ps_uploads_add_segment(PsUploads *uploads, const PsIdlSegment *segment,
                                const PsIdlFileDigest *const digests[PS_N_FAMILIES],
                                GError **error) {
  g_autofree char *stem = segment_stem(uploads, segment, error);
  if (stem == NULL) return FALSE;
  g_mutex_lock(segment_lock(uploads, segment));
  gboolean is_added = add_files(uploads->coordinator, segment, stem, digests, error);
  g_mutex_unlock(segment_lock(uploads, segment));
  return is_added;
}

/* The next two are called with the lock held, and return a reference. */
static Outcome *await_outcome(PsUploads *uploads, guint64 serial) {
  for (GList *link = uploads->outcomes.head; link != NULL; link = link->next) {
    if (((Outcome *)link->data)->serial != serial) continue;
    Outcome *outcome = g_rc_box_acquire(link->data);
    while (outcome->change == NULL && outcome->error == NULL)
      g_cond_wait(&uploads->outcome_known, &uploads->lock);
    return outcome;
  }
  return NULL;
}

static Outcome *publish_once(PsUploads *uploads, guint64 serial, const PsLoad *load,
                             GError **error) {
  PsService *coordinator = uploads->coordinator;
  /* A serial that is not open yet must not be remembered as having failed. */
  if (!coordinator->renew_load(coordinator, serial, error)) return NULL;
  Outcome *outcome = g_rc_box_new0(Outcome);
  outcome->serial = serial;
  g_queue_push_head(&uploads->outcomes, g_rc_box_acquire(outcome));
  if (uploads->outcomes.length > N_KEPT_OUTCOMES)
    outcome_release(g_queue_pop_tail(&uploads->outcomes));

  g_mutex_unlock(&uploads->lock);
  GError *failure = NULL;
  g_autoptr(PsChange) change = coordinator->publish_load(coordinator, serial, load, &failure);
  g_mutex_lock(&uploads->lock);
  outcome->change = change != NULL ? ps_change_to_idl(change) : NULL;
  outcome->error = failure;
  g_cond_broadcast(&uploads->outcome_known);
  return outcome;
}

PsIdlChange *ps_uploads_publish(PsUploads *uploads, guint64 serial, const PsLoad *load,
                                GError **error) {
  PsIdlChange *change = NULL;
  g_mutex_lock(&uploads->lock);
  Outcome *outcome = await_outcome(uploads, serial);
  if (outcome == NULL) outcome = publish_once(uploads, serial, load, error);
  if (outcome != NULL) {
    if (outcome->change != NULL)
      change = g_object_ref(outcome->change);
    else
      g_propagate_error(error, g_error_copy(outcome->error));
    outcome_release(outcome);
  }
  g_mutex_unlock(&uploads->lock);
  return change;
}
