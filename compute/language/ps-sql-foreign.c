/* Functions that other databases have and promsel lacks, with what to write instead. */
#include "compute/language/ps-sql-parser.h"

static const struct {
  const char *names; /* parted by spaces */
  const char *remedy;
} foreign[] = {
    {"date_format to_char format_date format_timestamp format_datetime formatdatetime",
     "use strftime(time, '%Y-%m-%d'), or CAST(value AS TEXT)"},
    {"to_date str_to_date strptime parse_date parse_timestamp",
     "CAST text such as '2024-01-31' to DATE or TIMESTAMP, or use make_date(year, month, day)"},
    {"dateadd adddate subdate add_months timestampadd timestamp_add timestamp_sub",
     "write time + INTERVAL 3 DAY"},
    {"timestampdiff timestamp_diff months_between age", "use date_diff('day', start, end)"},
    {"timestamp_trunc datetime_trunc time_bucket date_bin", "use date_trunc('hour', time)"},
    {"getdate sysdate curdate", "use now() or today()"},
    {"unix_timestamp from_unixtime", "use epoch(time) or to_timestamp(seconds)"},
    {"string_agg group_concat listagg array_agg list collect_list collect_set json_agg",
     "add the value to GROUP BY, which gives a row for each"},
    {"any_value arbitrary first last", "use min() or max(), or ORDER BY with LIMIT 1"},
    {"arg_max arg_min argmax argmin max_by min_by", "use ORDER BY with LIMIT 1"},
    {"mode", "GROUP BY the value, with ORDER BY count(*) DESC LIMIT 1"},
    {"corr covar_pop covar_samp regr_slope regr_intercept",
     "work it out from avg(x * y) - avg(x) * avg(y), which is the covariance, and stddev_pop()"},
    {"percentile percentile_disc quantile_disc approx_percentile approx_quantiles",
     "use quantile(x, 0.95), which interpolates, or approx_quantile(x, 0.95)"},
    {"countif sumif avgif", "use count_if(condition), or sum(x) FILTER (WHERE condition)"},
    {"uniq approx_distinct", "use approx_count_distinct(x)"},
    {"every logical_and logical_or", "use bool_and(condition) or bool_or(condition)"},
    {"row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value "
     "nth_value",
     "there is no window function, so use ORDER BY and LIMIT, and number or compare the rows in "
     "your program"},
    {"rand random uuid newid",
     "answers are repeatable, so take a sample with a condition such as id % 100 = 0"},
    {"nvl isnull zeroifnull", "use coalesce(value, otherwise), or IS NULL"},
    {"iif iff nvl2 decode", "use if(condition, value, otherwise), or CASE"},
    {"safe_cast convert to_number", "use CAST(value AS type), or TRY_CAST"},
    {"safe_divide div0", "use /, which gives NULL for a divisor of 0"},
    {"charindex locate", "use strpos(text, part)"},
    {"split string_split substring_index", "use split_part(text, separator, n)"},
    {"regexp_contains regexp_substr",
     "use regexp_matches(text, pattern) or regexp_extract(text, pattern)"},
    {"array_length cardinality list_count", "use count(field) WITHIN RECORD"},
    {"array_contains list_contains", "compare the repeated field itself, as in tags = 'x'"},
    {"explode flatten json_extract json_value json_extract_string",
     "name a nested field by its dotted path"},
};

static gpointer index_remedies(G_GNUC_UNUSED gpointer unused) {
  GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
  for (gsize i = 0; i < G_N_ELEMENTS(foreign); i++) {
    g_autofree char **names = g_strsplit(foreign[i].names, " ", -1);
    for (char **name = names; *name != NULL; name++)
      g_hash_table_insert(index, *name, (char *)foreign[i].remedy);
  }
  return index;
}

void ps_sql_refuse_if_foreign(PsSqlParser *parser, PsSqlToken name, const char *function) {
  static GOnce once = G_ONCE_INIT;
  const char *remedy = g_hash_table_lookup(g_once(&once, index_remedies, NULL), function);
  if (remedy != NULL)
    ps_sql_fail(parser, ps_sql_place(parser, name), PS_ERROR_UNSUPPORTED,
                "the function %s is not supported; %s", function, remedy);
}
