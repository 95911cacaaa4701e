/* A baseline is a file of a store's counts, ids and checkpoints at one reading. It stands in for
 * the part of the source that came before, which the log may no longer hold. */
#ifndef HXS_AUDIT_BASELINE_H
#define HXS_AUDIT_BASELINE_H

#include "audit/audit.h"

/* Starts zeroed. The file appears, whole, when it is finished. */
typedef struct {
    const char *path;
    hxs_buffer draft_path;
    FILE *file;
} baseline_writer;

hxs_status baseline_writer_open(baseline_writer *writer, const char *path, hxs_error *err);

/* The view is of the ledger's last region. */
hxs_status baseline_write_region(baseline_writer *writer, const ledger *book,
                                 const hxs_region_view *view, hxs_error *err);
hxs_status baseline_writer_finish(baseline_writer *writer, const ledger *book, hxs_error *err);
void baseline_writer_free(baseline_writer *writer);

/* Enters the baseline in the audit's ledger, which has been read. */
hxs_status baseline_load(audit *job, const char *path, hxs_error *err);

#endif
