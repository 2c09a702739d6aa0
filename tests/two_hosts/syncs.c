// Stands in front of the MPI library, and shows each call of MPI_Win_sync on rank 0.

#include <mpi.h>
#include <stdio.h>

int MPI_Win_sync(MPI_Win window) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) fputs("  MPI_Win_sync\n", stderr);
    return PMPI_Win_sync(window);
}
