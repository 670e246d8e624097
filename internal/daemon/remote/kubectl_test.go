package remote

import "testing"

func TestClusterNames(t *testing.T) {
	for name, want := range map[string]Cluster{
		"k8s://agents":            {Namespace: "agents"},
		"k8s://me@prod/agents#p1": {Context: "me@prod", Namespace: "agents", Pod: "p1"},
		"k8s://arn:aws:eks:eu-west-1:1234:cluster/shop/agents": {Context: "arn:aws:eks:eu-west-1:1234:cluster/shop", Namespace: "agents"},
	} {
		if got := For(name, false); got != want || got.String() != name || Check(name) != nil {
			t.Errorf("%s is %#v", name, got)
		}
	}
	for _, name := range []string{"k8s://", "k8s://Agents", "k8s://prod/", "k8s:///a", "k8s://--token=x/a", "k8s://a#", "k8s://a#-i", "k8s://a b/c"} {
		if argv, err := For(name, false).Argv("true"); err == nil {
			t.Errorf("%s gives %q", name, argv)
		}
	}
}
