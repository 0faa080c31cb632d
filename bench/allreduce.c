// The median microseconds of a sum of 1 MB of floats, for bench/processes.js.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 262144, RUNS = 1001 };
static float terms[COUNT], total[COUNT];
static double times[RUNS];

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < COUNT; i++) terms[i] = i;
  for (int run = 0; run < RUNS; run++) {
    double start = MPI_Wtime();
    MPI_Allreduce(terms, total, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    times[run] = MPI_Wtime() - start;
  }
  qsort(times, RUNS, sizeof *times, ascending);
  if (rank == 0) printf("%f\n", 1e6 * times[RUNS / 2]);
  return MPI_Finalize();
}
