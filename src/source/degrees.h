/* A latitude or longitude as text. */
#ifndef HXS_SOURCE_DEGREES_H
#define HXS_SOURCE_DEGREES_H

#include "base/base.h"

/* The nearest double to -97.74, -97,74, -9.774e1, 97.74W or 97°44'24"W, and NaN for other text.
 * `hemispheres` is the letter for positive values and that for negative ones: "NS" or "EW". */
double degrees_parse(hxs_span text, const char *hemispheres);

#endif
