/* PCRE2's own limit counts steps, starts again at each position, and lets one step cross the whole
 * text. So the bound is processor time, checked from the callouts that the translation leaves at
 * every choice. */
#include "compute/cells/compare/ps-regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <time.h>

#include "storage/cells/ps-cell-error.h"

enum {
  MAX_PATTERN_BYTES = 16 << 10,
  MAX_SEARCH_US = G_USEC_PER_SEC,
  FIRST_STACK_BYTES = 32 << 10,
  MAX_STACK_BYTES = 8 << 20,
  /* A step is charged as if it crossed the whole text. */
  STEP_BYTES = 1 << 10,
  BYTES_BETWEEN_CHECKS = 8 << 20,
  MESSAGE_BYTES = 256,
};

struct PsRegex {
  pcre2_code *code;
};

/* What a thread needs to search, whichever the expression. */
typedef struct {
  pcre2_match_context *context;
  pcre2_match_data *data;
  pcre2_jit_stack *stack;
  gsize n_unchecked_bytes;
  gint64 deadline_us; /* 0 until the first check, which most searches never reach */
} Searcher;

static int check_time(pcre2_callout_block *block, void *data) {
  Searcher *searcher = data;
  searcher->n_unchecked_bytes += STEP_BYTES + block->subject_length;
  if (searcher->n_unchecked_bytes < BYTES_BETWEEN_CHECKS) return 0;
  searcher->n_unchecked_bytes = 0;
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  gint64 now_us = now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
  if (searcher->deadline_us == 0) searcher->deadline_us = now_us + MAX_SEARCH_US;
  return now_us < searcher->deadline_us ? 0 : PCRE2_ERROR_CALLOUT;
}

static void searcher_free(gpointer data) {
  Searcher *searcher = data;
  pcre2_match_context_free(searcher->context);
  pcre2_match_data_free(searcher->data);
  pcre2_jit_stack_free(searcher->stack);
  g_free(searcher);
}

static Searcher *searcher_of_thread(void) {
  static GPrivate key = G_PRIVATE_INIT(searcher_free);
  Searcher *searcher = g_private_get(&key);
  if (searcher != NULL) return searcher;
  searcher = g_new0(Searcher, 1);
  searcher->context = pcre2_match_context_create(NULL);
  searcher->data = pcre2_match_data_create(1, NULL);
  searcher->stack = pcre2_jit_stack_create(FIRST_STACK_BYTES, MAX_STACK_BYTES, NULL);
  pcre2_jit_stack_assign(searcher->context, NULL, searcher->stack);
  pcre2_set_heap_limit(searcher->context, MAX_STACK_BYTES >> 10);
  pcre2_set_match_limit(searcher->context, G_MAXUINT32);
  pcre2_set_callout(searcher->context, check_time, searcher);
  g_private_set(&key, searcher);
  return searcher;
}

static pcre2_code *compile(PsBlob pattern, PsRegexFlags flags, GError **error) {
  if (pattern.length > MAX_PATTERN_BYTES) {
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                "it is over %d bytes long; split it, and join the filters with OR",
                MAX_PATTERN_BYTES);
    return NULL;
  }
  g_autofree char *translated = ps_java_regex_translate(pattern, flags, error);
  if (translated == NULL) return NULL;
  int failure;
  PCRE2_SIZE offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED,
                                   PCRE2_UTF | PCRE2_DOTALL, &failure, &offset, NULL);
  if (code == NULL) {
    PCRE2_UCHAR message[MESSAGE_BYTES];
    pcre2_get_error_message(failure, message, sizeof message);
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "%s; correct or simplify it",
                (const char *)message);
  }
  return code;
}

PsRegex *ps_regex_new(PsBlob pattern, PsRegexFlags flags, GError **error) {
  pcre2_code *code = compile(pattern, flags, error);
  if (code == NULL) {
    g_autofree char *printable = ps_blob_printable(pattern);
    g_prefix_error(error, "in the regular expression '%s', ", printable);
    return NULL;
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  PsRegex *regex = g_new(PsRegex, 1);
  regex->code = code;
  return regex;
}

void ps_regex_free(PsRegex *regex) {
  pcre2_code_free(regex->code);
  g_free(regex);
}

gsize ps_regex_bytes(const PsRegex *regex) {
  size_t n_bytes = 0, n_machine_bytes = 0;
  pcre2_pattern_info(regex->code, PCRE2_INFO_SIZE, &n_bytes);
  pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &n_machine_bytes);
  return n_bytes + n_machine_bytes;
}

PsRegexOutcome ps_regex_find(PsRegex *regex, PsBlob text) {
  Searcher *searcher = searcher_of_thread();
  searcher->n_unchecked_bytes = 0;
  searcher->deadline_us = 0;
  int outcome = pcre2_match(regex->code, text.bytes, text.length, 0, PCRE2_NO_UTF_CHECK,
                            searcher->data, searcher->context);
  if (outcome >= 0) return PS_REGEX_FOUND;
  return outcome == PCRE2_ERROR_NOMATCH ? PS_REGEX_NOT_FOUND : PS_REGEX_TOO_COSTLY;
}
