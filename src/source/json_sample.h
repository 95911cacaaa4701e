/* Where the records of a JSON file are and what paths they have, from the start of its text. */
#ifndef HXS_SOURCE_JSON_SAMPLE_H
#define HXS_SOURCE_JSON_SAMPLE_H

#include "source/json_frame.h"
#include "source/reader.h"

typedef struct {
    bool by_line;                    /* JSON Lines, where a bad line spoils no other */
    char path[JSON_FRAME_PATH_SIZE]; /* of the records, such as "features"; "" at the top */
} json_layout;

/* Chooses the reader's columns, or none if the file has no object in it. */
hxs_status json_read_sample(json_layout *layout, reader *from, hxs_error *err);

#endif
