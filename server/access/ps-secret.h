/* Secrets, which come from files and which no message may show. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

enum { PS_MIN_SECRET_CHARACTERS = 16, PS_MAX_SECRET_CHARACTERS = 1024 };
enum { PS_SECRET_DIGEST_BYTES = 32 };

/* Reads the text file that --@option names. A failure is PS_ERROR_USAGE, and leaves out @path, in
 * whose place the secret itself may have been typed. Returns: (transfer full): the text, or NULL.
 */
char *ps_secret_read_file(const char *option, const char *path, GError **error);

/* The same for a file that holds one secret, with or without space around it. */
char *ps_secret_read(const char *option, const char *path, GError **error);

/* Whether @secret is too long to guess, and can travel in a header. If not, PS_ERROR_USAGE. */
gboolean ps_secret_check(const char *secret, GError **error);

void ps_secret_digest(const char *secret, guint8 digest[PS_SECRET_DIGEST_BYTES]);

/* Returns: (transfer full): @address for a message, without any user's name, password or query. */
char *ps_secret_hide_in_address(const char *address);

/* Whether @path may be a secret that was pasted in a path's place: it names no file, and does not
 * end as the names of keys, certificates and settings do. */
gboolean ps_secret_may_be_in_path(const char *path);

/* Returns: (transfer full): @path for a message, or "***" if it may be that. */
char *ps_secret_hide_in_path(const char *path);
