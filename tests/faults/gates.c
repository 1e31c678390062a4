/* Preloaded into a daemon, to hold one of its calls for as long as a test likes. In the folder that
 * $SLOTFEED_GATES names, a call waits while the file NAME exists, and first makes NAME.reached. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* Waits at the gate, and returns the real function. */
static void *pass_gate(const char *name)
{
    char gate[PATH_MAX], reached[PATH_MAX];
    snprintf(gate, sizeof gate, "%s/%s", getenv("SLOTFEED_GATES"), name);
    snprintf(reached, sizeof reached, "%s/%s.reached", getenv("SLOTFEED_GATES"), name);
    if (access(gate, F_OK) == 0)
        close(creat(reached, 0666));
    while (access(gate, F_OK) == 0)
        usleep(2000);
    return dlsym(RTLD_NEXT, name);
}

#define GATED(type, name, parameters, arguments)                                                   \
    type name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *real = pass_gate(#name);                                                 \
        return real arguments;                                                                     \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
GATED(int, fsync, (int a), (a))
GATED(int, flock, (int a, int b), (a, b))
GATED(size_t, fread, (void *a, size_t b, size_t c, FILE *d), (a, b, c, d))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
