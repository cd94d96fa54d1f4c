// CRC32C. The first call picks an implementation; inside this file a "state" is the CRC before its final inversion.
#include "CVarve.h"

#include <pthread.h>
#include <stdatomic.h>

typedef long long pair __attribute__((vector_size(16)));

// MULTIPLY sets a pair to the carry-less product of two others' first halves.
#if defined(__x86_64__)
#include <cpuid.h>
#define HARDWARE __attribute__((target("sse4.2,pclmul")))
#define STEP8(state, word) ((uint32_t)__builtin_ia32_crc32di(state, word))
#define STEP1(state, byte) __builtin_ia32_crc32qi(state, byte)
#define MULTIPLY(product, left, right) product = __builtin_ia32_pclmulqdq128(left, right, 0)
enum { steps_feature = bit_SSE4_2, multiply_feature = bit_PCLMUL };
// Every such processor has this leaf, and in a virtual machine each question takes microseconds.
static unsigned long features(void) {
  unsigned a, b, c, d;
  __cpuid(1, a, b, c, d);
  return c;
}
#elif defined(__aarch64__)
#define HARDWARE __attribute__((target("crc,aes")))
#define STEP8(state, word) __builtin_arm_crc32cd(state, word)
#define STEP1(state, byte) __builtin_arm_crc32cb(state, byte)
#define MULTIPLY(product, left, right) __asm__("pmull %0.1q, %1.1d, %2.1d" : "=w"(product) : "w"(left), "w"(right))
#ifdef __linux__
#include <sys/auxv.h>
enum { steps_feature = HWCAP_CRC32, multiply_feature = HWCAP_PMULL };
static unsigned long features(void) { return getauxval(AT_HWCAP); }
#else
enum { steps_feature = 1, multiply_feature = 2 };
static unsigned long features(void) { return steps_feature | multiply_feature; }
#endif
#endif

static uint32_t byte_table[256];

static void fill_byte_table(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t state = byte;
    for (int bit = 0; bit < 8; bit++) state = (state >> 1) ^ (state & 1 ? 0x82F63B78u : 0);
    byte_table[byte] = state;
  }
}

uint32_t varve_crc32c_portable(uint32_t crc, const void *bytes, size_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_byte_table);
  const uint8_t *at = bytes;
  uint32_t state = ~crc;
  while (count--) state = (state >> 8) ^ byte_table[(state ^ *at++) & 255];
  return ~state;
}

#ifdef HARDWARE
#define WORD(at) (*(const varve_unaligned64 *)(at))

enum { longest_lane = 64 };
/// Fewer words than this do not repay the joining of lanes. No count reaches it on a processor that cannot multiply.
static size_t lanes_floor = SIZE_MAX;
/// A state times entry n, taken as a word, gives what that state becomes after n words of zeros.
static uint32_t skips[2 * longest_lane + 1];

HARDWARE static void prepare_lanes(void) {
  skips[1] = 1;
  for (int words = 1; words < 2 * longest_lane; words++) skips[words + 1] = STEP8(skips[words], 0);
  lanes_floor = 18;
}

HARDWARE static uint32_t crc32c_hardware(uint32_t crc, const void *bytes, size_t count) {
  const uint8_t *at = bytes;
  uint32_t state = ~crc;
  if (count < 8) {
    while (count--) state = STEP1(state, *at++);
    return ~state;
  }
  // The odd bytes go first, as one word behind zeros that change nothing. A loop over them would be mispredicted.
  const unsigned odd_bits = 8 * (count % 8);
  state = STEP8(0, (WORD(at) ^ state) << 1 << (63 - odd_bits)) ^ (uint32_t)((uint64_t)state >> odd_bits);
  at += count % 8;
  size_t words = count / 8;
  // The instruction takes three cycles but starts every cycle, so it runs in three lanes. The CRC is linear, so they join.
  while (words >= lanes_floor) {
    const size_t lane = words < 3 * longest_lane ? words / 3 : longest_lane;
    uint32_t second = 0, third = 0;
    for (const uint8_t *const end = at + 8 * lane; at < end; at += 8) {
      state = STEP8(state, WORD(at));
      second = STEP8(second, WORD(at + 8 * lane));
      third = STEP8(third, WORD(at + 16 * lane));
    }
    pair far, near;
    MULTIPLY(far, ((pair){state, 0}), ((pair){skips[2 * lane], 0}));
    MULTIPLY(near, ((pair){second, 0}), ((pair){skips[lane], 0}));
    state = STEP8(0, (uint64_t)(far ^ near)[0]) ^ third;
    at += 16 * lane, words -= 3 * lane;
  }
  for (; words > 0; words--, at += 8) state = STEP8(state, WORD(at));
  return ~state;
}
#endif

typedef uint32_t (*crc_function)(uint32_t, const void *, size_t);
static uint32_t first_call(uint32_t crc, const void *bytes, size_t count);
static _Atomic crc_function chosen = first_call;

static void choose(void) {
  crc_function function = varve_crc32c_portable;
#ifdef HARDWARE
  const unsigned long present = features();
  if (present & steps_feature) {
    if (present & multiply_feature) prepare_lanes();
    function = crc32c_hardware;
  }
#endif
  atomic_store_explicit(&chosen, function, memory_order_release);
}

static uint32_t first_call(uint32_t crc, const void *bytes, size_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose);
  return varve_crc32c(crc, bytes, count);
}

uint32_t varve_crc32c(uint32_t crc, const void *bytes, size_t count) {
  return atomic_load_explicit(&chosen, memory_order_acquire)(crc, bytes, count);
}
