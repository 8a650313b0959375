/* The order in which people expect values: 2GB before 12GB, 1.37kg before 1.4kg, 1.9.0 before
 * 1.10.0, and a beside A. Threads: any. */
#pragma once

/* As strcmp(), and 0 only for equal texts. */
int ps_natural_compare(const char *a, const char *b);
