#include "transform/condition.h"

/* A branchless binary search. */
bool sf_condition_set_has(const sf_condition *condition, uint64_t key)
{
    const uint64_t *first = condition->set;
    for (size_t left = condition->set_count; left > 1; left -= left / 2)
        first += first[left / 2] <= key ? left / 2 : 0;
    return condition->set_count && *first == key;
}
