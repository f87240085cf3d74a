#!/bin/sh
# Small libraries that are mostly debug data, in each of its forms.
seed() {
    name=$1 && shift
    "$@" -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,max-page-size=16 \
        -o "$folder/$name" tests/programs/exports.c tests/programs/stubs.c
}
folder=$1
seed gcc5 gcc -gdwarf-5
seed gcc4 gcc -gdwarf-4 -ffunction-sections -m32
seed zlib gcc -g -gz
seed clang clang -gdwarf-5 -ffunction-sections
seed split gcc -g -gsplit-dwarf
objcopy --redefine-sym entry=_ZN4shop5tallyIiEEiRSt6vectorIT_SaIS2_EE.cold "$folder/clang"
