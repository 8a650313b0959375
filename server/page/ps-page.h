/* The files of the filter page, which are built into the program. docs/page.md describes it.
 * Threads: any. */
#pragma once
#include "server/http/ps-http-reply.h"

/* Gives @reply the file called @name and its headers, or fails with PS_ERROR_NOT_FOUND. */
gboolean ps_page_answer(const char *name, PsHttpReply *reply, GError **error);
