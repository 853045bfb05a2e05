// Package harness runs Millrace's real binaries for black-box tests and talks to them through the AWS SDK.
//
//  1. The binaries under test are built from this checkout, and a change to their source reruns cached tests.
//  2. No process outlives the test that started it, and a failed test prints the logs of its processes.
//  3. Clients reach only the endpoint they are given: they read no AWS configuration and use no proxy.
//  4. A panic or a data race in a server fails the test. GOFLAGS=-race builds the servers with the detector.
//
// Helpers that return no error fail the test, so call them only from the test's own goroutine.
package harness

import (
	"flag"
	"strconv"
	"testing"
	"time"
)

// T is the part of testing.TB that processes need, so that a whole test package can own them too.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Patience bounds every wait. It only ends hangs, so it is generous enough for a crowded machine.
const Patience = 60 * time.Second

// Eventually calls check until it returns nil, and fails the test with its last error after Patience.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still failing after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Overlap is the body of TestMain where tests mostly wait for leases and timeouts. It lets n parallel tests run at
// once, however few cores there are, unless -parallel says otherwise.
func Overlap(m *testing.M, n int) int {
	_ = flag.Set("test.parallel", strconv.Itoa(n)) // The flag exists by now, and takes any number.
	return m.Run()
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
