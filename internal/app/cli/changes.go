package cli

import (
	"fmt"
	"os"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// warnChanges says what an ended run has left that the operator's own tools would execute or obey.
func warnChanges(st supervisor.Status) {
	for _, path := range st.GitChanged {
		say("%s: %s changed during the run; look at it before you run git there", st.Name, scrub.Line(path, 400))
	}
	switch report := st.ToolFiles; {
	case report.Count > 0:
		say("%s: files that your tools execute or obey changed during the run; look at them first", st.Name)
		for _, line := range report.Lines() {
			fmt.Fprintln(os.Stderr, "  "+scrub.Text(line))
		}
	case report.Incomplete != "":
		say("%s: cannot check all the files that your tools execute or obey: %s", st.Name, report.Incomplete)
	}
}
