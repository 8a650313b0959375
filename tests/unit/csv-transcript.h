/* What the CSV splitter makes of a text, and two checks of that. Link with libcsv. */
#pragma once
#include <glib.h>

/* Appends <field> for each field, ! for a broken quote, and / after each record. Empty lines, which
 * libcsv passes over, are left out. Returns: the line ends passed. */
guint32 csv_transcribe(const char *text, gsize length, char delimiter, GString *out);

/* Asserts that libcsv splits @text alike. Returns: FALSE if it is not strictly CSV. */
gboolean csv_check_with_libcsv(const GString *text);

/* Asserts that cutting @text once @n_read bytes have come changes nothing. Returns: the cut. */
gsize csv_check_cut(const GString *text, gsize n_read, char delimiter);
