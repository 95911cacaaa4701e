/* What a command that has read a source tells the user about it. */
#ifndef HXS_SOURCE_REPORT_H
#define HXS_SOURCE_REPORT_H

#include "source/source.h"

/* The columns that were used, the notes, and the rejected rows, on standard error. */
void source_report(const source_info *info);

#endif
