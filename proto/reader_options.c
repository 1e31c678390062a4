#include "proto/reader_options.h"

#include "slotfeed.h"

const sf_option sf_reader_option_table[] = {
#define OPTION(member, type_, fallback, wire, flag_, help_, about_)                                \
    {.name = #member,                                                                              \
     .flag = (flag_),                                                                              \
     .help = (help_),                                                                              \
     .about = (about_),                                                                            \
     .type = SF_OPTION_##type_,                                                                    \
     .has_default = (fallback) != 0,                                                               \
     .offset = offsetof(sf_reader_options, member)},
#define LIST_OPTION(member, count, flag_, help_, about_)                                           \
    {.name = #member,                                                                              \
     .flag = (flag_),                                                                              \
     .help = (help_),                                                                              \
     .about = (about_),                                                                            \
     .type = SF_OPTION_LIST,                                                                       \
     .offset = offsetof(sf_reader_options, member),                                                \
     .count_offset = offsetof(sf_reader_options, count)},
#include "proto/reader_options.def"
    {0},
};
