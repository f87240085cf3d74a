// Runs short-lived processes, and now and then a binary that has never been seen, which it then
// deletes. Prints a line after each tenth. Usage: short_lives PROCESSES FOLDER
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES_PER_BINARY = 50 };

static char image[1 << 20];

// To the profiler, a copy with another build id is as good as a fresh build.
static void build_binary(const char *path, size_t size, long number) {
    static const Elf64_Nhdr note = {4, 20, NT_GNU_BUILD_ID};
    char *id = memmem(image, size, &note, sizeof note);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    if (!id || file < 0)
        exit(1);
    memcpy(id + sizeof note + note.n_namesz, &number, sizeof number);
    if (write(file, image, size) != (ssize_t)size)
        exit(1);
    close(file);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        for (int turn = 0; turn < 300000; turn++)
            __asm__ volatile("");
        return 0;
    }
    long count = strtol(argv[1], NULL, 10);
    ssize_t size = read(open("/proc/self/exe", O_RDONLY), image, sizeof image);
    char path[4096] = "";
    for (long number = 0; number < count; number++) {
        if (number % PROCESSES_PER_BINARY == 0) {
            unlink(path);
            snprintf(path, sizeof path, "%s/fresh-%ld", argv[2], number);
            build_binary(path, (size_t)size, number);
        }
        if (fork() == 0)
            _exit(execl(path, path, NULL));
        wait(NULL);
        if ((number + 1) % (count / 10) == 0)
            dprintf(STDOUT_FILENO, "%ld\n", number + 1);
    }
    return unlink(path);
}
