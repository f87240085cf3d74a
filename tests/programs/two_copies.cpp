// Compiled once for each of two units, whose copies of one inline function differ only in lines.
#ifdef FIRST
#line 1000
#else
#line 2000
#endif
__attribute__((noinline)) inline int shared(int value) {
    return value * 3;
}

#ifdef FIRST
int other(int value);
int main(int argc, char **) {
    return shared(argc) + other(argc);
}
#else
int other(int value) {
    return shared(value) + 1;
}
#endif
