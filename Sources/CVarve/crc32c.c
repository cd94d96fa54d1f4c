// CRC32C. The first call picks an implementation; inside this file a "state" is the CRC before its final inversion.
#include "CVarve.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#define HARDWARE __attribute__((target("sse4.2")))
#define STEP8(state, word) ((uint32_t)__builtin_ia32_crc32di(state, word))
#define STEP4(state, word) __builtin_ia32_crc32si(state, word)
#define STEP1(state, byte) __builtin_ia32_crc32qi(state, byte)
static int has_hardware(void) {
  unsigned a, b, c, d;
  return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_SSE4_2);
}
#elif defined(__aarch64__)
#define HARDWARE __attribute__((target("crc")))
#define STEP8(state, word) __builtin_arm_crc32cd(state, word)
#define STEP4(state, word) __builtin_arm_crc32cw(state, word)
#define STEP1(state, byte) __builtin_arm_crc32cb(state, byte)
#ifdef __linux__
#include <sys/auxv.h>
static int has_hardware(void) { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
#else
static int has_hardware(void) { return 1; }
#endif
#endif

enum { lane_bytes = 256 };

static uint32_t byte_table[256];
// What each byte of a state becomes after `lane_bytes` zeros. The CRC is linear, so lanes join by this table.
static uint32_t lane_table[4][256];
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;

static void fill_tables(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t state = byte;
    for (int bit = 0; bit < 8; bit++) state = (state >> 1) ^ (state & 1 ? 0x82F63B78u : 0);
    byte_table[byte] = state;
  }
  for (int bit = 0; bit < 32; bit++) {
    uint32_t state = 1u << bit;
    for (int zero = 0; zero < lane_bytes; zero++) state = (state >> 8) ^ byte_table[state & 255];
    uint32_t *table = lane_table[bit / 8];
    const int top = 1 << (bit % 8);
    for (int rest = 0; rest < top; rest++) table[top + rest] = table[rest] ^ state;
  }
}

uint32_t varve_crc32c_portable(uint32_t crc, const void *bytes, size_t count) {
  pthread_once(&tables_once, fill_tables);
  const uint8_t *at = bytes;
  uint32_t state = ~crc;
  while (count--) state = (state >> 8) ^ byte_table[(state ^ *at++) & 255];
  return ~state;
}

#ifdef HARDWARE
static inline uint64_t word_at(const uint8_t *at) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
  return word;
}

static inline uint32_t skip_lane(uint32_t state) {
  return lane_table[0][state & 255] ^ lane_table[1][(state >> 8) & 255] ^ lane_table[2][(state >> 16) & 255] ^
         lane_table[3][state >> 24];
}

HARDWARE static uint32_t crc32c_hardware(uint32_t crc, const void *bytes, size_t count) {
  const uint8_t *at = bytes;
  uint32_t state = ~crc;
  // The instruction takes three cycles but starts every cycle, so long inputs run as three lanes.
  for (; count >= 3 * lane_bytes; count -= 3 * lane_bytes, at += 3 * lane_bytes) {
    uint32_t second = 0, third = 0;
    for (int i = 0; i < lane_bytes; i += 8) {
      state = STEP8(state, word_at(at + i));
      second = STEP8(second, word_at(at + lane_bytes + i));
      third = STEP8(third, word_at(at + 2 * lane_bytes + i));
    }
    state = skip_lane(skip_lane(state) ^ second) ^ third;
  }
  for (; count >= 8; count -= 8, at += 8) state = STEP8(state, word_at(at));
  if (count >= 4) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    state = STEP4(state, word);
    count -= 4, at += 4;
  }
  while (count--) state = STEP1(state, *at++);
  return ~state;
}
#endif

typedef uint32_t (*crc_function)(uint32_t, const void *, size_t);
static uint32_t choose(uint32_t crc, const void *bytes, size_t count);
static _Atomic crc_function chosen = choose;

static uint32_t choose(uint32_t crc, const void *bytes, size_t count) {
  pthread_once(&tables_once, fill_tables);
  crc_function function = varve_crc32c_portable;
#ifdef HARDWARE
  if (has_hardware()) function = crc32c_hardware;
#endif
  atomic_store_explicit(&chosen, function, memory_order_release);
  return function(crc, bytes, count);
}

uint32_t varve_crc32c(uint32_t crc, const void *bytes, size_t count) {
  return atomic_load_explicit(&chosen, memory_order_acquire)(crc, bytes, count);
}
