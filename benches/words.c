/* Baseline for words.spmd: a table with linear probing that never has to grow. Arguments: N DISTINCT. */
#include "bench.h"

typedef struct { char *word; uint64_t hash; long count; } Slot;

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long n = block_start(atol(argv[1]), rank + 1) - block_start(atol(argv[1]), rank), distinct = atol(argv[2]);
  long slots = 8, state = rank + 1;
  while (slots < 2 * distinct) slots *= 2;
  Slot *table = calloc(slots, sizeof *table);

  double start = now();
  for (long i = 0; i < n; i++) {
    state = (state * 1103515245 + 12345) & 0x7fffffff;
    char word[32];
    snprintf(word, sizeof word, "word%ld", (state >> 8) % distinct);
    uint64_t hash = 14695981039346656037u;
    for (char *c = word; *c; c++) hash = (hash ^ *c) * 1099511628211u;
    long at = hash & (slots - 1);
    while (table[at].word && (table[at].hash != hash || strcmp(table[at].word, word))) at = (at + 1) & (slots - 1);
    if (!table[at].word) table[at] = (Slot){strdup(word), hash, 0};
    table[at].count++;
  }
  double seconds = now() - start, sum = 0;
  for (long at = 0; at < slots; at++)
    if (table[at].word) sum += strlen(table[at].word) * table[at].count * table[at].count;
  return report(seconds, sum);
}
