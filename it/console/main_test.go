// Package console_test drives the web console in headless Chromium, as a person would: by what
// controls are called, with real clicks and keys.
package console_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

var (
	S = harness.S
	N = harness.N[int]
)

// remoteName is this machine under a name that the browser does not take for loopback.
const remoteName = "console.test"

var (
	server      harness.Shared
	anchor      sync.Once
	stopBrowser = func() {}
)

func TestMain(m *testing.M) {
	code := server.Run(m, harness.ServeWith("serve", "--partitions", "2"))
	stopBrowser()
	os.Exit(code)
}

var startBrowser = sync.OnceValues(func() (context.Context, error) {
	path, err := findChromium()
	if err != nil {
		return nil, err
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.IgnoreCertErrors,
		chromedp.WindowSize(1400, 1000),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it will not start as root otherwise
		chromedp.Flag("disable-quic", true),
		// Its own toolbar is web pages too, which it would load although no one sees them.
		chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
		chromedp.Flag("process-per-site", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+remoteName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	browser, closeBrowser := chromedp.NewContext(allocator)
	stopBrowser = func() {
		_ = chromedp.Cancel(browser) // lets it finish with its profile, which is then removed
		closeBrowser()
		stop()
	}
	return browser, chromedp.Do(browser)
})

func findChromium() (path string, err error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	return path, err
}

// browser returns the one browser of all the tests. Without one they are skipped, except in CI.
func browser(t testing.TB) context.Context {
	t.Helper()
	ctx, err := startBrowser()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") != "true" {
		t.Skip("Chromium is not on PATH")
	}
	require.NoError(t, err, "the console's tests need Chromium on PATH")
	return ctx
}

func connect(t *testing.T) *harness.Client {
	t.Helper()
	ctx, db := browser(t), server.Connect(t)
	// The browser's first tab stays on the site, so that the tests' tabs share its renderer.
	anchor.Do(func() { require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(db.Endpoint+"/healthz"))) })
	return db
}
