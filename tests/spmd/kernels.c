// What foreign.rs calls.
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
double many(int8_t a, uint8_t b, float c, int16_t d, uint32_t e, int64_t f, bool g, int32_t h, int8_t i, double j,
            double k, double l, double m, double n, double o, double p, float q, double r) {
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r;
}
int8_t negated(int8_t x) { return -x; }
bool is_odd(int64_t x) { return x & 1; }
int64_t deep(int64_t levels) {
    volatile char page[4096];
    memset((char *)page, 1, sizeof page);
    return levels == 0 ? 0 : deep(levels - 1) + page[levels % 4096];
}
int32_t quotient(int32_t a, int32_t b) { return a / b; }
#ifndef _WIN32
#include <pthread.h>
static void *store(void *at) { *(volatile int *)at = 1; return 0; }
void crash_in_a_thread(void) { pthread_t thread; pthread_create(&thread, 0, store, 0); pthread_join(thread, 0); }
void free_twice(void) { void *volatile a = malloc(5000), *volatile b = malloc(5000); free(a); free(a); free(b); }
#endif
