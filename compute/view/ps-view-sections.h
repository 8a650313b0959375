/* A section is all the rows that begin with one prefix: a partition's records, or an attribute's
 * pairs. No prefix of a table begins with another, so its sections do not interleave.
 * Threads: immutable. They borrow the version or schema. */
#pragma once
#include "compute/view/ps-shortlist.h"
#include "storage/catalog/ps-version.h"

typedef struct {
  char *prefix;
  char *end;   /* above its keys, and below the next section's */
  guint index; /* of a column, among the schema's */
  union {
    const PsPartition *partition;
    const PsColumn *column;
  };
} PsViewSection;

/* These return (transfer full): PsViewSection, ascending. */
GArray *ps_view_partitions(const PsVersion *version);
GArray *ps_view_attributes(const PsSchema *schema);

/* Returns: the section in which a walk of @range goes on, or NULL if it has nothing left. */
const PsViewSection *ps_view_section_find(const GArray *sections, const PsCellRange *range);

/* Returns: the edge of @section that a walk meets last. */
static inline const char *ps_view_section_exit(const PsViewSection *section, gboolean is_reversed) {
  return is_reversed ? section->prefix : section->end;
}
