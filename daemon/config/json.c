#include "daemon/config/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/number.h"
#include "base/text.h"
#include "daemon/config/memory.h"

#define MAX_CONFIG_BYTES (64 * SF_MIB)
#define MAX_AMOUNT 0x1p60
#define REPEAT_MARK '\x7F'
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

json_node cfg_member(const json_node *object, const char *name)
{
    return (json_node){json_object_get(object->value, name), object, name, 0};
}

json_node cfg_element(const json_node *array, size_t index)
{
    return (json_node){json_array_get(array->value, index), array, NULL, index};
}

static void write_path(const json_node *at, char *out, size_t capacity)
{
    if (!at->parent)
        return;
    write_path(at->parent, out, capacity);
    size_t used = strlen(out);
    if (at->name)
        snprintf(out + used, capacity - used, "%s%s", used ? "." : "", at->name);
    else
        snprintf(out + used, capacity - used, "[%zu]", at->index);
}

void cfg_prefix_path(const json_node *at, sf_error *error)
{
    char path[512] = "";
    write_path(at, path, sizeof path);
    sf_error_within(error, "%s", path[0] ? path : "the config");
}

/* ---- The file ---- */

/* jansson pulls the text in blocks, so the text is never held and the parse can be cut short. */
typedef struct {
    FILE *file;
    size_t offset;  /* in what jansson has been given */
    size_t mark_at; /* where to insert REPEAT_MARK, or SIZE_MAX */
    bool has_nul;
    sf_error failure;
} json_input;

static sf_result check_size(uint64_t bytes, sf_error *error)
{
    if (bytes <= MAX_CONFIG_BYTES)
        return SF_OK;
    return sf_fail(error, SF_LIMIT, "is larger than %zu MiB", MAX_CONFIG_BYTES / SF_MIB);
}

/* After a failure the input ends. */
static size_t read_block(void *buffer, size_t capacity, void *context)
{
    json_input *input = context;
    char *block = buffer;
    if (input->offset == input->mark_at) {
        input->mark_at = SIZE_MAX;
        block[0] = REPEAT_MARK;
        return 1;
    }
    size_t count = fread(block, 1, sf_min(capacity, input->mark_at - input->offset), input->file);
    if (ferror(input->file)) {
        sf_error_set_errno(&input->failure, "cannot read");
        return 0;
    }
    size_t bom = strlen(BYTE_ORDER_MARK);
    if (input->offset == 0 && count >= bom && memcmp(block, BYTE_ORDER_MARK, bom) == 0) {
        count -= bom;
        memmove(block, block + bom, count);
    }
    input->offset += count;
    input->has_nul |= memchr(block, 0, count) != NULL;
    if (check_size(input->offset, &input->failure) != SF_OK ||
        config_memory_add(0, &input->failure) != SF_OK)
        return 0;
    return count;
}

static sf_result find_marked(const json_node *at, sf_error *error)
{
    const char *name;
    size_t index;
    json_t *value;
    json_array_foreach (at->value, index, value)
        SF_TRY(find_marked(&(json_node){value, at, NULL, index}, error));
    json_object_foreach (at->value, name, value) {
        const char *mark = strrchr(name, REPEAT_MARK);
        if (mark && !mark[1]) {
            char plain[256];
            snprintf(plain, sizeof plain, "%.*s", (int)(mark - name), name);
            return cfg_fail((&(json_node){value, at, plain, 0}), error, "the key is repeated");
        }
        SF_TRY(find_marked(&(json_node){value, at, name, 0}, error));
    }
    return SF_OK;
}

/* jansson gives a repeated key's place but not its path. So the file is parsed again with a mark
 * before the key's closing quote, which makes the key unique, and the mark is looked for. */
static bool blame_repeated(FILE *file, size_t quote, sf_error *error)
{
    json_input input = {.file = file, .mark_at = quote};
    if (fseek(file, 0, SEEK_SET) != 0)
        return false;
    json_node root = {.value = json_load_callback(read_block, &input, 0, NULL)};
    bool found = find_marked(&root, error) != SF_OK;
    json_decref(root.value);
    return found;
}

static sf_result parse(FILE *file, json_t **root, sf_error *error)
{
    json_input input = {.file = file, .mark_at = SIZE_MAX};
    json_error_t fault;
    errno = 0;
    *root = json_load_callback(read_block, &input, JSON_REJECT_DUPLICATES, &fault);
    if (input.failure.result != SF_OK) {
        *error = input.failure;
        return error->result;
    }
    if (errno == ENOMEM) /* jansson would blame the text, or even drop a character of it */
        return sf_fail_memory(error);
    if (*root)
        return SF_OK;
    if (json_error_code(&fault) == json_error_duplicate_key &&
        blame_repeated(file, (size_t)fault.position - 1, error))
        return SF_INVALID;
    return sf_fail(error, SF_INVALID, "line %d, column %d: %s; %s", fault.line, fault.column,
                   fault.text,
                   input.has_nul || json_error_code(&fault) == json_error_invalid_utf8
                       ? "save the config as UTF-8"
                       : "a config is strict JSON: straight double quotes, no comments, and no "
                         "comma before a closing bracket");
}

sf_result cfg_read_file(const char *path, json_t **root, sf_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return sf_fail_errno(error, "cannot open");
    struct stat status;
    sf_result result = fstat(fileno(file), &status) == 0
                           ? check_size((uint64_t)status.st_size, error)
                           : sf_fail_errno(error, "cannot read");
    if (result == SF_OK)
        result = parse(file, root, error);
    fclose(file);
    return result;
}

/* ---- Values ---- */

static const char *join(char *out, size_t capacity, const char *const *words)
{
    out[0] = '\0';
    for (size_t used = 0; *words; words++, used = strlen(out))
        snprintf(out + used, capacity - used, "%s%s", used ? ", " : "", *words);
    return out;
}

sf_result cfg_object(const json_node *at, const char *const *known, sf_error *error)
{
    if (!json_is_object(at->value))
        return cfg_fail(at, error, at->value ? "must be an object" : "is required");
    const char *name;
    json_t *value;
    char list[1024];
    json_object_foreach (at->value, name, value)
        if (known && sf_word_index(known, name) < 0)
            return cfg_fail((&(json_node){value, at, name, 0}), error,
                            "unknown key; the keys here are %s", join(list, sizeof list, known));
    return SF_OK;
}

sf_result cfg_list(const json_node *at, sf_error *error)
{
    if (!at->value || json_is_array(at->value))
        return SF_OK;
    return cfg_fail(at, error, "must be a list, in [ ]");
}

sf_result cfg_string(json_node at, const char **out, sf_error *error)
{
    if (at.value && !json_is_string(at.value))
        return cfg_fail(&at, error, "must be a string");
    if (at.value)
        *out = json_string_value(at.value);
    return SF_OK;
}

sf_result cfg_boolean(json_node at, bool *out, sf_error *error)
{
    if (at.value && !json_is_boolean(at.value))
        return cfg_fail(&at, error, "must be true or false, without quotes");
    if (at.value)
        *out = json_is_true(at.value);
    return SF_OK;
}

sf_result cfg_integer(json_node at, uint64_t least, uint64_t most, uint64_t *out, sf_error *error)
{
    if (!at.value)
        return SF_OK;
    double number = json_number_value(at.value); /* 4096.0 and 1e6 are whole numbers too */
    if (!json_is_number(at.value) || number < (double)least || number > (double)most ||
        number != (double)(uint64_t)number)
        return cfg_fail(&at, error,
                        "must be a whole number from %" PRIu64 " to %" PRIu64 ", without quotes",
                        least, most);
    *out = (uint64_t)number;
    return SF_OK;
}

sf_result cfg_count(json_node at, uint32_t least, uint32_t most, uint32_t *out, sf_error *error)
{
    uint64_t number = *out;
    SF_TRY(cfg_integer(at, least, most, &number, error));
    *out = (uint32_t)number;
    return SF_OK;
}

sf_result cfg_id(json_node at, uint64_t *out, sf_error *error)
{
    const char *text = json_string_value(at.value);
    double real = json_real_value(at.value);
    if (json_is_integer(at.value))
        *out = (uint64_t)json_integer_value(at.value);
    else if (json_is_real(at.value) && fabs(real) <= 0x1p53 && real == trunc(real))
        *out = (uint64_t)(int64_t)real;
    else if (at.value && !(text && sf_parse_id(text, text + strlen(text), out) == SF_NUMBER_OK))
        return cfg_fail(&at, error, "must be a whole number of 64 bits; from 2^63 on, in quotes");
    return SF_OK;
}

sf_result cfg_number(json_node at, double *out, sf_error *error)
{
    if (at.value && !json_is_number(at.value))
        return cfg_fail(&at, error, "must be a number, without quotes");
    if (at.value)
        *out = json_number_value(at.value);
    return SF_OK;
}

typedef struct {
    const char *name;
    double size;
} unit;

/* A number, alone or with one of the units, which end in a NULL name. */
static bool parse_amount(const char *text, const unit *units, uint64_t *out)
{
    char *name;
    double amount = strtod(text, &name);
    for (; name > text && units->name; units++) {
        if (strcasecmp(name + strspn(name, " "), units->name) == 0 && amount >= 0 &&
            amount * units->size <= MAX_AMOUNT) {
            *out = (uint64_t)(amount * units->size);
            return true;
        }
    }
    return false;
}

sf_result cfg_size(json_node at, uint64_t *out, sf_error *error)
{
    static const unit units[] = {{"", 1},      {"B", 1},        {"KB", 1e3}, {"KiB", 0x1p10},
                                 {"MB", 1e6},  {"MiB", 0x1p20}, {"GB", 1e9}, {"GiB", 0x1p30},
                                 {"TB", 1e12}, {"TiB", 0x1p40}, {0}};
    const char *text = json_string_value(at.value);
    if (!text)
        return cfg_integer(at, 0, (uint64_t)MAX_AMOUNT, out, error);
    if (parse_amount(text, units, out))
        return SF_OK;
    return cfg_fail(&at, error, "'%s' is not a size, such as \"512MiB\" or \"16GB\"", text);
}

sf_result cfg_duration(json_node at, uint64_t *ns, sf_error *error)
{
    static const unit units[] = {{"", 1e9},     {"ms", 1e6},   {"s", 1e9}, {"m", 60e9},
                                 {"min", 60e9}, {"h", 3600e9}, {0}};
    char number[32] = "";
    if (json_is_number(at.value))
        snprintf(number, sizeof number, "%.17g", json_number_value(at.value));
    if (!at.value ||
        parse_amount(json_is_string(at.value) ? json_string_value(at.value) : number, units, ns))
        return SF_OK;
    return cfg_fail(&at, error, "must be a number of seconds, or a time such as \"90s\" or \"5m\"");
}

sf_result cfg_strings(json_node at, sf_strings *out, sf_error *error)
{
    bool single = json_is_string(at.value);
    if (!single)
        SF_TRY(cfg_list(&at, error));
    for (size_t i = 0; i < (single ? 1 : json_array_size(at.value)); i++) {
        const char *text = "";
        SF_TRY(cfg_string(single ? at : cfg_element(&at, i), &text, error));
        SF_TRY(config_memory_add_string(text, error));
        if (!sf_strings_add(out, text))
            return sf_fail_memory(error);
    }
    return SF_OK;
}

sf_result cfg_choice(json_node at, const char *const *words, int *out, sf_error *error)
{
    const char *word = NULL;
    char list[512];
    SF_TRY(cfg_string(at, &word, error));
    if (word && (*out = sf_word_index(words, word)) < 0)
        return cfg_fail(&at, error, "'%s' is not one of: %s", word, join(list, sizeof list, words));
    return SF_OK;
}

sf_result cfg_add_to_digest(json_node member, uint64_t *sum, sf_error *error)
{
    if (!member.value)
        return SF_OK;
    char *text = json_dumps(member.value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    if (!text)
        return sf_fail_memory(error);
    *sum += XXH64(text, strlen(text), XXH64(member.name, strlen(member.name), 0));
    free(text);
    return SF_OK;
}
