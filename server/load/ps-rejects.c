#include "server/load/ps-rejects.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compute/result/ps-json-writer.h"
#include "storage/shard/ps-files.h"

gboolean ps_rejects_init(PsRejects *rejects, const char *table, const PsLoadOptions *options,
                         const GPtrArray *inputs, GError **error) {
  *rejects = (PsRejects){.limit = ps_option_number(options, PS_OPTION_MAX_REJECTS, 0),
                         .table = table,
                         .options = options};
  const char *path = ps_option_text(options, PS_OPTION_REJECTS);
  struct stat target, source;
  if (path == NULL || stat(path, &target) != 0 || !S_ISREG(target.st_mode)) return TRUE;
  for (guint i = 0; i < inputs->len; i++) {
    const PsInput *input = inputs->pdata[i];
    int status =
        g_str_equal(input->path, "-") ? fstat(STDIN_FILENO, &source) : stat(input->path, &source);
    if (status == 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino)
      return ps_fail(error, PS_ERROR_USAGE, "--rejects would overwrite %s; name another file",
                     input->name);
  }
  return TRUE;
}

void ps_rejects_clear(PsRejects *rejects) {
  if (rejects->file != NULL) fclose(rejects->file);
  g_free(rejects->first);
  g_free(rejects->path);
}

static gboolean fail_to_write(const PsRejects *rejects, GError **error) {
  const char *cause = g_strerror(errno);
  g_autofree char *name = g_filename_display_name(rejects->path);
  return ps_fail(error, PS_ERROR_IO,
                 "cannot write rejected rows to %s: %s; name another file with --rejects", name,
                 cause);
}

/* A name of the loader's own choosing never replaces an earlier load's file. */
static gboolean create_file(PsRejects *rejects, GError **error) {
  const char *given = ps_option_text(rejects->options, PS_OPTION_REJECTS);
  g_autoptr(GDateTime) time = g_date_time_new_now_utc();
  g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%SZ");
  for (guint attempt = 1; rejects->file == NULL; attempt++) {
    g_autofree char *suffix = attempt > 1 ? g_strdup_printf("-%u", attempt) : g_strdup("");
    g_free(rejects->path);
    rejects->path = given != NULL
                        ? g_strdup(given)
                        : g_strconcat(rejects->table, "-rejects-", stamp, suffix, ".jsonl", NULL);
    rejects->file = fopen(rejects->path, given != NULL ? "we" : "wxe");
    if (rejects->file == NULL && errno != EEXIST) return fail_to_write(rejects, error);
  }
  return TRUE;
}

static gboolean write_row(PsRejects *rejects, PsInputLine place, const char *reason,
                          const char *text, gsize length, GError **error) {
  if (rejects->file == NULL && !create_file(rejects, error)) return FALSE;
  g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "file", place.input->name);
  char *record = place.input->is_labelled ? strchr(valid, '\t') : NULL;
  if (record != NULL) {
    *record++ = '\0';
    ps_json_text_field(writer, "row", valid);
  } else {
    ps_json_integer_field(writer, "line", place.line);
  }
  ps_json_text_field(writer, "reason", reason);
  if (record == NULL || *record == '{')
    ps_json_text_field(writer, "text", record != NULL ? record : valid);
  ps_json_end_object(writer);
  g_autoptr(GBytes) line = ps_json_writer_finish(writer);
  return fwrite(g_bytes_get_data(line, NULL), g_bytes_get_size(line), 1, rejects->file) == 1 ||
         fail_to_write(rejects, error);
}

void ps_rejects_refuse(guint64 limit, const char *reason, GError **error) {
  if (limit == 0)
    ps_set_error(error, PS_ERROR_BAD_INPUT, "%s (--max-rejects N sets such rows aside)", reason);
  else
    ps_set_error(error, PS_ERROR_BAD_INPUT,
                 "%s (one more than --max-rejects %" G_GUINT64_FORMAT
                 " allows, so nothing was loaded)",
                 reason, limit);
}

gboolean ps_rejects_add(PsRejects *rejects, PsInputLine place, const char *reason, const char *text,
                        gsize length, GError **error) {
  if (rejects->count == rejects->limit) {
    ps_rejects_refuse(rejects->limit, reason, error);
    g_prefix_error(error, PS_PLACE_FORMAT ": ", PS_PLACE_ARGUMENTS(place));
    return FALSE;
  }
  if (rejects->count++ == 0)
    rejects->first = g_strdup_printf(PS_PLACE_FORMAT ": %s", PS_PLACE_ARGUMENTS(place), reason);
  return rejects->options->dry_run || write_row(rejects, place, reason, text, length, error);
}

gboolean ps_rejects_finish(PsRejects *rejects, GError **error) {
  return rejects->file == NULL || fclose(g_steal_pointer(&rejects->file)) == 0 ||
         fail_to_write(rejects, error);
}
