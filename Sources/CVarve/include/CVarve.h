// Only what Swift cannot say: CRC32C instructions, prefetch, and calls that its C library module leaves out.
#ifndef CVARVE_H
#define CVARVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "CVarveMemory.h"

/// Extends a finished CRC32C (0 for none) over more bytes, with the processor's instructions where it has them.
uint32_t varve_crc32c(uint32_t crc, const void *bytes, size_t count);

/// The same result from tables alone.
uint32_t varve_crc32c_portable(uint32_t crc, const void *bytes, size_t count);

/// Renames unless `to` exists. Returns 0, or -1 with errno set.
int varve_rename_exclusive(const char *from, const char *to);

/// The device and inode that a path names, without following a last symlink. Returns 0, or -1 with errno set.
int varve_identify(const char *path, uint64_t *device, uint64_t *inode);

/// The bytes that this process may still add to a file's disk, or -1 if the file system does not say.
int64_t varve_free_bytes(int descriptor);

/// The calls on extended attributes, with Linux's results on either platform.
long varve_list_attributes(int descriptor, void *names, size_t capacity);
long varve_get_attribute(int descriptor, const char *name, void *value, size_t capacity);
int varve_set_attribute(int descriptor, const char *name, const void *value, size_t count);
int varve_remove_attribute(int descriptor, const char *name);

/// Copies the flags that a file's owner can set, such as "no dump" and "no copy on write", as far as the system lets it.
void varve_copy_file_flags(int from, int to);

#ifdef __APPLE__
/// False on a network share, or on a drive that can be unplugged.
bool varve_is_on_fixed_disk(int descriptor);

/// Replaces one file's access control list with another's. Returns 0, or -1 with errno set.
int varve_copy_access_list(int from, int to);
#endif

/// Waits for changes to one file, through inotify or kqueue. Where the system refuses, a wait only times out.
typedef struct varve_alarm varve_alarm;
/// NULL if there is no memory or descriptor for one.
varve_alarm *varve_alarm_create(void);
void varve_alarm_destroy(varve_alarm *alarm);
/// From here on, a change to the file that has this path now ends the next wait. So does its losing the name.
void varve_alarm_arm(varve_alarm *alarm, const char *path);
void varve_alarm_wait(varve_alarm *alarm, int milliseconds);
/// Ends a wait that is under way, or the next. It is the one call that another thread may make.
void varve_alarm_ring(varve_alarm *alarm);

/// From here on, `varve_fork_depth` is higher in a forked child than in its parent.
void varve_watch_forks(void);
uint32_t varve_fork_depth(void);

/// The size past which a write raises SIGXFSZ, or INT64_MAX.
int64_t varve_file_size_limit(void);

/// Starts writing a range of a file to the disk, where the system can do that without waiting.
void varve_start_writeback(int descriptor, int64_t offset, int64_t count);

/// Asks for huge pages behind a range of anonymous memory, where the system has them.
void varve_advise_huge(void *start, size_t count);

/// A digest of the sizes and times of the program's file and its loaded libraries, or 0 if they cannot be examined.
uint64_t varve_program_stamp(void);

/// Zeroed memory that costs nothing until it is touched, or NULL.
static inline void *varve_allocate_zeroed(size_t count) { return calloc(count, 1); }
static inline void varve_free(void *memory) { free(memory); }

/// Overwrites a secret in a way that the optimizer may not leave out.
static inline void varve_erase(void *memory, size_t count) {
  for (size_t done = 0; done < count; done++) ((volatile uint8_t *)memory)[done] = 0;
}

static inline const void *varve_find_byte(const void *bytes, uint8_t byte, size_t count) {
  return memchr(bytes, byte, count);
}

/// One bit for each of 15 32-bit slots whose bits above `shift` equal `tag`. It loads 64 bytes, as vectors.
static inline __attribute__((always_inline)) uint32_t varve_match_slots(const void *slots, uint32_t tag, uint32_t shift) {
  typedef uint32_t lanes __attribute__((vector_size(16), aligned(1)));
  const lanes *at = slots, bits = {1, 2, 4, 8};
  const lanes found = ((lanes)(at[0] >> shift == tag) & bits) | ((lanes)(at[1] >> shift == tag) & bits << 4) |
                      ((lanes)(at[2] >> shift == tag) & bits << 8) | ((lanes)(at[3] >> shift == tag) & bits << 12);
  return (found[0] | found[1] | found[2] | found[3]) & 0x7FFF;
}

/// Copies in steps of 16 bytes, so it may load and store up to 16 more than `count`. `from` must not lie inside `to`.
static inline __attribute__((always_inline)) void varve_copy_loosely(void *to, const void *from, ptrdiff_t count) {
  typedef uint8_t step __attribute__((vector_size(16), aligned(1)));
  ptrdiff_t done = 0;
  do {
    *(step *)((char *)to + done) = *(const step *)((const char *)from + done);
    done += 16;
  } while (done < count);
}

/// `memcpy` without a call for the lengths that keys usually have.
static inline __attribute__((always_inline)) void varve_copy_short(void *to, const void *from, ptrdiff_t count) {
  char *out = to;
  const char *in = from;
  if (count > 16) {
    memcpy(out, in, (size_t)count);
  } else if (count >= 8) {
    memcpy(out, in, 8);
    memcpy(out + count - 8, in + count - 8, 8);
  } else if (count >= 4) {
    varve_store32(out, varve_load32(in));
    varve_store32(out + count - 4, varve_load32(in + count - 4));
  } else if (count > 0) {
    out[0] = in[0], out[count >> 1] = in[count >> 1], out[count - 1] = in[count - 1];
  }
}

static inline __attribute__((always_inline)) void varve_prefetch(const void *address) { __builtin_prefetch(address); }

#endif
