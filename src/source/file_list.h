/* The files that a command's operands name. */
#ifndef HXS_SOURCE_FILE_LIST_H
#define HXS_SOURCE_FILE_LIST_H

#include <sys/stat.h>

#include "source/source.h"

typedef struct {
    char *path;
    int64_t size; /* -1 for standard input and other pipes, which can be read only once */
    ino_t inode;
    struct timespec modified;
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

typedef enum { FILE_SAME, FILE_GROWN, FILE_CHANGED } file_change;

/* How the open file differs from the one that was listed. A pipe never does. */
file_change listed_file_change(const listed_file *file, int descriptor);

/* For people. */
const char *listed_file_name(const listed_file *file);

#endif
