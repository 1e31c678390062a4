#include "daemon/cmd/ctl/init/guess.h"

#include <stdarg.h>

#include "daemon/cmd/ctl/ctl.h"
#include "daemon/cmd/ctl/init/span.h"

enum {
    NAMES_WIDTH = 24,
    MOST_NAMES_ON_A_LINE = 6,
};

guess guess_new(void)
{
    return (guess){.dataset = or_exit(json_object()),
                   .choices = or_exit(json_array()),
                   .scalars = or_exit(json_object()),
                   .doubts = or_exit(json_array())};
}

guess guess_copy(const guess *self)
{
    return (guess){.dataset = or_exit(json_copy(self->dataset)),
                   .choices = or_exit(json_copy(self->choices)),
                   .scalars = or_exit(json_copy(self->scalars)),
                   .doubts = or_exit(json_copy(self->doubts))};
}

void guess_free(guess *self)
{
    json_decref(self->dataset);
    json_decref(self->choices);
    json_decref(self->scalars);
    json_decref(self->doubts);
}

void guess_doubt(guess *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(self->doubts, json_vsprintf(format, arguments));
    va_end(arguments);
}

/* ---- Runs ---- */

/* The length of a name without its final number; all of it if no range could give that number. */
static size_t stem_of(const char *name)
{
    size_t end = strlen(name), stem = end;
    while (stem && end - stem < 6 && strchr(SF_DIGITS, name[stem - 1]))
        stem--;
    return name[stem] == '0' && name[stem + 1] ? end : stem;
}

static bool follows(const json_t *one, const json_t *other)
{
    const char *before = text_in(one, "name"), *name = text_in(other, "name");
    size_t stem = stem_of(name);
    return name[stem] && stem == stem_of(before) && before[stem] &&
           strncmp(before, name, stem) == 0 &&
           strtol(before + stem, NULL, 10) + 1 == strtol(name + stem, NULL, 10);
}

static bool differ_only_in_name(json_t *one, const json_t *other)
{
    const char *key;
    json_t *value;
    json_object_foreach (one, key, value)
        if (strcmp(key, "name") != 0 && !json_equal(value, json_object_get(other, key)))
            return false;
    return json_object_size(one) == json_object_size(other);
}

/* The index after the last of the objects from `first` on that are alike. */
static size_t end_of_run(const json_t *named, size_t first, bool are_numbered)
{
    size_t end = first + 1;
    while (end < json_array_size(named) &&
           (!are_numbered || follows(json_array_get(named, end - 1), json_array_get(named, end))) &&
           differ_only_in_name(json_array_get(named, first), json_array_get(named, end)))
        end++;
    return end;
}

static const char *name_at(const json_t *named, size_t index)
{
    return text_in(json_array_get(named, index), "name");
}

json_t *merge_runs(const json_t *named)
{
    json_t *runs = or_exit(json_array());
    for (size_t first = 0, end; first < json_array_size(named); first = end) {
        end = end_of_run(named, first, true);
        json_t *run = or_exit(json_copy(json_array_get(named, first)));
        const char *name = name_at(named, first);
        int stem = (int)stem_of(name);
        if (end > first + 1)
            set_key(run, "name",
                    json_sprintf("%.*s{%s..%s}", stem, name, name + stem,
                                 name_at(named, end - 1) + stem));
        append(runs, run);
    }
    return runs;
}

/* ---- Printing ---- */

/* A line for each key, file and slot, as a person would write it. */
static void print_config(json_t *dataset)
{
    const char *name, *separator = "";
    json_t *value, *item;
    size_t i;
    fputs("{\n  \"datasets\": {\n    \"data\": {", stdout);
    json_object_foreach (dataset, name, value) {
        printf("%s\n      \"%s\": ", separator, name);
        separator = ",";
        if (strcmp(name, "slots") != 0 && json_array_size(value) < 4) {
            json_dumpf(value, stdout, JSON_ENCODE_ANY);
            continue;
        }
        json_array_foreach (value, i, item) {
            fputs(i ? ",\n        " : "[\n        ", stdout);
            json_dumpf(item, stdout, JSON_ENCODE_ANY);
        }
        fputs("\n      ]", stdout);
    }
    puts("\n    }\n  }\n}");
}

static void print_choice(const json_t *runs, size_t first, size_t end)
{
    int width = 0;
    for (size_t i = first; i < end; i++) {
        if (i == first + MOST_NAMES_ON_A_LINE - 1 && i + 2 < end) {
            width += fprintf(stderr, ", %zu more", end - 1 - i);
            i = end - 1;
        }
        width +=
            fprintf(stderr, "%s %s", i > first ? "," : " ", escape_name(name_at(runs, i)).text);
    }
    const json_t *run = json_array_get(runs, first);
    fprintf(stderr, "%*s  %s\n", width < NAMES_WIDTH ? NAMES_WIDTH - width : 0, "",
            text_in(run, "choice"));
    if (text_in(run, "doubt"))
        fprintf(stderr, "      doubtful: %s\n", text_in(run, "doubt"));
}

static void print_report(const guess *self, size_t files_sampled, size_t files)
{
    const char *format = text_in(self->dataset, "format");
    const json_t *header = json_object_get(self->dataset, "header"), *doubt;
    fprintf(stderr, "%s%s, judged by %zu record%s from %zu of %zu file%s\n",
            format ? format : "multislot",
            !header                ? ""
            : json_is_true(header) ? " with a header"
                                   : " with no header",
            self->records, self->records == 1 ? "" : "s", files_sampled, files,
            files == 1 ? "" : "s");
    json_t *runs = merge_runs(self->choices);
    for (size_t first = 0, end; first < json_array_size(runs); first = end) {
        end = end_of_run(runs, first, false);
        print_choice(runs, first, end);
    }
    json_decref(runs);
    size_t i;
    json_array_foreach (self->doubts, i, doubt)
        fprintf(stderr, "doubtful: %s\n", json_string_value(doubt));
}

void guess_print(const guess *self, size_t files_sampled, size_t files)
{
    print_config(self->dataset);
    fflush(stdout);
    print_report(self, files_sampled, files);
}

sf_result guess_print_json(const guess *self, sf_error *error)
{
    json_t *all =
        or_exit(json_pack("{sO sO sO sO}", "dataset", self->dataset, "choices", self->choices,
                          "scalars", self->scalars, "doubts", self->doubts));
    sf_result result = print_json(all, JSON_COMPACT, error);
    json_decref(all);
    return result;
}
