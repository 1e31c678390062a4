#include "runtime/sigbus.h"

#include <setjmp.h>
#include <signal.h>

/* The innermost guard of this thread: a signal handler takes no context argument. */
static _Thread_local sigjmp_buf *jump_target;

static void on_bus_error(int number)
{
    if (jump_target)
        siglongjmp(*jump_target, 1);
    signal(number, SIG_DFL);
    raise(number);
}

void sf_sigbus_install(void)
{
    /* SA_NODEFER leaves the mask alone, so sigsetjmp needs no system call to save it. */
    struct sigaction action = {.sa_handler = on_bus_error, .sa_flags = SA_NODEFER};
    sigaction(SIGBUS, &action, NULL);
}

sf_result sf_fail_unmapped(sf_error *error)
{
    return sf_fail(error, SF_DATA,
                   "a cache entry that holds records of the pass was changed, or cannot be read: "
                   "load the dataset again");
}

sf_result sf_sigbus_guard(sf_result (*work)(void *context, sf_error *error), void *context,
                          sf_error *error)
{
    sigjmp_buf here, *const outer = jump_target;
    if (sigsetjmp(here, 0)) {
        jump_target = outer;
        return sf_fail_unmapped(error);
    }
    jump_target = &here;
    sf_result result = work(context, error);
    jump_target = outer;
    return result;
}
