#include <leveldb/c.h>
#include <lmdb.h>
#include <malloc.h>
#include <rocksdb/c.h>
#include <sqlite3.h>

// Swift cannot call a variadic function.
static inline int peers_disable_sqlite_memory_statistics(void) { return sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

static inline int peers_disable_memory_statistics_through(void *config) {
  return ((int (*)(int, ...))config)(SQLITE_CONFIG_MEMSTATUS, 0);
}

// Nor can it see SQLITE_TRANSIENT.
static inline void peers_bind_copied_text(sqlite3_stmt *statement, int position, const void *text, int count) {
  sqlite3_bind_text(statement, position, text, count, SQLITE_TRANSIENT);
}

static inline void peers_bind_copied_blob(sqlite3_stmt *statement, int position, const void *bytes, int count) {
  sqlite3_bind_blob(statement, position, bytes, count, SQLITE_TRANSIENT);
}
