/* What entries work on. But for a SiteSmall, each part is made when it is first wanted, is
 * borrowed, and lasts until the program exits. Threads: one. */
#pragma once
#include "fuzz.h"
#include "server/joins/ps-joins.h"
#include "unit/cell-store.h"
#include "unit/nodes.h"

enum { SITE_N_SHARDS = 2 };

/* A coordinator with the samples of the unit tests: "things", the nested "orders" and the plain
 * "shop:carts". What an input writes to it stays. */
PsService *site_service(void);
/* It has no views, so that no input can make it call out. */
PsJoins *site_joins(void);

/* Another with the first two, which works out every answer anew. */
PsService *site_uncached_service(void);

/* A new directory with one table of six records, for an input that may spoil it. */
typedef struct {
  Scratch *folder;
  PsService *service;
} SiteSmall;

#define SITE_SMALL_TABLE "small"
#define SITE_SMALL_SCHEMA "id integer key, part text partition, n integer measure"

SiteSmall site_small_open(void);
void site_small_close(SiteSmall *small);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SiteSmall, site_small_close)

/* One that lasts, with "shop:carts" too. */
PsService *site_small_service(void);

/* A plain table of four rows that never changes. */
CellStore *site_cells(void);

/* Copies of the first two tables that never change. */
typedef enum { SITE_FLAT, SITE_NESTED, SITE_N_TABLES } SiteTable;
Reader *site_reader(SiteTable table);

static inline const PsSchema *site_schema(SiteTable table) {
  return site_reader(table)->version->schema;
}

/* Returns: (transfer full): the path of a temporary file called @name, which now has @content. */
char *site_write_file(const char *name, PsBlob content);

/* @filter is nullable text. Returns: (transfer full): the cells, as cell-store.h spells them; or
 * NULL. */
char *site_scan(PsCellSource *source, const PsCellTable *table, PsScanBounds bounds,
                const char *filter);

/* Returns: whether the coordinator answered @request. Its answer must survive JSON and Thrift. */
gboolean site_ask(const PsRequest *request);
