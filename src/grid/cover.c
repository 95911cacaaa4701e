/* Covers, worked out on the flat lattice that H3 wraps round the icosahedron.
 *
 * Unfold the faces and every resolution is a regular hexagon lattice, in which the great-circle
 * edges of cells are straight, and the bend at a face edge is gone. A cell's digits are steps on
 * that lattice from its ancestor's centre. So whether a fine cell meets a coarse one depends only
 * on those digits and on the direction from the ancestor to the coarse cell, which libh3 gives.
 * Poles, face edges and the antimeridian need no care; a pentagon only lacks one direction.
 *
 * Lengths are in units of the distance between coarse centres. Fine vertices lie on a coarse edge
 * or at least 1e-6 from it, which is 1e-11 radians or more on the globe. libh3 rounds by about
 * 1e-15, so it can put a point in a cell that touches, but never in one that does not. */
#include <hexshift/grid.h>

#include <h3/h3api.h>
#include <math.h>

#include "base/base.h"

typedef struct {
    double x, y;
} point;

enum { CENTRE = 0, K_AXIS = 1, JK_AXIS = 3, IK_AXIS = 5, DIGITS = 7, CORNERS = 6 };

#define SIN_60 0.86602540378443864676
static const point digit_step[DIGITS] = {
    {0, 0}, {-0.5, -SIN_60}, {-0.5, SIN_60}, {-1, 0}, {1, 0}, {0.5, -SIN_60}, {0.5, SIN_60},
};

/* Of a hexagon whose neighbours are 1 away, anticlockwise. */
static const point corner[CORNERS] = {
    {0.5, SIN_60 / 3},   {0, SIN_60 * 2 / 3},  {-0.5, SIN_60 / 3},
    {-0.5, -SIN_60 / 3}, {0, -SIN_60 * 2 / 3}, {0.5, -SIN_60 / 3},
};

/* Far above our own rounding, and far below the smallest real gap or sliver. */
#define TOUCH_DISTANCE 1e-12
#define TOUCH_FRACTION 1e-8

/* No descendant reaches further from a cell's centre, in units of its own lattice. */
#define DESCENDANT_REACH 0.61

/* From this resolution on, the projection's scale varies by under 1% across a cell. */
#define FLAT_RESOLUTION 5

#define APART (-1.0)

/* Points are complex numbers, so that one product scales and turns. */
static point times(point a, point b) {
    return (point){a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

static point stepped(point from, point unit, point step) {
    point offset = times(unit, step);
    return (point){from.x + offset.x, from.y + offset.y};
}

/* A lattice is its parent's, shrunk by the root of 7 and turned to alternate sides. */
static point finer_unit(point unit, int resolution) {
    return times(unit, (point){2.5 / 7, (resolution % 2 ? SIN_60 : -SIN_60) / 7});
}

static int digit_shift(int resolution) {
    return 3 * (HXS_MAX_RESOLUTION - resolution);
}

static int digit_of(hxs_cell cell, int resolution) {
    return (int)(cell >> digit_shift(resolution) & 7);
}

/* How far `at` lies outside the side of the coarse hexagon that faces `direction`. */
static double past_side(point at, int direction) {
    return at.x * digit_step[direction].x + at.y * digit_step[direction].y - 0.5 - TOUCH_DISTANCE;
}

static double past_hexagon(point at) {
    return HXS_MAX(fabs(at.x), fabs(at.x) / 2 + fabs(at.y) * SIN_60) - 0.5;
}

static size_t clip_to_side(point *out, const point *polygon, size_t count, int direction) {
    size_t kept = 0;
    for (size_t i = 0, before = count - 1; i < count; before = i++) {
        point a = polygon[before], b = polygon[i];
        double past_a = past_side(a, direction), past_b = past_side(b, direction);
        if ((past_a > 0) != (past_b > 0)) {
            double along = past_a / (past_a - past_b);
            out[kept++] = (point){a.x + along * (b.x - a.x), a.y + along * (b.y - a.y)};
        }
        if (past_b <= 0)
            out[kept++] = b;
    }
    return kept;
}

/* The fraction of the fine hexagon at `centre` that lies in the coarse one at the origin, or
 * APART. Covers in both directions ask this of the same pairs, which makes them symmetric. */
static double overlap(point centre, point unit) {
    double unit_squared = unit.x * unit.x + unit.y * unit.y;
    double reach = DESCENDANT_REACH * sqrt(unit_squared), past = past_hexagon(centre);
    if (fabs(past) > reach)
        return past > 0 ? APART : 1;

    point first[2 * CORNERS], second[2 * CORNERS], *polygon = first;
    size_t count = CORNERS;
    for (size_t i = 0; i < CORNERS; i++)
        polygon[i] = stepped(centre, unit, corner[i]);
    for (int direction = 1; direction < DIGITS && count > 0; direction++) {
        if (past_side(centre, direction) > -reach) {
            point *clipped = polygon == first ? second : first;
            count = clip_to_side(clipped, polygon, count, direction);
            polygon = clipped;
        }
    }
    double twice_area = 0;
    for (size_t i = 0, before = count - 1; i < count; before = i++)
        twice_area += (polygon[before].x - centre.x) * (polygon[i].y - centre.y) -
                      (polygon[before].y - centre.y) * (polygon[i].x - centre.x);
    double fraction = twice_area / (2 * SIN_60 * unit_squared);
    return count == 0 ? APART : fraction < TOUCH_FRACTION ? 0 : fraction;
}

/* A coarse cell, and the direction of one step between it and the cell in question. */
typedef struct {
    hxs_cell cell;
    int direction;
} neighbour;

static int direction_of(H3Index edge) {
    return (int)(edge >> 56 & 7);
}

/* The cell and those round it, ascending, each with its direction from the cell. */
static size_t neighbourhood(neighbour out[DIGITS], hxs_cell cell) {
    H3Index edges[CORNERS];
    originToDirectedEdges(cell, edges);
    out[0] = (neighbour){cell, CENTRE};
    size_t count = 1;
    for (size_t i = 0; i < CORNERS; i++) {
        neighbour next = {.direction = direction_of(edges[i])};
        if (edges[i] == H3_NULL || getDirectedEdgeDestination(edges[i], &next.cell) != E_SUCCESS)
            continue;
        size_t at = count++;
        for (; at > 0 && out[at - 1].cell > next.cell; at--)
            out[at] = out[at - 1];
        out[at] = next;
    }
    return count;
}

/* An ancestor's centre as seen from the cell in `direction`, for its descendants under one child.
 * A pentagon closes over its missing K axis, so from either side the far side appears there. */
static point ancestor_centre(bool pentagon, int child_digit, int direction) {
    if (pentagon && ((child_digit == JK_AXIS && direction == IK_AXIS) ||
                     (child_digit == IK_AXIS && direction == JK_AXIS)))
        direction = K_AXIS;
    return (point){-digit_step[direction].x, -digit_step[direction].y};
}

typedef struct {
    hxs_cover cover;
    size_t cell_capacity, area_capacity;
    int resolution;
    hxs_error *err;
} builder;

static void builder_free(builder *b) {
    hxs_cover_free(&b->cover);
}

static hxs_status add(builder *b, hxs_cell cell, double area) {
    if (area == APART)
        return HXS_OK;
    HXS_TRY(HXS_GROW(b->cover.cells, b->cell_capacity, b->cover.count + 1, b->err));
    HXS_TRY(HXS_GROW(b->cover.areas, b->area_capacity, b->cover.count + 1, b->err));
    b->cover.cells[b->cover.count] = cell;
    b->cover.areas[b->cover.count++] = area;
    return HXS_OK;
}

/* A cell on the way down from a coarse ancestor. */
typedef struct {
    hxs_cell first; /* its centre descendant at the cover's resolution */
    int resolution;
    bool pentagon;
    point centre, unit;
} branch;

static branch child_of(const branch *parent, int digit) {
    int resolution = parent->resolution + 1;
    point unit = finer_unit(parent->unit, resolution);
    return (branch){parent->first | (hxs_cell)digit << digit_shift(resolution), resolution,
                    parent->pentagon && digit == CENTRE,
                    stepped(parent->centre, unit, digit_step[digit]), unit};
}

static hxs_status add_descendants(builder *b, const branch *parent, int digit) {
    if (parent->pentagon && digit == K_AXIS)
        return HXS_OK;
    branch child = child_of(parent, digit);
    if (child.resolution == b->resolution)
        return add(b, child.first, overlap(child.centre, child.unit));
    double spacing = sqrt(child.unit.x * child.unit.x + child.unit.y * child.unit.y);
    if (past_hexagon(child.centre) > DESCENDANT_REACH * spacing)
        return HXS_OK;
    for (int next = 0; next < DIGITS; next++)
        HXS_TRY(add_descendants(b, &child, next));
    return HXS_OK;
}

static hxs_status cover_finer(builder *b, hxs_cell cell) {
    neighbour around[DIGITS];
    size_t count = neighbourhood(around, cell);
    for (size_t i = 0; i < count; i++) {
        /* Each base cell has its own axes, so the way back is not always the opposite digit. */
        H3Index edge_back = H3_NULL;
        if (around[i].cell != cell)
            cellsToDirectedEdge(around[i].cell, cell, &edge_back);
        branch ancestor = {.resolution = getResolution(cell),
                           .pentagon = isPentagon(around[i].cell),
                           .unit = {1, 0}};
        cellToCenterChild(around[i].cell, b->resolution, &ancestor.first);
        for (int digit = 0; digit < DIGITS; digit++) {
            ancestor.centre = ancestor_centre(ancestor.pentagon, digit, direction_of(edge_back));
            HXS_TRY(add_descendants(b, &ancestor, digit));
        }
    }
    return HXS_OK;
}

static hxs_status cover_coarser(builder *b, hxs_cell cell) {
    hxs_cell ancestor;
    cellToParent(cell, b->resolution, &ancestor);
    branch path = {.resolution = b->resolution, .unit = {1, 0}};
    for (int last = getResolution(cell); path.resolution < last;)
        path = child_of(&path, digit_of(cell, path.resolution + 1));

    neighbour around[DIGITS];
    size_t count = neighbourhood(around, ancestor);
    for (size_t i = 0; i < count; i++) {
        point from = ancestor_centre(isPentagon(ancestor), digit_of(cell, b->resolution + 1),
                                     around[i].direction);
        point centre = {from.x + path.centre.x, from.y + path.centre.y};
        HXS_TRY(add(b, around[i].cell, overlap(centre, path.unit)));
    }
    return HXS_OK;
}

/* Turns each fine cell's own fraction into a fraction of the coarse cell. */
static void weigh_by_size(hxs_cover *cover, int coarse_resolution) {
    for (size_t i = 0; i < cover->count; i++) {
        double size = isPentagon(cover->cells[i]) ? 5.0 / 6 : 1;
        if (coarse_resolution < FLAT_RESOLUTION && cover->areas[i] > 0)
            cellAreaRads2(cover->cells[i], &size);
        cover->areas[i] *= size;
    }
}

hxs_status hxs_cover_of(hxs_cover *out, hxs_cell cell, int resolution, hxs_error *err) {
    *out = (hxs_cover){0};
    if (!isValidCell(cell))
        return HXS_FAIL(err, HXS_ERR_INPUT, "%llx is not an H3 cell", (unsigned long long)cell);
    if (resolution < 0 || resolution > HXS_MAX_RESOLUTION)
        return HXS_FAIL(err, HXS_ERR_INPUT, "resolution %d is not from 0 to %d", resolution,
                        HXS_MAX_RESOLUTION);
    int own = getResolution(cell);
    if (abs(resolution - own) > HXS_MAX_COVER_STEPS)
        return HXS_FAIL(err, HXS_ERR_LIMIT,
                        "resolutions %d and %d are more than %d steps apart; go in two stages", own,
                        resolution, HXS_MAX_COVER_STEPS);

    HXS_AUTO(builder_free) builder b = {.resolution = resolution, .err = err};
    if (resolution > own) {
        HXS_TRY(cover_finer(&b, cell));
        weigh_by_size(&b.cover, own);
    } else {
        HXS_TRY(resolution < own ? cover_coarser(&b, cell) : add(&b, cell, 1));
    }
    double total = 0;
    for (size_t i = 0; i < b.cover.count; i++)
        total += b.cover.areas[i];
    for (size_t i = 0; i < b.cover.count; i++)
        b.cover.areas[i] /= total;
    *out = b.cover;
    b.cover = (hxs_cover){0};
    return HXS_OK;
}

void hxs_cover_free(hxs_cover *cover) {
    free(cover->cells);
    free(cover->areas);
    *cover = (hxs_cover){0};
}
