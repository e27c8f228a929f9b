// Adds pairs of floats in the lanes, and checks each sum and its flags against this machine's FPU.
//
//   program FIRST COUNT SEED    checks COUNT pairs from number FIRST; both are multiples of 256
//
// The build defines EXPONENT, FRACTION and HAS_INFINITY for the format, and the lanes' latencies.
// Up to 16 bits, pair n is the two halves of n. Wider pairs are directed and random, from SEED.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <random>
#include <tuple>
#include <type_traits>

typedef uint32_t Bits __attribute__((vector_size(32)));
#include "modules.h"

constexpr int COPIES = 8 * sizeof(Bits), WIDTH = 1 + EXPONENT + FRACTION;
using Word = std::conditional_t<WIDTH == 64, uint64_t, uint32_t>;
constexpr Word SIGN = Word(1) << (WIDTH - 1), HIDDEN = Word(1) << FRACTION;
constexpr Word BEYOND = HAS_INFINITY ? SIGN - HIDDEN : SIGN - 1;  // the least that is not finite
constexpr Word QUIET_NAN = BEYOND | HIDDEN >> 1;
constexpr int BIAS = (1 << (EXPONENT - 1)) - 1, TOP = (1 << EXPONENT) - 1;
constexpr int OVERFLOW_BIT = 0, INVALID_BIT = 1;

template <class To, class From>
To cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

double decode(Word bits) {
  if constexpr (WIDTH == 64) return cast<double>(bits);
  const Word magnitude = bits & ~SIGN, exponent = magnitude >> FRACTION, fraction = bits % HIDDEN;
  double value = exponent ? std::ldexp(HIDDEN + fraction, int(exponent) - BIAS - FRACTION)
                          : std::ldexp(fraction, 1 - BIAS - FRACTION);
  if (magnitude >= BEYOND) value = HAS_INFINITY && magnitude == BEYOND ? INFINITY : NAN;
  return bits & SIGN ? -value : value;
}

// Rounding first to a double changes nothing: 53 bits are more than twice any narrower precision.
inline Word encode(double value) {
  const uint64_t bits = cast<uint64_t>(value), wide = bits << 1 >> 1;
  int64_t magnitude = wide;
  if constexpr (WIDTH < 64) {
    constexpr int DROPPED = 52 - FRACTION;
    constexpr int64_t LEAST_NORMAL = int64_t(1024 - BIAS) << 52;
    constexpr int64_t MAGIC = LEAST_NORMAL + (int64_t(DROPPED) << 52);  // its last place is ours
    const uint64_t rebiased = wide - LEAST_NORMAL + (uint64_t(1) << 52);
    const uint64_t nudge = (uint64_t(1) << (DROPPED - 1)) - 1 + (wide >> DROPPED & 1);
    const int64_t normal = (rebiased + nudge) >> DROPPED;
    const int64_t subnormal = cast<int64_t>(std::fabs(value) + cast<double>(MAGIC)) - MAGIC;
    magnitude = int64_t(wide) < LEAST_NORMAL ? subnormal : normal;
  }
  constexpr int64_t LIMIT = BEYOND, LEAST_NAN = 0x7FF0000000000001;
  magnitude = magnitude < LIMIT ? magnitude : LIMIT;
  const int64_t number = magnitude | bits >> 63 << (WIDTH - 1);
  if (!HAS_INFINITY && magnitude == LIMIT) return QUIET_NAN;
  return int64_t(wide) < LEAST_NAN ? number : int64_t(QUIET_NAN);
}

// Exponents that are extreme or close, and fractions that carry, cancel, or lie at or beside a tie.
void directed(std::mt19937_64 &random, Word &a, Word &b) {
  auto one_of = [&](std::initializer_list<uint64_t> all) {
    return all.begin()[random() % all.size()];
  };
  auto power = [&] { return uint64_t(1) << random() % (FRACTION + 1); };
  auto fraction = [&] { return one_of({0, 1, HIDDEN - 1, power() - power(), random(), random()}); };
  auto few = [&] { return random() % (FRACTION + 5); };
  const uint64_t e = one_of({few(), TOP - random() % 3, random(), random()}) & TOP;
  const uint64_t gap = one_of({0, 1, few(), few(), random()});
  const uint64_t f = fraction(), tie = (random() << 1 | 1) << (gap - 1) % 64;
  const uint64_t g = one_of({fraction(), f ^ random() % power(), tie + random() % 3 - 1});
  a = (random() & SIGN) | e << FRACTION | f % HIDDEN;
  b = (random() & SIGN) | ((e - gap) & TOP) << FRACTION | g % HIDDEN;
  if (random() & 1) std::swap(a, b);
}

// Gives a vector for each bit of the words. Word n goes to bit n / 8 of element n % 8.
template <class T>
void slice(const T *words, Bits *planes) {
  for (unsigned low = 0; low < 8 * sizeof(T); low += 32, planes += 32) {
    uint32_t halves[COPIES];
    for (int n = 0; n < COPIES; n++) halves[n] = words[n] >> low;
    std::memcpy(planes, halves, sizeof halves);
    uint32_t mask = 0xFFFF;
#pragma GCC unroll 5
    for (int step = 16; step; step /= 2, mask ^= mask << step)
      for (int row = 0; row < 32; row = (row + step + 1) & ~step) {
        const Bits swapped = (planes[row] >> step ^ planes[row + step]) & mask;
        planes[row] ^= swapped << step;
        planes[row + step] ^= swapped;
      }
  }
}

struct Batch {
  Word a[COPIES], b[COPIES], sum[COPIES];
  uint32_t flags[COPIES];
  Bits a_bits[64], b_bits[64], sum_bits[64], flag_bits[32];

  void make(uint64_t first, std::mt19937_64 &random, const double *values) {
    double x[COPIES], y[COPIES];
    if constexpr (WIDTH <= 16) {
      const Word high = first >> WIDTH, low = first % (2 * SIGN);
      for (int n = 0; n < COPIES; n++) a[n] = high, b[n] = low + n, x[n] = values[high];
      std::memcpy(y, values + low, sizeof y);
    } else {
      for (int n = 0; n < COPIES; n++) directed(random, a[n], b[n]);
      for (int n = 0; n < COPIES; n++) x[n] = decode(a[n]), y[n] = decode(b[n]);
    }
    for (int n = 0; n < COPIES; n++) sum[n] = encode(x[n] + y[n]);
    for (int n = 0; n < COPIES; n++) {
      constexpr Word LEAST_NAN = BEYOND + HAS_INFINITY;
      const Word before = std::max(a[n] & ~SIGN, b[n] & ~SIGN), after = sum[n] & ~SIGN;
      const Word invalid = before < LEAST_NAN && after >= LEAST_NAN ? 1 << INVALID_BIT : 0;
      flags[n] = before >= BEYOND ? invalid : after >= BEYOND ? 1 << OVERFLOW_BIT : 0;
    }
    slice(a, a_bits), slice(b, b_bits), slice(sum, sum_bits), slice(flags, flag_bits);
  }
};

template <class Lane>
struct Tested {
  Lane lane;
  Bits early_flags[RESULT_LATENCY + 1][2];

  // An element sits in the top bits of its lane. The adder's flags come before the result does.
  void step(uint64_t cycle, const Batch &entering, const Batch *leaving) {
    constexpr int LOW = sizeof lane.a / sizeof(Bits) - WIDTH, RING = RESULT_LATENCY + 1;
    std::memcpy(lane.a + LOW, entering.a_bits, WIDTH * sizeof(Bits));
    std::memcpy(lane.b + LOW, entering.b_bits, WIDTH * sizeof(Bits));
    lane.edge();
    const uint64_t due = cycle + RESULT_LATENCY - TOTAL_LATENCY;
    std::memcpy(early_flags[due % RING], lane.flags, sizeof lane.flags);
    if (!leaving) return;
    const Bits *flags = early_flags[cycle % RING];
    Bits wrong = (flags[OVERFLOW_BIT] | lane.overflow[0]) ^ leaving->flag_bits[OVERFLOW_BIT];
    wrong |= flags[INVALID_BIT] ^ leaving->flag_bits[INVALID_BIT];
    for (int bit = 0; bit < WIDTH; bit++) wrong |= lane.result[LOW + bit] ^ leaving->sum_bits[bit];
    for (int element = 0; element < COPIES / 32; element++) {
      if (!wrong[element]) continue;
      const int n = __builtin_ctz(wrong[element]) * (COPIES / 32) + element;
      using Long = unsigned long long;
      std::printf("in the lane of %d bits, %#llx + %#llx does not give %#llx with flags %u\n",
                  LOW + WIDTH, Long(leaving->a[n]), Long(leaving->b[n]), Long(leaving->sum[n]),
                  leaving->flags[n]);
      std::exit(1);
    }
  }
};

template <class... Lanes>
uint64_t check(uint64_t first, uint64_t batches, std::mt19937_64 random) {
  static double values[1 << 16];
  static Batch ring[RESULT_LATENCY + 1];
  static std::tuple<Tested<Lanes>...> lanes;
  for (Word bits = 0; WIDTH <= 16 && bits < 2 * SIGN; bits++) values[bits] = decode(bits);
  uint64_t checked = 0;
  for (uint64_t cycle = 0; cycle < batches + RESULT_LATENCY; cycle++) {
    Batch &entering = ring[cycle % std::size(ring)];
    const Batch *leaving = cycle < RESULT_LATENCY ? nullptr : &ring[(cycle + 1) % std::size(ring)];
    if (cycle < batches) entering.make(first + cycle * COPIES, random, values);
    std::apply([&](auto &...lane) { (lane.step(cycle, entering, leaving), ...); }, lanes);
    checked += leaving ? COPIES : 0;
  }
  return checked;
}

int main(int, char **arguments) {
  auto number = [&](int index) { return std::strtoull(arguments[index], nullptr, 10); };
  const std::mt19937_64 random(number(3));
  const uint64_t checked = check<MODULES>(number(1), number(2) / COPIES, random);
  std::printf("%llu\n", static_cast<unsigned long long>(checked));
}
