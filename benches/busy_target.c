/* Baseline for busy_target.spmd. */
#include "bench.h"

int main(int argc, char **argv) {
  begin(&argc, &argv);
  long rounds = atol(argv[1]), one = 1, ticket, tickets = 0, *cell;
  MPI_Win win;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &win);
  *cell = 0;
  double seconds = 0, start = now();
  MPI_Win_lock_all(0, win);
  if (rank == 0) {
    for (long i = 0; i < rounds; i++) {
      MPI_Fetch_and_op(&one, &ticket, MPI_LONG, size - 1, 0, MPI_SUM, win);
      MPI_Win_flush(size - 1, win);
      tickets += ticket;
    }
    seconds = (MPI_Wtime() - start) / rounds;
  } else {
    double x = 1;
    while (MPI_Wtime() - start < 0.5)
      for (int i = 0; i < 100000; i++) x = sqrt(x + 1);
    if (x <= 1) abort();
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  return report(seconds, tickets);
}
