#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run_phases.h"
#include "support.h"
#include "table/file_op.h"
#include "table/lookups.h"
#include "table/sweeps.h"

enum {
    WIDTH = 3,
    FLOATS = WIDTH + 1,
    KEYS = 40000, /* more than two slices */
};

static sf_pool *pool;
static sf_workers *workers;
static sf_row_table_spec spec;
static sf_row_table *table;
static sf_known_files known;
static sf_error error;
static char folder[32], path[64];

static void set_up(void)
{
    pool = sf_pool_new(UINT64_MAX, 0);
    MUST(sf_workers_start(3, &workers, &error));
    spec = (sf_row_table_spec){.width = WIDTH,
                               .state_width = 1,
                               .shards = 7,
                               .source = -1,
                               .seed = 5,
                               .init_range = 0.5F,
                               .init_state = 2,
                               .capacity = SF_MAX_ROWS,
                               .min_count = 1};
    table = sf_row_table_new(pool, &spec);
    known = (sf_known_files){0};
    snprintf(folder, sizeof folder, "/tmp/test_table.XXXXXX");
    ck_assert(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/rows", folder);
}

static void tear_down(void)
{
    sf_row_table_free(table);
    free(known.at);
    ck_assert_uint_eq(sf_pool_get_usage(pool).tables, 0);
    sf_workers_stop(workers);
    sf_pool_free(pool);
    unlink(path);
    ck_assert_msg(rmdir(folder) == 0, "a part was left behind");
}

/* Spreads numbers over all 64 bits. Number 0 is the key 0. */
static uint64_t key_of(uint64_t number)
{
    return number * 0xD6E8FEB86659FD93ULL;
}

static float *values_of(uint64_t key)
{
    int64_t position = sf_row_table_find(table, key);
    return position < 0 ? NULL : sf_row_values(sf_row_table_row(table, (uint32_t)position));
}

static sf_result admit(uint64_t key)
{
    return sf_row_table_admit(table, &spec, key, false, &(int64_t){0}, &error);
}

static void admit_many(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        ASSERT_QUIETLY(admit(key_of(i)) == SF_OK);
}

START_TEST(rows_keep_their_positions_and_addresses_as_the_table_grows)
{
    ck_assert_int_eq(sf_row_table_find(table, 0), -1);
    MUST(admit(0));
    const float *first = values_of(0);
    admit_many(KEYS);
    admit_many(KEYS);
    ck_assert_uint_eq(table->rows, KEYS);
    ck_assert_ptr_eq(values_of(0), first);
    for (int64_t i = 0; i < 2L * KEYS; i++)
        ASSERT_QUIETLY(sf_row_table_find(table, key_of((uint64_t)i)) == (i < KEYS ? i : -1));
    ck_assert_uint_eq(table->bytes, sf_pool_get_usage(pool).tables);
}
END_TEST

START_TEST(capacity_height_and_memory_refuse_only_new_keys)
{
    spec.capacity = 2;
    spec.height = 10;
    MUST(admit(9));
    ck_assert_int_eq(admit(10), SF_INVALID);
    MUST(admit(1));
    ck_assert_int_eq(admit(2), SF_LIMIT);
    MUST(admit(9));
    ck_assert_uint_eq(table->rows, 2);
    ck_assert_ptr_null(values_of(2));

    spec.capacity = SF_MAX_ROWS;
    spec.height = 0;
    sf_pool_set_limits(pool, 64 * SF_KIB, 0);
    uint64_t key = 100;
    while (key < KEYS && admit(key) == SF_OK)
        key++;
    ck_assert_int_eq(admit(key), SF_LIMIT);
    ck_assert_uint_eq(table->rows, 2 + key - 100);
    MUST(admit(key - 1));
}
END_TEST

START_TEST(an_initial_row_depends_only_on_the_seed_and_the_key)
{
    float row[FLOATS], least = 0, most = 0;
    admit_many(1000);
    for (uint64_t i = 1000; i-- > 0;) {
        MUST(sf_initial_row(&spec, key_of(i), row, &error));
        ck_assert_mem_eq(row, values_of(key_of(i)), sizeof row);
        ck_assert_float_eq(row[WIDTH], 2);
        least = row[i % WIDTH] < least ? row[i % WIDTH] : least;
        most = row[i % WIDTH] > most ? row[i % WIDTH] : most;
    }
    ck_assert(-0.5F <= least && least < -0.49F && 0.49F < most && most < 0.5F);
    spec.seed++;
    MUST(sf_initial_row(&spec, 0, row, &error));
    ck_assert_mem_ne(row, values_of(0), sizeof row);
}
END_TEST

/* ---- Lookups, against an array that is indexed by key number ---- */

typedef struct {
    float values[WIDTH];
    bool is_present;
} model_row;

static void apply_to_model(model_row *model, const sf_phase *phases, uint64_t number,
                           const float *given)
{
    model_row *row = &model[number];
    if (!row->is_present) {
        float initial[FLOATS];
        ASSERT_QUIETLY(sf_initial_row(&spec, key_of(number), initial, &error) == SF_OK);
        memcpy(row->values, initial, sizeof row->values);
        row->is_present = true;
    }
    for (size_t i = 0; i < WIDTH; i++) {
        if (phases == sf_set_phases)
            row->values[i] = given[i];
        else
            row->values[i] += phases == sf_add_phases ? given[i] : -0.25F * given[i];
    }
}

static sf_result look_up(const sf_phase *phases, const sf_shm_view *shm, bool frozen)
{
    sf_lookup_op op = {.table = table,
                       .spec = &spec,
                       .pool = pool,
                       .shm = shm,
                       .frozen = frozen,
                       .learning_rate = 0.25F};
    sf_result result = run_phases(workers, 3, phases, &op, &error);
    sf_lookup_op_finish(&op);
    return result;
}

static sf_shm_view new_shm(uint64_t keys)
{
    sf_shm_counts counts = {.keys = keys, .rows = keys, .width = WIDTH};
    return (sf_shm_view){.memory = calloc(1, sf_shm_bytes(counts)), .counts = counts};
}

START_TEST(sets_adds_and_pushes_match_a_naive_model)
{
    const sf_phase *const writes[] = {sf_set_phases, sf_add_phases, sf_push_phases};
    random_state random = {.seed = 1};
    model_row *model = calloc(KEYS, sizeof *model);
    sf_shm_view shm = new_shm(KEYS);
    sf_shm_arrays arrays = sf_shm_arrays_of(&shm);
    for (size_t round = 0; round < 4; round++) {
        const sf_phase *phases = writes[(round + (size_t)_i) % 3];
        for (size_t i = 0; i < KEYS; i++) {
            uint64_t number = random_below(&random, KEYS);
            arrays.keys[i] = key_of(number);
            for (size_t column = 0; column < WIDTH; column++)
                arrays.rows[i * WIDTH + column] = (float)random_below(&random, 16);
            apply_to_model(model, phases, number, arrays.rows + i * WIDTH);
        }
        MUST(look_up(phases, &shm, false));
    }
    uint32_t present = 0;
    for (size_t i = 0; i < KEYS; i++)
        arrays.keys[i] = key_of(i);
    MUST(look_up(sf_read_phases, &shm, true));
    for (size_t i = 0; i < KEYS; i++) {
        present += model[i].is_present;
        for (size_t column = 0; column < WIDTH; column++)
            ASSERT_QUIETLY(fabsf(arrays.rows[i * WIDTH + column] - model[i].values[column]) <
                           1e-3F);
    }
    ck_assert_uint_lt(present, KEYS);
    ck_assert_uint_eq(table->rows, present);
    free(shm.memory);
    free(model);
}
END_TEST

START_TEST(a_write_that_passes_the_capacity_changes_no_value)
{
    float before[FLOATS];
    sf_shm_view shm = new_shm(3);
    memcpy(shm.memory, (uint64_t[]){1, 2, 3}, 3 * sizeof(uint64_t));
    spec.capacity = 2;
    MUST(admit(1));
    memcpy(before, values_of(1), sizeof before);
    ck_assert_int_eq(look_up(sf_set_phases, &shm, false), SF_LIMIT);
    ck_assert_mem_eq(values_of(1), before, sizeof before);
    free(shm.memory);
}
END_TEST

/* ---- Files ---- */

static sf_result save(const sf_phase *format)
{
    const sf_phase *const lists[] = {sf_snapshot_phases, format, sf_publish_phases};
    sf_file_op op = {.table = &table, .spec = &spec, .pool = pool, .path = path, .known = &known};
    sf_result result = SF_OK;
    for (size_t i = 0; i < SF_COUNT(lists) && result == SF_OK; i++)
        result = run_phases(workers, 3, lists[i], &op, &error);
    sf_file_op_finish(&op);
    return result;
}

static sf_result load(const sf_phase *format)
{
    sf_file_op op = {.table = &table, .spec = &spec, .pool = pool, .path = path, .known = &known};
    sf_result result = run_phases(workers, 3, format, &op, &error);
    sf_file_op_finish(&op);
    return result;
}

static void clear(void)
{
    MUST(run_phases(workers, 1, sf_clear_phases, &(sf_sweep_op){.table = &table, .spec = &spec},
                    &error));
}

START_TEST(a_saved_table_loads_as_it_was)
{
    bool is_paddle = _i & 1, borrows = _i & 2;
    admit_many(KEYS);
    values_of(key_of(7))[WIDTH] = 9;
    table->steps = 11;
    if (borrows)
        sf_pool_set_limits(pool, table->bytes, 0);
    MUST(save(is_paddle ? sf_export_phases : sf_save_phases));
    sf_pool_set_limits(pool, UINT64_MAX, 0);
    clear();
    ck_assert_uint_eq(table->rows, 0);
    MUST(load(is_paddle ? sf_import_phases : sf_load_phases));
    ck_assert_uint_eq(table->rows, KEYS);
    for (uint32_t i = 0; i < KEYS; i++) {
        float row[FLOATS];
        ASSERT_QUIETLY(sf_initial_row(&spec, key_of(i), row, &error) == SF_OK);
        ASSERT_QUIETLY(sf_row_table_find(table, key_of(i)) == i);
        for (size_t column = 0; column < WIDTH; column++)
            ASSERT_QUIETLY(values_of(key_of(i))[column] == row[column]);
    }
    ck_assert_float_eq(values_of(key_of(7))[WIDTH], is_paddle ? 2 : 9); /* Paddle's has no state */
    ck_assert_uint_eq(table->steps, is_paddle ? 0 : 11);
}
END_TEST

/* Not at every byte, since opening a file that has just changed waits for the clock to tick. */
START_TEST(a_damaged_byte_or_cut_fails_the_load_and_keeps_the_table)
{
    admit_many(3);
    MUST(save(sf_save_phases));
    MUST(admit(1));
    int fd = open(path, O_RDWR | O_CLOEXEC);
    off_t size = lseek(fd, 0, SEEK_END);
    for (off_t at = 0; at < size; at += 7) {
        unsigned char byte;
        ck_assert_int_eq(pread(fd, &byte, 1, at), 1);
        ck_assert_int_eq(pwrite(fd, &(unsigned char){byte ^ 0x10}, 1, at), 1);
        ck_assert_int_eq(load(sf_load_phases), SF_DATA);
        ck_assert_int_eq(pwrite(fd, &byte, 1, at), 1);
    }
    for (size--; size >= 0; size -= 29) {
        ck_assert_int_eq(ftruncate(fd, size), 0);
        ck_assert_int_eq(load(sf_load_phases), SF_DATA);
    }
    close(fd);
    ck_assert_uint_eq(table->rows, 4);
}
END_TEST

START_TEST(an_empty_table_replaces_only_a_file_that_it_knows)
{
    admit_many(3);
    MUST(save(sf_save_phases));
    clear();
    known.count = 0;
    ck_assert_int_eq(save(sf_save_phases), SF_DENIED);
    MUST(load(sf_load_phases));
    ck_assert_uint_eq(table->rows, 3);
    clear();
    MUST(save(sf_save_phases));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, rows_keep_their_positions_and_addresses_as_the_table_grows);
    tcase_add_test(tests, capacity_height_and_memory_refuse_only_new_keys);
    tcase_add_test(tests, an_initial_row_depends_only_on_the_seed_and_the_key);
    tcase_add_loop_test(tests, sets_adds_and_pushes_match_a_naive_model, 0, 3);
    tcase_add_test(tests, a_write_that_passes_the_capacity_changes_no_value);
    tcase_add_loop_test(tests, a_saved_table_loads_as_it_was, 0, 4);
    tcase_add_test(tests, a_damaged_byte_or_cut_fails_the_load_and_keeps_the_table);
    tcase_add_test(tests, an_empty_table_replaces_only_a_file_that_it_knows);
}
