/* A [parameter] section. Threads: any, once it is read. */
#pragma once
#include "server/joins/ps-placeholder.h"
#include "server/joins/ps-section.h"
#include "server/service/ps-service.h"

typedef enum {
  PS_VIEW_PARAMETER_TEXT,
  PS_VIEW_PARAMETER_INTEGER,
  PS_VIEW_PARAMETER_DATE
} PsViewParameterType;

typedef struct {
  char *name;
  PsViewParameterType type;
  char *fallback; /* NULL if it is required */
  gint64 min, max;
  GTimeZone *zone; /* nullable */
  char *table;     /* nullable: whose zone applies, failing that */
} PsViewParameter;

PsViewParameter *ps_parameter_new(const char *name, const PsConfigSection *section, GError **error);
void ps_parameter_free(PsViewParameter *parameter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsViewParameter, ps_parameter_free)

const char *ps_parameter_type_name(const PsViewParameter *parameter);

/* Checks what a client gave, or NULL. A relative date lowers @life_us to what is left of today.
 * Without a @service, no table's zone applies.
 * Returns: (transfer full): the value in its plain spelling, or NULL. */
char *ps_parameter_settle(const PsViewParameter *parameter, const char *given, PsService *service,
                          gint64 *life_us, GError **error);
