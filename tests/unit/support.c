#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    Suite *suite = suite_create(basename(argv[0]));
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 120);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

sf_schema schema_of(const char *letters)
{
    sf_schema schema = {0};
    sf_error error;
    for (const char *letter = letters; *letter; letter++) {
        char name[24];
        snprintf(name, sizeof name, "s%td", letter - letters);
        bool dense = *letter == 'I' || *letter == 'F';
        sf_kind kind = *letter == 't' ? SF_TEXT : (*letter | 0x20) == 'f' ? SF_FLOATS : SF_IDS;
        sf_slot slot = {
            .kind = kind, .used = *letter != 'u', .dense = dense, .rank = dense, .shape = {3}};
        MUST(sf_schema_add(&schema, name, slot, &error));
    }
    MUST(sf_schema_finish(&schema, &error));
    return schema;
}

void push(flat_records *flat, uint64_t value)
{
    if (!sf_vec_push(flat, value))
        abort();
}

void assert_same(const flat_records *a, const flat_records *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->at[i] != b->at[i])
            ck_abort_msg("number %zu is %#lx in one and %#lx in the other", i, a->at[i], b->at[i]);
    ck_assert_uint_eq(a->count, b->count);
}

void flatten_record(const sf_schema *schema, const sf_blocks *blocks, uint64_t record,
                    flat_records *flat)
{
    const sf_block_ref *ref = sf_blocks_find(blocks->index, record);
    const sf_block *block = ref->block;
    const char *start = sf_block_ref_record(ref, record);
    for (const sf_slot *slot = schema->slots.at; slot < schema->slots.at + schema->slots.count;
         slot++) {
        if (!slot->used)
            continue;
        const char *at = start + block->values_at;
        for (uint32_t before = 0; before < slot->field; before++)
            at +=
                (size_t)sf_block_length(block, start, before) * sf_block_value_bytes(block, before);
        size_t length = sf_block_length(block, start, slot->field);
        size_t width = sf_block_value_bytes(block, slot->field);
        push(flat, length);
        for (size_t i = 0; i < length; i++) {
            uint64_t value = 0;
            memcpy(&value, at + i * width, width);
            push(flat, value);
        }
    }
}

static bool release_latch(sf_task *task)
{
    sem_post(&SF_CONTAINER_OF(task, latch, task)->done);
    return false;
}

sf_task *latch_open(latch *self)
{
    self->task = (sf_task){.run = release_latch, .priority = SF_URGENT};
    sem_init(&self->done, 0, 0);
    return &self->task;
}

loaded *list_text(const sf_bytes *text, unsigned threads)
{
    char path[32], *paths[] = {path};
    loaded *self = malloc(sizeof *self);
    *self = (loaded){.file = memfd_create("text", MFD_CLOEXEC)};
    ck_assert_int_eq(write(self->file, text->at, text->count), (ssize_t)text->count);
    snprintf(path, sizeof path, "/proc/self/fd/%d", self->file);

    sf_error error;
    self->pool = sf_pool_new(UINT64_MAX, 0);
    MUST(sf_workers_start(threads, &self->workers, &error));
    MUST(sf_files_expand(&(sf_list_options){.directory = "/"}, paths, 1, &self->files, &error));
    return self;
}

loaded *load_text(const sf_bytes *text, sf_load_spec spec, unsigned threads)
{
    loaded *self = list_text(text, threads);
    sf_semaphore commands;
    sf_semaphore_init(&commands, self->workers, 1);
    sf_error error;
    latch ended;
    spec.directory = "/";
    sf_resources shared = {.workers = self->workers, .pool = self->pool, .commands = &commands};
    MUST(sf_memory_pass_new(&shared, &spec, &self->contents, &error));
    MUST(sf_memory_pass_load(self->contents, &self->files, latch_open(&ended), &error));
    sem_wait(&ended.done);
    self->blocks = sf_memory_pass_blocks(self->contents);
    return self;
}

void unload(loaded *self)
{
    sf_memory_pass_free(self->contents);
    sf_files_free(&self->files);
    sf_pool_usage left = sf_pool_get_usage(self->pool);
    ck_assert_uint_eq(left.passes + left.streams + left.buffers, 0);
    sf_workers_stop(self->workers);
    sf_pool_free(self->pool);
    close(self->file);
    free(self);
}
