// Go's ways to leave a goroutine's stack. The arguments name them.
package main

/*
#include <time.h>
__attribute__((noinline)) void c_spin(void) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 8; clock() < until;)
        for (volatile int turn = 0; turn < 100000; turn++) {}
}
*/
import "C"

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func repeat(work func()) {
	for until := cpuSeconds() + 0.15; cpuSeconds() < until; {
		work()
	}
}

//go:noinline
func spin() {
	for turn := 0; turn < 1000000; turn++ {
	}
}

//go:noinline
func descend(levels int) {
	if levels > 1 {
		descend(levels - 1)
	} else {
		repeat(spin)
	}
}

//go:noinline
func trace() {
	var callers [32]uintptr
	for turn := 0; turn < 1000; turn++ {
		runtime.Callers(0, callers[:])
	}
}

//go:noinline
func grow(levels int) {
	if levels > 1 {
		grow(levels - 1)
	}
}

//go:noinline
func growAfresh() {
	done := make(chan bool)
	go func() {
		grow(2000)
		done <- true
	}()
	<-done
}

//go:noinline
func readClock() {
	start := time.Now()
	for turn := 0; turn < 1000; turn++ {
		_ = time.Since(start)
	}
}

func main() {
	for _, name := range os.Args[1:] {
		run(name)
	}
}

func run(name string) {
	switch name {
	case "deep":
		descend(300)
	case "callers":
		repeat(trace)
	case "grow":
		repeat(growAfresh)
	case "clock":
		repeat(readClock)
	case "cgo":
		C.c_spin()
	}
}
