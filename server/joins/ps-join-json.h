/* Views as HTTP clients and --format json see them. Threads: any. */
#pragma once
#include "server/joins/ps-joins.h"

/* Both return PsNamedText (transfer full), or NULL. The first reads a URL's, still encoded. */
GPtrArray *ps_join_arguments_from_url(const char *parameters, GError **error);
GPtrArray *ps_join_arguments_from_json(const char *json, gsize length, GError **error);

/* Both return a document (transfer full). @infos: PsJoinInfo. */
GBytes *ps_join_answer_to_json(const PsJoinAnswer *answer);
GBytes *ps_join_infos_to_json(const GPtrArray *infos);

/* Returns: (transfer full): the tag of such a document, the same on every port and server. */
char *ps_join_json_tag(GBytes *json);
