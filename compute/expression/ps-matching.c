/* LIKE and regular expressions. A constant pattern is compiled once, when its call is made. */
#include "compute/expression/ps-draft.h"

enum { BYTES_PER_STEP = 256 }; /* a long text can take long, so limits are checked sooner */

typedef enum { LIKE, ILIKE, SEARCH, FULL_MATCH, EXTRACT, REPLACE } Use;

/* The escape character or the options, which come last. */
static const char *setting_of(const PsExpr *call, const PsScalar *args) {
  guint index = call->function->variant >= EXTRACT ? 3 : 2;
  return index < call->n_args ? args[index].text : "";
}

static gboolean read_options(const char *options, Use use, PsPatternFlags *flags, GError **error) {
  for (const char *option = options; *option != '\0'; option++) {
    if (*option == 'i')
      *flags |= PS_PATTERN_ANY_CASE;
    else if (*option == 'c')
      *flags &= ~PS_PATTERN_ANY_CASE;
    else if (*option == 's')
      *flags |= PS_PATTERN_DOT_ALL;
    else if (*option == 'l')
      *flags |= PS_PATTERN_LITERAL;
    else if (*option != 'g' || use != REPLACE)
      return ps_fail(
          error, PS_ERROR_INVALID_ARGUMENT,
          "there is no option \"%.*s\"; use i (any case), c (exact case), s (. matches a "
          "line break), l (plain text) or, in regexp_replace, g (every match)",
          (int)(g_utf8_next_char(option) - option), option);
  }
  return TRUE;
}

static PsPattern *compile(const PsExpr *call, const PsScalar *args, GError **error) {
  Use use = call->function->variant;
  const char *setting = setting_of(call, args);
  if (use <= ILIKE) return ps_pattern_new_like(args[1].text, setting, use == ILIKE, error);
  PsPatternFlags flags = use == FULL_MATCH ? PS_PATTERN_WHOLE : 0;
  if (!read_options(setting, use, &flags, error)) return NULL;
  return ps_pattern_new_regexp(args[1].text, flags, error);
}

static const PsExpr *make_matching(PsDraft *draft) {
  PsExpr *shape = &draft->shape;
  PsType type = PS_TYPE(shape->function->result);
  const PsExpr *source = draft->args[1], *last = draft->args[shape->n_args - 1];
  gboolean is_test = type.kind == PS_BOOLEAN;
  if (!ps_expr_is_known(source) || (is_test && !ps_expr_is_known(last)))
    return ps_draft_finish(draft, type);

  PsScalar args[4] = {0};
  for (guint i = 0; i < shape->n_args; i++) args[i] = draft->args[i]->constant;
  const PsPattern *pattern =
      ps_pool_adopt(draft->maker->pool, compile(shape, args, draft->maker->error),
                    (GDestroyNotify)ps_pattern_unref);
  if (pattern == NULL) {
    ps_place_blame(is_test ? ps_place_span(source->place, last->place) : shape->place,
                   draft->maker->error);
    return NULL;
  }
  shape->prepared = pattern;
  if (is_test)
    *shape = (PsExpr){.kind = PS_EXPR_MATCH,
                      .place = shape->place,
                      .args = shape->args,
                      .n_args = 1,
                      .pattern = pattern};
  return ps_draft_finish(draft, type);
}

static gboolean test(PsCall *call, const PsPattern *pattern, const char *text, PsScalar *result) {
  guint64 matches = 0;
  if (!ps_pattern_match(pattern, &(PsDatum){.text = text}, 0, 1, &matches,
                        call->evaluation->evaluator->error))
    return ps_call_blame(call);
  result->number = matches;
  call->evaluation->n_steps += strlen(text) / BYTES_PER_STEP;
  return TRUE;
}

static gboolean compute_match(PsCall *call, const PsScalar *args, PsScalar *result) {
  return test(call, call->expr->pattern, args[0].text, result);
}

const PsScalarFunction ps_match_function = {"match", .compute = compute_match};

static gboolean find(PsCall *call, const PsPattern *pattern, const char *text, gsize length,
                     gsize from, PsPatternMatch *match) {
  call->evaluation->n_steps += length / BYTES_PER_STEP;
  if (ps_pattern_find(pattern, text, length, from, match, call->evaluation->evaluator->error))
    return ps_evaluation_step(call->evaluation);
  return ps_call_blame(call);
}

static gboolean extract(PsCall *call, const PsPattern *pattern, const PsScalar *args,
                        PsScalar *result) {
  PsInt128 group = call->n_args > 2 ? args[2].number : 0;
  if (group < 0 || group > PS_MAX_PATTERN_GROUP)
    return ps_call_fail(call, PS_ERROR_INVALID_ARGUMENT,
                        "names no group; use 1 to 9, or 0 for the whole match");
  PsPatternMatch match;
  if (!find(call, pattern, args[0].text, strlen(args[0].text), 0, &match)) return FALSE;
  gsize start = match.groups[group].start;
  return ps_call_give_text(call, args[0].text + start, match.groups[group].end - start, result);
}

static gboolean is_replacement(const char *text, guint n_groups) {
  for (; (text = strchr(text, '\\')) != NULL; text += 2)
    if (text[1] != '\\' && !(g_ascii_isdigit(text[1]) && (guint)(text[1] - '0') <= n_groups))
      return FALSE;
  return TRUE;
}

static void append_replacement(const char *replacement, const char *text,
                               const PsPatternMatch *match, GString *out) {
  for (const char *at = replacement; *at != '\0' && out->len <= PS_MAX_TEXT_BYTES; at++) {
    if (*at != '\\' || *++at == '\\') {
      g_string_append_c(out, *at);
      continue;
    }
    gsize start = match->groups[*at - '0'].start, end = match->groups[*at - '0'].end;
    g_string_append_len(out, text + start, (gssize)(end - start));
  }
}

static gboolean replace(PsCall *call, const PsPattern *pattern, const PsScalar *args,
                        PsScalar *result) {
  if (!is_replacement(args[2].text, ps_pattern_n_groups(pattern)))
    return ps_call_fail(
        call, PS_ERROR_INVALID_ARGUMENT,
        "has a \\ that names none of the pattern's groups; write \\1 for the first, "
        "\\0 for the whole match and \\\\ for a backslash");
  gboolean replaces_all = strchr(setting_of(call->expr, args), 'g') != NULL;
  const char *text = args[0].text;
  gsize length = strlen(text), n_copied = 0, last_end = G_MAXSIZE;
  GString *out = ps_call_scratch(call);
  for (gsize from = 0; from <= length && out->len <= PS_MAX_TEXT_BYTES;) {
    PsPatternMatch match;
    if (!find(call, pattern, text, length, from, &match)) return FALSE;
    if (!match.is_found) break;
    if (match.groups[0].end == last_end) { /* an empty match where the last one ended is none */
      from = (gsize)(g_utf8_next_char(text + from) - text);
      continue;
    }
    g_string_append_len(out, text + n_copied, (gssize)(match.groups[0].start - n_copied));
    append_replacement(args[2].text, text, &match, out);
    from = n_copied = last_end = match.groups[0].end;
    if (!replaces_all) break;
  }
  g_string_append(out, text + n_copied);
  return ps_call_give_text(call, out->str, out->len, result);
}

static gboolean compute_matching(PsCall *call, const PsScalar *args, PsScalar *result) {
  const PsPattern *pattern = call->expr->prepared;
  g_autoptr(PsPattern) own =
      pattern == NULL ? compile(call->expr, args, call->evaluation->evaluator->error) : NULL;
  if (pattern == NULL && (pattern = own) == NULL) return ps_call_blame(call);
  if (ps_call_variant(call) == EXTRACT) return extract(call, pattern, args, result);
  if (ps_call_variant(call) == REPLACE) return replace(call, pattern, args, result);
  return test(call, pattern, args[0].text, result);
}

#define USES(use) .make = make_matching, .compute = compute_matching, .variant = (use)

const PsScalarFunction ps_pattern_functions[] = {
    {"like", "text LIKE pattern [ESCAPE character]", "tt|t", PS_BOOLEAN, USES(LIKE)},
    {"ilike", "text ILIKE pattern [ESCAPE character]", "tt|t", PS_BOOLEAN, USES(ILIKE)},
    {"regexp_matches", "regexp_matches(text, pattern[, 'options'])", "tt|k", PS_BOOLEAN,
     USES(SEARCH)},
    {"regexp_full_match", "regexp_full_match(text, pattern[, 'options'])", "tt|k", PS_BOOLEAN,
     USES(FULL_MATCH)},
    {"regexp_extract", "regexp_extract(text, pattern[, group[, 'options']])", "tt|ik", PS_TEXT,
     USES(EXTRACT)},
    {"regexp_replace", "regexp_replace(text, pattern, replacement[, 'options'])", "ttt|k", PS_TEXT,
     USES(REPLACE)},
    {0},
};
