/* The whole API. Each header can also be included by itself. */
#ifndef HEXSHIFT_HEXSHIFT_H
#define HEXSHIFT_HEXSHIFT_H

#include <hexshift/consumer.h>
#include <hexshift/migrate.h>
#include <hexshift/profile.h>
#include <hexshift/report.h>
#include <hexshift/waves.h>

#endif
