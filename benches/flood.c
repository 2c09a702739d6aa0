/* Baseline for flood.spmd. Arguments: N ROUNDS. */
#include "bench.h"

typedef struct { long x, y; } Point;

static const Point STEPS[] = {{0, 1}, {1, 0}, {0, -1}, {-1, 0}};

static long area_from(Point first, long n, char *seen, Point *stack) {
  long top = 0, area = 0;
  stack[top++] = first;
  seen[first.x * n + first.y] = 1;
  for (; top; area++) {
    Point at = stack[--top];
    for (int step = 0; step < 4; step++) {
      long p = at.x + STEPS[step].x, q = at.y + STEPS[step].y;
      if (p >= 0 && p < n && q >= 0 && q < n && !seen[p * n + q]) seen[p * n + q] = 1, stack[top++] = (Point){p, q};
    }
  }
  return area;
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]), rounds = atol(argv[2]), total = 0;
  char *wall = malloc(n * n), *seen = malloc(n * n);
  Point *stack = malloc(n * n * sizeof *stack);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) wall[i * n + j] = (i * 7919 + j * 104729 + i * j) % 97 < 30;

  double start = now();
  for (long round = 0; round < rounds; round++) {
    memcpy(seen, wall, n * n);
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++)
        if (!seen[i * n + j]) {
          long area = area_from((Point){i, j}, n, seen, stack);
          total += area * area % 1000;
        }
  }
  return report(now() - start, total);
}
