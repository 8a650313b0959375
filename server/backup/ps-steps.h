/* What `promsel backup` and `promsel restore` ask of a coordinator, through the two methods of
 * PsService that are named after them. A question is a step's number as a u8, and then what is
 * listed with it, in the encoding of ps-bytes.h. Every step may be repeated.
 *
 * The numbers cross the network, and so never change. Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "storage/cells/ps-cell-bytes.h"

/* What a backup holds, in the order in which it is restored. An item is a u8 kind and a name. */
typedef enum { PS_ITEM_NAMESPACE, PS_ITEM_SELECTOR, PS_ITEM_PLAIN, PS_N_ITEM_KINDS } PsItemKind;

typedef enum {
  /* The reply is every item. */
  PS_BACKUP_LIST = 1,
  /* An item. The reply is its definition as a blob, the u64 id of a *reading* of its pages, and its
   * records as a u64 if they are known. A reading lapses unless it is used. A namespace's is 0. */
  PS_BACKUP_OPEN = 2,
  /* A reading and a place, as a blob that is empty at first. The reply is two blobs: a page, which
   * may be empty, and the next place, which is absent at the end. */
  PS_BACKUP_READ = 3,
  /* A reading. */
  PS_BACKUP_CLOSE = 4,
} PsBackupStep;

typedef enum {
  /* A backup's id as text, and items. The reply is a u8 PsNameState for each. */
  PS_RESTORE_CHECK = 1,
  /* A name and a definition. */
  PS_RESTORE_NAMESPACE = 2,
  /* Makes an open load a restore, ahead of publishing it: its u64 serial, the greatest record
   * number in its segments as a u64, and the table's loads as a blob. */
  PS_RESTORE_CLAIM = 3,
  /* A plain table is filled under another name, as a *stage*. This takes its name and definition,
   * and makes an empty stage in place of any earlier one. The reply is its u32 id. */
  PS_RESTORE_STAGE = 4,
  /* The rest begin with that name and id. Here a page follows, as a blob. */
  PS_RESTORE_FILL = 5,
  /* The definition again, and the backup's id. */
  PS_RESTORE_PUBLISH = 6,
  PS_RESTORE_DISCARD = 7,
} PsRestoreStep;

typedef enum { PS_NAME_FREE, PS_NAME_TAKEN, PS_NAME_RESTORED /* from that backup */ } PsNameState;

/* The names of stages begin so. */
#define PS_STAGE_PREFIX PS_SYSTEM_NAMESPACE ":restoring-"

/* A restored table's history has this action, with this before the backup's id as its detail. */
#define PS_RESTORE_ACTION "restore"
#define PS_RESTORE_DETAIL "backup "

/* Returns: (transfer full): the start of a question. */
static inline GString *ps_step_new(guint8 step) {
  GString *question = g_string_new(NULL);
  ps_put_u8(question, step);
  return question;
}

static inline void ps_put_item(GString *out, PsItemKind kind, const char *name) {
  ps_put_u8(out, (guint8)kind);
  ps_put_text(out, name);
}

/* Returns: (transfer none): its name. */
static inline const char *ps_take_item(PsReader *reader, PsItemKind *kind) {
  guint8 number = ps_take_u8(reader);
  reader->failed |= number >= PS_N_ITEM_KINDS;
  *kind = reader->failed ? PS_ITEM_NAMESPACE : number;
  return ps_take_text(reader);
}

/* Returns: FALSE. */
static inline gboolean ps_step_fail_unreadable(GError **error) {
  return ps_fail(
      error, PS_ERROR_UNSUPPORTED,
      "a step of a backup or restore cannot be read; use the same release as the server");
}

static inline gboolean ps_step_check_read(const PsReader *reader, GError **error) {
  return ps_reader_is_done(reader) || ps_step_fail_unreadable(error);
}
