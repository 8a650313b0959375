#include "server/access/ps-method-levels.h"

#include "server/watch/ps-client.h"

/* For each level below admin, the methods that need it, with a space on both sides of each. */
typedef const char *const Levels[PS_LEVEL_ADMIN];

/* delete_where also purges, and then asks for admin itself. */
static Levels selector = {
    [PS_LEVEL_NONE] = " ping authenticate ",
    [PS_LEVEL_READ] =
        " query sql batch view views tables plain_tables describe history cluster_status ",
    [PS_LEVEL_WRITE] =
        (" write delete_where preview_load begin_load renew_load upload add_segment publish_load"
         " abort_load "),
};

/* Steps of long work, all of which would be lost if one were shed. */
static const char sequels[] =
    " renew_load upload add_segment publish_load abort_load backup restore ";

/* Both services'. The open ones declare no exception in which to be refused. */
static Levels hbase = {
    [PS_LEVEL_NONE] = " getThriftServerType getClusterId ",
    [PS_LEVEL_READ] =
        " get getMultiple exists existsAll getRow getRowTs getRowWithColumns getRowWithColumnsTs"
        " getRows getRowsTs getRowsWithColumns getRowsWithColumnsTs getVer getVerTs getRowOrBefore"
        " openScanner getScannerRows closeScanner getScannerResults scannerOpen scannerOpenTs"
        " scannerOpenWithScan scannerOpenWithStop scannerOpenWithStopTs scannerOpenWithPrefix"
        " scannerGet scannerGetList scannerClose getTableNames getTableNamesWithIsTableEnabled"
        " getTableNamesByPattern getTableNamesByNamespace getColumnDescriptors getTableDescriptor"
        " getTableDescriptors getTableDescriptorsByPattern getTableDescriptorsByNamespace"
        " tableExists isTableEnabled isTableDisabled isTableAvailable isTableAvailableWithSplit"
        " listNamespaces listNamespaceDescriptors getNamespaceDescriptor getTableRegions"
        " getRegionInfo getRegionLocation getAllRegionLocations ",
    [PS_LEVEL_WRITE] =
        " put putMultiple mutateRow mutateRowTs mutateRows mutateRowsTs deleteSingle deleteMultiple"
        " deleteAll deleteAllTs deleteAllRow deleteAllRowTs increment incrementRows atomicIncrement"
        " append checkAndPut checkAndDelete checkAndMutate ",
};

static gboolean has_word(const char *words, const char *word) {
  gsize length = strlen(word);
  for (const char *at = strstr(words, word); at != NULL; at = strstr(at + length, word))
    if (at[-1] == ' ' && at[length] == ' ') return TRUE;
  return FALSE;
}

static PsLevel level_of(Levels levels, const char *method) {
  PsLevel level = PS_LEVEL_NONE;
  while (level < PS_LEVEL_ADMIN && !has_word(levels[level], method)) level++;
  return level;
}

gboolean ps_admit_to_selector(const PsCall *call, GError **error) {
  const char *method = call->method->name;
  PsLevel level = level_of(selector, method);
  ps_client_set_reading(level == PS_LEVEL_READ);
  if (ps_caller_level(call->caller) < PS_LEVEL_ADMIN &&
      !ps_caller_check(call->caller, level, method, error))
    return FALSE;
  return level == PS_LEVEL_NONE || has_word(sequels, method) || ps_client_check_room(error);
}

gboolean ps_admit_to_hbase(const PsCall *call, GError **error) {
  const char *method = call->method->name;
  PsLevel level = level_of(hbase, method);
  ps_client_set_reading(level == PS_LEVEL_READ);
  return ps_caller_hbase_level(call->caller) == PS_LEVEL_ADMIN ||
         ps_caller_check_hbase(call->caller, level, method, error);
}
