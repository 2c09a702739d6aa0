/* The other side of the test of files that C and spmd share: `write` or `read` a matrix of records, by columns. */
#include <mpi.h>
#include <stddef.h>
#include <string.h>

enum { ROWS = 5, COLS = 6, HEADER = 3 };
typedef struct { int id; double value; } Record;

int main(int argc, char **argv) {
  int rank, size, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  int width = COLS / size, count = ROWS * width, writes = !strcmp(argv[1], "write");

  MPI_Datatype record, columns;
  MPI_Aint offsets[] = {offsetof(Record, id), offsetof(Record, value)};
  MPI_Type_create_struct(2, (int[]){1, 1}, offsets, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &record);
  MPI_Type_commit(&record);
  MPI_Type_create_subarray(2, (int[]){ROWS, COLS}, (int[]){ROWS, width}, (int[]){0, rank * width}, MPI_ORDER_C, record,
                           &columns);
  MPI_Type_commit(&columns);

  Record expected[ROWS * COLS], found[ROWS * COLS] = {0};
  for (int k = 0; k < count; k++) {
    int id = k / width * COLS + rank * width + k % width;
    expected[k] = (Record){id, id / 4.0};
  }
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, argv[2], writes ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY, MPI_INFO_NULL,
                &file);
  MPI_File_set_view(file, HEADER, record, columns, "native", MPI_INFO_NULL);
  if (writes) MPI_File_write_all(file, expected, count, record, MPI_STATUS_IGNORE);
  else MPI_File_read_all(file, found, count, record, MPI_STATUS_IGNORE);
  for (int k = 0; k < count && !writes; k++) wrong |= found[k].id != expected[k].id || found[k].value != expected[k].value;
  MPI_File_close(&file);
  MPI_Finalize();
  return wrong;
}
