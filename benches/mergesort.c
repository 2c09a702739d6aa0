/* Baseline for mergesort.spmd, with one allocation for each call. Arguments: N ROUNDS. */
#include "bench.h"

static long *merge_sort(long n, const long *a) {
  long *merged = malloc(n * sizeof *merged);
  if (n <= 1) return memcpy(merged, a, n * sizeof *a);
  long half = n / 2, *left = merge_sort(half, a), *right = merge_sort(n - half, a + half), i = 0, j = 0, k = 0;
  while (i < half && j < n - half) merged[k++] = left[i] <= right[j] ? left[i++] : right[j++];
  memcpy(merged + k, left + i, (half - i) * sizeof *a);
  memcpy(merged + half + j, right + j, (n - half - j) * sizeof *a);
  free(left), free(right);
  return merged;
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = atol(argv[1]), rounds = atol(argv[2]), total = 0, *a = malloc(n * sizeof *a);

  double start = now();
  for (long round = 0; round < rounds; round++) {
    for (long i = 0; i < n; i++) a[i] = (i * i * 31 + i * 7919 + round) % 1000003;
    long *sorted = merge_sort(n, a);
    total += sorted[n / 3];
    free(sorted);
  }
  return report(now() - start, total);
}
