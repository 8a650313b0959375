#include "server/access/ps-secret.h"

#include <errno.h>
#include <stdio.h>

enum { MAX_FILE_BYTES = 1 << 20 };

static char *without_byte_order_mark(const char *text, gsize length) {
  gsize start = length >= 3 && memcmp(text, "\uFEFF", 3) == 0 ? 3 : 0;
  return g_strndup(text + start, length - start);
}

char *ps_secret_read_file(const char *option, const char *path, GError **error) {
  g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
  FILE *file = fopen(path, "re");
  gsize length = file != NULL ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
  int cause = file == NULL || ferror(file) ? errno : 0;
  if (file != NULL) fclose(file);
  if (cause != 0)
    ps_set_error(error, PS_ERROR_USAGE, "cannot read the file of --%s (%s); give it a file's path",
                 option, g_strerror(cause));
  else if (length > MAX_FILE_BYTES || !g_utf8_validate_len(text, length, NULL))
    ps_set_error(error, PS_ERROR_USAGE, "the file of --%s must be text, of %d MiB at most", option,
                 MAX_FILE_BYTES >> 20);
  else
    return without_byte_order_mark(text, length);
  return NULL;
}

char *ps_secret_read(const char *option, const char *path, GError **error) {
  g_autofree char *secret = ps_secret_read_file(option, path, error);
  if (secret == NULL) return NULL;
  if (ps_secret_check(g_strstrip(secret), error)) return g_steal_pointer(&secret);
  g_prefix_error(error, "the file of --%s must hold one secret and nothing else: ", option);
  return NULL;
}

gboolean ps_secret_check(const char *secret, GError **error) {
  gsize length = 0;
  while (g_ascii_isgraph(secret[length])) length++;
  return (secret[length] == '\0' && length >= PS_MIN_SECRET_CHARACTERS &&
          length <= PS_MAX_SECRET_CHARACTERS) ||
         ps_fail(error, PS_ERROR_USAGE,
                 "a secret has %d to %d ASCII characters and no spaces; `openssl rand -hex 32` "
                 "makes one",
                 PS_MIN_SECRET_CHARACTERS, PS_MAX_SECRET_CHARACTERS);
}

void ps_secret_digest(const char *secret, guint8 digest[PS_SECRET_DIGEST_BYTES]) {
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(checksum, (const guchar *)secret, -1);
  g_checksum_get_digest(checksum, digest, &(gsize){PS_SECRET_DIGEST_BYTES});
}

/* A password may hold any character, so all before the last @ goes. */
char *ps_secret_hide_in_address(const char *address) {
  const char *at = strrchr(address, '@'), *query = strchr(address, '?');
  if (at != NULL && query != NULL && query < at) return g_strdup("***");
  const char *start = at != NULL ? at : address;
  return g_strdup_printf("%s%.*s%s", at != NULL ? "***" : "", (int)strcspn(start, "?"), start,
                         query != NULL ? "?***" : "");
}

gboolean ps_secret_may_be_in_path(const char *path) {
  return !g_file_test(path, G_FILE_TEST_EXISTS) &&
         !g_regex_match_simple("^[^\\s=]+\\.(pem|crt|cer|key|conf)\\z", path, G_REGEX_RAW, 0);
}

char *ps_secret_hide_in_path(const char *path) {
  return ps_secret_may_be_in_path(path) ? g_strdup("***") : g_filename_display_name(path);
}
