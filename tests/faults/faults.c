/* Linked over a program with --wrap, to fail one of its allocations, mappings or spawns. The file
 * that $SLOTFEED_FAULTS names is shared with the test. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <protobuf-c/protobuf-c.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_FRAMES 24

typedef struct {
    _Atomic int64_t countdown; /* the call that takes it from 1 to 0 fails */
    _Atomic int64_t on_worker; /* count workers' calls, or else the main thread's: they race */
    char name[48]; /* and only calls of this function, so that a rare one is not missed */
    uint64_t callers[MAX_FRAMES]; /* of the call that failed, as offsets in the program */
} fault_plan;

static fault_plan *plan;

static void record_callers(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    Dl_info program;
    dladdr((void *)&plan, &program);
    for (int i = 0; i < count; i++)
        plan->callers[i] = (uintptr_t)frames[i] - 1 - (uintptr_t)program.dli_fbase;
}

static bool is_due(const char *name)
{
    if (!plan || plan->countdown <= 0 || plan->on_worker != (gettid() != getpid()) ||
        strcmp(plan->name, name) != 0 || atomic_fetch_sub(&plan->countdown, 1) != 1)
        return false;
    record_callers();
    errno = ENOMEM;
    return true;
}

/* The Makefile reads the names from the lines that start with this. */
#define FAULTY(type, name, failure, parameters, arguments)                                         \
    type __real_##name parameters;                                                                 \
    __attribute__((visibility("default"))) type __wrap_##name parameters;                          \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return is_due(#name) ? (failure) : __real_##name arguments;                                \
    }

typedef int (*entry_filter)(const struct dirent *);
typedef int (*entry_order)(const struct dirent **, const struct dirent **);

FAULTY(void *, malloc, NULL, (size_t a), (a))
FAULTY(void *, calloc, NULL, (size_t a, size_t b), (a, b))
FAULTY(void *, realloc, NULL, (void *a, size_t b), (a, b))
FAULTY(void *, reallocarray, NULL, (void *a, size_t b, size_t c), (a, b, c))
FAULTY(void *, aligned_alloc, NULL, (size_t a, size_t b), (a, b))
FAULTY(char *, strdup, NULL, (const char *a), (a))
FAULTY(void *, ZSTD_createDCtx, NULL, (void), ())
FAULTY(void *, protobuf_c_message_unpack, NULL, (void *a, void *b, size_t c, void *d), (a, b, c, d))
FAULTY(int, scandir, -1, (char *a, void *b, entry_filter c, entry_order d), (a, b, c, d))
FAULTY(int, glob, GLOB_NOSPACE, (char *a, int b, int (*c)(const char *, int), void *d),
       (a, b, c, d))
FAULTY(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f),
       (a, b, c, d, e, f))
FAULTY(int, memfd_create, -1, (char *a, unsigned b), (a, b))
FAULTY(int, fallocate, -1, (int a, int b, off_t c, off_t d), (a, b, c, d))
FAULTY(int, pipe2, -1, (int *a, int b), (a, b))
FAULTY(int, socketpair, -1, (int a, int b, int c, int *d), (a, b, c, d))
FAULTY(int, epoll_create1, -1, (int a), (a))
FAULTY(int, timerfd_create, -1, (int a, int b), (a, b))
FAULTY(int, pthread_create, EAGAIN, (void *a, void *b, void *(*c)(void *), void *d), (a, b, c, d))
FAULTY(int, posix_spawnp, EAGAIN, (void *a, char *b, void *c, void *d, char **e, char **f),
       (a, b, c, d, e, f))

/* Defined, not wrapped, since its arguments cannot be passed on. */
int asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = is_due("asprintf") ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("SLOTFEED_FAULTS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    plan = __real_mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan == MAP_FAILED)
        abort();
    close(fd);
    json_set_alloc_funcs(__wrap_malloc, free);
}
