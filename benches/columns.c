/* Baseline for columns.spmd. Argument: N. */
#include "bench.h"

#define PATH "columns.bin"

int main(int argc, char **argv) {
  begin(&argc, &argv);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  int n = atoi(argv[1]), first = block_start(n, rank), width = block_start(n, rank + 1) - first;
  double *mine = malloc((size_t)n * width * sizeof *mine), *row = malloc(n * sizeof *row);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < width; j++) mine[i * width + j] = (i * n + first + j) % 1009;

  double start = now();
  MPI_File file;
  MPI_Datatype columns;
  MPI_Type_create_subarray(2, (int[]){n, n}, (int[]){n, width}, (int[]){0, first}, MPI_ORDER_C, MPI_DOUBLE, &columns);
  MPI_Type_commit(&columns);
  MPI_File_open(WORLD, PATH, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_DOUBLE, columns, "native", MPI_INFO_NULL);
  MPI_File_write_all(file, mine, n * width, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_File_close(&file);
  double seconds = now() - start, check = 0;

  MPI_File_open(WORLD, PATH, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_read_at(file, (MPI_Offset)first * n * sizeof *row, row, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  for (int j = 0; j < n; j++) check += row[j] * j;
  return report(seconds, check);
}
