package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/run"
)

// barePod is the least that the restricted profile admits.
const barePod = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  restartPolicy: Never
  automountServiceAccountToken: %[4]t
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: bare
      image: %[2]s
      command: %[3]s
      resources: {requests: {cpu: 100m, memory: 512Mi}}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

// spread has the scheduler use both nodes. By itself it may fill one first.
const spread = `
spec:
  topologySpreadConstraints:
    - maxSkew: 2
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {belay/role: agent}}
`

func timed(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkSpawn compares belay spawn with kubectl, each from the command's start until it says that the same program
// is ready in the same image. They take turns, after one start each that is not counted.
//
// A bare pod has a volume for its token, unless it declines that. The kubelet can take longer over a volume.
func BenchmarkSpawn(b *testing.B) {
	const starts = 5
	f := newQuietFleet(b, podspec.DefaultLease)
	startBare := func(name string, token bool) float64 {
		defer f.Kubectl("delete", "pod", name)
		return timed(func() {
			pod := fmt.Sprintf(barePod, name, Image, "[fakeagent, -no-input]", token)
			f.Run(pod, "kubectl", "-n", f.Namespace, "create", "--validate=false", "-f", "-")
			f.Kubectl("wait", "--for=condition=Ready", "pod/"+name, "--timeout="+patience.String())
		})
	}
	var bare, noVolume, spawned []float64
	for b.Loop() {
		for range starts + 1 {
			name := fmt.Sprint("a", len(bare))
			bare = append(bare, startBare(name, true))
			noVolume = append(noVolume, startBare(name, false))
			spawned = append(spawned, timed(func() { f.belay("spawn", name, "--", "fakeagent", "-no-input") }))
			f.belay("stop", name)
			f.Await("its pod to go", func() bool { return len(f.Pods(podspec.AgentSelector)) == 0 })
		}
	}
	b.Logf("bare %.2f, with no volume %.2f, spawn %.2f", bare, noVolume, spawned)
	spawn := median(spawned[1:])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spawn, "spawn-s")
	b.ReportMetric(spawn/median(bare[1:]), "ratio")
	b.ReportMetric(spawn/median(noVolume[1:]), "ratio-to-no-volume")
}

// BenchmarkHundredItems runs 100 queued items that each change a file, and compares the time for one with that of a
// Job's bare pods, as many at a time. It fails unless all are done, and both nodes took some.
func BenchmarkHundredItems(b *testing.B) {
	const items, barePods, atOnce = 100, 30, 10
	for b.Loop() {
		f := installFleet(b, podspec.DefaultLease, spread)
		_, spec, _ := strings.Cut(fmt.Sprintf(barePod, "", Image, "[sh, -c, 'echo done >/dev/null']", true), "\nspec:")
		job := fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: bare}\nspec:\n  completions: %d\n"+
			"  parallelism: %d\n  template:\n    spec:%s", barePods, atOnce, strings.ReplaceAll(spec, "\n", "\n    "))
		bare := timed(func() {
			f.Run(job, "kubectl", "-n", f.Namespace, "create", "-f", "-")
			f.Kubectl("wait", "--for=condition=Complete", "job/bare", "--timeout="+patience.String())
		}) / barePods
		f.Kubectl("delete", "job", "bare", "--cascade=foreground")

		var list strings.Builder
		for i := range items {
			fmt.Fprintf(&list, "[[item]]\nname = 'item%d'\ncommand = ['sh', '-c', 'echo done >result']\n", i)
		}
		f.belay("queue", "limit", fmt.Sprint(atOnce))
		queued := timed(func() {
			f.belay("queue", "add", "--accept", "--from", f.Write(".git/items.toml", list.String()))
			f.belay("queue", "wait")
		}) / items
		onNode := map[string]int{}
		for _, st := range f.statuses() {
			if st.Outcome != run.Done || st.Generation != 1 || !st.Work.Brought() {
				b.Errorf("%s: %s in run %d, with the work %+v", st.Name, st.Outcome, st.Generation, st.Work)
			}
			onNode[st.Node]++
		}
		if len(onNode) != 2 || onNode["node1"]+onNode["node2"] != items {
			b.Errorf("the items ran on %v", onNode)
		}
		f.Await("the pods to go", func() bool { return len(f.Pods(podspec.AgentSelector)) == 0 })
		b.ReportMetric(bare, "s/bare-pod")
		b.ReportMetric(queued, "s/item")
		b.ReportMetric(queued/bare, "ratio")
		b.ReportMetric(float64(onNode["node1"]), "on-node1")
	}
	b.ReportMetric(0, "ns/op")
}
