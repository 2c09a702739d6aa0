/* Baseline for queens.spmd. Argument: N. */
#include "bench.h"

static long ways(long all, long columns, long left, long right) {
  if (columns == all) return 1;
  long total = 0;
  for (long free = all & ~(columns | left | right); free;) {
    long bit = free & -free;
    free ^= bit;
    total += ways(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
  }
  return total;
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]), total = 0;
  double start = now();
  for (long column = rank; column < n; column += size) {
    long bit = 1L << column;
    total += ways((1L << n) - 1, bit, bit << 1, bit >> 1);
  }
  return report(now() - start, total);
}
