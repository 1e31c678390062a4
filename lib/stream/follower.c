#include "stream/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/id_map.h"
#include "base/socket.h"
#include "base/timer.h"
#include "stream/fingerprint.h"
#include "stream/journal.h"

enum {
    REST_PER_LISTING =
        4, /* so that a busy folder of many files takes at most a fifth of a thread */
    ALLOCATION_BYTES = 24,
};

/* What is known of a path that has been listed or journalled. */
typedef struct {
    size_t taken;          /* its place in the journal plus 1, or 0 */
    uint64_t stamp, since; /* until then: its state, and when that was first seen */
    uint64_t added_at;     /* the time of the listing that last tried to add it */
    bool has_changed;      /* after then; and that has been reported */
} path_state;

struct sf_follower {
    sf_follower_spec spec;
    sf_task task;
    int poller, timer, watcher;
    uint64_t id;

    /* The task's. */
    sf_journal journal;
    sf_tracker tracker;
    sf_id_map paths; /* by their hashes */
    SF_VEC(path_state) states;
    uint64_t due, rests_until;

    pthread_mutex_t lock;
    SF_VEC(sf_file) files;
    sf_follower_counts counts;
    bool is_running;
    sf_error failure; /* if it could not go on */
    sf_task *done;
};

static void report(sf_follower *self, const sf_error *trouble)
{
    pthread_mutex_lock(&self->lock);
    self->counts.troubles += strcmp(trouble->message, self->counts.last_trouble.message) != 0;
    self->counts.last_trouble = *trouble;
    pthread_mutex_unlock(&self->lock);
}

/* NULL if memory ran out. */
static path_state *state_of(sf_follower *self, const char *path)
{
    uint64_t key = XXH3_64bits(path, strlen(path));
    uint32_t number;
    if (!sf_vec_reserve(&self->states, 1) || !sf_id_map_add(&self->paths, &key, 1, &number))
        return NULL;
    if (number == self->states.count)
        self->states.at[self->states.count++] = (path_state){0};
    return &self->states.at[number];
}

static sf_result keep_file(void *context, const sf_file *journalled, sf_error *error)
{
    sf_follower *self = context;
    path_state *state = state_of(self, journalled->path);
    SF_TRY(sf_tracker_add(&self->tracker, strlen(journalled->path) + ALLOCATION_BYTES, error));
    sf_file file = *journalled;
    file.path = strdup(journalled->path);
    file.version = journalled->version ? strdup(journalled->version) : NULL;
    pthread_mutex_lock(&self->lock);
    file.place = self->files.count;
    bool is_kept =
        state && file.path && (file.version || !file.remote) && sf_vec_push(&self->files, file);
    self->counts.taken = self->files.count;
    pthread_mutex_unlock(&self->lock);
    if (!is_kept) {
        sf_file_free(&file);
        return sf_fail_memory(error);
    }
    state->taken = file.place + 1;
    return SF_OK;
}

/* ---- Listing ---- */

/* A read lease is refused while there is a writer. Its signal is one that is ignored by default. */
static bool has_writer(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_refused = fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 &&
                      fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    sf_close(&fd);
    return is_refused;
}

/* A writer's close is reported, so a file that has one needs no deadline. */
static bool is_complete(sf_follower *self, const sf_file *file, path_state *state, uint64_t now)
{
    if (file->remote)
        return true;
    if (!state->since || state->stamp != file->stamp)
        *state = (path_state){.stamp = file->stamp, .since = now};
    if (now - state->since >= self->spec.settle_ns)
        return file->bytes && !has_writer(file->path);
    self->due = sf_min(self->due, state->since + self->spec.settle_ns);
    return false;
}

static void check_unchanged(sf_follower *self, const sf_file *listed, path_state *state)
{
    const sf_file *taken = &self->files.at[state->taken - 1];
    if (state->has_changed ||
        (listed->remote ? listed->stamp == taken->stamp : listed->bytes == taken->bytes))
        return;
    sf_error trouble;
    sf_error_set(
        &trouble, SF_DATA,
        "%s has changed since it was taken, and what is new in it is not served: give each "
        "file a new name, or a longer follow.settle",
        listed->path);
    report(self, &trouble);
    state->has_changed = true;
}

/* In the journal's turn. A pattern may match a file that an earlier one has. */
static sf_result add_complete(sf_follower *self, const sf_files *listed, uint64_t now,
                              uint64_t *waiting, sf_error *error)
{
    for (size_t i = 0; i < listed->list.count; i++) {
        sf_file file = listed->list.at[i];
        path_state *state = state_of(self, file.path);
        if (!state)
            return sf_fail_memory(error);
        if (file.remote && !file.version)
            return sf_fail(error, SF_INVALID, "%s cannot be listed, and so cannot be followed",
                           file.path);
        if (state->taken)
            check_unchanged(self, &file, state);
        if (state->taken || state->added_at == now)
            continue;
        if (!is_complete(self, &file, state, now)) {
            ++*waiting;
            continue;
        }
        sf_error why;
        file.stamp = file.remote ? file.stamp : 0;
        if (!file.remote && sf_hash_file_ends(listed, i, &file.stamp, &why) != SF_OK)
            report(self, &why);
        else if (!sf_journal_add(&self->journal, &file))
            return sf_fail_memory(error);
        state->added_at = now;
    }
    return SF_OK;
}

static sf_result blame_journal(sf_follower *self, sf_result result, sf_error *error)
{
    if (sf_tracker_explain(&self->tracker, result, error) != SF_OK)
        sf_error_within(error, "follow.journal: %s", self->spec.journal);
    return result == SF_OK ? SF_OK : error->result;
}

static sf_result take_files(sf_follower *self, const sf_files *listed, uint64_t now,
                            sf_error *error)
{
    uint64_t waiting = 0;
    SF_TRY(blame_journal(self, sf_journal_read(&self->journal, keep_file, self, error), error));
    SF_TRY(sf_tracker_explain(&self->tracker, add_complete(self, listed, now, &waiting, error),
                              error));
    SF_TRY(blame_journal(self, sf_journal_commit(&self->journal, error), error));
    SF_TRY(blame_journal(self, sf_journal_read(&self->journal, keep_file, self, error), error));
    pthread_mutex_lock(&self->lock);
    self->counts.waiting = waiting;
    pthread_mutex_unlock(&self->lock);
    return SF_OK;
}

static void list(sf_follower *self)
{
    const sf_strings *patterns = self->spec.patterns;
    uint64_t now = sf_now_ns();
    sf_files listed;
    sf_error error;
    self->due = now + self->spec.rescan_ns;
    sf_result result =
        sf_files_expand(&self->spec.how, patterns->at, patterns->count, &listed, &error);
    self->rests_until = now + (REST_PER_LISTING + 1) * (sf_now_ns() - now);
    if (result == SF_OK) {
        sf_journal_lock(&self->journal);
        result = take_files(self, &listed, now, &error);
        sf_journal_unlock(&self->journal);
        sf_files_free(&listed);
    }
    if (result != SF_OK)
        report(self, &error);
    self->spec.announce(self->spec.context);
}

static bool run(sf_task *task)
{
    sf_follower *self = SF_CONTAINER_OF(task, sf_follower, task);
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];
    while (self->watcher >= 0 && read(self->watcher, events, sizeof events) > 0)
        self->due = 0;
    if (sf_now_ns() >= sf_max(self->due, self->rests_until))
        list(self);

    sf_error error;
    sf_workers *workers = self->spec.workers;
    pthread_mutex_lock(&self->lock);
    sf_task *done = self->done;
    sf_timer_set(self->timer, sf_max(self->due, self->rests_until));
    self->is_running = !done && sf_workers_watch(workers, self->poller, task, &error) == SF_OK;
    if (!done && !self->is_running)
        self->failure = error;
    pthread_mutex_unlock(&self->lock);
    if (done)
        sf_workers_submit(workers, done);
    return false;
}

/* ---- Public ---- */

/* Without inotify, which has a limit for each user, only the clock is left. */
static sf_result open_parts(sf_follower *self, sf_error *error)
{
    const sf_follower_spec *spec = &self->spec;
    self->watcher = self->spec.how.watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if ((self->poller = epoll_create1(EPOLL_CLOEXEC)) < 0 || (self->timer = sf_timer_open()) < 0 ||
        !sf_epoll_watch(self->poller, self->timer, EPOLLIN) ||
        !sf_epoll_watch(self->poller, self->watcher, EPOLLIN))
        return sf_fail_errno(error, "cannot watch the files");
    SF_TRY(blame_journal(
        self, sf_journal_open(&self->journal, spec->journal, spec->how.directory, error), error));
    sf_journal_lock(&self->journal);
    sf_result result = sf_journal_read(&self->journal, keep_file, self, error);
    sf_journal_unlock(&self->journal);
    self->id = self->journal.header.id;
    return blame_journal(self, result, error);
}

sf_result sf_follower_open(const sf_follower_spec *spec, sf_follower **out, sf_error *error)
{
    sf_follower *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    sf_growth_hook *hook = &self->tracker.growth_hook;
    *self = (sf_follower){.spec = *spec,
                          .task = {.run = run, .priority = SF_BACKGROUND},
                          .poller = -1,
                          .timer = -1,
                          .journal.fd = -1,
                          .tracker = sf_tracker_of(spec->how.pool, SF_FILES),
                          .paths = {.keys.growth_hook = hook, .slots.growth_hook = hook},
                          .states.growth_hook = hook,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .files.growth_hook = hook};
    sf_result result = open_parts(self, error);
    if (result == SF_OK)
        *out = self;
    else
        sf_follower_free(self);
    return result;
}

void sf_follower_start(sf_follower *self)
{
    self->is_running = true;
    sf_workers_submit(self->spec.workers, &self->task);
}

void sf_follower_stop(sf_follower *self, sf_task *done)
{
    sf_workers *workers = self->spec.workers;
    pthread_mutex_lock(&self->lock);
    bool is_running = self->is_running;
    self->done = done;
    sf_timer_fire(self->timer);
    pthread_mutex_unlock(&self->lock);
    if (!is_running)
        sf_workers_submit(workers, done);
}

void sf_follower_free(sf_follower *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->files.count; i++)
        sf_file_free(&self->files.at[i]);
    free(self->files.at);
    free(self->states.at);
    sf_id_map_free(&self->paths);
    sf_tracker_clear(&self->tracker);
    sf_journal_close(&self->journal);
    sf_close(&self->poller);
    sf_close(&self->timer);
    sf_close(&self->watcher);
    free(self);
}

uint64_t sf_follower_id(const sf_follower *self)
{
    return self->id;
}

/* Gives a local file the stamp that it has now: only its contents must be as they were. */
static sf_result check_contents(sf_file *file, sf_error *error)
{
    struct stat status;
    sf_files one = {.list = {.at = file, .count = 1}};
    uint64_t digest = 0;
    if (stat(file->path, &status) != 0)
        return sf_fail_errno(error, "%s", file->path);
    SF_TRY(sf_hash_file_ends(&one, 0, &digest, error));
    if (digest != file->stamp || (uint64_t)status.st_size != file->bytes)
        return sf_fail(error, SF_DATA, "%s has changed since it was taken", file->path);
    file->stamp = sf_file_stamp(&status);
    return SF_OK;
}

static uint64_t stop_of(const sf_follower_spec *spec, const char *path)
{
    size_t above = strlen(spec->how.directory);
    bool is_below = strncmp(path, spec->how.directory, above) == 0 && path[above] == '/';
    for (size_t i = 0; i < spec->stop_count; i++)
        if (strcmp(spec->stops[i].path, path) == 0 ||
            (is_below && strcmp(spec->stops[i].path, path + above + 1) == 0))
            return spec->stops[i].records;
    return UINT64_MAX;
}

sf_result sf_follower_get(sf_follower *self, size_t nth, sf_file *file, uint64_t *most,
                          sf_error *error)
{
    pthread_mutex_lock(&self->lock);
    sf_result result = nth < self->files.count ? SF_OK
                       : self->failure.result  ? (*error = self->failure).result
                                               : SF_PENDING;
    if (result == SF_OK)
        *file = self->files.at[nth];
    pthread_mutex_unlock(&self->lock);
    SF_TRY(result);
    *most = stop_of(&self->spec, file->path);
    if (file->remote || !*most || check_contents(file, error) == SF_OK)
        return SF_OK;
    sf_error cause = *error;
    return sf_fail(
        error, SF_DATA,
        "%s; put it back as it was, or remove %s and load the dataset again, which starts "
        "from the files that are there and refuses old checkpoints",
        cause.message, self->spec.journal);
}

sf_follower_counts sf_follower_get_counts(sf_follower *self)
{
    pthread_mutex_lock(&self->lock);
    sf_follower_counts counts = self->counts;
    pthread_mutex_unlock(&self->lock);
    return counts;
}
