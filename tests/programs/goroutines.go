// SPDX-License-Identifier: LGPL-2.1-or-later
// Spends its time in each way in which a Go thread leaves its goroutine's stack.
package main

/*
void through_c(void);
*/
import "C"

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink uint64
var kept []byte

//go:noinline
func crunch() {
	for i := 0; i < 100000; i++ {
		sink = sink*6364136223846793005 + 1 // the hot line
	}
}

//export calledBack
func calledBack() { crunch() }

//go:noinline
func callC() { C.through_c() }

//go:noinline
func readClock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

// A large object is allocated on the thread's own stack.
//
//go:noinline
func allocate() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	sink++
}

// A new goroutine's stack is grown several times.
//
//go:noinline
func grow() {
	done := make(chan bool)
	go func() { descend(400); done <- true }()
	<-done
}

//go:noinline
func signalSelf() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGWINCH)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	runtime.GOMAXPROCS(1)
	for _, work := range []func(){crunch, callC, readClock, allocate, grow, signalSelf} {
		for end := cpuTime() + 200*time.Millisecond; cpuTime() < end; {
			work()
		}
	}
}
