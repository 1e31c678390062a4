#include "daemon/cmd/ctl/profile/terminal.h"

#include <string.h>

#include "daemon/cmd/ctl/profile/wording.h"

enum {
    SHOWN_COMMONEST = 5,
    BAR_WIDTH = 20,
};

static int wider(int width, const char *text)
{
    return (int)sf_max((uint64_t)width, strlen(text));
}

static void print_ranking(const json_t *drift, int name_width)
{
    size_t i;
    const json_t *each;
    printf("\ndrift from %s\n%s\n", escape_name(text_in(drift, "from")).text, drift_legend);
    json_array_foreach (json_object_get(drift, "ranking"), i, each)
        printf("  %.3f  %-*.*s  %-*s  %s\n", real_in(each, "drift"), BAR_WIDTH,
               (int)(real_in(each, "drift") * BAR_WIDTH + 0.5), "####################", name_width,
               escape_name(text_in(each, "part")).text, escape_name(text_in(each, "slot")).text);
}

static void print_table(const json_t *slot, int name_width)
{
    json_t *parts = json_object_get(slot, "parts"), *figures;
    const char *name;
    int widths[TABLE_COLUMNS] = {0};
    printf("  %*s", name_width, "");
    for (size_t i = 0; i < TABLE_COLUMNS; i++) {
        if (!table_has_column(slot, i))
            continue;
        widths[i] = wider(0, table_heading(i));
        json_object_foreach (parts, name, figures)
            widths[i] = wider(widths[i], table_cell(figures, i).text);
        printf("  %*s", widths[i], table_heading(i));
    }
    json_object_foreach (parts, name, figures) {
        printf("\n  %-*s", name_width, escape_name(name).text);
        for (size_t i = 0; i < TABLE_COLUMNS; i++)
            if (widths[i])
                printf("  %*s", widths[i], table_cell(figures, i).text);
    }
    putchar('\n');
}

static void print_commonest(const json_t *figures)
{
    const json_t *all = json_object_get(figures, "commonest");
    for (size_t i = 0; i < sf_min(json_array_size(all), SHOWN_COMMONEST); i++) {
        const json_t *item = json_array_get(all, i);
        printf("%s%s (%s)", i ? ", " : "", phrase_of_value(json_object_get(item, "value")).text,
               phrase_of_commonest(figures, item).text);
    }
}

/* A line for each part that has the key. */
static void print_lines(const json_t *slot, const char *key, int name_width)
{
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(slot, "parts"), name, figures) {
        const json_t *member = json_object_get(figures, key);
        if (!json_array_size(member) && !json_is_object(member))
            continue;
        printf("  %-*s  %s: ", name_width, escape_name(name).text, key);
        if (json_is_array(member))
            print_commonest(figures);
        else
            fputs(phrase_of_distribution(figures, key).text, stdout);
        putchar('\n');
    }
}

static void print_slot(const json_t *slot, int name_width)
{
    printf("\n%s: %s\n", escape_name(text_in(slot, "name")).text, phrase_of_kind(slot).text);
    print_table(slot, name_width);
    if (has_lists(slot))
        print_lines(slot, "lengths", name_width);
    print_lines(slot, "numbers", name_width);
    print_lines(slot, "commonest", name_width);
    phrase note = phrase_of_files(slot);
    if (*note.text)
        printf("  %s\n", note.text);
}

void print_for_terminal(const json_t *report)
{
    size_t i;
    const json_t *parts = json_object_get(report, "parts"), *each;
    int name_width = 0;
    json_array_foreach (parts, i, each)
        name_width = wider(name_width, escape_name(text_in(each, "name")).text);
    json_array_foreach (parts, i, each)
        printf("%-*s  %s\n", name_width, escape_name(text_in(each, "name")).text,
               phrase_of_records(each).text);
    json_array_foreach (json_object_get(report, "slots"), i, each)
        print_slot(each, name_width);
    if (report_has_marks(report))
        printf("\n%s\n", marks_legend);
    if (json_is_object(json_object_get(report, "drift")))
        print_ranking(json_object_get(report, "drift"), name_width);
}
