#include "daemon/server/description.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "daemon/core/to_json.h"
#include "daemon/pass/describe.h"
#include "proto/frame.h"

enum {
    FILES_IN_PAGE = 128,
    ZSTD_LEVEL = 1,
};

struct description {
    daemon_context *daemon;
    uint64_t pass_id;
    size_t next_file, file_count;
    bool is_written;

    sf_bytes pages; /* a zstd frame each */
    size_t text_bytes, next_page_at;
    ZSTD_DCtx *inflater;

    sf_bytes text; /* the page that is being written or sent; it never shrinks */
    size_t sent;
};

/* ---- Writing ---- */

static bool append(sf_bytes *text, const char *more)
{
    size_t bytes = strlen(more);
    if (!sf_vec_reserve(text, bytes + 1))
        return false;
    memcpy(text->at + text->count, more, bytes + 1);
    text->count += bytes;
    return true;
}

/* Moves the text to the pages. */
static sf_result close_page(description *self, sf_error *error)
{
    sf_bytes *text = &self->text, *pages = &self->pages;
    size_t room = ZSTD_compressBound(text->count);
    if (!sf_vec_reserve(pages, room))
        return sf_fail_memory(error);
    size_t bytes = ZSTD_compress(pages->at + pages->count, room, text->at, text->count, ZSTD_LEVEL);
    if (ZSTD_isError(bytes))
        return sf_fail_memory(error);
    pages->count += bytes;
    self->text_bytes += text->count;
    text->count = 0;
    return SF_OK;
}

/* The summary's object, left open in the list of files. */
static sf_result write_summary(description *self, pass *subject, sf_error *error)
{
    char *summary = json_to_text(pass_describe(subject));
    if (!summary)
        return sf_fail_memory(error);
    *strrchr(summary, '}') = ',';
    bool written = append(&self->text, summary) && append(&self->text, "\"files\":[");
    free(summary);
    return written ? SF_OK : sf_fail_memory(error);
}

static sf_result write_files(description *self, pass *subject, sf_error *error)
{
    size_t count = sf_min(self->file_count - self->next_file, FILES_IN_PAGE);
    char *files = pass_describe_files(subject, self->next_file, count);
    bool written = files && append(&self->text, files);
    free(files);
    self->next_file += count;
    return written ? SF_OK : sf_fail_memory(error);
}

/* After the last page, the text is the start of the frame. */
static sf_result write_page(description *self, sf_error *error)
{
    pass *subject;
    SF_TRY(pass_by_id(self->daemon, self->pass_id, &subject, error));
    SF_TRY(write_files(self, subject, error));
    if (self->next_file < self->file_count)
        return close_page(self, error);
    if (!append(&self->text, "]}") || !(self->inflater = ZSTD_createDCtx()))
        return sf_fail_memory(error);
    SF_TRY(close_page(self, error));
    self->is_written = true;
    return sf_frame_pack_json_head(self->text_bytes, &self->text, error);
}

static sf_result reply_with_failure(description *self, sf_error *error)
{
    Sfp__Reply reply = SFP__REPLY__INIT;
    reply.result = error->result;
    reply.message = error->message;
    self->is_written = true;
    self->pages.count = 0;
    return sf_frame_pack(&reply.base, SF_MAX_REPLY_BYTES, &self->text, error);
}

/* ---- Sending ---- */

/* It allocates nothing, since half a frame could not be taken back. */
static void open_page(description *self)
{
    const char *page = self->pages.at + self->next_page_at;
    size_t bytes = ZSTD_findFrameCompressedSize(page, self->pages.count - self->next_page_at);
    self->text.count =
        ZSTD_decompressDCtx(self->inflater, self->text.at, self->text.capacity, page, bytes);
    self->next_page_at += bytes;
    self->sent = 0;
}

/* ---- Public ---- */

sf_result description_start(daemon_context *daemon, pass *subject, description **out,
                            sf_error *error)
{
    description *self = malloc(sizeof *self);
    if (!self)
        return sf_fail_memory(error);
    *self = (description){.daemon = daemon, .pass_id = pass_id(subject)};
    sf_result result = write_summary(self, subject, error);
    const sf_files *files = pass_lock_stats(subject)->files;
    self->file_count = files ? files->list.count : 0;
    pass_unlock_stats(subject);
    if (result == SF_OK)
        *out = self;
    else
        description_free(self);
    return result;
}

sf_result description_continue(description *self, int socket, sf_error *error)
{
    if (!self->is_written && write_page(self, error) != SF_OK)
        SF_TRY(reply_with_failure(self, error));
    if (!self->is_written)
        return SF_PENDING;
    SF_TRY(sf_frame_send(socket, &self->text, &self->sent, -1, error));
    if (self->next_page_at == self->pages.count)
        return SF_OK;
    open_page(self);
    return SF_PENDING;
}

void description_free(description *self)
{
    if (!self)
        return;
    ZSTD_freeDCtx(self->inflater);
    free(self->pages.at);
    free(self->text.at);
    free(self);
}
