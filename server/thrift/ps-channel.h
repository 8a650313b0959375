/* Makes calls to one Selector server, framed and binary, over a pool of connections.
 * Threads: any number of calls at once. */
#pragma once
#include <gio/gio.h>

typedef struct PsChannel PsChannel;

/* Whether a call is sent again if its connection breaks before the reply has come. */
typedef enum { PS_CALL_ONCE, PS_CALL_REPEATABLE } PsCallPolicy;

/* @address is as for ps_thrift_client_new(). */
PsChannel *ps_channel_new(const char *address, GError **error);
void ps_channel_free(PsChannel *channel);

/* @arguments (transfer full) is the method's generated struct. A server that cannot be reached is
 * PS_ERROR_UNAVAILABLE. So is a lost reply, but for PS_CALL_ONCE, which must not be tried again
 * blindly, that is PS_ERROR_IO.
 * Returns: (transfer full): a struct of @result_type, which may hold a failure, or NULL. */
gpointer ps_channel_call(PsChannel *channel, const char *method, gpointer arguments,
                         GType result_type, PsCallPolicy policy, GError **error);
