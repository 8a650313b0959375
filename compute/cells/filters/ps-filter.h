/* One node of a filter's tree, and the questions that a read puts to it. For each row they are:
 *
 *   rejects_key -> judge, on cell after cell, and transform on those included -> prune ->
 * rejects_row
 *
 * HBase's answers depend on which node is asked what, and in which order, as many nodes remember
 * what they saw. So a node that fails to pass a question on to its children does so on purpose.
 * Threads: one at a time. */
#pragma once
#include "compute/cells/ps-cell-filter.h"

enum { PS_MAX_FILTER_BYTES = 2 << 20, PS_MAX_FILTER_DEPTH = 100 };

/* What a filter is looking at. */
typedef struct {
  PsBlob row;
  const PsCell *cell;
  guint64 family_serial, column_serial; /* each changes when the cell's family or column does */
  gboolean may_jump; /* further than HBase would, as no node of the tree recalls cells */
  GString *scratch;  /* made by the first to need it */
  GError *error;     /* once it is set, every answer is void */
} PsFilterInput;

/* A later place: the first of these that is set. */
typedef struct {
  gboolean is_in_later_row;
  PsBlob qualifier; /* the start of this column of the cell's family */
  gint64 timestamp; /* this version of the cell's own column */
} PsCellHint;

/* Where the next cell of any use is. The first three ascend. */
typedef enum { PS_NEXT_CELL, PS_NEXT_COLUMN, PS_NEXT_FAMILY, PS_NEXT_HINTED } PsNext;

typedef struct {
  gboolean includes;
  PsNext next;
  const PsCellHint *hint; /* of PS_NEXT_HINTED, if known; lasts until the node judges again */
} PsVerdict;

#define PS_INCLUDE ((PsVerdict){.includes = TRUE})
#define PS_EXCLUDE(where) ((PsVerdict){.next = (where)})
#define PS_SEEK(place) ((PsVerdict){.next = PS_NEXT_HINTED, .hint = (place)})

/* A node has its own traits and those of all below it. */
typedef enum {
  PS_FILTER_NEEDS_WHOLE_ROWS = 1 << 0,
  PS_FILTER_RECALLS_CELLS = 1 << 1, /* even a cell that is left out may change later answers... */
  PS_FILTER_RECALLS_ROWS = 1 << 2,  /* ...in later rows too */
  PS_FILTER_MAY_END = 1 << 3,
  PS_FILTER_TRANSFORMS = 1 << 4,
  PS_FILTER_JUMPS_VERSIONS = 1 << 5, /* and so may see more than the family keeps */
  PS_FILTER_COUNTS_ROWS = 1 << 6,
  PS_FILTER_ENDS_AT_KEY = 1 << 7,
} PsFilterTraits;

typedef struct PsFilterNode PsFilterNode;

/* Any function may be NULL, which lets everything pass. */
typedef struct {
  PsFilterTraits traits;
  gboolean gives_hints;     /* so an AND asks it even about a cell that is already rejected */
  gboolean hides_direction; /* from its children, which then take every scan to go forwards */
  gboolean ends_with_any_child;
  /* Returns: @row if it may have a cell to include; else a row further along the walk before which
   * none has, or absent if none at all has. */
  PsBlob (*first_useful_row)(PsFilterNode *self, PsBlob row);
  gboolean (*rejects_key)(PsFilterNode *self, PsFilterInput *input);
  PsVerdict (*judge)(PsFilterNode *self, PsFilterInput *input);
  PsBlob (*transform)(PsFilterNode *self, PsBlob value);
  void (*prune)(PsFilterNode *self, PsRow *row);
  gboolean (*rejects_row)(PsFilterNode *self);
  gboolean (*has_ended)(const PsFilterNode *self);
  /* Whether the fate of a row can depend on its cells in @family. */
  gboolean (*depends_on)(const PsFilterNode *self, PsBlob family);
  /* As ps_cell_filter_name_rows(). Without it, a node asks for what all its children do. */
  gboolean (*name_rows)(const PsFilterNode *self, GArray *keys);
} PsFilterClass;

struct PsFilterNode {
  const PsFilterClass *class;
  PsFilterNode **children;
  guint n_children;
  PsFilterTraits traits;
  gboolean is_reversed;
  gint64 tally; /* what it has seen of this row, in its own terms; 0 at the start of each */
};

/* Owns a tree, and all that its nodes point to. */
struct PsCellFilter {
  PsFilterNode *root;
  GArray *holdings;
  gsize n_bytes;
  guint n_regexes;
  PsBlob source; /* from which it can be made again; absent if there is none */
  gboolean is_protobuf;
};

PsCellFilter *ps_cell_filter_new(void);
/* Takes over @data, which is about @n_bytes large. Returns: @data. */
gpointer ps_cell_filter_hold(PsCellFilter *owner, gpointer data, GDestroyNotify free,
                             gsize n_bytes);
/* These return what @owner frees: a copy, which is absent only if @blob is... */
PsBlob ps_cell_filter_keep(PsCellFilter *owner, PsBlob blob);
/* ...zeroed memory... */
gpointer ps_cell_filter_allocate(PsCellFilter *owner, gsize n_bytes);
/* ...and a zeroed struct of @n_bytes that opens with a PsFilterNode. */
gpointer ps_filter_new(PsCellFilter *owner, const PsFilterClass *class, gsize n_bytes);

void ps_filter_adopt(PsCellFilter *owner, PsFilterNode *parent, PsFilterNode *const *children,
                     guint n_children);
void ps_filter_reverse(PsFilterNode *filter);
/* Whether a scan's answer is the same if its rows are shared out among copies of @filter. */
gboolean ps_filter_is_divisible(const PsFilterNode *filter);
void ps_filter_forget_row(PsFilterNode *filter);
gboolean ps_filter_name_rows(const PsFilterNode *filter, GArray *keys);

/* An empty @key is no name, as every row begins with it. Returns: whether it was appended. */
static inline gboolean ps_filter_name_row(PsBlob key, GArray *keys) {
  if (key.length > 0) g_array_append_val(keys, key);
  return key.length > 0;
}

/* Negative, zero or positive as the walk meets row @a before, at or after row @b. */
static inline int ps_filter_row_order(const PsFilterNode *filter, PsBlob a, PsBlob b) {
  return filter->is_reversed ? ps_blob_compare(b, a) : ps_blob_compare(a, b);
}

static inline PsBlob ps_filter_first_useful_row(PsFilterNode *filter, PsBlob row) {
  return filter->class->first_useful_row != NULL ? filter->class->first_useful_row(filter, row)
                                                 : row;
}

static inline gboolean ps_filter_rejects_key(PsFilterNode *filter, PsFilterInput *input) {
  return filter->class->rejects_key != NULL && filter->class->rejects_key(filter, input);
}

static inline PsVerdict ps_filter_judge(PsFilterNode *filter, PsFilterInput *input) {
  return filter->class->judge != NULL ? filter->class->judge(filter, input) : PS_INCLUDE;
}

static inline PsBlob ps_filter_transform(PsFilterNode *filter, PsBlob value) {
  return (filter->traits & PS_FILTER_TRANSFORMS) ? filter->class->transform(filter, value) : value;
}

static inline void ps_filter_prune(PsFilterNode *filter, PsRow *row) {
  if (filter->class->prune != NULL) filter->class->prune(filter, row);
}

static inline gboolean ps_filter_rejects_row(PsFilterNode *filter) {
  return filter->class->rejects_row != NULL && filter->class->rejects_row(filter);
}

static inline gboolean ps_filter_has_ended(const PsFilterNode *filter) {
  return (filter->traits & PS_FILTER_MAY_END) && filter->class->has_ended != NULL &&
         filter->class->has_ended(filter);
}

static inline gboolean ps_filter_depends_on(const PsFilterNode *filter, PsBlob family) {
  return filter->class->depends_on == NULL || filter->class->depends_on(filter, family);
}
