/* The graph's build, as a step of a real memory pass, against lists of edges that are searched. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "graph/build.h"
#include "pass/memory_pass.h"
#include "support.h"

enum {
    USER,
    ITEM
};
enum {
    U2I,
    I2U,
    U2U,
    EDGE_TYPES
};
enum {
    U2I_FILE,
    U2U_FILE,
    NODE_FILE,
    FILES
};
enum {
    IDS = 60,
    USERS = 25
}; /* the first ids are users */

typedef struct {
    uint32_t from, to;
    float weight;
} edge;

typedef struct {
    sf_bytes texts[FILES];
    SF_VEC(edge) edges[EDGE_TYPES];
    bool is_node[IDS];
    uint64_t features[IDS]; /* 0 for none */
} model;

/* Ascending, and beyond 32 bits. */
static uint64_t id_of(uint32_t nth)
{
    return 1 + (uint64_t)nth * 1000000007;
}

static void add_edge(model *self, int type, edge added)
{
    ck_assert(sf_vec_push(&self->edges[type], added));
    self->is_node[added.from] = self->is_node[added.to] = true;
}

static model random_model(random_state *random)
{
    model self = {0};
    for (uint64_t line = 0, lines = 2 + random_below(random, 300); line < lines; line++) {
        bool to_item = line % 2 == 0;
        edge each = {.from = (uint32_t)random_below(random, USERS), .weight = (float)line + 1};
        each.to = (uint32_t)(to_item ? USERS + random_below(random, IDS - USERS)
                                     : random_below(random, USERS));
        append(&self.texts[to_item ? U2I_FILE : U2U_FILE], "%" PRIu64 "\t%" PRIu64 "\t%.1f\n",
               id_of(each.from), id_of(each.to), (double)each.weight);
        add_edge(&self, to_item ? U2I : U2U, each);
        if (to_item)
            add_edge(&self, I2U, (edge){.from = each.to, .to = each.from, .weight = each.weight});
    }
    for (uint32_t nth = IDS - 1; nth >= USERS; nth -= 3) {
        self.is_node[nth] = true;
        self.features[nth] = 1 + random_below(random, 1000);
        append(&self.texts[NODE_FILE], "i\t%" PRIu64 "\tkind:%" PRIu64 "\n", id_of(nth),
               self.features[nth]);
    }
    append(&self.texts[NODE_FILE], "i\t%" PRIu64 "\tkind:5000\n", id_of(IDS - 1)); /* a repeat */
    return self;
}

/* The last name is of floats if `has_weight`. */
static sf_schema schema_named(const char *const *names, bool has_weight)
{
    sf_schema schema = {0};
    sf_error error;
    for (; *names; names++) {
        sf_slot slot = {.kind = has_weight && !names[1] ? SF_FLOATS : SF_IDS, .used = true};
        MUST(sf_schema_add(&schema, *names, slot, &error));
    }
    MUST(sf_schema_finish(&schema, &error));
    return schema;
}

static void assert_same_edges(const sf_graph *graph, uint32_t node, const model *wanted,
                              uint32_t nth)
{
    const uint64_t *ids = SF_GRAPH_ARRAY(graph, uint64_t, graph->ids);
    for (int type = 0; type < EDGE_TYPES; type++) {
        const sf_edge_set *edges = &graph->edges[type];
        const uint32_t *targets = SF_GRAPH_ARRAY(graph, uint32_t, edges->targets);
        const float *weights = SF_GRAPH_ARRAY(graph, float, edges->weights);
        sf_neighbors neighbors = sf_neighbors_of(graph, edges, node);
        uint32_t at = neighbors.first;
        for (size_t i = 0; i < wanted->edges[type].count; i++) {
            edge each = wanted->edges[type].at[i];
            if (each.from != nth)
                continue;
            ck_assert(ids[targets[at]] == id_of(each.to) && weights[at] == each.weight);
            at++;
        }
        ck_assert_uint_eq(neighbors.degree, at - neighbors.first);
    }
}

static void assert_same_graph(const sf_graph_build *build, const sf_blocks *records,
                              const model *wanted)
{
    const sf_graph *graph = build->graph.at;
    flat_records got = {0}, expected = {0};
    uint32_t node = 0;
    for (uint32_t nth = 0; nth < IDS; nth++) {
        if (!wanted->is_node[nth])
            continue;
        ck_assert_uint_eq(SF_GRAPH_ARRAY(graph, uint64_t, graph->ids)[node], id_of(nth));
        assert_same_edges(graph, node, wanted, nth);
        flatten_record(build->output_schema, records, node++, &got);
        push(&expected, 1);
        push(&expected, id_of(nth));
        push(&expected, wanted->features[nth] != 0);
        if (wanted->features[nth])
            push(&expected, wanted->features[nth]);
    }
    ck_assert(graph->nodes == node && records->records == node);
    ck_assert(build->repeated_nodes == 1 && build->shared_ids == 0);
    assert_same(&got, &expected);
    free(got.at);
    free(expected.at);
}

static sf_files list_texts(const model *self, int fds[FILES])
{
    char names[FILES][32], *paths[FILES];
    for (int i = 0; i < FILES; i++) {
        fds[i] = memfd_create("lines", MFD_CLOEXEC);
        ck_assert(write(fds[i], self->texts[i].at, self->texts[i].count) > 0);
        snprintf(names[i], sizeof names[i], "/proc/self/fd/%d", fds[i]);
        paths[i] = names[i];
    }
    sf_files files = {0};
    sf_error error;
    MUST(sf_files_expand(&(sf_list_options){.directory = "/"}, paths, FILES, &files, &error));
    return files;
}

static void build_and_compare(const sf_graph_spec *graph, const model *wanted, size_t chunk_bytes,
                              unsigned threads)
{
    sf_schema input =
        schema_named((const char *[]){"its ends", "its type", "kind", "its weight", NULL}, true);
    sf_schema output = schema_named((const char *[]){SF_NODE_SLOT, "kind", NULL}, false);
    sf_load_spec spec = {
        .schema = &input,
        .directory = "/",
        .chunk_bytes = chunk_bytes,
        .format_spec = {.format = &sf_format_graph, .options = &graph->format_spec}};
    int fds[FILES];
    sf_files files = list_texts(wanted, fds);
    sf_resources shared = {.pool = sf_pool_new(UINT64_MAX, 0)};
    sf_memory_pass *pass;
    sf_error error;
    latch done;
    MUST(sf_workers_start(threads, &shared.workers, &error));
    MUST(sf_memory_pass_new(&shared, &spec, &pass, &error));
    sf_graph_build build = sf_graph_build_step(graph, &output);
    sf_memory_pass_add_step(pass, &build.step);
    MUST(sf_memory_pass_load(pass, &files, latch_open(&done), &error));
    sem_wait(&done.done);
    error = *sf_memory_pass_outcome(pass);
    MUST(error.result);
    assert_same_graph(&build, sf_memory_pass_blocks(pass), wanted);

    sf_region_free(&build.graph);
    sf_memory_pass_free(pass);
    sf_pool_usage left = sf_pool_get_usage(shared.pool);
    ck_assert_uint_eq(left.passes + left.buffers, 0);
    sf_workers_stop(shared.workers);
    sf_files_free(&files);
    sf_pool_free(shared.pool);
    sf_schema_free(&input);
    sf_schema_free(&output);
    for (int i = 0; i < FILES; i++)
        close(fds[i]);
}

START_TEST(each_node_has_its_edges_in_file_order_and_one_record)
{
    char *node_types[] = {"u", "i"}, *edge_types[] = {"u2i", "i2u", "u2u"};
    sf_edge_source sources[] = {{.type = U2I, .reverse = I2U}, {.type = U2U, .reverse = -1}};
    sf_edge_columns columns[2] = {0};
    sf_graph_spec graph = {
        .shape = {.node_type_count = 2,
                  .edge_type_count = EDGE_TYPES,
                  .edges = {[U2I] = {.from = USER, .to = ITEM},
                            [I2U] = {.from = ITEM, .to = USER},
                            [U2U] = {.from = USER, .to = USER}},
                  .path_count = 1,
                  .paths = {{.step_count = 2, .length = 4, .steps = {U2I, I2U}}},
                  .walk_len = 4,
                  .walk_degree = 1,
                  .window = 2},
        .format_spec = {.node_types = {.at = node_types, .count = 2},
                        .columns = {.at = columns, .count = 2},
                        .edge_patterns = 2,
                        .keeps_weights = true},
        .edge_types = {.at = edge_types, .count = EDGE_TYPES},
        .sources = {.at = sources, .count = 2},
    };
    random_state random = {.seed = (uint64_t)_i};
    model wanted = random_model(&random);
    build_and_compare(&graph, &wanted, 100 + random_below(&random, 2000), 1 + (unsigned)_i % 4);
    for (int i = 0; i < FILES; i++)
        free(wanted.texts[i].at);
    for (int type = 0; type < EDGE_TYPES; type++)
        free(wanted.edges[type].at);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_node_has_its_edges_in_file_order_and_one_record, 0, 12);
}
