/* Values by dotted path from one JSON record at a time, through simdjson. */
#ifndef HXS_SOURCE_JSON_RECORD_H
#define HXS_SOURCE_JSON_RECORD_H

#include <hexshift/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/base.h"

/* This many bytes after every record must be readable. They may hold anything. */
#define JSON_PADDING 64

/* Paths go this many levels down, and name this many items of each array, as .0, .1 and .2. */
#define JSON_PATH_DEPTH 32
#define JSON_LISTED_ITEMS 3

/* Use a reader from one thread at a time. Both _free functions suit HXS_AUTO. */
typedef struct json_reader json_reader;
hxs_status json_reader_new(json_reader **out, hxs_error *err);
void json_reader_free(json_reader **reader);

/* Fails if some record seemed invalid only because memory ran out. */
hxs_status json_reader_status(const json_reader *reader, hxs_error *err);

/* The paths to read, which any number of readers may share. A NULL path is never found. */
typedef struct json_selection json_selection;
hxs_status json_selection_new(json_selection **out, const char *const *paths, size_t count,
                              hxs_error *err);
void json_selection_free(json_selection **selection);

/* Visits the path of each number, string, boolean and null. HXS_ERR_INPUT if the record is not
 * one JSON object or array. */
typedef hxs_status (*json_path_visitor)(void *context, hxs_span path, hxs_error *err);
hxs_status json_record_paths(json_reader *reader, hxs_span record, json_path_visitor visit,
                             void *context, hxs_error *err);

/* Fills in one value for each selected path: a string unescaped, null or an absent value empty,
 * and anything else as it is written. They last until the reader's next call. *shape, unless NULL,
 * is a hash of the record's keys. False if the record is not one JSON object or array. */
bool json_record_values(hxs_span *values, uint64_t *shape, json_reader *reader,
                        const json_selection *selection, hxs_span record);

/* Writes the shortest text that reads back as this finite number, and returns its end. */
#define JSON_NUMBER_SIZE 32
char *json_put_number(char *at, double number);
char *json_put_integer(char *at, int64_t number);

/* Writes a string with its quotes, and returns its end, or NULL if the text is not UTF-8. */
#define JSON_STRING_SIZE(text_size) (6 * (text_size) + 2)
char *json_put_string(char *at, hxs_span text);

#ifdef __cplusplus
}
#endif

#endif
