/* The bytes of a file or a pipe, after gzip or zstd. */
#ifndef HXS_SOURCE_INPUT_H
#define HXS_SOURCE_INPUT_H

#include "base/buffer.h"
#include "source/file_list.h"

/* What input_read() adds is followed by this many zeros, for readers that load whole vectors. */
#define INPUT_PADDING 128

typedef struct input input;

/* The file is borrowed. No more than its listed size is read, so that a file which is still growing
 * reads the same each time. */
hxs_status input_open(input **out, const listed_file *file, hxs_error *err);
void input_close(input **in);

/* Adds `wanted` bytes to the buffer. It adds fewer at the end, and when a pipe has delivered some
 * and then pauses. Compressed data that is damaged or cut short is an error, as is a changed file.
 * A signal that arrives during the wait for a pipe gives HXS_ERR_CANCELLED. */
hxs_status input_read(input *in, hxs_buffer *into, size_t wanted, hxs_error *err);
bool input_ended(const input *in);

/* Fails if the file has been written to since it was listed, other than by adding to its end. */
hxs_status input_check_unchanged(input *in, hxs_error *err);

/* As of the last read or check. */
bool input_has_grown(const input *in);

/* The bytes taken from the file so far, before decompression. */
int64_t input_position(const input *in);

/* A descriptor for a file of the whole contents, of which `head` was read already. It stays the
 * input's. A pipe or compressed data is first copied to a temporary file. */
hxs_status input_as_file(int *descriptor, input *in, hxs_span head, hxs_error *err);

#endif
