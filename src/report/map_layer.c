#include "report/map_layer.h"

#include <endian.h>
#include <h3/h3api.h>
#include <math.h>

#include "base/buffer.h"
#include "base/sort.h"
#include "report/page.h"

/* Neighbouring cells take about 25 bytes each. Scattered ones take more, so fewer are drawn. */
enum { BYTES_PER_CELL = 30, SPARE_BYTES = 4096, STEPS_PER_EDGE = 256 };

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Floats that are not negative sort as their bits do. */
static uint64_t rank_of(const hxs_map_cell *cell) {
    return (uint64_t)bits_of(cell->value) << 32 | (uint32_t)HXS_MIN(cell->events, UINT32_MAX);
}

/* The cells above `rank` are drawn, and `room` of the `ties` that are at it. */
typedef struct {
    uint64_t rank;
    size_t room, ties;
} cutoff;

static cutoff find_cutoff(const uint64_t *ranks, size_t count, size_t most) {
    cutoff least = {count > most ? hxs_value_at_rank(ranks, count, most) : 0, most};
    for (size_t i = 0; i < count; i++) {
        least.room -= ranks[i] > least.rank;
        least.ties += ranks[i] == least.rank;
    }
    return least;
}

/* Everything is written as its difference from the cell before, which is usually a neighbour of
 * all but the same shape. */
typedef struct {
    hxs_buffer bytes;
    double step_radians;
    int unused_bits;
    size_t shown;
    float hidden_most;
    hxs_map_cell last;
    int64_t last_moves[MAX_CELL_BNDRY_VERTS][2];
} packer;

static void pack_outline(packer *p, hxs_cell cell) {
    CellBoundary boundary = {0};
    cellToBoundary(cell, &boundary);
    hxs_buffer_varint(&p->bytes, (uint64_t)boundary.numVerts);
    int64_t at[2] = {0, 0};
    for (int i = 0; i < boundary.numVerts; i++) {
        const double radians[2] = {boundary.verts[i].lat, boundary.verts[i].lng};
        for (int axis = 0; axis < 2; axis++) {
            int64_t move = llround(radians[axis] / p->step_radians) - at[axis];
            hxs_buffer_signed(&p->bytes, move - p->last_moves[i][axis]);
            p->last_moves[i][axis] = move;
            at[axis] += move;
        }
    }
}

static void pack_cell(packer *p, const hxs_map_cell *cell) {
    /* The base cell and the digits: 52 bits at most, which a JavaScript number holds. */
    const uint64_t place = (UINT64_C(1) << 52) - 1;
    uint32_t value = htole32(bits_of(cell->value));
    hxs_buffer_varint(&p->bytes, ((cell->cell & place) >> p->unused_bits) -
                                     ((p->last.cell & place) >> p->unused_bits));
    hxs_buffer_add(&p->bytes, &value, sizeof value);
    hxs_buffer_varint(&p->bytes, (uint64_t)cell->events);
    hxs_buffer_signed(&p->bytes, cell->detail - p->last.detail);
    pack_outline(p, cell->cell);
    p->last = *cell;
    p->shown++;
}

static packer pack(const hxs_map_cell *cells, const uint64_t *ranks, size_t count, size_t most) {
    const double earth_radius_km = 6371;
    int resolution = getResolution(cells[0].cell);
    double edge_km = 0;
    getHexagonEdgeLengthAvgKm(resolution, &edge_km);
    packer p = {.step_radians = exp2(floor(log2(edge_km / earth_radius_km / STEPS_PER_EDGE))),
                .unused_bits = 3 * (HXS_MAX_RESOLUTION - resolution)};
    cutoff least = find_cutoff(ranks, count, most);
    for (size_t i = 0, owed = 0; i < count; i++) {
        /* Ties are thinned evenly. The first ones would all lie in one part of the map. */
        uint64_t rank = ranks[i];
        bool tie = rank == least.rank && (owed += least.room) >= least.ties;
        owed -= tie ? least.ties : 0;
        if (rank > least.rank || tie)
            pack_cell(&p, &cells[i]);
        else
            p.hidden_most = HXS_MAX(p.hidden_most, cells[i].value);
    }
    return p;
}

/* Without padding, which atob() does not need. */
static json_t *base64_of(const hxs_buffer *bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = (bytes->size * 4 + 2) / 3;
    HXS_AUTO_FREE char *text = bytes->failed ? NULL : malloc(length + 1);
    if (!text)
        return NULL;
    const unsigned char *data = (const unsigned char *)bytes->data;
    for (size_t i = 0; i < length; i++) {
        size_t byte = i * 6 / 8;
        unsigned pair = (unsigned)data[byte] << 8 | (byte + 1 < bytes->size ? data[byte + 1] : 0);
        text[i] = digits[pair >> (10 - i * 6 % 8) & 63];
    }
    return json_stringn_nocheck(text, length);
}

json_t *hxs_map_layer(const hxs_map_cell *cells, size_t count, size_t most) {
    if (count == 0)
        return json_null();
    HXS_AUTO_FREE uint64_t *ranks = NULL;
    if (HXS_NEW_UNSET(ranks, count, NULL) != HXS_OK)
        return NULL;
    for (size_t i = 0; i < count; i++)
        ranks[i] = rank_of(&cells[i]);
    size_t budget = most * BYTES_PER_CELL + SPARE_BYTES;
    packer p = pack(cells, ranks, count, most);
    while (p.bytes.size > budget) {
        size_t fewer = (size_t)(0.97 * (double)p.shown * (double)budget / (double)p.bytes.size);
        hxs_buffer_free(&p.bytes);
        p = pack(cells, ranks, count, fewer);
    }
    json_t *layer = json_pack("{si sI sI so si so}", "resolution", getResolution(cells[0].cell),
                              "total", (json_int_t)count, "shown", (json_int_t)p.shown,
                              "hiddenMost", hxs_page_real(p.hidden_most), "stepExponent",
                              ilogb(p.step_radians), "packed", base64_of(&p.bytes));
    hxs_buffer_free(&p.bytes);
    return layer;
}
