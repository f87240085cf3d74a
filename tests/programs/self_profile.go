// Writes Go's own CPU profile of itself to standard output.
package main

import (
	"os"
	"runtime/pprof"
	"syscall"
)

var sink int

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano()
}

func inlined(turn int) int {
	return turn * turn % 7919
}

//go:noinline
func spin(nanoseconds int64) {
	for until := cpuTime() + nanoseconds; cpuTime() < until; {
		for turn := 0; turn < 1000000; turn++ {
			sink += inlined(turn)
		}
	}
}

func main() {
	pprof.StartCPUProfile(os.Stdout)
	spin(400e6)
	pprof.StopCPUProfile()
}
