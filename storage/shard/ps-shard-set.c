#include "storage/shard/ps-shard-set.h"

char *ps_shards_to_text(PsShardSet set) {
  GString *text = g_string_new(NULL);
  PS_FOR_EACH_SHARD (shard, &set) {
    guint first = shard;
    while (shard + 1 < PS_MAX_SHARDS && ps_shards_have(&set, shard + 1)) shard++;
    g_string_append_printf(text, "%s%u", text->len > 0 ? "," : "", first);
    if (shard > first) g_string_append_printf(text, "-%u", shard);
  }
  return g_string_free(text, FALSE);
}

char *ps_shards_to_phrase(PsShardSet set) {
  g_autofree char *numbers = ps_shards_to_text(set);
  return g_strconcat(ps_shards_count(set) == 1 ? "shard " : "shards ", numbers, NULL);
}
