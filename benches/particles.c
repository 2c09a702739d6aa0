/* Baseline for particles.spmd. Arguments: N STEPS. */
#include "bench.h"

static void step(long n, double *restrict x, double *restrict y, double *restrict vx, double *restrict vy, double dt) {
  for (long i = 0; i < n; i++) vy[i] -= 9.8 * dt;
  for (long i = 0; i < n; i++) x[i] += dt * vx[i];
  for (long i = 0; i < n; i++) y[i] += dt * vy[i];
  for (long i = 0; i < n; i++) {
    if (y[i] < 0) vy[i] = fabs(vy[i]);
    if (fabs(x[i]) > 10) vx[i] = -vx[i];
  }
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long first = block_start(atol(argv[1]), rank), n = block_start(atol(argv[1]), rank + 1) - first, steps = atol(argv[2]);
  double *x = malloc(4 * n * sizeof *x), *y = x + n, *vx = y + n, *vy = vx + n;
  for (long i = 0; i < n; i++)
    x[i] = (first + i) % 19 - 9.0, y[i] = (first + i) % 13 + 1.0, vx[i] = (first + i) % 5 - 2.0, vy[i] = 0;

  double start = now();
  for (long s = 0; s < steps; s++) step(n, x, y, vx, vy, 1.0 / 1024);
  double seconds = now() - start, sum = 0;
  for (long i = 0; i < n; i++) sum += y[i];
  return report(seconds, sum);
}
