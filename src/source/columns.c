#include "source/columns.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/buffer.h"

/* Usual names are lower-case letters and digits, each between two spaces. */
typedef struct {
    const char *what, *flag;
    const char *path;   /* the end of a dotted path that a standard fixes, or NULL */
    const char *names;  /* the whole name */
    const char *lesser; /* the same, where there is none of those */
    const char *words;  /* one word of a longer name, as in pickup_latitude */
    const char *last;   /* the whole name, where there is nothing else */
} role_names;

static const role_names usual[ROLE_FIELDS] = {
    [ROLE_LAT] = {"latitude", "--lat", "coordinates.1", " lat latitude ",
                  " latdeg latdd gpslat gpslatitude decimallatitude latitud breitengrad ",
                  " lat latitude ", " y pointy ycoord "},
    [ROLE_LON] = {"longitude", "--lon", "coordinates.0", " lon lng long longitude ",
                  " londeg londd gpslon gpslongitude decimallongitude longitud ",
                  " lon lng long longitude ", " x pointx xcoord "},
    [ROLE_TIME] =
        {"time", "--time", NULL,
         " timestamp time ts datetime basedatetime eventtime eventtimestamp eventts ",
         " recordedat recordedattime observedat fixtime gpstime positiontime tst epoch "
         "unixtime timeutc utctime timestamputc datetimeutc timestampms timems tsms ",
         " timestamp datetime time ts epoch ",
         " t utc createdat updatedat updated lastupdated lastupdate lastseen receivedat "},
    [ROLE_DATE] = {"date", "--time", NULL, " date ", " eventdate dateutc utcdate gpsdate ", "", ""},
    [ROLE_ASSET] = {"asset", "--asset", NULL, " asset assetid vehicleid mmsi ",
                    " vehicle device deviceid vesselid shipid courierid driverid taxiid busid "
                    "truckid bikeid trackerid unitid icao24 imei vin ",
                    " mmsi ", " vessel ship courier driver imo callsign medallion "},
    [ROLE_ID] = {"event id", "--id", NULL, " eventid ", "", "", ""},
    [ROLE_TILE] = {"tile", "--tile", NULL, " tile ", " tileid ", "", ""},
    [ROLE_TILE_VERSION] = {"tile version", "--tile-version", NULL, " tileversion ", "", "", ""},
};

enum { NAME_SIZE = 64, MOST_NAMES_SHOWN = 24 };

/* Whether the text, without its case and punctuation, is in the list. */
static bool is_listed(const char *list, const char *text, const char *end) {
    char plain[NAME_SIZE] = " ";
    size_t length = 1;
    for (; text < end && length < sizeof plain - 2; text++)
        if (isalnum((unsigned char)*text))
            plain[length++] = (char)tolower((unsigned char)*text);
    plain[length] = ' ';
    return length > 1 && strstr(list, plain);
}

/* Words end at punctuation, at a digit, and where a capital follows a small letter. */
static bool has_listed_word(const char *list, const char *name) {
    for (const char *at = name; *at;) {
        const char *start = at;
        while (isupper((unsigned char)*at))
            at++;
        while (islower((unsigned char)*at))
            at++;
        if (at == start)
            at++;
        else if (is_listed(list, start, at))
            return true;
    }
    return false;
}

/* Where the last part of the dotted path that ends at `end` starts. */
static const char *last_part(const char *name, const char *end) {
    const char *dot = end > name ? memrchr(name, '.', (size_t)(end - name - 1)) : NULL;
    return dot ? dot + 1 : name;
}

static bool path_ends_with(const char *name, const char *tail) {
    size_t length = strlen(name), tail_length = strlen(tail);
    return length >= tail_length && strcasecmp(name + length - tail_length, tail) == 0 &&
           (length == tail_length || name[length - tail_length - 1] == '.');
}

/* 0 if the name does not suit the role. At each rank, a nested name yields to one at the top. */
static int usual_rank(const role_names *role, const char *name) {
    const char *end = name + strlen(name), *leaf = last_part(name, end);
    const char *pair = leaf > name ? last_part(name, leaf - 1) : name;
    if (role->path && path_ends_with(name, role->path))
        return pair - name == sizeof "geometry" && !strncasecmp(name, "geometry", 8) ? 10 : 7;
    const char *lists[] = {role->names, role->lesser};
    for (int i = 0; i < 2; i++) {
        if (is_listed(lists[i], name, end))
            return 9 - 3 * i;
        if (is_listed(lists[i], leaf, end) || is_listed(lists[i], pair, end))
            return 8 - 3 * i;
    }
    if (has_listed_word(role->words, leaf) && !has_listed_word(" zone ", leaf))
        return 3;
    return is_listed(role->last, leaf, end) ? 1 + (leaf == name) : 0;
}

/* 0 if the name is not the one that was asked for. */
static int asked_rank(const char *asked, const char *name, size_t index) {
    char *end;
    if (strcmp(asked, name) == 0)
        return 4;
    if (strcasecmp(asked, name) == 0)
        return 3;
    if (isdigit((unsigned char)*asked) && strtoul(asked, &end, 10) == index + 1 && !*end)
        return 2;
    return path_ends_with(name, asked);
}

typedef struct {
    text_list names;
    const role_names *role;
    const char *asked; /* or NULL for the usual names */
} search;

static int rank_of(search sought, size_t index) {
    const char *name = sought.names.items[index];
    return sought.asked ? asked_rank(sought.asked, name, index) : usual_rank(sought.role, name);
}

typedef struct {
    int index, rank, ties;
} match;

static match best_match(search sought) {
    match best = {NO_COLUMN, 0, 0};
    for (size_t i = 0; i < sought.names.count; i++) {
        int rank = rank_of(sought, i);
        if (rank > best.rank)
            best = (match){(int)i, rank, 0};
        else if (rank && rank == best.rank)
            best.ties++;
    }
    return best;
}

/* The names of one rank, with their numbers. */
static const char *list_names(char *out, size_t size, search sought, int rank) {
    size_t length = 0, shown = 0;
    *out = '\0';
    for (size_t i = 0; i < sought.names.count && length < size; i++) {
        if (rank_of(sought, i) != rank)
            continue;
        if (shown == MOST_NAMES_SHOWN) {
            snprintf(out + length, size - length, ", ...");
            break;
        }
        length += (size_t)snprintf(out + length, size - length, "%s%.60s (%zu)",
                                   shown++ ? ", " : "", sought.names.items[i], i + 1);
    }
    return out;
}

static hxs_status find_column(int *index, search sought, bool required, hxs_error *err) {
    char list[640];
    const role_names *role = sought.role;
    match best = best_match(sought);
    *index = best.index;
    if (best.ties)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "several columns could be the %s: %s. Choose one with %s", role->what,
                        list_names(list, sizeof list, sought, best.rank), role->flag);
    if (best.rank || !required)
        return HXS_OK;
    list_names(list, sizeof list, sought, 0);
    if (sought.asked)
        return HXS_FAIL(err, HXS_ERR_INPUT, "there is no column \"%.100s\". Give %s one of: %s",
                        sought.asked, role->flag, list);
    return HXS_FAIL(err, HXS_ERR_INPUT, "no column looks like the %s. Name it with %s: %s",
                    role->what, role->flag, list);
}

static hxs_status find_role(column_choice *choice, text_list names, int role, const char *asked,
                            hxs_error *err) {
    bool required = asked || role == ROLE_LAT || role == ROLE_LON;
    return find_column(&choice->index[role], (search){names, &usual[role], asked}, required, err);
}

/* A date column joins a column that may hold the clock alone, or stands in for a missing one. */
static hxs_status find_time(column_choice *choice, text_list names, const char *asked,
                            hxs_error *err) {
    const char *comma = asked ? strchr(asked, ',') : NULL;
    if (comma && !best_match((search){names, NULL, asked}).rank) {
        HXS_AUTO_FREE char *date = strndup(asked, (size_t)(comma - asked));
        if (!date)
            return HXS_FAIL_MEMORY(err);
        HXS_TRY(find_role(choice, names, ROLE_DATE, date, err));
        return find_role(choice, names, ROLE_TIME, comma + 1, err);
    }
    HXS_TRY(find_role(choice, names, ROLE_TIME, asked, err));
    int *time = &choice->index[ROLE_TIME];
    if (asked)
        return HXS_OK;
    if (*time == NO_COLUMN)
        return find_column(time, (search){names, &usual[ROLE_DATE]}, false, err);
    const char *name = names.items[*time];
    if (!has_listed_word(" time ", name) || has_listed_word(" date stamp ", name))
        return HXS_OK;
    role_names date = usual[ROLE_DATE];
    date.words = " date ";
    match best = best_match((search){names, &date});
    if (!best.ties)
        choice->index[ROLE_DATE] = best.index;
    return HXS_OK;
}

static hxs_status find_roles(column_choice *choice, const char **defaults, text_list names,
                             unsigned traits, const source_options *options, hxs_error *err) {
    HXS_TRY(find_role(choice, names, ROLE_LAT, options->lat, err));
    HXS_TRY(find_role(choice, names, ROLE_LON, options->lon, err));
    if (columns_share_position(choice) &&
        !(traits & COLUMNS_POINTS && options->lat && options->lon))
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "column \"%.100s\" cannot be both the latitude and the longitude. Name two "
                        "columns with --lat and --lon",
                        names.items[choice->index[ROLE_LAT]]);
    if (options->wanted & SOURCE_TIME || source_has_range(options))
        HXS_TRY(find_time(choice, names, options->time, err));
    if (source_has_range(options) && choice->index[ROLE_TIME] == NO_COLUMN)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--since and --until need a time column. Name it with --time");
    if (options->wanted & SOURCE_ASSET)
        HXS_TRY(find_role(choice, names, ROLE_ASSET, options->asset, err));
    if (options->wanted & SOURCE_ID) {
        HXS_TRY(find_role(choice, names, ROLE_ID, options->id, err));
        defaults[ROLE_ID] = "event_id";
    }
    if (options->wanted & SOURCE_TILES) {
        HXS_TRY(find_role(choice, names, ROLE_TILE, options->tile, err));
        HXS_TRY(find_role(choice, names, ROLE_TILE_VERSION, options->tile_version, err));
        defaults[ROLE_TILE] = "tile";
        defaults[ROLE_TILE_VERSION] = "tile_version";
    }
    for (size_t role = ROLE_FIELDS; role < choice->count; role++) {
        const char *name = defaults[role] = options->schema->fields[role - ROLE_FIELDS].name;
        role_names field = {name, "its whole path as the field's name"};
        HXS_TRY(find_column(&choice->index[role], (search){names, &field, name}, false, err));
    }
    return HXS_OK;
}

/* Gives the choice its own copies of the names. */
static hxs_status keep_names(column_choice *choice, const char *const *names, hxs_error *err) {
    for (size_t role = 0; role < choice->count; role++)
        if (names[role] && !(choice->name[role] = strdup(names[role])))
            return HXS_FAIL_MEMORY(err);
    if (!names[ROLE_TIME])
        return HXS_OK;
    HXS_AUTO(hxs_buffer_free) hxs_buffer label = {0};
    if (names[ROLE_DATE])
        hxs_buffer_printf(&label, "%s,", names[ROLE_DATE]);
    hxs_buffer_printf(&label, "%s", names[ROLE_TIME]);
    return hxs_buffer_take(&choice->time_label, &label, err);
}

hxs_status columns_choose(column_choice *out, text_list names, unsigned traits,
                          const source_options *options, hxs_error *err) {
    *out = (column_choice){ROLE_FIELDS + (options->schema ? options->schema->field_count : 0)};
    for (size_t role = 0; role < ROLE_LIMIT; role++)
        out->index[role] = NO_COLUMN;
    const char *chosen[ROLE_LIMIT] = {0};
    HXS_TRY(find_roles(out, chosen, names, traits, options, err));
    for (size_t role = 0; role < out->count; role++) {
        if (out->index[role] != NO_COLUMN)
            chosen[role] = names.items[out->index[role]];
        else if (!(traits & COLUMNS_OPEN_ENDED))
            chosen[role] = NULL;
    }
    return keep_names(out, chosen, err);
}

hxs_status column_choice_copy(column_choice *out, const column_choice *choice, hxs_error *err) {
    *out = (column_choice){choice->count};
    memcpy(out->index, choice->index, sizeof out->index);
    return keep_names(out, (const char *const *)choice->name, err);
}

void column_choice_free(column_choice *choice) {
    for (size_t role = 0; role < choice->count; role++)
        free(choice->name[role]);
    free(choice->time_label);
    *choice = (column_choice){0};
}

bool columns_find_position(int index[2], text_list names, const source_options *options) {
    index[0] = best_match((search){names, &usual[ROLE_LAT], options->lat}).index;
    index[1] = best_match((search){names, &usual[ROLE_LON], options->lon}).index;
    return index[0] != NO_COLUMN && index[1] != NO_COLUMN;
}

int columns_position_count(text_list names, const source_options *options) {
    int index[2];
    columns_find_position(index, names, options);
    return (index[0] != NO_COLUMN) + (index[1] != NO_COLUMN);
}

void columns_describe(source_info *info, const column_choice *choice) {
    info->lat = choice->name[ROLE_LAT];
    info->lon = choice->name[ROLE_LON];
    info->time = choice->time_label;
    info->asset = choice->name[ROLE_ASSET];
    info->id = choice->index[ROLE_ID] != NO_COLUMN ? choice->name[ROLE_ID] : NULL;
}

hxs_status name_list_add(name_list *names, hxs_span name, hxs_error *err) {
    HXS_TRY(HXS_GROW(names->list.items, names->capacity, names->list.count + 1, err));
    char *copy = strndup(name.data, name.size);
    if (!copy)
        return HXS_FAIL_MEMORY(err);
    names->list.items[names->list.count++] = copy;
    return HXS_OK;
}

void name_list_free(name_list *names) {
    for (size_t i = 0; i < names->list.count; i++)
        free((char *)names->list.items[i]);
    free(names->list.items);
    *names = (name_list){0};
}
