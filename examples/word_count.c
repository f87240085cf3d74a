// Something to profile: counts the words of a made-up text, with one needlessly slow step.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 400000, VOCABULARY = 1500, WORD_SIZE = 16 };

typedef struct {
    char word[WORD_SIZE];
    int count;
} Entry;

static char text[WORDS][WORD_SIZE];
static Entry table[VOCABULARY];
static size_t distinct;

__attribute__((noinline)) static void make_text(void) {
    for (unsigned index = 0; index < WORDS; index++)
        snprintf(text[index], WORD_SIZE, "word%u", (index * 2654435761U >> 8) % VOCABULARY);
}

__attribute__((noinline)) static Entry *look_up(const char *word) {
    for (size_t index = 0; index < distinct; index++) {
        if (strcmp(table[index].word, word) == 0)
            return &table[index];
    }
    memcpy(table[distinct].word, word, WORD_SIZE);
    return &table[distinct++];
}

__attribute__((noinline)) static void count_words(void) {
    for (size_t index = 0; index < WORDS; index++)
        look_up(text[index])->count++;
}

static int compare_words(const void *a, const void *b) {
    return strcmp(a, b);
}

int main(void) {
    make_text();
    count_words();
    qsort(text, WORDS, WORD_SIZE, compare_words);
    printf("%zu distinct words, from %s to %s\n", distinct, text[0], text[WORDS - 1]);
    return 0;
}
