/* Baseline for elimination.spmd. Argument: N. */
#include "bench.h"

static void subtract(long n, double *restrict row, double factor, const double *restrict pivot) {
  for (long j = 0; j < n; j++) row[j] -= factor * pivot[j];
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]);
  double(*a)[n] = malloc(n * sizeof *a);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] = i == j ? n : 1.0 / (1 + (i + 2 * j + rank) % 9);

  double start = now();
  for (long k = 0; k < n; k++)
    for (long i = k + 1; i < n; i++) {
      a[i][k] /= a[k][k];
      subtract(n - k - 1, &a[i][k + 1], a[i][k], &a[k][k + 1]);
    }
  double seconds = now() - start, sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) sum += a[i][j];
  return report(seconds, sum);
}
