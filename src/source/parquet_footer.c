/* The footer is a FileMetaData struct in Thrift's compact protocol. */
#include "source/parquet_footer.h"

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/buffer.h"

enum { STOP, TRUE_FIELD, FALSE_FIELD, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = 12 };
enum { FILE_SCHEMA = 2, FILE_ROW_GROUPS = 4, FILE_KEY_VALUES = 5, GROUP_ROWS = 3, DEEPEST = 16 };

typedef struct {
    uint64_t id;
    int type;
} field;

static unsigned read_byte(hxs_reader *in) {
    return (uint8_t)*hxs_read_bytes(in, 1).data;
}

/* False at the end of the struct. */
static bool next_field(field *current, hxs_reader *in) {
    unsigned header = read_byte(in);
    current->type = (int)(header & 15);
    if (current->type != STOP)
        current->id = header >> 4 ? current->id + (header >> 4) : (uint64_t)hxs_read_signed(in);
    return current->type != STOP;
}

static size_t begin_list(int *item_type, hxs_reader *in) {
    unsigned header = read_byte(in);
    *item_type = (int)HXS_MAX(header & 15, BYTE);
    return header >> 4 == 15 ? hxs_read_count(in) : header >> 4;
}

static void skip(hxs_reader *in, int type, int depth) {
    if (type == STRUCT && depth < DEEPEST) {
        for (field each = {0}; next_field(&each, in);)
            skip(in, each.type, depth + 1);
    } else if (type == LIST && depth < DEEPEST) {
        for (size_t left = begin_list(&type, in); left && !in->failed; left--)
            skip(in, type, depth + 1);
    } else if (type == I16 || type == I32 || type == I64) {
        hxs_read_varint(in);
    } else if (type == BYTE || type == DOUBLE || type == BINARY) {
        hxs_read_bytes(in, type == BYTE     ? 1
                           : type == DOUBLE ? sizeof(double)
                                            : hxs_read_varint(in));
    } else if (type != TRUE_FIELD && type != FALSE_FIELD) {
        hxs_reader_fail(in);
    }
}

/* DuckDB goes by the row groups, and not by the file's own total. */
static int64_t count_rows(hxs_reader *in) {
    int64_t total = 0;
    for (size_t left = begin_list(&(int){0}, in); left && !in->failed; left--) {
        for (field each = {0}; next_field(&each, in);) {
            int64_t rows = 0;
            if (each.id == GROUP_ROWS)
                rows = hxs_read_signed(in);
            else
                skip(in, each.type, 0);
            if (rows < 0 || __builtin_add_overflow(total, rows, &total))
                hxs_reader_fail(in);
        }
    }
    return total;
}

static bool parse(parquet_footer *footer, hxs_span bytes) {
    static const char geo_key[] = "\x18\x03geo"; /* GeoParquet, whose types the schema lacks */
    hxs_reader in = hxs_reader_of(bytes);
    *footer = (parquet_footer){0};
    for (field each = {0}; next_field(&each, &in);) {
        const char *start = in.at;
        if (each.id == FILE_ROW_GROUPS)
            footer->row_count = count_rows(&in);
        else
            skip(&in, each.type, 0);
        size_t size = (size_t)(in.at - start);
        if (each.id == FILE_SCHEMA)
            footer->schema += XXH3_64bits(start, size);
        else if (each.id == FILE_KEY_VALUES)
            footer->schema += memmem(start, size, geo_key, strlen(geo_key)) != NULL;
    }
    return !in.failed && footer->schema;
}

static bool read_before(void *into, size_t size, int descriptor, off_t end) {
    return pread(descriptor, into, size, end - (off_t)size) == (ssize_t)size;
}

hxs_status parquet_footer_read(parquet_footer *footer, int descriptor, hxs_error *err) {
    struct {
        uint32_t size;
        char magic[4];
    } tail;
    struct stat file;
    if (fstat(descriptor, &file) == 0 &&
        read_before(&tail, sizeof tail, descriptor, file.st_size) &&
        memcmp(tail.magic, "PAR1", sizeof tail.magic) == 0 && le32toh(tail.size) < file.st_size) {
        size_t size = le32toh(tail.size);
        HXS_AUTO_FREE char *bytes = NULL;
        HXS_TRY(HXS_NEW(bytes, size, err));
        if (read_before(bytes, size, descriptor, file.st_size - (off_t)sizeof tail) &&
            parse(footer, (hxs_span){bytes, size}))
            return HXS_OK;
    }
    return HXS_FAIL(err, HXS_ERR_INPUT, "its footer is missing or unreadable");
}
