/* Makes calls to one Selector server, framed and binary, over a pool of connections.
 * Threads: any number of calls at once. */
#pragma once
#include "server/thrift/ps-link.h"

typedef struct PsChannel PsChannel;

/* Whether a call is sent again if its connection breaks before the reply has come. */
typedef enum { PS_CALL_ONCE, PS_CALL_REPEATABLE, PS_CALL_WRITE } PsCallPolicy;

typedef struct {
  const char *method;
  PsCallPolicy policy;
  /* Each handles one struct. The second fails with a THRIFT_PROTOCOL_ERROR if it cannot. */
  void (*write_arguments)(gpointer data, PsCodec *codec, PsWriter *writer);
  gboolean (*read_result)(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error);
  gpointer data;
} PsChannelCall;

/* @address is as for ps_thrift_client_new(). */
PsChannel *ps_channel_new(const char *address, GError **error);
void ps_channel_free(PsChannel *channel);

/* Before the first call: takes over @token and @tls, which are nullable, for every connection. */
void ps_channel_protect(PsChannel *channel, char *token, PsTls *tls);

/* Applies both to a new, framed @link of the caller's to the same server. */
gboolean ps_channel_protect_link(const PsChannel *channel, PsLink *link, GError **error);

/* A server that cannot be reached is PS_ERROR_UNAVAILABLE. So is a lost reply, but for
 * PS_CALL_ONCE, which must not be tried again blindly, that is PS_ERROR_IO, and for
 * PS_CALL_WRITE, which is sent once, it is PS_ERROR_IN_DOUBT. */
gboolean ps_channel_run(PsChannel *channel, const PsChannelCall *call, GError **error);

/* Sets @error from a SelectorError's two fields, which are nullable. Returns: FALSE. */
gboolean ps_channel_fail_as_told(const char *code, const char *message, GError **error);

/* As ps_channel_run(), with generated structs: @arguments (transfer full) is the method's.
 * Returns: (transfer full): a struct of @result_type, which may hold a failure, or NULL. */
gpointer ps_channel_call(PsChannel *channel, const char *method, gpointer arguments,
                         GType result_type, PsCallPolicy policy, GError **error);
