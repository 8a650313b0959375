/* Answers one whole message from a table of methods, in place of the generated processor.
 * Threads: any, each with a codec of its own. */
#pragma once
#include "thrift/runtime/ps-codec.h"
#include "thrift/runtime/ps-shape.h"

enum { PS_RESULT_FIELD = 0 }; /* of a method's result struct; its exceptions follow */

typedef struct PsMethod PsMethod;

typedef struct {
  const PsMethod *method;
  gpointer context; /* the dispatcher's */
  gpointer caller;  /* from ps_dispatch_for(), or NULL */
  PsCodec *codec;
  PsWireReader reader; /* at the arguments, if the method reads them itself */
  PsWriter writer;     /* inside the result struct */
  PsWirePool pool;     /* lasts for the call */
} PsCall;

/* With neither a type nor a shape, @run reads the call's arguments itself, and passes ps_read_end()
 * before it acts. */
struct PsMethod {
  const char *name;
  /* Writes the result's field, unless the method is void. What it wrote before failing is
   * discarded. */
  gboolean (*run)(PsCall *call, gpointer arguments, GError **error);
  GType (*arguments_type)(void);
  const PsShape *arguments_shape;
};

typedef struct PsDispatcher PsDispatcher;
struct PsDispatcher {
  const char *service;     /* its name in the IDL */
  const PsMethod *methods; /* searched in order, up to one without a name */
  /* Writes the declared exception that stands for a method's @error.
   * Returns: FALSE if there is none, and the reply is to be Thrift's "internal error". */
  gboolean (*write_failure)(PsCall *call, const GError *error);
  /* Nullable. Whether a call may be made; asked before its arguments are read. */
  gboolean (*admit)(const PsCall *call, GError **error);
  /* Nullable. Hears how each call ended. @method is NULL if the message named none of @service's.
   */
  void (*conclude)(const char *service, const PsMethod *method, const GError *error);
  gpointer context;
  PsWireBudget budget; /* for each call */

  /* The services of this process, up to a NULL; nullable. A call that is meant for one of them is
   * refused with its @directions. */
  const PsDispatcher *const *neighbours;
  const char *directions;
  /* Whether they too are served here, to clients that multiplex: "Service:method". */
  gboolean serves_neighbours;
};

/* Appends the reply to @out. @message has passed the walker; if it still cannot be decoded, or
 * names no method, the reply is an application exception. Both of these overwrite @message.
 * Only methods with generated arguments or results need @codec. */
void ps_dispatch(const PsDispatcher *dispatcher, PsCodec *codec, guint8 *message, gsize length,
                 GString *out);

/* The same on behalf of @caller, which only the dispatcher and its methods interpret. */
void ps_dispatch_for(gpointer caller, const PsDispatcher *dispatcher, PsCodec *codec,
                     guint8 *message, gsize length, GString *out);

/* Appends an application exception for a message that will not be read, of which @length bytes, at
 * least one, have arrived. */
void ps_dispatch_refusal(guint8 *message, gsize length, const char *reason, GString *out);

/* Writes the generated struct @object (transfer full) as field @id of the result. */
void ps_call_write_struct(PsCall *call, gint16 id, gpointer object);
