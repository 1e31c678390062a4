#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/atomic_file.h"
#include "support.h"

static const sf_atomic_file_options plain = {.mode = 0600};
static char folder[] = "/tmp/sf-atomic-XXXXXX";

static void enter_folder(void)
{
    memset(strrchr(folder, '-') + 1, 'X', 6);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const char *text_of(const char *path)
{
    static char text[32];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return "(missing)";
    memset(text, 0, sizeof text);
    ck_assert_int_ge(read(fd, text, sizeof text - 1), 0);
    close(fd);
    return text;
}

static int begin(sf_atomic_file *file, const char *path, sf_atomic_file_options options,
                 const char *text)
{
    int fd;
    ck_assert_int_eq(sf_atomic_file_open(file, path, options, &fd), SF_OK);
    ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    return fd;
}

static void replace(const char *path, sf_atomic_file_options options, const char *text)
{
    sf_atomic_file file;
    int fd = begin(&file, path, options, text);
    ck_assert(sf_atomic_file_commit(&file) && sf_atomic_file_sync_directory(&file));
    close(fd);
}

START_TEST(the_target_changes_only_at_the_commit)
{
    sf_atomic_file file;
    struct stat status;
    replace("f", (sf_atomic_file_options){.part = "other", .mode = 0400}, "old");
    ck_assert(stat("f", &status) == 0 && (status.st_mode & 0777) == 0400);
    int fd = begin(&file, "f", plain, "new");
    ck_assert(!file.found_orphan);
    ck_assert_str_eq(text_of("f.part"), "new");
    sf_atomic_file_discard(&file);
    close(fd);
    ck_assert_str_eq(text_of("f"), "old");
    ck_assert_str_eq(text_of("f.part"), "(missing)");
    replace("f", plain, "new");
    ck_assert_str_eq(text_of("f"), "new");
}
END_TEST

START_TEST(a_live_writers_part_is_left_alone)
{
    sf_atomic_file first, second;
    int fd = begin(&first, "f", plain, "first"), other;
    ck_assert_int_eq(sf_atomic_file_open(&second, "f", plain, &other), SF_PENDING);
    ck_assert_int_eq(other, -1);
    sf_atomic_file_discard(&second);
    ck_assert(!sf_atomic_file_remove_orphan(AT_FDCWD, "f.part"));
    ck_assert(sf_atomic_file_commit(&first));
    ck_assert_str_eq(text_of("f"), "first");

    other = begin(&second, "f", plain, "second");
    sf_atomic_file_discard(&first);
    ck_assert_str_eq(text_of("f.part"), "second");
    close(fd);
    close(other);
}
END_TEST

START_TEST(a_dead_writers_part_is_emptied_or_removed)
{
    sf_atomic_file file;
    close(begin(&file, "f", plain, "half of a long text"));
    close(begin(&file, "f", plain, "short"));
    ck_assert(file.found_orphan);
    ck_assert_str_eq(text_of("f.part"), "short");
    ck_assert(sf_atomic_file_remove_orphan(AT_FDCWD, "f.part"));
    ck_assert_str_eq(text_of("f.part"), "(missing)");
}
END_TEST

static void (*before_flock)(void);

/* Takes the place of libc's, to act between a writer's open and its lock. */
int flock(int fd, int operation) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    void (*act)(void) = before_flock;
    before_flock = NULL;
    if (act)
        act();
    return (int)syscall(SYS_flock, fd, operation);
}

static void finish_one_write_and_start_another(void)
{
    sf_atomic_file next;
    replace("f", plain, "finished");
    close(begin(&next, "f", plain, "next"));
}

START_TEST(a_part_that_is_committed_between_the_open_and_the_lock_is_not_emptied)
{
    sf_atomic_file late;
    int fd;
    before_flock = finish_one_write_and_start_another;
    ck_assert_int_eq(sf_atomic_file_open(&late, "f", plain, &fd), SF_PENDING);
    ck_assert_str_eq(text_of("f"), "finished");
}
END_TEST

START_TEST(links_are_followed_only_on_request_and_never_as_the_part)
{
    ck_assert(mkdir("d", 0700) == 0 && symlink("d/hop", "link") == 0);
    ck_assert(symlink("real", "d/hop") == 0);
    replace("link", (sf_atomic_file_options){.mode = 0600, .follow_links = true}, "through");
    ck_assert_str_eq(text_of("d/real"), "through");
    replace("link", plain, "over");
    ck_assert_str_eq(text_of("link"), "over");

    sf_atomic_file file;
    int fd;
    ck_assert(symlink("d/real", "f.part") == 0);
    ck_assert(sf_atomic_file_open(&file, "f", plain, &fd) == SF_SYSTEM && errno == ELOOP);
    ck_assert_str_eq(text_of("d/real"), "through");
}
END_TEST

START_TEST(failures_set_errno)
{
    sf_atomic_file file;
    char path[PATH_MAX] = "";
    int fd;
    ck_assert(sf_atomic_file_open(&file, "no/f", plain, &fd) == SF_SYSTEM && errno == ENOENT);
    memset(path, '/', sizeof path - 2);
    path[0] = '.';
    ck_assert(sf_atomic_file_open(&file, path, plain, &fd) == SF_SYSTEM && errno == ENAMETOOLONG);
    ck_assert(mkdir("d", 0700) == 0);
    fd = begin(&file, "d", plain, "text");
    ck_assert(!sf_atomic_file_commit(&file) && errno == EISDIR);
    sf_atomic_file_discard(&file);
    ck_assert_str_eq(text_of("d.part"), "(missing)");
    close(fd);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, the_target_changes_only_at_the_commit);
    tcase_add_test(tests, a_live_writers_part_is_left_alone);
    tcase_add_test(tests, a_dead_writers_part_is_emptied_or_removed);
    tcase_add_test(tests, a_part_that_is_committed_between_the_open_and_the_lock_is_not_emptied);
    tcase_add_test(tests, links_are_followed_only_on_request_and_never_as_the_part);
    tcase_add_test(tests, failures_set_errno);
}
