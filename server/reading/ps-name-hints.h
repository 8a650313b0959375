/* What a column's name suggests about its values. Threads: any. */
#pragma once
#include "storage/value/ps-value.h"

/* Whether a word of @name, as in customer_id or CustomerID, is one of @words. */
gboolean ps_name_has_word(const char *name, const char *words, gboolean must_be_last);

gboolean ps_name_is_like_id(const char *name);

/* Whether people would add up a column of this @name and @type. @may_hold_years: its values have
 * been seen, and all could be years. */
gboolean ps_name_suits_measure(const char *name, PsType type, gboolean may_hold_years);
