/* The input is a graph's lines. The first byte says whether they are edges or nodes. */
#include <unistd.h>

#include "daemon/config/config.h"
#include "support.h"

static const char settings[] = "{\"datasets\": {\"g\": {\"graph\": {\"edges\": {\"u2i\": "
                               "{\"files\": \"e\"}}, \"return_weight\": true,"
                               "\"nodes\": {\"files\": \"n\", \"slots\": [\"a\", \"b\"]}}}}}";

static const sf_recipe *recipe_of_graph(void)
{
    static config *kept;
    if (!kept) {
        memory_file file = file_of(settings, sizeof settings - 1);
        CHECK(config_read(file.path, ".", NULL, &kept, &(sf_error){0}) == SF_OK);
        close(file.fd);
    }
    return &kept->datasets.at->recipe;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const sf_recipe *recipe = recipe_of_graph();
    sf_graph_grammar graph = *recipe->grammar.graph;
    sf_grammar grammar = recipe->grammar;
    graph.edge_patterns = data[0] % 2;
    grammar.graph = &graph;
    check_both_parsers(recipe->schema, grammar, data + 1, size - 1);
    return 0;
}
