/* Making the names of objects, and reading many objects by names made for the occasion. */
#ifndef HXS_NAMES_H
#define HXS_NAMES_H

#include "store/store.h"

typedef struct {
    char text[HXS_NAME_SIZE];
} hxs_name;

/* Each appends a colon and its part at a name's end, and returns the new end. A name is made for
 * every cell of a cover while events wait, where printf would show. */
char *hxs_name_add_number(char *end, uint64_t number);
char *hxs_name_add_cell(char *end, hxs_cell cell);

/* Starts zeroed. reads[i] is of the object names[i]. */
typedef struct {
    hxs_name *names;
    hxs_read *reads;
} hxs_named_reads;

void hxs_named_reads_free(hxs_named_reads *named);

/* Reads the objects that `name` gives for `count` items, each of `item_size` bytes. */
typedef void (*hxs_namer)(hxs_name *out, const void *item);
hxs_status hxs_read_named(hxs_named_reads *out, hxs_store *store, hxs_namer name, const void *items,
                          size_t item_size, size_t count, bool stamps_only, hxs_error *err);

#endif
