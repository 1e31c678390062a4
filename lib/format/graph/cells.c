#include "format/graph/cells.h"

#include <strings.h>

sf_tokenizer sf_tokenizer_of_table(const char *start, sf_line line)
{
    if (!sf_line_has(line, '\t'))
        return sf_tokenizer_of(line);
    return (sf_tokenizer){.rest = {start, line.end}, .delimiter = '\t'};
}

sf_line sf_take_attributes(sf_line *line)
{
    const char *end = line->end;
    const char *brace =
        end[-1] == '}' ? memchr(line->start, '{', (size_t)(end - line->start)) : NULL;
    if (!brace || brace == line->start || !(sf_is_space(brace[-1]) || brace[-1] == ','))
        return (sf_line){end, end};
    *line = sf_line_trim(line->start, brace - 1);
    return (sf_line){brace, end};
}

bool sf_line_is(sf_line text, const char *word)
{
    size_t bytes = (size_t)(text.end - text.start);
    return strlen(word) == bytes && strncasecmp(text.start, word, bytes) == 0;
}

/* The banner starts with two percent signs, but printf makes one of them. */
bool sf_graph_line_is_matrix_market(sf_line line)
{
    static const char banner[] = "MatrixMarket matrix";
    return *line.start == '%' &&
           strncasecmp(line.start + strspn(line.start, "% "), banner, sizeof banner - 1) == 0;
}

/* A spreadsheet's #N/A or #DIV/0! is no comment. */
bool sf_graph_line_is_comment(sf_line line)
{
    if (*line.start != '#' && *line.start != '%')
        return false;
    sf_tokenizer cells = sf_tokenizer_of(line);
    sf_line first = line;
    sf_tokenizer_next(&cells, &first);
    bool is_upper_case =
        first.end - first.start > 1 && first.start[1] >= 'A' && first.start[1] <= 'Z';
    return !sf_line_is(first, "#N/A") && !sf_graph_line_is_matrix_market(line) &&
           !(is_upper_case && strchr("!?", first.end[-1])) && !sf_line_has(line, '\r');
}
