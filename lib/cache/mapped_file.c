#include "cache/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/socket.h"
#include "runtime/sigbus.h"
#include "runtime/workers.h"

#define LEASE_SIGNAL SIGURG /* which does no harm if it goes astray */
#define MOST_MAPS 16384     /* Linux allows a process 65,530 of all kinds */
#define PAST_ANY_END ((off_t)1 << 60)

struct sf_mapped_files {
    pthread_mutex_t lock;
    sf_pool *pool;
    LIST_HEAD(, sf_mapped_file) all;
    size_t count, most;
    pthread_t thread;
    pid_t thread_id;
    sem_t started;
    bool is_stopping;
};

static bool read_whole(const sf_mapped_file *map, char *into)
{
    for (size_t done = 0; done < map->bytes;) {
        ssize_t got = pread(map->fd, into + done, map->bytes - done, (off_t)done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* mremap swaps the pages in at once, so readers notice nothing. */
static bool replace_with_copy(sf_mapped_file *map)
{
    sf_error refusal;
    if (sf_pool_charge(map->maps->pool, SF_PASSES, map->bytes, &refusal) != SF_OK)
        return false;
    char *copy = mmap(NULL, map->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    map->is_copy = copy != MAP_FAILED && read_whole(map, copy) &&
                   mremap(copy, map->bytes, map->bytes, MREMAP_MAYMOVE | MREMAP_FIXED, map->base) !=
                       MAP_FAILED;
    if (map->is_copy)
        return true;
    if (copy != MAP_FAILED)
        munmap(copy, map->bytes);
    sf_pool_refund(map->maps->pool, SF_PASSES, map->bytes);
    return false;
}

/* A page past a file's end raises SIGBUS. */
static void revoke_pages(sf_mapped_file *map)
{
    map->is_lost = true;
    (void)mmap((void *)map->base, map->bytes, PROT_READ, MAP_SHARED | MAP_FIXED, map->fd,
               PAST_ANY_END);
}

static void end_lease(sf_mapped_file *map)
{
    if (map->fd >= 0)
        fcntl(map->fd, F_SETLEASE, F_UNLCK);
    sf_close(&map->fd);
}

/* A writer waits only for the kernel's lease-break-time. If the lease is already gone, as after a
 * long stop of this process, the copy may be of other bytes. */
static void yield_to_writer(sf_mapped_file *map)
{
    if (!replace_with_copy(map) || fcntl(map->fd, F_SETLEASE, F_UNLCK) != 0)
        revoke_pages(map);
    end_lease(map);
}

/* Signals coalesce, so each one is a reason to check every lease. */
static void *watch_leases(void *context)
{
    sf_mapped_files *maps = context;
    pthread_setname_np(pthread_self(), "slotfeed-leases");
    maps->thread_id = (pid_t)syscall(SYS_gettid);
    sem_post(&maps->started);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, LEASE_SIGNAL);
    for (bool is_stopping = false; !is_stopping;) {
        sigwait(&wanted, &(int){0});
        pthread_mutex_lock(&maps->lock);
        for (sf_mapped_file *map = LIST_FIRST(&maps->all); map; map = LIST_NEXT(map, link))
            if (map->fd >= 0 && fcntl(map->fd, F_GETLEASE) != F_RDLCK)
                yield_to_writer(map);
        is_stopping = maps->is_stopping;
        pthread_mutex_unlock(&maps->lock);
    }
    return NULL;
}

sf_result sf_mapped_files_start(sf_pool *pool, sf_mapped_files **out, sf_error *error)
{
    sf_mapped_files *maps = malloc(sizeof *maps);
    if (!maps)
        return sf_fail_memory(error);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    *maps = (sf_mapped_files){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .pool = pool,
                              .most = sf_min(MOST_MAPS, files.rlim_cur / 4)};
    sem_init(&maps->started, 0, 0);
    sf_sigbus_install();
    int failure = sf_thread_start(&maps->thread, watch_leases, maps);
    if (failure) {
        free(maps);
        errno = failure;
        return sf_fail_errno(error, "cannot start a thread");
    }
    while (sem_wait(&maps->started) != 0)
        continue;
    *out = maps;
    return SF_OK;
}

void sf_mapped_files_stop(sf_mapped_files *maps)
{
    if (!maps)
        return;
    pthread_mutex_lock(&maps->lock);
    maps->is_stopping = true;
    pthread_kill(maps->thread, LEASE_SIGNAL);
    pthread_mutex_unlock(&maps->lock);
    pthread_join(maps->thread, NULL);
    free(maps);
}

/* Under the lock, so that the map is listed before a signal is acted on. */
static bool lease_and_map(sf_mapped_file *map, int fd)
{
    struct stat status;
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = map->maps->thread_id};
    if ((map->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0 || fcntl(fd, F_SETSIG, LEASE_SIGNAL) != 0 ||
        fcntl(fd, F_SETOWN_EX, &owner) != 0 || fcntl(fd, F_SETLEASE, F_RDLCK) != 0 ||
        fstat(fd, &status) != 0)
        return false;
    map->bytes = (size_t)status.st_size;
    map->base = mmap(NULL, map->bytes, PROT_READ, MAP_SHARED, fd, 0);
    return map->base != MAP_FAILED;
}

sf_mapped_file *sf_mapped_file_open(sf_mapped_files *maps, int fd)
{
    sf_mapped_file *map = malloc(sizeof *map);
    if (!map)
        return NULL;
    *map = (sf_mapped_file){.maps = maps, .fd = -1};
    pthread_mutex_lock(&maps->lock);
    bool is_mapped = maps->count < maps->most && lease_and_map(map, fd);
    if (is_mapped) {
        LIST_INSERT_HEAD(&maps->all, map, link);
        maps->count++;
    }
    pthread_mutex_unlock(&maps->lock);
    if (is_mapped)
        return map;
    end_lease(map);
    free(map);
    return NULL;
}

void sf_mapped_file_close(sf_mapped_file *map)
{
    if (!map)
        return;
    sf_mapped_files *maps = map->maps;
    pthread_mutex_lock(&maps->lock);
    LIST_REMOVE(map, link);
    maps->count--;
    pthread_mutex_unlock(&maps->lock);
    end_lease(map);
    munmap((void *)map->base, map->bytes);
    if (map->is_copy)
        sf_pool_refund(maps->pool, SF_PASSES, map->bytes);
    free(map);
}
