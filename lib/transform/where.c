#include "transform/where.h"

static bool is_wanted(sf_conditions conditions, sf_stage_io *io)
{
    const sf_slot *slots = io->input_schema->slots.at;
    bool holds = true;
    for (size_t i = 0; i < conditions.count; i++)
        holds &= sf_condition_holds(&conditions.at[i],
                                    io->record[slots[conditions.at[i].operand.slot].field]);
    for (size_t i = 0; i < conditions.count; i++)
        if (slots[conditions.at[i].operand.slot].name[0] == '@')
            io->record[slots[conditions.at[i].operand.slot].field].length = 0;
    return holds;
}

static bool run(const sf_stage *stage, sf_stage_io *io)
{
    const sf_where_stage *self = (const sf_where_stage *)stage;
    while (sf_stage_next(io))
        if (is_wanted(self->conditions, io) && !sf_stage_keep(io))
            return false;
    return true;
}

sf_where_stage sf_where_stage_of(sf_conditions conditions, const sf_schema *input_schema)
{
    return (sf_where_stage){{.run = run, .input_schema = input_schema}, conditions};
}
