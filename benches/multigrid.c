/* Baseline for multigrid.spmd. Arguments: LEVELS CYCLES. */
#include "bench.h"

static void smooth(long n, double (*restrict u)[n], const double (*restrict f)[n]) {
  for (long colour = 0; colour < 2; colour++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1 + (i + colour) % 2; j < n - 1; j += 2)
        u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] + f[i][j]);
}

static void cycle(long n, double (*restrict u)[n], const double (*restrict f)[n]) {
  smooth(n, u, f);
  long half = n / 2;
  if (half < 2) return;
  double(*coarse_f)[half + 1] = calloc(half + 1, sizeof *coarse_f), (*e)[half + 1] = calloc(half + 1, sizeof *e);
  for (long i = 2; i < 2 * half; i += 2)
    for (long j = 2; j < 2 * half; j += 2)
      coarse_f[i / 2][j / 2] = 2 * (f[i][j] - 4 * u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
  cycle(half + 1, e, coarse_f);
  for (long i = 1; i < 2 * half; i++)
    for (long j = 1, up = i / 2, down = (i + 1) / 2; j < 2 * half; j++)
      u[i][j] += 0.25 * (e[up][j / 2] + e[up][(j + 1) / 2] + e[down][j / 2] + e[down][(j + 1) / 2]);
  smooth(n, u, f);
  free(coarse_f), free(e);
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = (1L << atol(argv[1])) + 1, cycles = atol(argv[2]);
  double(*u)[n] = calloc(n, sizeof *u), (*f)[n] = malloc(n * sizeof *f);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) f[i][j] = (double)((i + 2 * j + rank) % 5) / (n * n);

  double start = now();
  for (long c = 0; c < cycles; c++) cycle(n, u, f);
  double seconds = now() - start, sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) sum += u[i][j];
  return report(seconds, sum);
}
