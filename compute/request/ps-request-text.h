/* A request in one line, for people. Threads: any. */
#pragma once
#include "compute/request/ps-request.h"

/* Returns: (transfer full): its SQL without the parameters' values or, much as on the command line,
 * its selector and options. Long lists are cut short. */
char *ps_request_to_text(const PsRequest *request);
