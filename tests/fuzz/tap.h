/* For decoders that only real work can reach. A *script* does that work, and each message that it
 * reads passes a tap. An input is the number of a script, the number of a reading, and what is read
 * then in place of the genuine message. Threads: one. */
#pragma once
#include "fuzz.h"
#include "server/cluster/ps-errand.h"

typedef struct {
  guint8 script, victim;
  PsBlob forgery;   /* absent while seeds are gathered */
  GPtrArray *seeds; /* nullable; gets each short reading */
  guint n_readings;
  GPtrArray *questions; /* nullable; gets each errand's method on a line, and its question */
} Tap;

/* Returns: whether the script exists, and succeeded. */
typedef gboolean TapPlay(Tap *tap);

gboolean tap_forge(TapPlay *play, PsBlob input);
void tap_sow(TapPlay *play, guint n_scripts, GPtrArray *seeds);

/* Returns: whether the forgery is to be read in place of @genuine. */
gboolean tap_reading(Tap *tap, PsBlob genuine);

/* Serves a call between members, with its question and its reply passing @tap. */
gboolean tap_serve(Tap *tap, PsServeFunc serve, const PsServedCall *call, PsReader *question,
                   GString *reply, gpointer data, GError **error);

/* Until it is called with NULL, each errand that this thread runs passes @tap, as bytes even where
 * the work would be done in place. */
void tap_errands(Tap *tap);
