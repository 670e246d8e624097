package admincmd

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/daemon/cluster/manifests"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/sandbox/hostrules"
)

// Cluster returns the command `belay cluster`.
func Cluster() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cluster",
		Short:   "Print what installs belay in a Kubernetes namespace",
		Example: "  belay cluster manifests --namespace agents --image registry.example.com/belay:1 | kubectl apply -f -",
	}
	cmd.AddCommand(clusterManifests(), clusterSeccomp())
	return cmd
}

func clusterManifests() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifests --namespace NAME --image IMAGE [flags]",
		Short: "Print the YAML for the controller, its volume, its rights and the network policies",
		Long: "Print the YAML that installs belay in one namespace. It contacts no cluster. The defaults pass the\n" +
			"restricted Pod Security profile. Afterwards, check the result with belay doctor --host k8s://NAMESPACE.",
		Example: "  belay cluster manifests --namespace agents --create-namespace --image registry.example.com/belay:1 |\n" +
			"    kubectl apply -f -",
		Annotations: command.Traits(command.RemoteClient),
		Args:        cobra.NoArgs,
	}
	var o manifests.Options
	flags := cmd.Flags()
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "install in this `namespace`")
	flags.BoolVar(&o.CreateNamespace, "create-namespace", false, "also print the namespace, with its Pod Security label")
	flags.StringVar(&o.Image, "image", "", "the `image` of the controller and the agents")
	flags.StringVar(&o.PullPolicy, "pull-policy", "", "`when` nodes pull the image: Always, IfNotPresent or Never")
	flags.StringVar(&o.Level, "level", podspec.LevelLandlock,
		"the agents' sandbox `level`: landlock, or full, which needs user namespaces and the privileged profile")
	flags.StringVar(&o.SeccompProfile, "seccomp-profile", "",
		"the `name` under which each node has the output of belay cluster seccomp")
	flags.DurationVar(&o.Lease, "lease", podspec.DefaultLease,
		"end an agent that cannot reach the controller for this long")
	flags.StringVar(&o.Storage, "storage", manifests.DefaultStorage, "the `size` of the controller's volume")
	flags.StringVar(&o.StorageClass, "storage-class", "", "the storage `class` of that volume")
	flags.StringArrayVar(&o.Reach, "reach", nil, "let agents' pods connect to a private `network`, such as 10.2.0.0/16")
	template := flags.String("pod-template", "",
		"add placement, resources and volumes to agents' pods from this YAML `file`")
	for _, name := range []string{"pod-template", "seccomp-profile", "storage-class", "pull-policy"} {
		command.MarkFlag(cmd, name, command.NotEmpty)
	}
	cmd.RunE = command.Act(func(context.Context, []string) error {
		if o.Namespace == "" || o.Image == "" {
			return exit.Usagef("cluster manifests needs --namespace and --image")
		}
		var err error
		if o.Template, err = readPodTemplate(*template); err != nil {
			return err
		}
		text, err := manifests.Render(o)
		if err != nil {
			return exit.WithCode(err, exit.CodeUsage)
		}
		_, err = fmt.Print(text)
		return err
	})
	return cmd
}

func readPodTemplate(path string) (podspec.Template, error) {
	if path == "" {
		return podspec.Template{}, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return podspec.Template{}, fmt.Errorf("cannot read the pod template: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, podspec.MaxTemplate+1))
	if err != nil {
		return podspec.Template{}, fmt.Errorf("cannot read the pod template: %w", err)
	}
	return podspec.ParseTemplate("the pod template "+path, data)
}

func clusterSeccomp() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seccomp [flags]",
		Short: "Print the seccomp profile for agents' pods, to put on each node",
		Long: "Print the seccomp profile that allows the calls that the sandbox wants, such as pidfd_getfd, and that\n" +
			"a runtime's default refuses. Put it on each node, and name it in belay cluster manifests --seccomp-profile.",
		Example:     "  belay cluster seccomp | ssh node1 sudo install -D /dev/stdin /var/lib/kubelet/seccomp/belay.json",
		Annotations: command.Traits(command.RemoteClient),
		Args:        cobra.NoArgs,
	}
	level := cmd.Flags().String("level", podspec.LevelLandlock, "the sandbox `level` to allow: landlock or full")
	cmd.RunE = command.Act(func(context.Context, []string) error {
		if *level == podspec.LevelFull {
			return printProfile("seccomp")
		}
		if *level != podspec.LevelLandlock {
			return exit.Usagef("cannot use the level %.60q: in a pod it is landlock or full", *level)
		}
		text, err := hostrules.LandlockProfile()
		if err != nil {
			return err
		}
		_, err = fmt.Print(text)
		return err
	})
	return cmd
}
