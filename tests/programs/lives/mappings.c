// Ways in which a program's code comes to be where it is. Usage: mappings SCENE [ARGUMENT...]
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "work.h"

#ifndef NAME
#define NAME own_work
#endif

extern char etext[], _init[];
static char **arguments;

KEEP static void NAME(double seconds) {
    SPIN(seconds);
}

KEEP __attribute__((section(".far"))) static void far_work(void) {
    SPIN(0.2);
}

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(3);
    return library;
}

KEEP static void call_into(void *library) {
    void (**entry)(double) = dlsym(library, "entry");
    printf("%p\n", (void *)*entry);
    (*entry)(0.2);
    dlclose(library);
}

static void wait_for_go(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

static int copy_to_memory(const char *path) {
    int copy = memfd_create("copy", 0);
    sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30);
    return copy;
}

static void move_text(int protect_afterwards) {
    char *start = (char *)((size_t)_init & -(size_t)getpagesize());
    size_t size = (size_t)(etext - start);
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    if (protect_afterwards)
        mprotect(start, size, PROT_READ | PROT_EXEC);
}

static void *outlive_main(void *unused) {
    NAME(0.2);
    call_into(load(arguments[0]));
    return unused;
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "";
    arguments = argv + 2;
    char path[64];
    if (!strcmp(scene, "far")) {
        far_work();
    } else if (!strcmp(scene, "libraries")) {
        for (; *arguments; arguments++)
            call_into(load(*arguments));
    } else if (!strcmp(scene, "delete")) {
        unlink(argv[0]);
    } else if (!strcmp(scene, "replace")) {
        rename(arguments[0], argv[0]);
    } else if (!strcmp(scene, "library-to-fifo")) {
        void *library = load(arguments[0]);
        unlink(arguments[0]);
        mkfifo(arguments[0], 0666);
        call_into(library);
    } else if (!strcmp(scene, "memfd-exec")) {
        fexecve(copy_to_memory(argv[0]), (char *[]){"copy", NULL}, environ);
    } else if (!strcmp(scene, "memfd-library")) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy_to_memory(arguments[0]));
        call_into(load(path));
    } else if (!strcmp(scene, "move-text")) {
        move_text(1);
    } else if (!strcmp(scene, "move-text-and-wait")) {
        move_text(0);
        wait_for_go();
        NAME(1000);
    } else if (!strcmp(scene, "orphan")) {
        if (fork())
            return 0;
    } else if (!strcmp(scene, "exec")) {
        NAME(0.2);
        execv(arguments[0], (char *[]){arguments[0], NULL});
    } else if (!strcmp(scene, "main-exits")) {
        pthread_create(&(pthread_t){0}, NULL, outlive_main, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(scene, "chroot")) {
        if (chroot(arguments[0]) == 0 && chdir("/") == 0)
            execv("/program", (char *[]){"program", NULL});
        return 3;
    }
    NAME(0.2);
    return 0;
}
