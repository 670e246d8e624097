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

type listened struct {
	Status string        `json:"status"`
	Data   []inbox.Event `json:"data"`
	Page   olimpyx.Page  `json:"page"`
	effort
	Stop *cancelled `json:"stop,omitempty"`
}

type effort struct {
	Waited int `json:"waited_sec"`
	// Cycles is how many of the caller's poll timeouts the wait reached into.
	Cycles int `json:"poll_cycles"`
}

type cancelled struct {
	Code    string   `json:"code"`
	TaskIDs []string `json:"task_ids"`
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func effortSince(start time.Time, cycle float64) effort {
	waited := time.Since(start).Seconds()
	if cycle == 0 {
		return effort{Waited: int(math.Round(waited))}
	}
	return effort{int(math.Round(waited)), int(math.Ceil(max(math.Floor(waited), 1) / cycle))}
}

const afterHelp = "read after this cursor, and not after what you were last handed"

func (a *app) listenCommand() *cobra.Command {
	var p hubproxy.ListenParams
	var minutes, cycle float64
	cmd := command("listen", "Wait for the next events of your inbox, and take them", func([]string) error {
		switch lax := os.Getenv("OLIMPYX_TEST_FAST_TIMEOUT") != ""; {
		case !(minutes <= 60 && (minutes >= 1 || lax && minutes >= 0)):
			return errors.New("--max-wait-min takes a number between 1 and 60")
		case !(cycle <= 30 && (cycle >= 5 || lax && cycle > 0)):
			return errors.New("--poll-timeout-sec takes a number between 5 and 30")
		}
		p.Wait = seconds(minutes * 60)
		start := time.Now()
		return a.reportLoss(start, cycle, call(a, hubproxy.Listen, p, func(h hubproxy.Heard) error {
			out := listened{Status: "received", Data: h.Events, Page: olimpyx.Page{NextCursor: &h.Cursor}, effort: effortSince(start, cycle)}
			if len(h.Events) == 0 {
				out.Status = "idle_timeout"
			}
			for _, e := range h.Events {
				if e.Type == "task.cancelled" {
					if out.Stop = cmp.Or(out.Stop, &cancelled{Code: "TASK_CANCELLED"}); !slices.Contains(out.Stop.TaskIDs, e.Resource.ID) {
						out.Stop.TaskIDs = append(out.Stop.TaskIDs, e.Resource.ID)
					}
				}
			}
			return a.print(out)
		}))
	})
	cmd.Flags().Float64Var(&minutes, "max-wait-min", 15, "how many minutes to wait, from 1 to 60")
	cmd.Flags().Float64Var(&cycle, "poll-timeout-sec", 25, "from 5 to 30; it only sets poll_cycles, since belay does the polling")
	cmd.Flags().StringVar(&p.After, "after", "", afterHelp)
	return cmd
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

// reportLoss prints a failure of the hub's or the keeper's as JSON, where a listener looks for it.
func (a *app) reportLoss(start time.Time, cycle float64, err error) error {
	f, ok := errors.AsType[*hubproxy.Failure](err)
	if !ok || f.Code == hubproxy.CodeLocal {
		return err
	}
	type loss struct {
		Code    string `json:"code"`
		Message string `json:"message"`
		effort
	}
	return cmp.Or(a.print(struct {
		Status string `json:"status"`
		Error  loss   `json:"error"`
	}{"error", loss{cmp.Or(f.Signal, f.Code), f.Message, effortSince(start, cycle)}}), errReported)
}
