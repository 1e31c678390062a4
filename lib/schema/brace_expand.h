/* The shell's brace expansion, of one numeric range in a slot's or a column's name. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Adds the names that `pattern` stands for: itself, or the 26 of "C{1..26}". As in the shell,
 * {01..12} keeps its zeros. */
sf_result sf_brace_expand(const char *pattern, sf_strings *names, sf_error *error);
