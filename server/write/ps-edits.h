/* An online write as its sender spelled it, and what came of it. Every front end fills one in.
 * Threads: plain data. Each struct owns all that it points to. */
#pragma once
#include "compute/request/ps-request.h"
#include "storage/journal/ps-row.h"
#include "storage/value/ps-error.h"

enum {
  PS_MAX_EDITS = 100000,
  PS_MAX_EDITS_BYTES = 32 << 20, /* once they are encoded */
  PS_MAX_EDIT_FIELDS = 1 << 22,
  PS_MAX_REQUEST_ID_BYTES = 256,
};

typedef enum {
  PS_FORM_CELL,   /* as in the table's files: split at the separator of --multi, if there is one */
  PS_FORM_ITEM,   /* one value of a list, never split */
  PS_FORM_NUMBER, /* as programs write numbers, with a point, whatever the table's decimal mark */
  PS_FORM_JSON, /* an object, or an array with arrays or objects in it, which only a group takes */
} PsFieldForm;

/* One value of a record. A multi-valued column is named once for each of its values. A group
 * is named once, with JSON text in any form. */
typedef struct {
  guint32 name; /* an index into the names */
  guint32 length;
  PsFieldForm form;
  const char *text; /* read by the column's type; NULL for no value */
} PsEditField;

/* Its fields include the record's partition and key, or in a table without a key `_record`. */
typedef struct {
  PsVerb verb;
  guint32 first_field, n_fields;
} PsRecordEdit;

typedef struct {
  char *table;
  char *request_id; /* nullable. A request that is sent again with its id is applied once */
  GPtrArray *names; /* of columns */
  GArray *edits;    /* PsRecordEdit; applied in order */
  GArray *fields;   /* PsEditField */
  /* Its values are spelled as answers are, even if the table's --null or a pattern such as %Y-%d-%m
   * would read them otherwise. Thrift does not carry this, so set it only for a coordinator. */
  gboolean is_as_answered;
  /* Private. */
  GStringChunk *texts;
  GHashTable *indexes;
} PsEdits;

PsEdits *ps_edits_new(const char *table);
void ps_edits_free(PsEdits *edits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsEdits, ps_edits_free)

/* Returns: the index of the column called @name, which is added if it is new. */
guint32 ps_edits_name(PsEdits *edits, const char *name);

/* Starts the next edit. */
void ps_edits_add(PsEdits *edits, PsVerb verb);

/* Gives the last edit a field, with a copy of @text's @length bytes. @text is nullable. */
void ps_edits_add_value(PsEdits *edits, guint32 name, PsFieldForm form, const char *text,
                        gsize length);

static inline void ps_edits_add_field(PsEdits *edits, guint32 name, const char *text,
                                      gsize length) {
  ps_edits_add_value(edits, name, PS_FORM_CELL, text, length);
}

/* Takes back the last edit's latest fields, so that @n_kept remain in all. */
void ps_edits_undo_fields(PsEdits *edits, guint n_kept);

/* Fails with PS_ERROR_LIMIT if there is too much. It is quick, so ask as the edits grow. */
gboolean ps_edits_check_size(const PsEdits *edits, GError **error);

/* Begins @error's message as in "upsert[3]: ", with that edit's place among those of its verb. */
void ps_edits_blame(const PsEdits *edits, guint32 index, GError **error);
/* Undoes that, for a front end with its own names for edits. Returns: FALSE if none was blamed. */
gboolean ps_edits_take_blame(const PsEdits *edits, GError *error, guint32 *index);

/* @request_id is nullable. */
gboolean ps_request_id_check(const char *request_id, GError **error);

/* "upsert" and so on; static. */
const char *ps_verb_name(PsVerb verb);

typedef struct {
  guint64 n_inserted, n_replaced, n_updated, n_deleted;
  /* guint32 indexes, ascending, of the edits that changed nothing: inserts of records that exist,
   * and updates and deletes of those that do not. */
  GArray *skipped;
  guint64 n_purged;     /* records of which a purge removed every trace, from any version */
  guint64 n_spared;     /* those that it left whole, as they once matched but now do not */
  gboolean is_repeated; /* all of it had been applied before, and these are that time's figures */
  guint64 version;
} PsWriteReport;

PsWriteReport *ps_write_report_new(void);
void ps_write_report_free(PsWriteReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsWriteReport, ps_write_report_free)

/* Deleting by selector. It borrows all. */
typedef struct {
  const PsRequest *which; /* only its selector, or its table and conditions, count */
  const char *request_id; /* as above */
  gboolean purges;        /* also from the earlier versions, and from the disks */
} PsDeletion;

/* Refuses a table without conditions: a forgotten list must not delete every record. */
gboolean ps_deletion_check(const PsDeletion *deletion, GError **error);
