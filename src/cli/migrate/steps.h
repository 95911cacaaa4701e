/* The subcommands of `hexshift migrate`, each on a store that is open. */
#ifndef HXS_CLI_MIGRATE_STEPS_H
#define HXS_CLI_MIGRATE_STEPS_H

#include <hexshift/waves.h>

#include "base/quantity.h"
#include "base/timestamp.h"
#include "cli/cli.h"

typedef struct migrate_arguments migrate_arguments;
typedef hxs_status migrate_step(hxs_store *store, const migrate_arguments *args, hxs_error *err);

struct migrate_arguments {
    migrate_step *step;
    cli_store store;
    kafka_options kafka;
    hxs_wave_options waves; /* with the regions that were named */
    int64_t most_regions;
    const char *html, *listen;
    bool json, all, force;
};

migrate_step migrate_start, migrate_plan, migrate_run, migrate_status, migrate_rollback,
    migrate_abandon, migrate_finish;

/* What every step that changes the store prints last: the status. */
migrate_step migrate_print_outcome;

#endif
