/* alltoall BYTES: prints the seconds in which a bare MPI_Alltoallv moves that many among all ranks,
 * between buffers that have been touched. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANKS = 64
};

int main(int argc, char **argv)
{
    int rank, count, sizes[MOST_RANKS], starts[MOST_RANKS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    size_t own = strtoul(argv[1], NULL, 10) / (size_t)count;
    char *from = malloc(2 * own);
    if (!from || count > MOST_RANKS)
        abort();
    memset(from, 1, 2 * own);
    for (int i = 0; i < count; i++)
        starts[i] = i * (sizes[i] = (int)(own / (size_t)count));
    double start = 0;
    for (int turn = 0; turn < 2; turn++) {
        MPI_Barrier(MPI_COMM_WORLD);
        start = MPI_Wtime();
        MPI_Alltoallv(from, sizes, starts, MPI_BYTE, from + own, sizes, starts, MPI_BYTE,
                      MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f\n", MPI_Wtime() - start);
    free(from);
    return MPI_Finalize();
}
