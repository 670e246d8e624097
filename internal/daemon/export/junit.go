package export

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// maxCheckOutput is how many bytes from the end of a check's log its test case has.
const maxCheckOutput = 64 << 10

// An Outcome is the caller's verdict on an agent. A failure counts in place of how its last
// run ended, but a pass never hides a run that failed. It also serves for an agent that never got a run.
type Outcome struct {
	Agent string
	// Failure is empty for a pass.
	Failure string
	Screen  []string
	// Skipped, if set, says why the agent was not started.
	Skipped string `json:",omitempty"`
}

type suite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Skipped  int        `xml:"skipped,attr"`
	Time     string     `xml:"time,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *verdict `xml:"failure"`
	Skipped *verdict `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type verdict struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func failure(message string, screen []string) *verdict {
	return &verdict{scrub.Line(message, 2000), scrub.Text(strings.Join(screen, "\n"))}
}

// checkCase returns the test case for the check of an agent's latest turn.
func checkCase(agent string, check run.TurnCheck) testCase {
	c := testCase{Name: agent + " check", Class: "belay", Time: fmt.Sprintf("%.3f", check.Seconds)}
	message := "the check " + check.Verdict() + ": " + check.Command
	output := strings.ToValidUTF8(check.Output[max(0, len(check.Output)-maxCheckOutput):], "")
	c.Output = scrub.Line(message, 2000) + "\n"
	if len(check.Edited) > 0 {
		c.Output += scrub.Line("The agent changed files that it names: "+strings.Join(check.Edited, ", "), 2000) + "\n"
	}
	switch {
	case check.Passed:
		c.Output += scrub.Text(output)
	case check.Running || check.CutOff || check.Seconds == 0 && check.ExitCode == nil:
		c.Skipped = &verdict{Message: scrub.Line(message, 2000)} // the agent's own case has failed
	default:
		c.Failure = failure(message, []string{output})
	}
	return c
}

// junit has one test case for each agent, and then one for each check. latest has each agent's latest turn.
func junit(runs []evidence.Evidence, outcomes []Outcome, latest map[string]run.TurnResult) []byte {
	s := suite{Name: "belay"}
	caseOf := func(agent string) *testCase {
		i := slices.IndexFunc(s.Cases, func(c testCase) bool { return c.Name == agent })
		if i < 0 {
			i = len(s.Cases)
			s.Cases = append(s.Cases, testCase{Name: agent, Class: "belay", Time: "0.000"})
		}
		return &s.Cases[i]
	}
	seconds := map[string]float64{}
	longest := 0.0
	for _, e := range runs {
		st := e.Status
		c := caseOf(st.Name)
		seconds[st.Name] += e.Until().Sub(st.StartedAt).Seconds()
		c.Time = fmt.Sprintf("%.3f", seconds[st.Name])
		c.Failure = nil
		c.Skipped = nil
		longest = max(longest, seconds[st.Name])
		switch judged := st.Judge(); {
		case st.LeftOver():
			c.Skipped = &verdict{Message: e.Outcome()}
		case e.Failed():
			c.Failure = failure(e.Outcome(), st.LastLines)
		case judged.Outcome == run.Failed:
			c.Failure = failure(e.Outcome()+": "+judged.Why, nil)
		case st.State != lifecycle.Ended:
			c.Skipped = &verdict{Message: e.Outcome()}
		}
		lines := slices.Compact(slices.Concat([]string{e.Outcome() + "."}, e.Problems, e.Notes))
		c.Output += fmt.Sprintf("Generation %d: %s\n", st.Generation, strings.Join(lines, "\n"))
	}
	for _, o := range outcomes {
		c := caseOf(o.Agent)
		if len(o.Screen) == 0 && c.Failure != nil {
			o.Screen = []string{c.Failure.Text}
		}
		if o.Skipped != "" {
			c.Failure = nil
			c.Skipped = &verdict{Message: scrub.Line(o.Skipped, 2000)}
		}
		if o.Failure != "" {
			c.Failure = failure(o.Failure, o.Screen)
			c.Skipped = nil
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(latest)) {
		if check := latest[agent].Check; check != nil {
			s.Cases = append(s.Cases, checkCase(agent, *check))
		}
	}
	for _, c := range s.Cases {
		s.Tests++
		if c.Failure != nil {
			s.Failures++
		} else if c.Skipped != nil {
			s.Skipped++
		}
	}
	s.Time = fmt.Sprintf("%.3f", longest)
	text, _ := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suite
	}{Suite: s}, "", "  ") // it holds only strings and numbers
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text)
}
