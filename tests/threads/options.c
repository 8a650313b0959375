/* ThreadSanitizer's settings, built in so that they hold however a program is started. */

/* Any report ends the program, as a test that kills it would never see its exit status. */
const char *__tsan_default_options(void) {
  return "halt_on_error=1:second_deadlock_stack=1:atexit_sleep_ms=0";
}

/* It would see these libraries' calls of memcpy() and free(), but not the atomics that order them.
 * It would blame us for an unlock that is a library's tail call; promsel has no pthread mutexes.
 * RocksDB frees a prefix extractor's constant state after its last use, by a count of its own. */
const char *__tsan_default_suppressions(void) {
  return "called_from_lib:libglib-2.0.so\n"
         "called_from_lib:libgobject-2.0.so\n"
         "called_from_lib:libgio-2.0.so\n"
         "called_from_lib:libsoup-3.0.so\n"
         "called_from_lib:librocksdb.so\n"
         "called_from_lib:libstdc++.so\n"
         "called_from_lib:libzstd.so\n"
         "called_from_lib:librdkafka.so\n"
         "called_from_lib:libcrypto.so\n"
         "called_from_lib:libssl.so\n"
         "mutex:pthread_mutex_unlock\n"
         "race:rocksdb_slicetransform_t::\n";
}
