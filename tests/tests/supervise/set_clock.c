/* Moves a process's wall clock on by the seconds that the link named in CLOCK_LINK points to. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int outcome = syscall(SYS_clock_gettime, clock, time);
    char seconds[32] = {0};
    const char *link = clock == CLOCK_REALTIME ? getenv("CLOCK_LINK") : NULL;
    if (link && readlink(link, seconds, sizeof seconds - 1) > 0) {
        time->tv_sec += atol(seconds);
    }
    return outcome;
}
