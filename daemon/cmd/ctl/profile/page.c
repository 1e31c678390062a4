#include "daemon/cmd/ctl/profile/page.h"

#include <math.h>
#include <string.h>

#include "daemon/cmd/ctl/profile/wording.h"

enum {
    COLORS = 6,
    SHOWN_DRIFTS = 15, /* before the rest is unfolded */
    CHART_WIDTH = 320,
    CHART_HEIGHT = 80,
    CHART_TOP = 14,
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light "
    "dark;--page:#f5f6f8;--card:#fff;--ink:#1c2430;--dim:#5d6878;--line:#dde1e7}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d222a;--ink:#e4e8ee;--dim:#"
    "9aa5b4;--line:#343c48}}\n"
    "body{max-width:1120px;margin:0 "
    "auto;padding:16px;background:var(--page);color:var(--ink);font:14px/1.45 "
    "system-ui,sans-serif}\n"
    "section{margin:14px 0;padding:14px 18px;background:var(--card);border:1px solid "
    "var(--line);border-radius:8px;overflow-x:auto}\n"
    "h1{font-size:22px}h2{margin:0 0 8px;font-size:17px}h1,h2{overflow-wrap:anywhere}\n"
    "h3{margin:14px 0 4px;font-size:13px}a{color:inherit}summary{cursor:pointer}\n"
    "p,small,summary{margin:4px 0;color:var(--dim);font-size:12.5px;font-weight:400}\n"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:3px 0 3px 18px;text-align:right;white-space:nowrap}\n"
    "th{color:var(--dim);font-weight:400;border-bottom:1px solid var(--line)}\n"
    "td:first-child{padding-left:0;text-align:left}\n"
    ".key{display:inline-block;width:10px;height:10px;margin-right:6px;border-radius:2px;"
    "background:var(--color)}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(290px,1fr));gap:10px "
    "32px}\n"
    "figure{margin:0}figcaption{color:var(--dim);font-size:12.5px}\n"
    "svg{display:block;width:100%}rect{fill:var(--color)}line,path{stroke:var(--line)}\n"
    "text{fill:var(--dim);font-size:10.5px}\n"
    ".row{display:grid;grid-template-columns:46% 1fr "
    "4em;gap:8px;align-items:center;font-size:13px}\n"
    ".row>*{overflow:hidden;text-overflow:ellipsis;white-space:pre}.row>:last-child{text-align:"
    "right}\n"
    ".ranking .row{grid-template-columns:22% 22% 1fr 4em}\n"
    ".bar{height:10px;border-radius:2px;background:var(--color)}\n"
    ".c0{--color:#3b7dd8}.c1{--color:#e8853a}.c2{--color:#2fa37c}.c3{--color:#b565c9}.c4{--color:#"
    "d9566b}.c5{--color:#8a8f3c}\n"
    "</style>\n";

/* All text goes through here, in elements and in quoted attributes. */
static void print_text(const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            printf("&#%d;", *text);
        else
            putchar(*text);
    }
}

static void print_between(const char *open, const char *text, const char *close)
{
    fputs(open, stdout);
    print_text(text);
    fputs(close, stdout);
}

static size_t index_of(const json_t *list, const char *name)
{
    size_t i = 0;
    while (i < json_array_size(list) && strcmp(text_in(json_array_get(list, i), "name"), name) != 0)
        i++;
    return i;
}

/* Opens an element within which --color is the part's. */
static void open_for_part(const json_t *report, const char *element, const char *class,
                          const char *part)
{
    printf("<%s class=\"%s%sc%zu\">", element, class, *class ? " " : "",
           index_of(json_object_get(report, "parts"), part) % COLORS);
}

static void print_part_name(const char *part)
{
    print_between("<span class=\"key\"></span>", escape_name(part).text, "");
}

/* The end of a row. `length` is from 0 to 1. */
static void print_bar(double length, const char *label)
{
    printf("<div><div class=\"bar\" style=\"width:%.1f%%\"></div></div>", 100 * length);
    print_between("<span>", label, "</span></div>\n");
}

/* ---- Charts. Those of one slot have the same scale. ---- */

static const json_t *bins_of(const json_t *figures, const char *key)
{
    return json_object_get(json_object_get(json_object_get(figures, key), "histogram"), "counts");
}

static uint64_t total_of(const json_t *counts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(counts); i++)
        total += (uint64_t)json_integer_value(json_array_get(counts, i));
    return total;
}

/* The share of the longest bar, or 0 if there is no chart. */
static double largest_share(const json_t *figures, const char *key)
{
    const json_t *first = json_array_get(json_object_get(figures, key), 0),
                 *counts = bins_of(figures, key);
    if (first)
        return real_in(first, "count") / real_in(figures, "values");
    double most = 0;
    for (size_t i = 0; i < json_array_size(counts); i++)
        most = fmax(most, json_number_value(json_array_get(counts, i)));
    return most > 0 ? most / (double)total_of(counts) : 0;
}

static void print_histogram(const json_t *figures, const char *key, double scale)
{
    const json_t *histogram = json_object_get(json_object_get(figures, key), "histogram"),
                 *counts = bins_of(figures, key);
    size_t bins = json_array_size(counts);
    uint64_t total = total_of(counts);
    double start = real_in(histogram, "start"), width = real_in(histogram, "width");
    double pitch = fmin(CHART_WIDTH / (double)bins, 54);
    int base = CHART_TOP + CHART_HEIGHT;
    printf("<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"histogram\">", CHART_WIDTH,
           base + 16);
    printf("<line x2=\"%d\" y1=\"%d\" y2=\"%d\"/><line x2=\"%d\" y1=\"%d\" y2=\"%d\"/>",
           CHART_WIDTH, base, base, CHART_WIDTH, CHART_TOP, CHART_TOP);
    printf("<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%.1f%%</text>\n", CHART_WIDTH,
           CHART_TOP - 3, 100 * scale);
    for (size_t i = 0, free_from = 0; i < bins; i++) {
        uint64_t count = (uint64_t)json_integer_value(json_array_get(counts, i));
        double x = (double)i * pitch,
               height = fmax((double)count / (double)total / scale * CHART_HEIGHT, count > 0);
        phrase from = phrase_of_number(start + (double)i * width);
        printf("<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"><title>from %s: ", x,
               base - height, pitch - 1, height, from.text);
        print_between("", phrase_of_share(count, total).text, "</title></rect>");
        size_t room = 7 * strlen(from.text);
        if (x >= (double)free_from && x + (double)room <= CHART_WIDTH) {
            printf("<path d=\"M%.1f %dv13\"/><text x=\"%.1f\" y=\"%d\">%s</text>", x, base, x + 3,
                   base + 13, from.text);
            free_from = (size_t)x + sf_max(room + 12, 42);
        }
        putchar('\n');
    }
    print_between("</svg><p>", phrase_of_distribution(figures, key).text, "</p>");
}

static void print_commonest(const json_t *figures, double scale)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(figures, "commonest"), i, item) {
        phrase value = phrase_of_value(json_object_get(item, "value"));
        print_between("<div class=\"row\"><bdi title=\"", value.text, "\">");
        print_between("", value.text, "</bdi>");
        print_bar(real_in(item, "count") / real_in(figures, "values") / scale,
                  phrase_of_commonest(figures, item).text);
    }
}

static void print_charts(const json_t *report, const json_t *slot, const char *key,
                         const char *heading, bool is_folded)
{
    json_t *parts = json_object_get(slot, "parts"), *figures;
    const char *name;
    double scale = 0;
    json_object_foreach (parts, name, figures)
        scale = fmax(scale, largest_share(figures, key));
    if (scale == 0)
        return;
    print_between(is_folded ? "<details><summary>" : "<h3>", heading,
                  is_folded ? "</summary>" : "</h3>");
    puts("<div class=\"charts\">");
    json_object_foreach (parts, name, figures) {
        if (largest_share(figures, key) == 0)
            continue;
        open_for_part(report, "figure", "", name);
        fputs("<figcaption>", stdout);
        print_part_name(name);
        fputs("</figcaption>", stdout);
        if (bins_of(figures, key))
            print_histogram(figures, key, scale);
        else
            print_commonest(figures, scale);
        puts("</figure>");
    }
    puts(is_folded ? "</div></details>" : "</div>");
}

/* ---- Sections ---- */

static void print_table(const json_t *report, const json_t *slot)
{
    const char *name;
    json_t *figures;
    fputs("<table><tr><th></th>", stdout);
    for (size_t i = 0; i < TABLE_COLUMNS; i++)
        if (table_has_column(slot, i))
            print_between("<th>", table_heading(i), "</th>");
    puts("</tr>");
    json_object_foreach (json_object_get(slot, "parts"), name, figures) {
        open_for_part(report, "tr", "", name);
        fputs("<td>", stdout);
        print_part_name(name);
        fputs("</td>", stdout);
        for (size_t i = 0; i < TABLE_COLUMNS; i++)
            if (table_has_column(slot, i))
                print_between("<td>", table_cell(figures, i).text, "</td>");
        puts("</tr>");
    }
    puts("</table>");
}

static void print_slot(const json_t *report, const json_t *slot, size_t nth)
{
    const char *kind = text_in(slot, "kind");
    printf("<section id=\"slot-%zu\">", nth);
    print_between("<h2>", escape_name(text_in(slot, "name")).text, " ");
    print_between("<small>", phrase_of_kind(slot).text, "</small></h2>\n");
    print_table(report, slot);
    phrase note = phrase_of_files(slot);
    if (*note.text)
        print_between("<p>", note.text, "</p>\n");
    print_charts(report, slot, "numbers", "Values", false);
    if (has_lists(slot))
        print_charts(report, slot, "lengths", "Lengths", false);
    print_charts(report, slot, "commonest", "Commonest values",
                 strcmp(kind, "vocabulary") != 0 && strcmp(kind, "hashes") != 0);
    puts("</section>");
}

static void print_ranking(const json_t *report, const json_t *drift)
{
    const json_t *ranking = json_object_get(drift, "ranking"), *each;
    size_t i;
    /* Noise stays short even where nothing drifts. */
    double scale = fmax(real_in(json_array_get(ranking, 0), "drift"), 0.1);
    print_between("<section class=\"ranking\"><h2>Drift from ",
                  escape_name(text_in(drift, "from")).text, "</h2>");
    print_between("<p>", drift_legend, "</p>\n");
    json_array_foreach (ranking, i, each) {
        char label[16];
        snprintf(label, sizeof label, "%.3f", real_in(each, "drift"));
        if (i == SHOWN_DRIFTS)
            printf("<details><summary>%zu more</summary>", json_array_size(ranking) - i);
        open_for_part(report, "div", "row", text_in(each, "part"));
        printf("<a href=\"#slot-%zu\">",
               index_of(json_object_get(report, "slots"), text_in(each, "slot")));
        print_between("", escape_name(text_in(each, "slot")).text, "</a><span>");
        print_part_name(text_in(each, "part"));
        fputs("</span>", stdout);
        print_bar(real_in(each, "drift") / scale, label);
    }
    puts(i > SHOWN_DRIFTS ? "</details></section>" : "</section>");
}

void print_page(const json_t *report)
{
    size_t i;
    const json_t *parts = json_object_get(report, "parts"), *each;
    escaped_name dataset = escape_name(text_in(json_array_get(parts, 0), "dataset"));
    fputs(head, stdout);
    print_between("<title>Profile of ", dataset.text, "</title></head><body>\n");
    print_between("<h1>Profile of ", dataset.text, "</h1><section>\n");
    json_array_foreach (parts, i, each) {
        open_for_part(report, "div", "", text_in(each, "name"));
        print_part_name(text_in(each, "name"));
        print_between(" <small>", phrase_of_records(each).text, "</small></div>\n");
    }
    if (report_has_marks(report))
        print_between("<p>", marks_legend, "</p>");
    puts("</section>");
    if (json_is_object(json_object_get(report, "drift")))
        print_ranking(report, json_object_get(report, "drift"));
    json_array_foreach (json_object_get(report, "slots"), i, each)
        print_slot(report, each, i);
    puts("</body></html>");
}
