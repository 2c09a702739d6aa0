/* Baseline for fft.spmd. Arguments: BITS ROUNDS. */
#include "bench.h"

typedef struct { double re, im; } Complex;

static void transform(Complex *restrict a, const Complex *restrict roots, long n) {
  for (long i = 1, j = 0; i < n; i++) {
    long bit = n >> 1;
    for (; j & bit; bit >>= 1) j ^= bit;
    j |= bit;
    if (i < j) {
      Complex swap = a[i];
      a[i] = a[j], a[j] = swap;
    }
  }
  for (long half = 1; half < n; half *= 2)
    for (long first = 0, stride = n / (2 * half); first < n; first += 2 * half)
      for (long k = 0; k < half; k++) {
        Complex even = a[first + k], x = a[first + k + half], w = roots[k * stride];
        Complex odd = {x.re * w.re - x.im * w.im, x.re * w.im + x.im * w.re};
        a[first + k] = (Complex){even.re + odd.re, even.im + odd.im};
        a[first + k + half] = (Complex){even.re - odd.re, even.im - odd.im};
      }
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = 1L << atol(argv[1]), rounds = atol(argv[2]);
  Complex *roots = malloc(n / 2 * sizeof *roots), *a = malloc(n * sizeof *a);
  for (long k = 0; k < n / 2; k++) roots[k] = (Complex){cos(-2 * M_PI * k / n), sin(-2 * M_PI * k / n)};
  for (long i = 0; i < n; i++) a[i] = (Complex){(i + rank) % 7, i % 3};

  double start = now(), scale = 1 / sqrt(n);
  for (long round = 0; round < rounds; round++) {
    transform(a, roots, n);
    for (long i = 0; i < n; i++) a[i].re *= scale, a[i].im *= scale;
  }
  double seconds = now() - start, sum = 0;
  for (long i = 0; i < n; i++) sum += hypot(a[i].re, a[i].im);
  return report(seconds, sum);
}
