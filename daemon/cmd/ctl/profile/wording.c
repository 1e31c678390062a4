#include "daemon/cmd/ctl/profile/wording.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

enum {
    TOKEN_BYTES = 48
};

const char drift_legend[] =
    "Jensen-Shannon divergence in bits: 0 is alike, and 1 has nothing in common.";
const char marks_legend[] = "~ is an estimate. <= is an upper bound: it also counts values that "
                            "the files have at the default or at a clip bound.";

SF_PRINTF(2, 3) static void append(phrase *self, const char *format, ...)
{
    size_t used = strlen(self->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->text + used, sizeof self->text - used, format, arguments);
    va_end(arguments);
}

static bool lists(const json_t *figures, const char *list, const char *key)
{
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(figures, list), i, name)
        if (strcmp(json_string_value(name), key) == 0)
            return true;
    return false;
}

static const char *mark_of(const json_t *figures, const char *key)
{
    return lists(figures, "estimates", key) ? "~" : lists(figures, "upper_bounds", key) ? "<=" : "";
}

bool report_has_marks(const json_t *report)
{
    size_t i;
    const char *name;
    json_t *slot, *figures;
    json_array_foreach (json_object_get(report, "slots"), i, slot)
        json_object_foreach (json_object_get(slot, "parts"), name, figures)
            if (json_array_size(json_object_get(figures, "estimates")) ||
                json_array_size(json_object_get(figures, "upper_bounds")))
                return true;
    return false;
}

/* Times and other large whole numbers keep their digits. */
phrase phrase_of_number(double number)
{
    phrase self = {""};
    if (fabs(number) >= 1e4 && fabs(number) < 1e15)
        append(&self, "%.0f", number);
    else
        append(&self, "%.5g", number);
    return self;
}

/* Neither a few nor nearly all are rounded away. */
phrase phrase_of_share(uint64_t count, uint64_t total)
{
    phrase self = {""};
    double percent = total ? 100 * (double)count / (double)total : 0;
    if (count && count < total && (percent < 0.05 || percent >= 99.95))
        append(&self, "%s", percent < 1 ? "<0.1%" : ">99.9%");
    else
        append(&self, "%.1f%%", percent);
    return self;
}

phrase phrase_of_value(const json_t *value)
{
    if (!json_is_string(value))
        return phrase_of_number(json_number_value(value));
    phrase self;
    sf_escape(self.text, TOKEN_BYTES, json_string_value(value), json_string_length(value));
    return self;
}

phrase phrase_of_commonest(const json_t *figures, const json_t *item)
{
    phrase self = {""};
    append(&self, "%s%s", mark_of(figures, "commonest"),
           phrase_of_share(number_in(item, "count"), number_in(figures, "values")).text);
    return self;
}

phrase phrase_of_distribution(const json_t *figures, const char *key)
{
    static const char *const shown[][2] = {{"0", "min"},  {"5", "p5"},   {"25", "p25"},
                                           {"50", "p50"}, {"75", "p75"}, {"95", "p95"},
                                           {"100", "max"}};
    const json_t *all = json_object_get(figures, key),
                 *percentiles = json_object_get(all, "percentiles");
    phrase self = {""};
    for (size_t i = 0; i < SF_COUNT(shown); i++)
        append(&self, "%s=%s%s ", shown[i][1],
               i && i + 1 < SF_COUNT(shown) ? mark_of(figures, key) : "",
               phrase_of_number(real_in(percentiles, shown[i][0])).text);
    append(&self, "mean=%s deviation=%s", phrase_of_number(real_in(all, "mean")).text,
           phrase_of_number(real_in(all, "deviation")).text);
    return self;
}

bool has_lists(const json_t *slot)
{
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(slot, "parts"), name, figures)
        if (real_in(json_object_get(json_object_get(figures, "lengths"), "percentiles"), "100") > 1)
            return true;
    return false;
}

phrase phrase_of_records(const json_t *part)
{
    phrase self = {""};
    append(&self, "%llu records", number_in(part, "records"));
    if (number_in(part, "sample_of"))
        append(&self, ", down-sampled from %llu: its figures are the sample's",
               number_in(part, "sample_of"));
    return self;
}

phrase phrase_of_kind(const json_t *slot)
{
    phrase self = {""};
    append(&self, "%s%s", text_in(slot, "kind"),
           json_is_true(json_object_get(slot, "standardized")) ? ", before standardizing" : "");
    return self;
}

phrase phrase_of_files(const json_t *slot)
{
    static const char *const counts[][2] = {{"filled_in_files", "filled"}, {"cut_in_files", "cut"}};
    phrase self = {""};
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(slot, "parts"), name, figures) {
        for (size_t i = 0; i < SF_COUNT(counts); i++) {
            if (!json_is_integer(json_object_get(figures, counts[i][0])))
                continue;
            phrase own = {""};
            append(&own, "In all lines of %s, the slot had %llu values %s.",
                   escape_name(text_in(figures, "dataset")).text, number_in(figures, counts[i][0]),
                   counts[i][1]);
            if (!strstr(self.text, own.text))
                append(&self, "%s%s", *self.text ? " " : "", own.text);
        }
    }
    return self;
}

/* ---- The table ---- */

static const struct {
    const char *key, *heading;
    const char *total; /* that it is a share of */
} columns[TABLE_COLUMNS] = {
    {"values", "values", NULL},
    {"missing", "missing", "values"},
    {"empty", "empty", "records"},
    {"non_finite", "not finite", "values"},
    {"distinct", "distinct", NULL},
    {"unknown", "unknown", "values"},
    {"clipped", "clipped", "values"},
    {"at_max_length", "at max_length", "records"},
    {"cut", "cut", NULL},
    {"join_misses", "join misses", "join_lookups"},
    {"drift", "drift", NULL},
};

const char *table_heading(size_t column)
{
    return columns[column].heading;
}

bool table_has_column(const json_t *slot, size_t column)
{
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(slot, "parts"), name, figures)
        if (json_is_number(json_object_get(figures, columns[column].key)))
            return true;
    return false;
}

phrase table_cell(const json_t *figures, size_t column)
{
    const char *key = columns[column].key, *total = columns[column].total;
    const json_t *figure = json_object_get(figures, key);
    phrase self = {""};
    if (json_is_real(figure))
        append(&self, "%.3f", json_real_value(figure));
    else if (!json_is_integer(figure))
        append(&self, "-");
    else
        append(&self, "%s%llu", mark_of(figures, key), number_in(figures, key));
    if (total && number_in(figures, key))
        append(&self, " (%s)",
               phrase_of_share(number_in(figures, key), number_in(figures, total)).text);
    return self;
}
