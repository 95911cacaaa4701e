/* The files that a command's operands name. */
#ifndef HXS_SOURCE_FILE_LIST_H
#define HXS_SOURCE_FILE_LIST_H

#include "source/source.h"

typedef struct {
    char *path;
    int64_t size; /* -1 for standard input and other pipes, which can be read only once */
} listed_file;

/* Starts zeroed. */
typedef struct {
    listed_file *items;
    size_t count, capacity;
    size_t repeats; /* files that were named again, and are listed once */
} file_list;

/* An operand is "-", a file, a folder or, if nothing has that very name, a pattern. */
hxs_status file_list_expand(file_list *files, text_list operands, hxs_error *err);
void file_list_free(file_list *files);

/* For people. */
const char *listed_file_name(const listed_file *file);

/* A hash of the contents after decompression, which also proves that those are whole. */
hxs_status listed_file_hash(uint64_t hash[2], const listed_file *file, hxs_error *err);

#endif
