/* A temporary folder that is removed, with all it holds, when it goes out of scope. */
#pragma once
#include <glib.h>

typedef char Scratch; /* the folder's path */

Scratch *scratch_new(void);
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)
