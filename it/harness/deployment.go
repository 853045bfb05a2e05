package harness

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
)

// The environment variables that choose where a package's tests run.
const (
	deploymentVariable = "MILLRACE_TEST_DEPLOYMENT" // Only the deployment of this name.
	endpointVariable   = "MILLRACE_TEST_ENDPOINT"   // Only this URL, where a server already runs.
	accessKeyVariable  = "MILLRACE_TEST_ACCESS_KEY_ID"
	secretKeyVariable  = "MILLRACE_TEST_SECRET_ACCESS_KEY"
)

// Deployment is one way to run Millrace.
type Deployment struct {
	Name string
	// Start returns the ready processes, the one that takes requests first.
	Start func(T) []*Process
}

// ServeWith is the deployment of millrace serve with the given flags.
func ServeWith(name string, flags ...string) Deployment {
	return Deployment{Name: name, Start: func(t T) []*Process { return []*Process{Serve(t, flags...)} }}
}

// ClusterWith is the deployment of separate services behind the outermost one, which takes the given flags.
func ClusterWith(name string, shape Shape, flags ...string) Deployment {
	return Deployment{Name: name, Start: func(t T) []*Process {
		c := NewCluster(t, shape)
		front := c.Services()[0]
		front.Args = append(front.Args, flags...)
		c.Start()
		c.WaitSpread()
		return slices.Concat(c.Services(), c.Logs)
	}}
}

// Shared runs all the tests of a package once for each of several deployments.
type Shared struct {
	deployment Deployment
	start      *sync.Once
	scope      *packageScope
	processes  []*Process
}

// Run is the body of TestMain. It returns the exit code.
func (s *Shared) Run(m *testing.M, deployments ...Deployment) int {
	if os.Getenv(endpointVariable) != "" {
		deployments = []Deployment{{Name: "outside"}}
	} else if name := os.Getenv(deploymentVariable); name != "" {
		deployments = slices.DeleteFunc(deployments, func(d Deployment) bool { return d.Name != name })
		if len(deployments) == 0 {
			fmt.Printf("%s: no deployment is named %q\n", deploymentVariable, name)
			return 2
		}
	}
	code := 0
	for _, deployment := range deployments {
		fmt.Printf("=== DEPLOYMENT %s\n", deployment.Name)
		*s = Shared{deployment: deployment, start: new(sync.Once), scope: new(packageScope)}
		code = max(code, m.Run())
		if s.scope.close(); s.scope.failed {
			code = max(code, 1)
		}
	}
	return code
}

// Name returns the name of the current deployment, which is "outside" for a server that the tests did not start.
func (s *Shared) Name() string { return s.deployment.Name }

// Connect returns a client of the current deployment, which the first caller starts. If the test fails,
// it prints what the servers logged meanwhile.
func (s *Shared) Connect(t testing.TB, options ...ClientOption) *Client {
	t.Helper()
	// The go command keys cached results only on variables that are read while a test runs.
	_ = os.Getenv(deploymentVariable)
	if endpoint := os.Getenv(endpointVariable); endpoint != "" {
		if key := os.Getenv(accessKeyVariable); key != "" {
			options = slices.Insert(options, 0, WithCredentials(key, os.Getenv(secretKeyVariable)))
		}
		return Connect(t, endpoint, options...)
	}
	s.start.Do(func() { s.processes = s.deployment.Start(s.scope) })
	for _, p := range s.processes {
		start := p.log.size()
		t.Cleanup(func() {
			if text := p.log.tail(start); t.Failed() && text != "" {
				t.Logf("log of %s in deployment %s:\n%s", p.Name, s.Name(), text)
			}
		})
	}
	return Connect(t, s.processes[0].URL(), options...)
}

// packageScope is the T of processes that outlive single tests.
type packageScope struct {
	cleanups []func()
	failed   bool
}

func (s *packageScope) Helper()                         {}
func (s *packageScope) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }
func (s *packageScope) Failed() bool                    { return s.failed }
func (s *packageScope) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func (s *packageScope) Errorf(format string, args ...any) {
	s.Logf(format, args...)
	s.failed = true
}

func (s *packageScope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.close()
	os.Exit(1)
}

func (s *packageScope) TempDir() string {
	dir, err := os.MkdirTemp("", "millrace-it-")
	must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *packageScope) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
