/* Which of an input's columns hold the position, the time and the rest. */
#ifndef HXS_SOURCE_COLUMNS_H
#define HXS_SOURCE_COLUMNS_H

#include "source/source.h"

/* A row's values are an array in this order. The schema's fields follow from ROLE_FIELDS on. */
enum {
    ROLE_LAT,
    ROLE_LON,
    ROLE_TIME,
    ROLE_DATE, /* where the time is in two columns */
    ROLE_ASSET,
    ROLE_ID,
    ROLE_TILE,
    ROLE_TILE_VERSION,
    ROLE_FIELDS,
    ROLE_LIMIT = ROLE_FIELDS + HXS_MAX_FIELDS,
};

#define NO_COLUMN (-1)

/* Starts zeroed. */
typedef struct {
    size_t count;           /* the roles, with the fields */
    int index[ROLE_LIMIT];  /* into the input's names, or NO_COLUMN */
    char *name[ROLE_LIMIT]; /* NULL where the role is not read */
    char *time_label;       /* the time column, or "DATE,TIME", or NULL */
} column_choice;

/* What a kind of input can do. */
enum {
    /* Later records may have more paths, so event_id, the tiles and the fields get a name even
     * where they have no index. */
    COLUMNS_OPEN_ENDED = 1,
    COLUMNS_POINTS = 2, /* --lat and --lon may both name one column, of points */
};

/* `names` are a header's cells, or the dotted paths in some JSON records. Fails, naming the
 * candidates and the flag, if a position or a column that a flag names is missing, or if several
 * could be meant. */
hxs_status columns_choose(column_choice *out, text_list names, unsigned traits,
                          const source_options *options, hxs_error *err);
void column_choice_free(column_choice *choice);

hxs_status column_choice_copy(column_choice *out, const column_choice *choice, hxs_error *err);

static inline bool columns_share_position(const column_choice *choice) {
    return choice->index[ROLE_LAT] == choice->index[ROLE_LON];
}

/* Whether the names have a latitude and a longitude, and the index of a candidate for each. */
bool columns_find_position(int index[2], text_list names, const source_options *options);

/* How many of those two the names have: 0, 1 or 2. */
int columns_position_count(text_list names, const source_options *options);

/* Points the info's column names at the choice's. */
void columns_describe(source_info *info, const column_choice *choice);

/* A text_list that owns its items. Starts zeroed. */
typedef struct {
    text_list list;
    size_t capacity;
} name_list;

hxs_status name_list_add(name_list *names, hxs_span name, hxs_error *err);
void name_list_free(name_list *names);

#endif
