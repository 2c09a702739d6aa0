/* Baseline for stencil3d.spmd. Arguments: N SWEEPS. */
#include "bench.h"

static void sweep(long slabs, long n, const double (*restrict u)[n + 2][n + 2], double (*restrict v)[n + 2][n + 2]) {
  for (long i = 1; i <= slabs; i++)
    for (long j = 1; j <= n; j++)
      for (long k = 1; k <= n; k++) {
        double across = u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k];
        v[i][j][k] = 0.4 * u[i][j][k] + 0.1 * (across + u[i][j][k - 1] + u[i][j][k + 1]);
      }
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]), sweeps = atol(argv[2]), face = (n + 2) * (n + 2);
  long slabs = block_start(n, rank + 1) - block_start(n, rank);
  int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  double(*u)[n + 2][n + 2] = malloc((slabs + 2) * sizeof *u), (*v)[n + 2][n + 2] = malloc((slabs + 2) * sizeof *v);
  for (long i = 0; i < slabs + 2; i++)
    for (long j = 0; j < n + 2; j++)
      for (long k = 0; k < n + 2; k++) u[i][j][k] = v[i][j][k] = k == 0 ? 100 : 1;

  double start = now();
  for (long s = 0; s < sweeps; s++) {
    MPI_Sendrecv(u[1], face, MPI_DOUBLE, up, 0, u[slabs + 1], face, MPI_DOUBLE, down, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(u[slabs], face, MPI_DOUBLE, down, 0, u[0], face, MPI_DOUBLE, up, 0, WORLD, MPI_STATUS_IGNORE);
    sweep(slabs, n, u, v);
    void *swap = u;
    u = v, v = swap;
  }
  double seconds = now() - start, sum = 0;
  for (long i = 1; i <= slabs; i++)
    for (long j = 1; j <= n; j++)
      for (long k = 1; k <= n; k++) sum += u[i][j][k];
  return report(seconds, sum);
}
