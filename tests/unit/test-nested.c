/* Schemas with groups, and levels. */
#include "assertions.h"
#include "storage/nested/ps-levels.h"
#include "storage/schema/ps-fields.h"

/* A name that ends in "{" is a group's. Then "!" is required, and "*" repeated. */
#define PAPER                                                                                \
  "DocId! Links{ Links.Backward* Links.Forward* Name{* Name.Language{* Name.Language.Code! " \
  "Name.Language.Country Name.Url"

static PsColumn *field_named(const PsSchema *schema, const char *name) {
  PsColumn *field = (PsColumn *)ps_schema_find_field(schema, name, NULL);
  g_assert_nonnull(field);
  return field;
}

static void add_fields(PsSchema *schema, const char *outline) {
  g_auto(GStrv) words = g_strsplit(outline, " ", -1);
  for (char **word = words; *word != NULL; word++) {
    g_autofree char *name = g_strndup(*word, strcspn(*word, "{!*"));
    const char *dot = strrchr(name, '.');
    g_autofree char *group = dot != NULL ? g_strndup(name, (gsize)(dot - name)) : NULL;
    PsColumn wanted = {.name = name,
                       .type = {strchr(*word, '{') != NULL ? PS_JSON : PS_TEXT, 0},
                       .parent_id = group != NULL ? field_named(schema, group)->id : 0};
    ps_field_set_mode(ps_schema_add(schema, &wanted, NULL),
                      strchr(*word, '!') != NULL   ? PS_MODE_REQUIRED
                      : strchr(*word, '*') != NULL ? PS_MODE_REPEATED
                                                   : PS_MODE_OPTIONAL);
  }
}

static PsSchema *schema_of(const char *outline) {
  PsSchema *schema = ps_schema_new();
  add_fields(schema, outline);
  g_assert_true(ps_schema_seal(schema, NULL));
  return schema;
}

static void assert_outline(PsSchema *schema, const char *wanted) {
  static const char *const marks[] = {[PS_MODE_OPTIONAL] = "", "!", "*"};
  g_autoptr(GError) error = NULL;
  ps_schema_seal(schema, &error);
  g_assert_no_error(error);
  g_autoptr(GPtrArray) fields = ps_schema_outline(schema);
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    g_string_append_printf(text, "%s%s%s%s", i > 0 ? " " : "", field->name,
                           ps_field_is_group(field) ? "{" : "", marks[ps_field_mode(field)]);
  }
  g_assert_cmpstr(text->str, ==, wanted);
}

static void test_members_keep_their_order(void) {
  g_autoptr(PsSchema) schema = schema_of("a{ b a.x{* a.y a.x.z c{ a.w");
  assert_outline(schema, "a{ a.x{* a.x.z a.y a.w b c{");
  g_assert_true(field_named(schema, "a.x.z")->multi);
  g_assert_cmpuint(schema->columns->len, ==, 4);
}

static void test_lookups(void) {
  g_autoptr(PsSchema) schema = schema_of(PAPER);
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_schema_find(schema, "links", &error));
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "name one of Links.Backward, Links.Forward");
  g_assert_null(ps_schema_find_field(schema, "Name.Langauge", &error));
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "\"Name.Language\"");
  g_assert_null(ps_schema_add(schema, &(PsColumn){.name = "Links"}, &error));
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "declared twice");

  const PsColumn *url = ps_schema_find(schema, "name.url", NULL);
  const PsColumn *levels = ps_schema_column(schema, url->id | PS_LEVELS_ID_BIT);
  g_assert_true(levels == url->levels);
  g_assert_true(levels->type.kind == PS_TEXT && !levels->multi && levels->pairs == PS_PAIRS_NONE);
  g_assert_null(ps_schema_find_field(schema, levels->name, NULL));
  g_assert_null(ps_schema_column(schema, field_named(schema, "DocId")->id | PS_LEVELS_ID_BIT));
}

static void test_seal_checks_the_tree(void) {
  enum { FIRST = PS_FIRST_COLUMN_ID };
  static const struct {
    PsColumn field;
    const char *words;
  } cases[] = {
      {{.name = "x.y", .parent_id = FIRST}, "its group's name"},
      {{.name = "a.", .parent_id = FIRST}, "its group's name"},
      {{.name = "a.b.c", .parent_id = FIRST + 1}, "not in a group"},
      {{.name = "a.c", .parent_id = FIRST + 9}, "not in a group"},
      {{.name = "a.c", .parent_id = FIRST, .multi = TRUE}, "multi-valued if"},
      {{.name = "r.c", .parent_id = FIRST + 2}, "multi-valued if"},
      {{.name = "c", .multi = TRUE, .is_required = TRUE}, "both required and repeated"},
      {{.name = "r.element", .parent_id = FIRST + 2, .multi = TRUE, .is_anonymous = TRUE},
       "must repeat"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(PsSchema) schema = schema_of("a{ a.b r{*");
    g_autoptr(GError) error = NULL;
    ps_schema_add(schema, &cases[i].field, NULL)->type.kind = PS_TEXT;
    g_assert_false(ps_schema_seal(schema, &error));
    assert_says(error, PS_ERROR_INVALID_ARGUMENT, cases[i].words);
  }
}

static void test_depth_is_limited(void) {
  g_autoptr(PsSchema) schema = ps_schema_new();
  g_autoptr(GString) path = g_string_new("a");
  for (guint depth = 1; depth <= PS_MAX_DEPTH + 1; depth++, g_string_append(path, ".a")) {
    g_autofree char *group = g_strconcat(path->str, "{", NULL);
    add_fields(schema, group);
    g_assert_cmpint(ps_schema_seal(schema, NULL), ==, depth <= PS_MAX_DEPTH);
  }
}

static void test_only_single_columns_identify(void) {
  g_autoptr(PsSchema) schema = schema_of("a{ a.b r{* r.c");
  g_autoptr(GError) error = NULL;
  schema->partition_by = field_named(schema, "a.b")->id;
  g_assert_true(ps_schema_seal(schema, NULL));
  schema->partition_by = field_named(schema, "r.c")->id;
  ps_schema_seal(schema, &error);
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "is multi-valued");
  schema->partition_by = field_named(schema, "a")->id;
  ps_schema_seal(schema, &error);
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "is a group");
}

static void test_copies_and_stored_form(void) {
  g_autoptr(PsSchema) schema = schema_of(PAPER), copy = ps_schema_copy(schema);
  g_autoptr(GVariant) stored = g_variant_ref_sink(ps_schema_to_variant(schema));
  g_autoptr(PsSchema) read = ps_schema_from_variant(stored, NULL);
  assert_outline(read, PAPER);
  assert_outline(copy, PAPER);
  g_assert_cmpuint(read->load_options->len, ==, 0);
  g_assert_true(ps_schema_equal(read, copy));
  field_named(copy, "Name.Url")->is_required = TRUE;
  g_assert_false(ps_schema_equal(read, copy));

  g_autoptr(PsSchema) flat = schema_of("a b*");
  g_autoptr(GVariant) flat_stored = g_variant_ref_sink(ps_schema_to_variant(flat));
  g_autofree char *text = g_variant_print(flat_stored, FALSE);
  g_assert_cmpstr(text, ==,
                  "([(16, 'a', 0x01, 0x00, 0x00, 0x00, false), (17, 'b', 0x01, 0x00, 0x00, 0x00, "
                  "true)], [], [], 0, '', 8, 18, [])");
}

static void test_rename(void) {
  g_autoptr(PsSchema) schema = schema_of("a{ a.b{ a.b.c a.d");
  g_autoptr(GError) error = NULL;
  g_assert_true(ps_schema_rename(schema, field_named(schema, "a.d"), "e", NULL));
  g_assert_true(ps_schema_rename(schema, field_named(schema, "a.b"), "a.f", NULL));
  g_assert_true(ps_schema_rename(schema, field_named(schema, "a"), "g", NULL));
  ps_schema_rename(schema, field_named(schema, "g.e"), "h.e", &error);
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "cannot leave its group");
  ps_schema_add(schema, &(PsColumn){.name = "h.e", .type = {PS_TEXT, 0}}, NULL);
  ps_schema_rename(schema, field_named(schema, "g"), "h", &error);
  assert_says(error, PS_ERROR_INVALID_ARGUMENT, "\"h.e\" is declared twice");
  assert_outline(schema, "g{ g.f{ g.f.c g.e h.e");
}

static void test_remove(void) {
  g_autoptr(PsSchema) schema = schema_of(PAPER);
  ps_schema_remove(schema, field_named(schema, "Links"));
  ps_schema_remove(schema, field_named(schema, "Name.Url"));
  ps_schema_remove(schema, field_named(schema, "Name.Language.Code"));
  assert_outline(schema, "DocId! Name{* Name.Language{* Name.Language.Country");
  ps_schema_remove(schema, field_named(schema, "Name.Language.Country"));
  assert_outline(schema, "DocId!");
}

static void test_adopt(void) {
  g_autoptr(PsSchema) donor = schema_of("a{* u{ a.b{ a.b.c u.v"), schema = schema_of("z{* u");
  ps_schema_adopt(schema, donor, field_named(donor, "a.b.c"));
  ps_schema_adopt(schema, donor, field_named(donor, "u.v"));
  assert_outline(schema, "z{* z.b{ z.b.c u{ u.v");
}

static void test_successors(void) {
  static const struct {
    const char *older, *newer, *words;
  } cases[] = {
      {"a{! a.b!", "a{* a.b* a.c d{ d.e!", NULL},
      {"a{* a.b", "a{ a.b", "group \"a\" must stay repeated"},
      {"a{* a.b*", "a{* a.b", "\"a.b\" must stay multi-valued"},
      {"a{ a.b", "a{ a.b!", "cannot become required"},
      {"a{ a.b", "a{ a.b a.c!", "records lack \"a.c\""},
      {"a", "a{ a.b", "cannot change from text to group"},
      {"b a{", "b a", "cannot change from group to text"},
      {"b a{", "b", "group \"a\" cannot be removed"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(PsSchema) older = schema_of(cases[i].older), newer = schema_of(cases[i].newer);
    g_autoptr(GError) error = NULL;
    g_assert_cmpint(ps_schema_check_successor(older, newer, &error), ==, cases[i].words == NULL);
    if (cases[i].words != NULL) assert_says(error, PS_ERROR_REFUSED, cases[i].words);
  }
}

static void test_descent(void) {
  g_autoptr(PsSchema) older = schema_of("n a{ a.b u"), newer = ps_schema_copy(older);
  g_ptr_array_add(older->load_options, g_strdup(PS_UNTYPED_OPTION "=u"));
  ps_schema_make_group(newer, field_named(newer, "u"));
  g_assert_true(ps_schema_check_successor(older, newer, NULL));
  ps_schema_remove(newer, field_named(newer, "a"));
  g_assert_false(ps_schema_descends_from(newer, older));
  g_ptr_array_add(newer->load_options, g_strdup(PS_FORMER_NAME_PREFIX "17=a"));
  g_assert_true(ps_schema_descends_from(newer, older));
  g_assert_false(ps_schema_descends_from(older, newer));
  g_assert_true(ps_schema_has_dropped(newer, 17 | PS_LEVELS_ID_BIT));
}

/* Down the path of the paper's first document, and back from levels to counts. */
static void test_levels_of_the_paper(void) {
  static const struct {
    const char *name;
    guint32 counts[3];
    guint n_counts;
    const char *levels;
  } steps[] = {
      {"Name", {3}, 1, "0,1 1,1 1,1"},
      {"Name.Language", {2, 0, 1}, 3, "0,2 2,2 1,1 1,2"},
      {"Name.Language.Country", {1, 0, 1}, 3, "0,3 2,2 1,1 1,3"},
  };
  g_autoptr(PsSchema) schema = schema_of(PAPER);
  g_autoptr(GString) parent = g_string_new(PS_ROOT_LEVELS);
  for (guint i = 0; i < G_N_ELEMENTS(steps); i++) {
    g_autoptr(GString) levels = g_string_new(NULL), described = g_string_new(NULL);
    ps_levels_extend(parent->str, i + 1, steps[i].counts, levels);
    ps_levels_describe(levels->str, field_named(schema, steps[i].name), described);
    g_assert_cmpstr(described->str, ==, steps[i].levels);
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint32));
    ps_levels_count(levels->str, i + 1, counts);
    g_assert_cmpmem(counts->data, counts->len * sizeof(guint32), steps[i].counts,
                    steps[i].n_counts * sizeof(guint32));
    g_string_assign(parent, levels->str);
  }
}

static void test_implied_levels(void) {
  static const struct {
    const char *parent;
    guint32 counts[2], n_values;
    const char *levels;
  } cases[] = {{"01", {3}, 3, "022222"}, {"0111", {0, 0}, 0, "0111"}, {"00", {0}, 0, "00"}};
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GString) made = g_string_new(NULL), implied = g_string_new(NULL);
    ps_levels_extend(cases[i].parent, 2, cases[i].counts, made);
    ps_levels_imply(cases[i].parent, 2, cases[i].n_values, implied);
    g_assert_cmpstr(made->str, ==, cases[i].levels);
    g_assert_cmpstr(implied->str, ==, cases[i].levels);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/nested/members-keep-their-order", test_members_keep_their_order);
  g_test_add_func("/nested/lookups", test_lookups);
  g_test_add_func("/nested/seal-checks-the-tree", test_seal_checks_the_tree);
  g_test_add_func("/nested/depth-is-limited", test_depth_is_limited);
  g_test_add_func("/nested/only-single-columns-identify", test_only_single_columns_identify);
  g_test_add_func("/nested/copies-and-stored-form", test_copies_and_stored_form);
  g_test_add_func("/nested/rename", test_rename);
  g_test_add_func("/nested/remove", test_remove);
  g_test_add_func("/nested/adopt", test_adopt);
  g_test_add_func("/nested/successors", test_successors);
  g_test_add_func("/nested/descent", test_descent);
  g_test_add_func("/nested/levels-of-the-paper", test_levels_of_the_paper);
  g_test_add_func("/nested/implied-levels", test_implied_levels);
  return g_test_run();
}
