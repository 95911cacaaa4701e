/* Event ids as a log of runs. Within a run an id stores only what differs from the one before,
 * so reading can start at any run, and logs join by concatenation. */
#ifndef HXS_IDS_H
#define HXS_IDS_H

#include "base/buffer.h"
#include "state/position.h"

enum { HXS_LONGEST_SHARED_PREFIX = 63 };

typedef struct {
    hxs_span text;
    hxs_span position; /* packed; empty for an imported id, which stands for no counted event */
    uint32_t admitted_s;
} hxs_id;

/* Zeroed, it starts a new run. */
typedef struct {
    uint32_t admitted_s;
    uint8_t previous_size;
    char previous[HXS_LONGEST_SHARED_PREFIX];
} hxs_id_writer;

/* The text is not empty, and the admission time is not zero. */
void hxs_id_write(hxs_buffer *log, hxs_id_writer *run, const hxs_id *id);

typedef struct {
    hxs_reader in;
    hxs_id id; /* the one read last */
    char text[HXS_MAX_TEXT];
} hxs_id_reader;

static inline void hxs_id_reader_start(hxs_id_reader *reader, hxs_span log) {
    reader->in = hxs_reader_of(log);
    reader->id = (hxs_id){0};
}

/* False at the end, and on damage, which hxs_id_reader_status() tells apart. */
bool hxs_id_read(hxs_id_reader *reader);
hxs_status hxs_id_reader_status(const hxs_id_reader *reader, hxs_error *err);

#endif
