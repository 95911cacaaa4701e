/* Files that a command writes beside its result. */
#ifndef HXS_CLI_SAVE_H
#define HXS_CLI_SAVE_H

#include "base/base.h"

/* Makes the bytes the file's contents. "-" is standard output. */
hxs_status cli_save(const char *path, hxs_span bytes, hxs_error *err);

/* The error for a write that failed. It removes the part that was written, which could otherwise
 * pass for the whole. */
hxs_status cli_save_failed(const char *path, int error_number, hxs_error *err);

#endif
