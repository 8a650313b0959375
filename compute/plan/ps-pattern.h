/* A regular expression or a LIKE pattern, matched within a bounded effort.
 * Threads: a pattern is immutable, and shared by reference. */
#pragma once
#include "storage/value/ps-datum.h"
#include "storage/value/ps-error.h"

typedef struct PsPattern PsPattern;

/* A selector's regular expression, which must match a whole value. */
PsPattern *ps_pattern_new(const char *source, GError **error);

typedef enum {
  PS_PATTERN_WHOLE = 1 << 0, /* otherwise it may match anywhere */
  PS_PATTERN_ANY_CASE = 1 << 1,
  PS_PATTERN_DOT_ALL = 1 << 2, /* "." matches a line break too */
  PS_PATTERN_LITERAL = 1 << 3,
} PsPatternFlags;

/* SQL's regular expression, in which \d, \w and \s are ASCII. */
PsPattern *ps_pattern_new_regexp(const char *source, PsPatternFlags flags, GError **error);

/* @escape is one character, or "" for none. */
PsPattern *ps_pattern_new_like(const char *source, const char *escape, gboolean ignores_case,
                               GError **error);

PsPattern *ps_pattern_ref(const PsPattern *pattern);
void ps_pattern_unref(PsPattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPattern, ps_pattern_unref)

/* The same only for patterns that match alike. Those of SQL begin with a tag, such as "(*LIKE)",
 * that no regular expression can. */
const char *ps_pattern_source(const PsPattern *pattern);

/* Sets bit i of @matches for each i in [@from, @to) at which @texts matches. */
gboolean ps_pattern_match(const PsPattern *pattern, const PsDatum *texts, guint32 from, guint32 to,
                          guint64 *matches, GError **error);

enum { PS_MAX_PATTERN_GROUP = 9 };

typedef struct {
  gboolean is_found;
  struct {
    gsize start, end;
  } groups[PS_MAX_PATTERN_GROUP + 1]; /* 0 is the whole match; one that took no part is empty */
} PsPatternMatch;

/* These two are for regular expressions only. */
guint ps_pattern_n_groups(const PsPattern *pattern);
/* Finds the first match at or after the character that begins at byte @from of valid UTF-8. */
gboolean ps_pattern_find(const PsPattern *pattern, const char *text, gsize length, gsize from,
                         PsPatternMatch *match, GError **error);
