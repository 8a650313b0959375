/* What ps-sheet.c, which takes cells, needs of ps-sheet-columns.c, which finds their columns. */
#pragma once
#include "server/load/ps-sheet.h"

/* @group is nullable, and @name normalised. */
PsSheetColumn *ps_sheet_find_or_add(PsSheet *sheet, PsSheetColumn *group, const char *name);

/* Notes that @column has one more value or item, in the latest item of its group. */
void ps_sheet_add_owner(const PsSheet *sheet, PsSheetColumn *column);

void ps_sheet_column_free(PsSheetColumn *column);
void ps_sheet_members_clear(PsSheetMembers *members);
