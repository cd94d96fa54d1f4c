#define _GNU_SOURCE
#include "CVarve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

int varve_rename_exclusive(const char *from, const char *to) {
#ifdef __APPLE__
  if (renamex_np(from, to, RENAME_EXCL) == 0) return 0;
#else
  const unsigned no_replace = 1;
  if (syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, no_replace) == 0) return 0;
#endif
  if (errno != EINVAL && errno != ENOSYS && errno != ENOTSUP) return -1;
  // This file system has no exclusive rename, but a hard link never replaces either.
  if (link(from, to) != 0) return -1;
  unlink(from);
  return 0;
}

int64_t varve_file_size_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur > (rlim_t)INT64_MAX) return INT64_MAX;
  return (int64_t)limit.rlim_cur;
}

void varve_start_writeback(int descriptor, int64_t offset, int64_t count) {
#ifdef __linux__
  // Only the flags that wait collect a write error, so the next sync still reports it.
  sync_file_range(descriptor, offset, count, SYNC_FILE_RANGE_WRITE);
#endif
}

void varve_advise_huge(void *start, size_t count) {
#ifdef MADV_HUGEPAGE
  madvise(start, count, MADV_HUGEPAGE);
#endif
}
