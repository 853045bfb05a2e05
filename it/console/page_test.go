package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

//go:embed user.js
var userScript string

// page is one tab. Its methods wait for what they need, and look only into the topmost dialog if there is one.
type page struct {
	t   testing.TB
	ctx context.Context
}

// open shows a view of the console. The test fails if the page throws or breaks its own security policy.
func open(t testing.TB, endpoint, view string) *page {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser(t))
	p := &page{t, ctx}
	require.NoError(t, chromedp.Do(ctx))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the browser reports: %v at %s:%d", message, message.URL, message.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	p.do(chromedp.Navigate(endpoint + "/#/" + view))
	return p
}

func openTable(t testing.TB, db *harness.Client, tb *harness.Table, tab string) *page {
	t.Helper()
	return open(t, db.Endpoint, "tables/"+*tb.Name+"/"+tab)
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, actions...))
}

// await calls a function of user.js until it returns something.
func await[T any](p *page, function string, args ...any) T {
	p.t.Helper()
	encoded, err := json.Marshal(args)
	require.NoError(p.t, err)
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience+10*time.Second)
	defer cancel()
	script := fmt.Sprintf("%s(%q, %s ?? [], %d)", strings.TrimSpace(userScript), function, encoded, harness.Patience.Milliseconds())
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return result
}

func (p *page) clickAt(function string, args ...any) {
	p.t.Helper()
	for range 10 {
		point := await[[2]float64](p, function, args...)
		if p.do(chromedp.MouseClickXY(point[0], point[1])); await[bool](p, "hit") {
			return
		}
	}
	p.t.Fatalf("something covers the %s %q", function, args)
}

// click clicks the last enabled control with the given name.
func (p *page) click(name string) {
	p.t.Helper()
	p.clickAt("control", name)
}

// openRow clicks the first row that has the given text, and waits for its dialog.
func (p *page) openRow(text string) {
	p.t.Helper()
	p.clickAt("row", text)
	await[bool](p, "dialogs", 1)
}

// fill replaces the text of the last field with the given name.
func (p *page) fill(name, text string) {
	p.t.Helper()
	await[bool](p, "selectText", name)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(p.t, err)
}

func (p *page) choose(name, option string) {
	p.t.Helper()
	await[bool](p, "choose", name, option)
}

// press sends each key with its character, as a keyboard does. chromedp sends the character apart,
// so it is typed even if the page took the key as a shortcut.
func (p *page) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event)
			require.NoError(p.t, err)
		}
	}
}

// submit clicks a dialog's button and waits until every dialog is gone.
func (p *page) submit(name string) {
	p.t.Helper()
	p.click(name)
	await[bool](p, "dialogs", 0)
}

// see waits for each text. Runs of white space count as one space.
func (p *page) see(texts ...string) {
	p.t.Helper()
	await[bool](p, "shows", texts)
}

// seeColumn waits until a column of the grid holds exactly these texts.
func (p *page) seeColumn(title string, cells ...string) {
	p.t.Helper()
	await[bool](p, "column", title, cells)
}

func (p *page) seeFocusOn(name string) {
	p.t.Helper()
	await[bool](p, "focused", name)
}

func (p *page) disabled(name string) bool {
	p.t.Helper()
	return await[bool](p, "disabled", name)
}

func (p *page) value(name string) string {
	p.t.Helper()
	return await[string](p, "value", name)
}

func evaluate[T any](p *page, script string) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return result
}
