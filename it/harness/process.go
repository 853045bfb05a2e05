package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// Process is one server. It keeps its address and its directory across restarts.
type Process struct {
	Name    string
	Dir     string   // Passed as --data, unless empty.
	Address string   // Passed as --listen. The port is known once the first Start has returned.
	Args    []string // The other arguments, which a test may change between runs.
	Wrapper []string // A command that replaces itself with the server's, such as strace -D.

	t      T
	binary string
	log    output
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProcess describes a server on a free port with an empty directory, and does not start it.
func NewProcess(t T, name, binary string, args ...string) *Process {
	t.Helper()
	p := &Process{Name: name, Dir: t.TempDir(), Address: FreeAddress(t), Args: args, t: t, binary: Binary(t, binary)}
	t.Cleanup(func() {
		p.Kill()
		if crash := crashReport.FindString(p.Log()); crash != "" {
			t.Errorf("%s reported: %s", p.Name, crash)
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", p.Name, p.log.tail(0))
		}
	})
	return p
}

// Serve starts millrace serve with the given extra flags and waits until it is ready.
func Serve(t T, flags ...string) *Process {
	t.Helper()
	p := NewProcess(t, "serve", "millrace", append([]string{"serve"}, flags...)...)
	p.Start()
	p.WaitReady()
	return p
}

var (
	listeningRecord = regexp.MustCompile(`\blistening\b.*\baddress"?[=:]"?([^\s"]+)[\s"]`)
	crashReport     = regexp.MustCompile(`(?m)^(panic: |fatal error: |WARNING: DATA RACE).*`)
)

// Start starts the process and waits until it listens.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is already running", p.Name)
	}
	args := slices.Concat(p.Wrapper, []string{p.binary}, p.Args, []string{"--listen", p.Address})
	if p.Dir != "" {
		args = append(args, "--data", p.Dir)
	}
	start := p.log.size()
	cmd, exited := command(context.Background(), args[0], args[1:]), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(exited)
	}()
	p.await(func() error {
		match := listeningRecord.FindStringSubmatch(p.log.since(start))
		if match == nil {
			return errors.New("not listening")
		}
		p.Address = match[1]
		return nil
	})
}

// WaitReady waits until /readyz answers 200.
func (p *Process) WaitReady() {
	p.t.Helper()
	p.await(p.Ready)
}

// Ready asks /readyz once.
func (p *Process) Ready() error {
	reply, err := fetch(p.URL() + "/readyz")
	if err == nil && reply.Status != http.StatusOK {
		return fmt.Errorf("/readyz answers %d: %s", reply.Status, reply.Body)
	}
	return err
}

// await is Eventually, but gives up as soon as the process has exited.
func (p *Process) await(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		if !p.Running() {
			p.t.Fatalf("%s ended early: %v", p.Name, p.cmd.ProcessState)
		}
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
		return nil
	})
}

// Stop sends SIGTERM and requires a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s answered SIGTERM with %v", p.Name, p.cmd.ProcessState)
	}
}

// Wait waits for the process to end and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(syscall.SIGQUIT) // Puts its goroutines in the log.
		p.Wait()
		p.t.Fatalf("%s did not exit within %v", p.Name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL, if the process is running, and waits until it is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // Fails only if it has just exited.
		<-p.exited
	}
}

// Restart stops the process if it is running, starts it again and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	if p.Running() {
		p.Stop()
	}
	p.Start()
	p.WaitReady()
}

// Pause freezes the process, leaving its connections open.
func (p *Process) Pause() { p.t.Helper(); p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.t.Helper(); p.Signal(syscall.SIGCONT) }

// Signal sends a signal to the running process.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %v to %s: %v", signal, p.Name, err)
	}
}

// Running reports whether the process has been started and has not exited. A paused process is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID returns the id of the latest run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// URL returns the process's HTTP endpoint.
func (p *Process) URL() string { return "http://" + p.Address }

// Log returns all that the process has printed, over all its runs.
func (p *Process) Log() string { return p.log.since(0) }
