/* A source's URL, in which parameters and keys can be nothing but values. No message shows it,
 * since it may hold a secret. Threads: any, once it is read. */
#pragma once
#include "server/joins/ps-input.h"

typedef struct {
  char *text;
  char *separator;
  enum { PS_URL_WHOLE, PS_URL_ONE_KEY, PS_URL_MANY_KEYS } asks_for;
  gboolean has_keys_in_path;
} PsUrlTemplate;

/* Reads "url" and "separator" into a zeroed @url. Clear it whether or not that succeeds. */
gboolean ps_url_template_read(PsUrlTemplate *url, PsInput *source, PsJoins *joins,
                              const PsConfigSection *section, GError **error);
void ps_url_template_clear(PsUrlTemplate *url);

/* Fills in the parameters. Returns: (transfer full): a target, or NULL. */
char *ps_url_template_aim(const PsUrlTemplate *url, const PsJoinRun *run, GError **error);

gboolean ps_url_template_check_key(const PsUrlTemplate *url, const char *key, GError **error);

/* Returns: (transfer full): the URL for @target and @keys (nullable), which passed that check. */
char *ps_url_template_finish(const PsUrlTemplate *url, const char *target, const GPtrArray *keys);
