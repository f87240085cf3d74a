#include "serve/token.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"

#define SCHEME "Bearer "
#define BLANKS " \t\r\n"

Error *token_read(Token *token, const char *path) {
    SCOPED_VECTOR Buffer contents = {};
    TRY(error_cure(file_read_all(path, 4 * KIB, &contents),
                   "make it with `umask 077; openssl rand -hex 32 >FILE`"));
    const char *text = buffer_as_string(&contents);
    const char *end = text + contents.count;
    text = text_skip_byte_order_mark(text);
    text += strspn(text, BLANKS);
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (!length || text + length + strspn(text + length, BLANKS) != end)
        return error_new("%s must hold one token of printable ASCII, and nothing else", path);
    token->text = memory_printf("%.*s", (int)length, text);
    return nullptr;
}

Error *token_make(Token *token) {
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_system(errno, "cannot make a token");
    token->text =
        memory_printf("%016" PRIx64 "%016" PRIx64 "%016" PRIx64, random[0], random[1], random[2]);
    const char *folder = environment_value("XDG_RUNTIME_DIR");
    SCOPED_FREE char *path = memory_printf("%s/spoor-token-XXXXXX", folder ? folder : P_tmpdir);
    SCOPED_FD int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        token->made_path = memory_copy_string(path);
    if (fd < 0 || dprintf(fd, "%s\n", token->text) < 0)
        return error_cure(error_system(errno, "cannot write a token to %s", path),
                          "give --token-file");
    return nullptr;
}

void token_deinit(Token *token) {
    if (token->made_path)
        unlink(token->made_path);
    free(TAKE(token->made_path));
    free(TAKE(token->text));
}

bool token_accepts(const Token *token, const char *header) {
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return false;
    const char *shown = header + strlen(SCHEME);
    shown += strspn(shown, " ");
    size_t length = strlen(token->text);
    size_t difference = strlen(shown) ^ length;
    for (size_t index = 0; shown[index]; index++)
        difference |= (uint8_t)(shown[index] ^ token->text[index % length]);
    return !difference;
}
