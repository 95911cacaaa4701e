/* The store itself, and the books that are kept on it. After every write, each event has been
 * counted at most once, and the slots that the records point to hold exactly those events. */
#ifndef TESTS_SIMULATOR_LEDGER_H
#define TESTS_SIMULATOR_LEDGER_H

#include "simulator/world.h"

void sim_ledger_open(void);
void sim_ledger_close(void);

void sim_ledger_read(hxs_read *read);
void sim_ledger_write(hxs_write *write, const char *writer, int64_t batch);

/* Once every move has ended: slots that were left hold nothing, and no page lacks a slot. */
void sim_ledger_check_leftovers(void);

#endif
