// The few fields of the Go runtime's `g` (a goroutine) and `m` (a thread) that have kept their
// places from Go 1.17 to 1.26, in 64-bit words. The BPF program reads them too.
#pragma once

enum { GO_G_STACK_LOW, GO_G_STACK_HIGH, GO_G_THREAD = 6, GO_G_SAVED_SP, GO_G_SAVED_PC };
// In older releases this word is 0, and the saved link register is in the next.
enum { GO_G_SAVED_LINK = 11, GO_G_WORDS = 13 };
// The register that holds the current `g`.
enum { GO_AARCH64_G = 28 };
// The thread's goroutine is in one of these words: the one that points to a `g` of this thread.
enum { GO_M_GOROUTINE_FIRST = 22, GO_M_GOROUTINE_CHOICES = 4 };
// In place of a goroutine's saved sp: the thread is known to have none.
enum { GO_NO_GOROUTINE = 1 };
