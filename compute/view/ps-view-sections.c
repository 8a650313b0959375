#include "compute/view/ps-view-sections.h"

#include "compute/view/ps-spelling.h"

static void section_clear(gpointer data) {
  PsViewSection *section = data;
  g_free(section->prefix);
  g_free(section->end);
}

static GArray *sections_new(void) {
  GArray *sections = g_array_new(FALSE, FALSE, sizeof(PsViewSection));
  g_array_set_clear_func(sections, section_clear);
  return sections;
}

static void add_section(GArray *sections, PsViewSection section) {
  section.end = g_strconcat(section.prefix, "\xff", NULL); /* UTF-8 never has that byte */
  g_array_append_val(sections, section);
}

static int compare_sections(gconstpointer a, gconstpointer b) {
  return strcmp(((const PsViewSection *)a)->prefix, ((const PsViewSection *)b)->prefix);
}

GArray *ps_view_partitions(const PsVersion *version) {
  GArray *sections = sections_new();
  for (guint i = 0; i < version->partitions->len; i++) {
    const PsPartition *partition = version->partitions->pdata[i];
    add_section(sections,
                (PsViewSection){.prefix = ps_partition_prefix(version->schema, partition->name),
                                .partition = partition});
  }
  g_array_sort(sections, compare_sections);
  return sections;
}

GArray *ps_view_attributes(const PsSchema *schema) {
  GArray *sections = sections_new();
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    if (column->role == PS_ROLE_ATTRIBUTE)
      add_section(
          sections,
          (PsViewSection){.prefix = ps_pair_prefix(schema, column), .index = i, .column = column});
  }
  g_array_sort(sections, compare_sections);
  return sections;
}

static const PsViewSection *section_at_step(const GArray *sections, guint step,
                                            gboolean is_reversed) {
  return &g_array_index(sections, PsViewSection, is_reversed ? sections->len - 1 - step : step);
}

const PsViewSection *ps_view_section_find(const GArray *sections, const PsCellRange *range) {
  gboolean is_reversed = range->is_reversed;
  guint from = 0, to = sections->len;
  while (from < to) {
    guint middle = from + (to - from) / 2;
    const PsViewSection *section = section_at_step(sections, middle, is_reversed);
    if (ps_range_place(range, ps_blob_of_text(ps_view_section_exit(section, is_reversed))) < 0)
      from = middle + 1;
    else
      to = middle;
  }
  if (from == sections->len) return NULL;
  const PsViewSection *section = section_at_step(sections, from, is_reversed);
  const char *entrance = ps_view_section_exit(section, !is_reversed);
  return ps_range_place(range, ps_blob_of_text(entrance)) <= 0 ? section : NULL;
}
