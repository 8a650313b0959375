/* Writes metrics in Prometheus's text format. Threads: any, each with a page of its own. */
#pragma once
#include <glib.h>

#define PS_EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct {
  GString *text;
  const char *family; /* that is being written */
} PsExposition;

/* Names and values in turn. */
#define PS_LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Starts the family @name, which it borrows. One that ends in "_total" is a counter. */
void ps_expose_family(PsExposition *page, const char *name, const char *help);
/* Adds to that family. @labels is nullable. */
void ps_expose_sample(PsExposition *page, const char *const *labels, double value);

/* A family of one sample. */
void ps_expose(PsExposition *page, const char *name, const char *help, double value);

/* All that ps-meters.h has counted, and the process's use of the machine. */
void ps_expose_process(PsExposition *page);
