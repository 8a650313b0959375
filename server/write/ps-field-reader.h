/* Turns the fields of edits into cells, reading each as a load of the same table would.
 * Threads: one at a time. */
#pragma once
#include "server/reading/ps-cell.h"
#include "server/write/ps-edits.h"
#include "storage/schema/ps-schema.h"

/* Faults that `promsel write` also finds, before it sends anything. */
#define PS_SEVERAL_VALUES_FORMAT \
  "column \"%s\" is given more than one value, but holds one; remove the others"
#define PS_UNTYPED_FORMAT                                                         \
  "column \"%s\" has never had a value, so it has no type yet; give it one with " \
  "`promsel alter --widen '%s=TYPE'`"
#define PS_NOT_A_GROUP_FORMAT                                                                    \
  "column \"%s\" is not a group, so it cannot hold an object or an array of arrays or objects; " \
  "give it plain values"

typedef struct PsFieldReader PsFieldReader;

/* @schema outlives it. @is_as_answered is as in PsEdits. */
PsFieldReader *ps_field_reader_new(const PsSchema *schema, gboolean is_as_answered);
void ps_field_reader_free(PsFieldReader *reader);

/* How one column is read. It borrows from the reader. */
typedef struct {
  const PsColumn *column;
  PsReading reading;
  const char *separator; /* nullable */
  gboolean is_untyped;
} PsFieldRules;

PsFieldRules ps_field_reader_rules(const PsFieldReader *reader, const PsColumn *column);

/* Appends a PsRowCell to @cells for each value in @field: none if it stands for a missing one. */
gboolean ps_field_read(PsFieldReader *reader, const PsFieldRules *rules, const PsEditField *field,
                       GString *cells, GError **error);

/* Whether the timestamp that was just read had no time of day. */
gboolean ps_field_was_bare_date(const PsFieldReader *reader, const PsFieldRules *rules);
