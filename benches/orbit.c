/* Baseline for orbit.spmd, whose sizes are all constants here. Arguments: STEPS. */
#include "bench.h"

static double norm(const double v[3]) { return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); }

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long steps = atol(argv[1]);
  double position[5][3], velocity[5][3];
  for (int i = 0; i < 5; i++) {
    memcpy(position[i], (double[]){cos(i) * (1 + i), sin(i) * (1 + i), 0.1 * i}, sizeof position[i]);
    memcpy(velocity[i], (double[]){-sin(i), cos(i), 0}, sizeof velocity[i]);
  }

  double start = now();
  for (long step = 0; step < steps; step++) {
    for (int i = 0; i < 5; i++) {
      double force[3] = {0}, d[3];
      for (int j = 0; j < 5; j++) {
        if (i == j) continue;
        for (int c = 0; c < 3; c++) d[c] = position[j][c] - position[i][c];
        double r = norm(d) + 1;
        for (int c = 0; c < 3; c++) force[c] += d[c] / (r * r * r);
      }
      for (int c = 0; c < 3; c++) velocity[i][c] += 0.00001 * force[c];
    }
    for (int i = 0; i < 5; i++)
      for (int c = 0; c < 3; c++) position[i][c] += 0.00001 * velocity[i][c];
  }
  double seconds = now() - start, total = 0;
  for (int i = 0; i < 5; i++) total += norm(position[i]);
  return report(seconds, total);
}
