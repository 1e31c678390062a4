#include "block/list.h"

static sf_result visit(const sf_block_list *list, size_t nth, sf_block_visitor *visitor,
                       void *context, sf_error *error)
{
    const sf_block_ref *ref = &((const sf_blocks *)list->of)->index.refs[nth];
    const uint8_t *labels = list->with;
    sf_listed_block listed = {ref->block, ref->first, labels ? labels + ref->first : NULL};
    return visitor(context, &listed, error);
}

sf_block_list sf_block_list_of(const sf_blocks *blocks, const uint8_t *labels)
{
    return (sf_block_list){visit, blocks->count, blocks->records, blocks, labels};
}

sf_result sf_block_list_sweep(const sf_block_list *list, sf_block_visitor *visitor, void *context,
                              sf_error *error)
{
    for (size_t nth = 0; nth < list->count; nth++)
        SF_TRY(list->visit(list, nth, visitor, context, error));
    return SF_OK;
}
