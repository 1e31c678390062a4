/* The input is a graph's lines. The first byte says whether they are edges or nodes. */
#include <unistd.h>

#include "daemon/config/config.h"
#include "daemon/config/file.h"
#include "format/graph/lines.h"
#include "support.h"

static const char settings[] = "{\"datasets\": {\"g\": {\"graph\": {\"edges\": {\"u2i\": "
                               "{\"files\": \"e\"}}, \"return_weight\": true,"
                               "\"nodes\": {\"files\": \"n\", \"slots\": [\"a\", \"b\"]}}}}}";

static const sf_load_spec *load_spec_of_graph(void)
{
    static config *kept;
    if (!kept) {
        memory_file file = file_of(settings, sizeof settings - 1);
        CHECK(config_read(file.path, ".", NULL, &kept, &(sf_error){0}) == SF_OK);
        close(file.fd);
    }
    return &kept->datasets.at->load_spec;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const sf_load_spec *load_spec = load_spec_of_graph();
    sf_graph_format_spec graph = *(const sf_graph_format_spec *)load_spec->format_spec.options;
    sf_format_spec format_spec = load_spec->format_spec;
    graph.edge_patterns = data[0] % 2;
    format_spec.options = &graph;
    check_both_parsers(load_spec->schema, format_spec, data + 1, size - 1);
    return 0;
}
