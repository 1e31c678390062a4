/* The way from Arrow's columns to records, which all of Arrow's formats share: the parsing ops of a
 * format whose chunks are frames. */
#pragma once

#include "format/frames.h"

extern const sf_frame_ops sf_arrow_frames;

bool sf_arrow_parser_init(sf_parser *parser);
void sf_arrow_parser_free(sf_parser *parser);
sf_result sf_arrow_parse(sf_parser *parser, const sf_file_split *split, sf_error *error);
