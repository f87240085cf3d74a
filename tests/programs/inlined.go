// A hot loop two inlined calls deep.
package main

import "syscall"

var counter int

func inner(turn int) { counter += turn * turn }

func middle(turn int) {
	inner(turn)
	counter = counter / (turn | 1)
}

//go:noinline
func outer() {
	for turn := 0; turn < 1000000; turn++ {
		middle(turn)
	}
}

func main() {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 300e6 {
		outer()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
