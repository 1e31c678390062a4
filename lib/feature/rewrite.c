#include "feature/rewrite.h"

#include "feature/unknown_keys.h"

static bool read_chosen(const sf_block *block, uint32_t first, sf_record_choice choice,
                        const bool *wanted, sf_arrays *arrays)
{
    if (!sf_arrays_read_block(arrays, block, first, block->records, wanted))
        return false;
    if (choice.splits)
        sf_split_keep(choice.splits, choice.split, arrays);
    if (choice.labels)
        sf_arrays_keep(arrays, choice.labels + first, choice.split);
    return true;
}

sf_result sf_block_finish(const sf_block *block, sf_record_choice choice,
                          const sf_fit_applier *applier, const bool *kept, sf_arrays *scratch,
                          sf_builder *out, sf_error *error)
{
    for (uint32_t first = 0; first < block->records; first += SF_ARRAY_ROWS) {
        if (!read_chosen(block, first, choice, kept, scratch))
            return sf_fail_memory(error);
        if (applier && !kept)
            sf_fit_apply(applier, scratch);
        if (applier && kept &&
            !sf_fit_apply_keeping_unknown(applier, scratch, first, sf_builder_appendix(out)))
            return sf_fail_memory(error);
        if (!sf_arrays_write(scratch, block->fields, out))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

sf_result sf_block_fit(const sf_block *block, sf_record_choice choice, const bool *wanted,
                       sf_arrays *scratch, sf_fitter *fitter, sf_error *error)
{
    for (uint32_t first = 0; first < block->records; first += SF_ARRAY_ROWS) {
        if (!read_chosen(block, first, choice, wanted, scratch))
            return sf_fail_memory(error);
        SF_TRY(sf_fitter_add(fitter, scratch, error));
    }
    return sf_fitter_add_texts(fitter, block, error);
}
