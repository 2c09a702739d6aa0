/* Baseline for search.spmd. Arguments: NODES SEARCHES. */
#include "bench.h"

enum { DEGREE = 8 };
typedef struct { long count, *nodes; } List;

static long total_depth(const List *neighbours, long n, long source) {
  long *depth = malloc(n * sizeof *depth), *queue = malloc(n * sizeof *queue), tail = 0, sum = 0;
  for (long i = 0; i < n; i++) depth[i] = -1;
  depth[source] = 0, queue[tail++] = source;
  for (long head = 0; head < tail; head++) {
    long node = queue[head];
    for (long k = 0; k < neighbours[node].count; k++) {
      long next = neighbours[node].nodes[k];
      if (depth[next] < 0) depth[next] = depth[node] + 1, queue[tail++] = next;
    }
  }
  for (long i = 0; i < n; i++) sum += depth[i];
  free(depth), free(queue);
  return sum;
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]), searches = atol(argv[2]), state = 1, sum = 0;
  List *neighbours = malloc(n * sizeof *neighbours);
  for (long node = 0; node < n; node++) {
    neighbours[node] = (List){DEGREE, malloc(DEGREE * sizeof(long))};
    for (long k = 0; k < DEGREE; k++) {
      state = (state * 1103515245 + 12345) & 0x7fffffff;
      neighbours[node].nodes[k] = (state >> 8) % n;
    }
  }

  double start = now();
  for (long source = rank; source < searches; source += size) sum += total_depth(neighbours, n, source);
  return report(now() - start, sum);
}
