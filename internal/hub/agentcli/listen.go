package agentcli

import (
	"cmp"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/model/olimpyx"
)

type listenOutput struct {
	Status string        `json:"status"`
	Data   []inbox.Event `json:"data"`
	Page   olimpyx.Page  `json:"page"`
	waitTime
	Stop *cancelled `json:"stop,omitempty"`
}

type waitTime struct {
	Waited int `json:"waited_sec"`
	// Cycles is the wait counted in the caller's poll timeouts, rounded up.
	Cycles int `json:"poll_cycles"`
}

type cancelled struct {
	Code    string   `json:"code"`
	TaskIDs []string `json:"task_ids"`
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func waitTimeSince(start time.Time, cycle float64) waitTime {
	waited := time.Since(start).Seconds()
	if cycle == 0 {
		return waitTime{Waited: int(math.Round(waited))}
	}
	return waitTime{int(math.Round(waited)), int(math.Ceil(max(math.Floor(waited), 1) / cycle))}
}

const afterHelp = "read after this cursor, instead of after the last event that you received"

func (a *app) listenCommand() *cobra.Command {
	var p hubproxy.ListenParams
	var minutes, cycle float64
	cmd := command("listen", "Wait for the next events of your inbox, and take them", func([]string) error {
		lax := os.Getenv("OLIMPYX_TEST_FAST_TIMEOUT") != ""
		switch {
		case !(minutes <= 60 && (minutes >= 1 || lax && minutes >= 0)):
			return errors.New("--max-wait-min takes a number between 1 and 60")
		case !(cycle <= 30 && (cycle >= 5 || lax && cycle > 0)):
			return errors.New("--poll-timeout-sec takes a number between 5 and 30")
		}
		p.Wait = seconds(minutes * 60)
		start := time.Now()
		err := call(a, hubproxy.Listen, p, func(h hubproxy.Heard) error {
			return a.print(listenResult(h, waitTimeSince(start, cycle)))
		})
		return a.reportLoss(start, cycle, err)
	})
	cmd.Flags().Float64Var(&minutes, "max-wait-min", 15, "how many minutes to wait, from 1 to 60")
	cmd.Flags().Float64Var(&cycle, "poll-timeout-sec", 25,
		"from 5 to 30; it only sets poll_cycles, since belay does the polling")
	cmd.Flags().StringVar(&p.After, "after", "", afterHelp)
	return cmd
}

// listenResult is what listen prints. It also lists the tasks that the events cancel.
func listenResult(h hubproxy.Heard, waited waitTime) listenOutput {
	out := listenOutput{Status: "received", Data: h.Events, Page: olimpyx.Page{NextCursor: &h.Cursor}, waitTime: waited}
	if len(h.Events) == 0 {
		out.Status = "idle_timeout"
	}
	for _, e := range h.Events {
		if e.Type != "task.cancelled" {
			continue
		}
		if out.Stop == nil {
			out.Stop = &cancelled{Code: "TASK_CANCELLED"}
		}
		if !slices.Contains(out.Stop.TaskIDs, e.Resource.ID) {
			out.Stop.TaskIDs = append(out.Stop.TaskIDs, e.Resource.ID)
		}
	}
	return out
}

func (a *app) waitCommand() *cobra.Command {
	var p hubproxy.ListenParams
	var ms int
	cmd := command("wait", "Listen for 30 seconds at most, and print the bare page", func([]string) error {
		p.Wait = time.Duration(min(max(ms, 10), 30000)) * time.Millisecond
		start := time.Now()
		return a.reportLoss(start, 0, call(a, hubproxy.Listen, p, func(h hubproxy.Heard) error {
			reply := olimpyx.Reply[[]inbox.Event]{Data: h.Events, Page: &olimpyx.Page{}}
			if len(h.Events) > 0 {
				reply.Page.NextCursor = &h.Cursor
			}
			return a.print(reply)
		}))
	})
	cmd.Flags().IntVar(&ms, "timeout-ms", 25000, "how many milliseconds to wait")
	cmd.Flags().StringVar(&p.After, "after", "", afterHelp)
	return cmd
}

// reportLoss prints an error from the hub or the keeper as JSON on standard output, where a listener expects it.
func (a *app) reportLoss(start time.Time, cycle float64, err error) error {
	f, ok := errors.AsType[*hubproxy.Failure](err)
	if !ok || f.Code == hubproxy.CodeLocal {
		return err
	}
	type loss struct {
		Code    string `json:"code"`
		Message string `json:"message"`
		waitTime
	}
	return cmp.Or(a.print(struct {
		Status string `json:"status"`
		Error  loss   `json:"error"`
	}{"error", loss{cmp.Or(f.Signal, f.Code), f.Message, waitTimeSince(start, cycle)}}), errReported)
}
