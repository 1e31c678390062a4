#include "load/decoding.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/socket.h"

struct sf_decoding {
    sf_decoding_spec spec;
    sf_decoder_job job;  /* it owns the input */
    sf_decoder *decoder; /* NULL until there is one */
    bool is_in_store;    /* then a failure that the decoder reports may pass too */
    uint64_t retries;
    uint64_t rows;      /* that this decoder has given */
    uint64_t delivered; /* that any has */
    uint64_t stalls_at; /* set by the first watch since the last frame; else 0 */
};

static bool add_word(sf_bytes *words, const char *start, const char *rest)
{
    if (!sf_vec_reserve(words, strlen(start) + strlen(rest) + 1))
        return false;
    words->count = (size_t)(stpcpy(stpcpy(words->at + words->count, start), rest) + 1 - words->at);
    return true;
}

static bool add_number(sf_bytes *words, const char *start, uint64_t number)
{
    char digits[SF_DIGITS_BYTES];
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    return add_word(words, start, digits);
}

bool sf_decoding_name_columns(const sf_mapping *mapping, sf_bytes *words)
{
    for (size_t i = 0; i < mapping->input_columns.count; i++) {
        const sf_input_column *column = &mapping->input_columns.at[i];
        if (column->name ? !add_word(words, "=", column->name)
                         : !add_number(words, column->is_run ? "~" : "#", column->number))
            return false;
    }
    return true;
}

static sf_result write_input(sf_decoding *self, const sf_file_split *split, sf_bytes *words,
                             sf_error *error)
{
    const sf_format_spec *format_spec = &self->spec.load_spec->format_spec;
    const sf_file *file = self->spec.file;
    self->is_in_store = split->part.count && split->part.fd < 0;
    if (!add_word(words, "", sf_format_of(format_spec)->name) || !add_word(words, "", file->path) ||
        !add_word(words, "", self->is_in_store ? file->version : "") ||
        !add_number(words, "", split->part.number) || !add_number(words, "", split->part.count) ||
        !sf_decoding_name_columns(format_spec->mapping, words))
        return sf_fail_memory(error);
    self->job = (sf_decoder_job){.input = memfd_create("slotfeed-job", MFD_CLOEXEC),
                                 .word_bytes = words->count,
                                 .text_bytes = split->chunk.bytes,
                                 .file = split->part.count ? split->part.fd : -1};
    struct iovec parts[] = {{words->at, words->count}, {split->chunk.text, split->chunk.bytes}};
    if (self->job.input < 0 || writev(self->job.input, parts, SF_COUNT(parts)) !=
                                   (ssize_t)(words->count + split->chunk.bytes))
        return sf_fail_errno(error, "cannot write the decoder's input");
    return SF_OK;
}

sf_result sf_decoding_open(sf_decoding_spec spec, sf_file_split *split, sf_decoding **out,
                           sf_error *error)
{
    sf_decoding *self = *out = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (sf_decoding){.spec = spec, .job.input = -1};
    sf_bytes words = {0};
    sf_result result = write_input(self, split, &words, error);
    free(words.at);
    split->chunk.bytes = 0;
    return result;
}

void sf_decoding_close(sf_decoding *self)
{
    if (!self)
        return;
    sf_decoders_give_back(self->spec.decoders, self->decoder);
    sf_close(&self->job.input);
    free(self);
}

static sf_result begin_attempt(sf_decoding *self, bool is_needed, sf_error *error)
{
    const sf_load_spec *load_spec = self->spec.load_spec;
    SF_TRY(sf_decoders_take(self->spec.decoders, load_spec->python, load_spec->directory,
                            self->spec.pool, is_needed, &self->decoder, error));
    self->rows = self->stalls_at = 0;
    return sf_decoder_submit(self->decoder, self->job, error);
}

/* Passes over the rows that an earlier attempt gave. */
static sf_result next_frame(sf_decoding *self, bool is_needed, sf_file_split *split,
                            sf_error *error)
{
    sf_decoded_frame frame;
    sf_result result;
    while ((result = sf_decoder_read(self->decoder, is_needed, &frame, error)) == SF_OK) {
        self->stalls_at = 0;
        split->skip = (uint32_t)(self->delivered - self->rows);
        if ((self->rows += frame.rows) > self->delivered) {
            self->delivered = self->rows;
            split->chunk = frame.chunk;
            return SF_OK;
        }
    }
    if (result == SF_LIMIT) /* a wait for memory is no stall */
        self->stalls_at = 0;
    if (result == SF_PENDING && self->stalls_at && sf_now_ns() >= self->stalls_at)
        return sf_fail(error, SF_DATA,
                       "the decoder stalled: it gave no output for its timeout of %g s",
                       (double)self->spec.load_spec->timeout_ns / SF_SECOND);
    return result;
}

sf_result sf_decoding_read(sf_decoding *self, bool is_needed, sf_file_split *split, bool *retrying,
                           sf_error *error)
{
    if (!self->decoder)
        SF_TRY(begin_attempt(self, is_needed, error));
    sf_result result = next_frame(self, is_needed, split, error);
    if (result != SF_DATA || !(self->decoder->is_busy || self->is_in_store))
        return result;
    /* One that was idle may have been killed a moment before it was taken, at no job's fault. */
    if (self->decoder->is_busy && self->decoder->idle_since && !self->rows) {
        sf_decoder_close(self->decoder);
        self->decoder = NULL;
        SF_TRY(begin_attempt(self, true, error));
        return SF_PENDING;
    }
    if (self->retries == self->spec.load_spec->retries) {
        if (self->retries)
            sf_error_within(error, "after %" PRIu64 " retries", self->retries);
        return result;
    }
    self->retries++;
    sf_decoder_close(self->decoder);
    self->decoder = NULL;
    sf_error failure = *error;
    SF_TRY(begin_attempt(self, true, error));
    *error = failure;
    *retrying = true;
    return SF_PENDING;
}

sf_result sf_decoding_watch(sf_decoding *self, sf_workers *workers, sf_task *task, sf_error *error)
{
    uint64_t timeout = self->spec.load_spec->timeout_ns;
    if (!self->stalls_at)
        self->stalls_at = timeout ? sf_now_ns() + timeout : SF_NEVER;
    return sf_decoder_watch(self->decoder, self->stalls_at, workers, task, error);
}

void sf_decoding_wake(sf_decoding *self)
{
    sf_decoder_wake(self->decoder);
}
