/* The flags that `consume` and `produce` share. */
#ifndef HXS_CLI_INTAKE_FLAGS_H
#define HXS_CLI_INTAKE_FLAGS_H

#include "cli/cli.h"
#include "kafka/intake.h"

extern const cli_option cli_intake_options[]; /* on intake_options */

#endif
