package export

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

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

// junit has one test case for each agent.
func junit(runs []evidence.Evidence, outcomes []Outcome) []byte {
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
