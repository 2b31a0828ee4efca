// SPDX-License-Identifier: LGPL-2.1-or-later
// Spends its time entering and leaving the runtime's signal handler.
package main

import (
	"os"
	"runtime"
	"syscall"
)

func cpuSeconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e9
}

func main() {
	runtime.LockOSThread()
	pid, tid := os.Getpid(), syscall.Gettid()
	for cpuSeconds() < 1 {
		for i := 0; i < 100; i++ {
			syscall.Tgkill(pid, tid, syscall.SIGWINCH)
		}
	}
}
