/* Which other sites' pages a browser lets read the replies, and which may write.
 * Threads: any. */
#pragma once
#include <libsoup/soup.h>

/* Reads "*", or origins between commas. Returns: (transfer full): them as browsers spell them, or
 * NULL with PS_ERROR_USAGE. */
GStrv ps_http_cors_parse(const char *text, GError **error);

/* Gives @message's response its CORS headers.
 * Returns: (transfer none): the one of @origins that admits it, or NULL. */
const char *ps_http_cors_admit(const char *const *origins, SoupServerMessage *message);

/* Returns: (transfer none): the origin of the page that sent @message, unless the nullable @origins
 * have it by name; "*" lets every page read, but none write. NULL if no page sent it. */
const char *ps_http_cors_stranger(const char *const *origins, SoupServerMessage *message);

/* Answers the admitted @message if it is a preflight. Returns: whether it was. */
gboolean ps_http_cors_answer_preflight(SoupServerMessage *message);
