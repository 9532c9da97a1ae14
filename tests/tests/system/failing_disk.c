/* Preloaded into the broker. While the folder FAULT_SWITCHES holds a file named after a fault,
   calls on the files of that kind have the fault. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has(int descriptor, const char *fault) {
    char link[64], path[PATH_MAX] = {0}, name[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/store/")) return 0;
    const char *kind = strstr(path, ".jnl") ? "journal" : "table";
    snprintf(name, sizeof name, "%s/%s-%s", getenv("FAULT_SWITCHES"), kind, fault);
    return access(name, F_OK) == 0;
}

static int fail(void) {
    errno = EIO;
    return -1;
}

ssize_t write(int descriptor, const void *bytes, size_t length) {
    if (!has(descriptor, "write-fails")) return syscall(SYS_write, descriptor, bytes, length);
    /* Some of it gets through first. */
    return length > 64 ? syscall(SYS_write, descriptor, bytes, length / 2) : fail();
}

static int sync_with(long call, int descriptor) {
    if (has(descriptor, "sync-is-slow")) usleep(500000);
    while (has(descriptor, "sync-hangs")) usleep(10000);
    return has(descriptor, "sync-fails") ? fail() : syscall(call, descriptor);
}

int fsync(int descriptor) { return sync_with(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return sync_with(SYS_fdatasync, descriptor); }
