/* A seeded table with a column of every shape that is stored differently, and a history: a load,
 * two appends that bring keys again, widen columns and add one, and a dropped partition. */
#pragma once
#include "records.h"

#define RANDOM_TABLE "things"

enum { N_RANDOM_LOADS = 3 };

typedef struct {
  const char *name;
  guint32 n_records;   /* of the first load */
  guint32 run_records; /* see records_stage(); only the last run meets later changes */
  const char *key, *partition_by, *cluster_by; /* column names, between spaces */
  const char *timezone;
} TableShape;

typedef struct {
  const TableShape *shape;
  Records *loads[N_RANDOM_LOADS];
  char *dropped; /* nullable: a partition */
  Records *live; /* what the table holds in the end, in the order loaded */
} RandomTable;

RandomTable *random_table_new(const TableShape *shape, GRand *rand);
void random_table_free(RandomTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RandomTable, random_table_free)

/* Replays its history in the new data directory @directory. */
void random_table_store(const RandomTable *table, const char *directory, guint n_shards);

static inline guint draw_below(GRand *rand, guint bound) {
  return (guint)((guint64)g_rand_int(rand) * bound >> 32);
}

static inline gboolean draw_percent(GRand *rand, guint percent) {
  return draw_below(rand, 100) < percent;
}

#define DRAW_FROM(rand, array) ((array)[draw_below(rand, G_N_ELEMENTS(array))])
