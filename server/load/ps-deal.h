/* Deals the records of one piece out among several, keeping their order. The cost follows the
 * number of values, however many columns and hands there are. Threads: calls are independent. */
#pragma once
#include "server/load/ps-piece.h"

#define PS_NO_HAND G_MAXUINT32

/* Record i goes to @hand_of[i], which is below @n_hands, or is dropped if that is PS_NO_HAND.
 * Returns: (transfer full): for each hand, a GString of packed columns, or NULL if it is empty. */
GPtrArray *ps_deal(const PsPiece *piece, const guint32 *hand_of, guint32 n_records, guint n_hands);
