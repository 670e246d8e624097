package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
)

const (
	// Timeout is how long a command may run, and how long all the tries at a webhook may take.
	Timeout = 15 * time.Second
	tries   = 3
)

// Deliver runs the command once, and posts to the webhook until it gives a lasting answer.
func (s Settings) Deliver(ctx context.Context, a Alert) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var ran, posted error
	var both sync.WaitGroup
	body = append(body, '\n')
	if len(s.Command) > 0 {
		both.Go(func() { ran = s.run(ctx, body) })
	}
	if s.Webhook != "" {
		both.Go(func() { posted = s.post(ctx, body) })
	}
	both.Wait()
	return errors.Join(ran, posted)
}

// code returns the command's program, and its script if the program is a common interpreter.
func (s Settings) code() []string {
	interpreters := []string{"sh", "bash", "dash", "zsh", "python", "python3", "node", "perl", "ruby"}
	if len(s.Command) > 1 && slices.Contains(interpreters, filepath.Base(s.Command[0])) && filepath.IsAbs(s.Command[1]) {
		return s.Command[:2]
	}
	return s.Command[:1]
}

// run keeps none of the command's output, which may hold its secrets.
func (s Settings) run(ctx context.Context, body []byte) (err error) {
	for _, word := range s.code() { // it runs outside every sandbox
		if s.ledger.ChangedSince(word, s.Since) {
			return fmt.Errorf("the command was not run: an agent could have changed %s since belay notify set", word)
		}
	}
	cmd := exec.CommandContext(ctx, s.Command[0], s.Command[1:]...)
	cmd.Dir = s.Dir
	cmd.Env = append([]string{}, s.Env...)
	cmd.Stdin = bytes.NewReader(body)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	proc.WithTimerSlack(proc.UsualSlack, func() { err = cmd.Run() })
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the command %s took too long, and was killed", s.Command[0])
	}
	if err != nil {
		return fmt.Errorf("the command %s failed: %w", s.Command[0], err)
	}
	return nil
}

func (s Settings) post(ctx context.Context, body []byte) error {
	transport := &http.Transport{DisableKeepAlives: true}
	if proxy, err := url.Parse(s.Proxy); s.Proxy != "" && err == nil {
		transport.Proxy = http.ProxyURL(proxy)
	}
	// A redirect would send the alert to a place that the operator did not name.
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for try := 1; ; try++ {
		again, err := postOnce(ctx, client, s.Webhook, body)
		if err == nil {
			return nil
		}
		if again && try < tries && wait.Sleep(ctx, time.Duration(try)*time.Second) {
			continue
		}
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err // without the address
		}
		return fmt.Errorf("the webhook at %s failed: %w", s.WebhookHost(), err)
	}
}

func postOnce(ctx context.Context, client *http.Client, address string, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(request)
	if err != nil {
		return true, err
	}
	_ = reply.Body.Close()
	if code := reply.StatusCode; code/100 != 2 {
		again = code >= 500 || code == http.StatusTooManyRequests
		return again, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
	return false, nil
}

// A Failure is an alert that did not arrive.
type Failure struct {
	Time  time.Time `json:"time"`
	Text  string    `json:"text"`
	Error string    `json:"error"`
}
