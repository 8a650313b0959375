#include "server/thrift/ps-idl-joins.h"

#include "ps_idl_promsel_types.h"
#include "server/joins/ps-join-json.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"
#include "server/thrift/ps-selector-methods.h"

/* Field ids, from thrift/promsel.thrift. */
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { VIEW_NAME = 1, VIEW_PARAMETERS };
enum { PARAMETER_NAME = 1, PARAMETER_TYPE, PARAMETER_DEFAULT };
enum {
  REPLY_ROWS = 1,
  REPLY_PARAMETERS,
  REPLY_VERSIONS,
  REPLY_FAILURES,
  REPLY_TAG,
  REPLY_MAX_AGE_S,
  REPLY_NO_STORE,
  REPLY_UNCONFIRMED,
};

static PsJoins *joins_of(const PsCall *call) {
  return ((PsSelectorContext *)call->context)->joins;
}

static void write_info(PsWriter *writer, const PsJoinInfo *info) {
  ps_write_struct(writer);
  ps_write_string_field(writer, VIEW_NAME, info->name);
  ps_write_list_field(writer, VIEW_PARAMETERS, T_STRUCT, info->types->len);
  for (guint i = 0; i < info->types->len; i++) {
    const PsNamedText *type = info->types->pdata[i];
    const char *fallback = ps_named_texts_find(info->defaults, type->name);
    ps_write_struct(writer);
    ps_write_string_field(writer, PARAMETER_NAME, type->name);
    ps_write_string_field(writer, PARAMETER_TYPE, type->text);
    if (fallback != NULL) ps_write_string_field(writer, PARAMETER_DEFAULT, fallback);
    ps_write_struct_end(writer);
  }
  ps_write_struct_end(writer);
}

gboolean ps_serve_views(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                        G_GNUC_UNUSED GError **error) {
  g_autoptr(GPtrArray) infos = ps_joins_list(joins_of(call));
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, infos->len);
  for (guint i = 0; i < infos->len; i++) write_info(&call->writer, infos->pdata[i]);
  return TRUE;
}

static void write_pairs(PsWriter *writer, gint16 field, const GPtrArray *texts) {
  ps_write_list_field(writer, field, T_STRUCT, texts->len);
  for (guint i = 0; i < texts->len; i++) {
    const PsNamedText *item = texts->pdata[i];
    g_autofree char *text = g_utf8_make_valid(item->text, -1);
    ps_write_struct(writer);
    ps_write_string_field(writer, PAIR_NAME, item->name);
    ps_write_string_field(writer, PAIR_VALUE, text);
    ps_write_struct_end(writer);
  }
}

static void write_reply(PsWriter *writer, const PsJoinAnswer *answer, const char *held_tag) {
  g_autoptr(GBytes) json = ps_join_answer_to_json(answer);
  g_autofree char *tag = ps_join_json_tag(json);
  ps_write_struct_field(writer, PS_RESULT_FIELD);
  if (g_strcmp0(tag, held_tag) != 0) ps_rows_write_field(answer->rows, REPLY_ROWS, writer);
  write_pairs(writer, REPLY_PARAMETERS, answer->parameters);
  write_pairs(writer, REPLY_VERSIONS, answer->versions);
  write_pairs(writer, REPLY_FAILURES, answer->failures);
  ps_write_string_field(writer, REPLY_TAG, tag);
  ps_write_i64_field(writer, REPLY_MAX_AGE_S, answer->max_age_s);
  ps_write_bool_field(writer, REPLY_NO_STORE, answer->no_store);
  ps_write_bool_field(writer, REPLY_UNCONFIRMED, answer->unconfirmed);
  ps_write_struct_end(writer);
}

gboolean ps_serve_view(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlViewQuery *query = ((PsIdlSelectorViewArgs *)arguments)->request;
  g_autoptr(GPtrArray) given = ps_named_texts_new();
  for (guint i = 0; i < query->parameters->len; i++) {
    const PsIdlPair *pair = query->parameters->pdata[i];
    ps_named_texts_add(given, ps_idl_text(pair->name), ps_idl_text(pair->value));
  }
  PsJoinCall asked = {ps_idl_text(query->name), given, G_MAXINT64, query->no_store};
  if (query->__isset_max_age_s)
    asked.max_age_us = CLAMP(query->max_age_s, 0, G_MAXINT32) * G_USEC_PER_SEC;
  if (query->no_cache || query->no_store) asked.max_age_us = 0;
  g_autoptr(PsJoinAnswer) answer = ps_joins_answer(joins_of(call), &asked, error);
  if (answer != NULL) write_reply(&call->writer, answer, query->held_tag);
  return answer != NULL;
}

static gboolean fail_as_told(const PsIdlSelectorError *failure, GError **error) {
  return ps_channel_fail_as_told(failure->code, failure->message, error);
}

GPtrArray *ps_ask_views(PsChannel *channel, GError **error) {
  ps_autounref PsIdlSelectorViewsResult *reply =
      ps_channel_call(channel, "views", g_object_new(PS_IDL_TYPE_SELECTOR_VIEWS_ARGS, NULL),
                      PS_IDL_TYPE_SELECTOR_VIEWS_RESULT, PS_CALL_REPEATABLE, error);
  if (reply == NULL || (reply->failure != NULL && !fail_as_told(reply->failure, error)))
    return NULL;
  GPtrArray *infos = ps_join_infos_new();
  for (guint i = 0; i < reply->success->len; i++) {
    const PsIdlView *view = reply->success->pdata[i];
    PsJoinInfo *info = ps_join_infos_add(infos, ps_idl_text(view->name));
    for (guint j = 0; j < view->parameters->len; j++) {
      const PsIdlViewParameter *parameter = view->parameters->pdata[j];
      const char *name = ps_idl_text(parameter->name);
      ps_named_texts_add(info->types, name, ps_idl_text(parameter->type));
      if (parameter->fallback != NULL)
        ps_named_texts_add(info->defaults, name, parameter->fallback);
    }
  }
  return infos;
}

typedef struct {
  const PsJoinCall *call;
  PsJoinAnswer *answer;
  PsIdlSelectorError *failure;
} Asking;

static void write_query(gpointer data, PsCodec *codec, PsWriter *writer) {
  const PsJoinCall *call = ((Asking *)data)->call;
  ps_autounref PsIdlSelectorViewArgs *args = g_object_new(PS_IDL_TYPE_SELECTOR_VIEW_ARGS, NULL);
  PsIdlViewQuery *query = args->request;
  query->name = g_strdup(call->view);
  query->__isset_parameters = TRUE;
  for (guint i = 0; i < call->arguments->len; i++) {
    const PsNamedText *argument = call->arguments->pdata[i];
    PsIdlPair *pair = ps_idl_append(query->parameters, PS_IDL_TYPE_PAIR);
    pair->name = g_strdup(argument->name);
    pair->value = g_strdup(argument->text);
  }
  if (call->max_age_us != G_MAXINT64)
    PS_IDL_SET(query, max_age_s, call->max_age_us / G_USEC_PER_SEC);
  PS_IDL_SET(query, no_store, call->no_store);
  ps_codec_write(codec, writer, args);
}

static void read_pairs(PsWireReader *reader, const PsWireField *list, GPtrArray *texts) {
  for (guint n = ps_read_list_field(reader, list, T_STRUCT); n > 0; n--) {
    const char *name = "", *value = "";
    for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);)
      if (field.id == PAIR_NAME || field.id == PAIR_VALUE)
        *(field.id == PAIR_NAME ? &name : &value) = ps_read_string_field(reader, &field);
      else
        ps_read_skip_field(reader, &field);
    ps_named_texts_add(texts, name, value);
  }
}

static void read_reply(PsWireReader *reader, PsJoinAnswer *answer) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == REPLY_ROWS)
      ps_rows_read_field(reader, &field, &answer->rows);
    else if (field.id == REPLY_PARAMETERS)
      read_pairs(reader, &field, answer->parameters);
    else if (field.id == REPLY_VERSIONS)
      read_pairs(reader, &field, answer->versions);
    else if (field.id == REPLY_FAILURES)
      read_pairs(reader, &field, answer->failures);
    else if (field.id == REPLY_UNCONFIRMED)
      answer->unconfirmed = ps_read_bool_field(reader, &field);
    else
      ps_read_skip_field(reader, &field);
  }
}

static gboolean read_result(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error) {
  Asking *asking = data;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == PS_RESULT_FIELD) {
      ps_read_struct_field(reader, &field);
      read_reply(reader, asking->answer);
    } else if (field.id == PS_IDL_FAILURE_FIELD && asking->failure == NULL) {
      ps_read_struct_field(reader, &field);
      asking->failure = ps_codec_read(codec, reader, PS_IDL_TYPE_SELECTOR_ERROR, error);
      if (asking->failure == NULL) return FALSE;
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  if (asking->failure == NULL && asking->answer->rows == NULL) ps_read_reject(reader);
  return TRUE;
}

PsJoinAnswer *ps_ask_view(PsChannel *channel, const PsJoinCall *call, GError **error) {
  g_autoptr(PsJoinAnswer) answer = ps_join_answer_new();
  Asking asking = {call, answer, NULL};
  PsChannelCall sent = {"view", PS_CALL_REPEATABLE, write_query, read_result, &asking};
  gboolean is_answered = ps_channel_run(channel, &sent, error) &&
                         (asking.failure == NULL || fail_as_told(asking.failure, error));
  g_clear_object(&asking.failure);
  return is_answered ? g_steal_pointer(&answer) : NULL;
}
