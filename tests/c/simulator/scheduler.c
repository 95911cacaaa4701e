#include "simulator/scheduler.h"

#include <ucontext.h>

#include "simulator/faults.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) ((void)(saved))
#define __sanitizer_finish_switch_fiber(saved, bottom, size) ((void)(saved))
#endif

enum { MOST_ACTORS = 10, STACK_SIZE = 256 << 10 };

typedef struct {
    sim_actor actor;
    sim_life life;
    unsigned speed;
    int64_t wakes_at; /* a call number */
    bool is_done;
    ucontext_t context;
} coroutine;

static coroutine coroutines[MOST_ACTORS], *running;
static size_t coroutine_count;
static char stacks[MOST_ACTORS][STACK_SIZE];
static struct {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
} home;

static void go_home(void) {
    void *saved = NULL;
    __sanitizer_start_switch_fiber(running->is_done ? NULL : &saved, home.stack, home.stack_size);
    swapcontext(&running->context, &home.context);
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

static void resume(coroutine *next) {
    void *saved = NULL;
    running = next;
    __sanitizer_start_switch_fiber(&saved, stacks[next - coroutines], STACK_SIZE);
    swapcontext(&home.context, &next->context);
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
    running = NULL;
}

static void live(void) {
    __sanitizer_finish_switch_fiber(NULL, &home.stack, &home.stack_size);
    sim_actor *actor = &running->actor;
    while (!sim.is_calm) {
        *actor = (sim_actor){actor->name};
        actor->store = sim_open_store(actor);
        running->life(actor);
        hxs_store_close(actor->store);
    }
    running->is_done = true;
    go_home();
}

void sim_spawn(const char *name, sim_life life, unsigned speed) {
    coroutine *added = &coroutines[coroutine_count];
    *added = (coroutine){{name}, life, speed << sim_below(3)};
    getcontext(&added->context);
    added->context.uc_stack = (stack_t){.ss_sp = stacks[coroutine_count++], .ss_size = STACK_SIZE};
    makecontext(&added->context, live, 0);
}

static coroutine *choose(void) {
    coroutine *chosen = NULL, *next_to_wake = NULL;
    unsigned speeds = 0;
    for (coroutine *each = coroutines; each < coroutines + coroutine_count; each++) {
        if (each->is_done)
            continue;
        if (!next_to_wake || each->wakes_at < next_to_wake->wakes_at)
            next_to_wake = each;
        if (each->wakes_at <= sim.calls && sim_below(speeds += each->speed) < each->speed)
            chosen = each;
    }
    return chosen ? chosen : next_to_wake;
}

void sim_run_actors(void) {
    for (coroutine *next; (next = choose());) {
        sim_deliver_late_writes(false);
        resume(next);
    }
    sim_deliver_late_writes(true);
    coroutine_count = 0;
}

void sim_yield(bool may_stall) {
    sim.now_us += 1 + (int64_t)sim_below((uint64_t)sim.plan.longest_step_us);
    sim.is_calm |= sim.calls >= sim.plan.faulty_calls;
    if (may_stall && !sim.is_calm && sim_chance(sim.plan.stalls)) {
        uint64_t epoch = sim.epoch, longest = (uint64_t)sim.plan.faulty_calls >> sim_below(5);
        running->wakes_at = sim.calls + (int64_t)sim_below(longest);
        go_home();
        sim.seen[SIM_ZOMBIE] += sim.epoch > epoch;
    } else if (sim_chance(sim.plan.switches)) {
        go_home();
    }
}

bool sim_lives_on(sim_actor *actor) {
    actor->has_failed = false;
    sim.is_calm |= ++sim.calls >= sim.plan.faulty_calls;
    go_home();
    return !actor->has_crashed && !sim.is_calm;
}

bool sim_succeeded(sim_actor *actor, hxs_status status, hxs_status refusal) {
    bool was_injected = status == HXS_ERR_UNAVAILABLE && actor->has_failed;
    SIM_REQUIRE(status == HXS_OK || status == refusal || was_injected, "%s failed: %s", actor->name,
                actor->error.message);
    return status == HXS_OK;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker puts these in place of the library's.
int64_t __wrap_hxs_steady_clock_us(void);
void __wrap_hxs_sleep_us(int64_t duration_us);

int64_t __wrap_hxs_steady_clock_us(void) {
    return ++sim.now_us;
}

void __wrap_hxs_sleep_us(int64_t duration_us) {
    sim.now_us += duration_us;
    go_home();
}
// NOLINTEND(bugprone-reserved-identifier)
