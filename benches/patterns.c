/* The twin of patterns.spmd, for SimGrid's SMPI. Arguments: the pattern, ROUNDS. */
#include "bench.h"

static int rounds;

static double work(long steps) {
  static volatile double start = 0.3;
  double x = start;
  for (long i = 0; i < steps; i++) x = 3.9 * x * (1 - x);
  return x;
}

static double pingpong(void) {
  static double ball[2000];
  for (int round = 0; round < rounds; round++) {
    if (rank == 0) MPI_Send(ball, 2000, MPI_DOUBLE, size - 1, 0, WORLD);
    if (rank == 0 || rank == size - 1) MPI_Recv(ball, 2000, MPI_DOUBLE, size - 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == size - 1) MPI_Send(ball, 2000, MPI_DOUBLE, 0, 0, WORLD);
  }
  return ball[0];
}

static double broadcast(void) {
  double sum = 0, values[1000];
  for (int round = 0; round < rounds; round++) {
    for (int i = 0; i < 1000 && rank == 0; i++) values[i] = round;
    MPI_Bcast(values, 1000, MPI_DOUBLE, 0, WORLD);
    sum += values[0];
    MPI_Barrier(WORLD);
  }
  return sum;
}

static double stencil(void) {
  enum { ROWS = 64, COLS = 1000 };
  double(*u)[COLS] = malloc((ROWS + 2) * sizeof *u), (*next)[COLS] = malloc((ROWS + 2) * sizeof *u);
  for (int i = 0; i < ROWS + 2; i++)
    for (int j = 0; j < COLS; j++) u[i][j] = next[i][j] = rank;
  int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  for (int round = 0; round < rounds; round++) {
    MPI_Sendrecv(u[1], COLS, MPI_DOUBLE, up, 0, u[ROWS + 1], COLS, MPI_DOUBLE, down, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(u[ROWS], COLS, MPI_DOUBLE, down, 0, u[0], COLS, MPI_DOUBLE, up, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= ROWS; i++)
      for (int j = 1; j < COLS - 1; j++) next[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    double(*old)[COLS] = u;
    u = next, next = old;
  }
  return u[1][1];
}

static double allreduce(void) {
  double sum = 0;
  for (int round = 0; round < rounds; round++) {
    double own = work(20000), all;
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    sum += all;
  }
  return sum;
}

static double farm(void) {
  double sum = 0, result = 0;
  long steps, tasks = (long)rounds * (size - 1);
  MPI_Status status;
  for (long task = 0; rank == 0 && task < tasks + size - 1; task++) {
    MPI_Recv(&result, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, &status);
    sum += result;
    steps = task < tasks ? 50000 * (1 + task % 5) : 0;
    MPI_Send(&steps, 1, MPI_LONG, status.MPI_SOURCE, 0, WORLD);
  }
  while (rank > 0) {
    MPI_Send(&result, 1, MPI_DOUBLE, 0, 0, WORLD);
    MPI_Recv(&steps, 1, MPI_LONG, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (steps == 0) break;
    result = work(steps);
  }
  return sum;
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  rounds = atoi(argv[2]);
  double start = now();
  double check = !strcmp(argv[1], "pingpong")    ? pingpong()
                 : !strcmp(argv[1], "broadcast") ? broadcast()
                 : !strcmp(argv[1], "stencil")   ? stencil()
                 : !strcmp(argv[1], "allreduce") ? allreduce()
                                                 : farm();
  return report(now() - start, check);
}
