package podspec

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
)

const (
	mebibyte = 1 << 20
	// headroom is added to the policy's memory limit, for belay's own processes. It also lets the keeper see an
	// excess, and record it, before the kernel ends the whole pod.
	headroom = 192 * mebibyte

	defaultCPU    = "100m"
	defaultMemory = "512Mi"
)

// resources returns the requests and limits of an agent's container. memory is the policy's limit, or 0.
func resources(template kubeapi.Resources, memory int64) (kubeapi.Resources, error) {
	r := kubeapi.Resources{Requests: map[string]kubeapi.Quantity{}, Limits: map[string]kubeapi.Quantity{}}
	maps.Copy(r.Requests, template.Requests)
	maps.Copy(r.Limits, template.Limits)
	if memory > 0 {
		if err := limitMemory(r, uint64(memory)+headroom); err != nil {
			return kubeapi.Resources{}, err
		}
	}
	for name, amount := range map[string]kubeapi.Quantity{"cpu": defaultCPU, "memory": defaultMemory} {
		if r.Requests[name] != "" {
			continue
		}
		if limit := r.Limits[name]; limit != "" {
			amount = limit
		}
		r.Requests[name] = amount
	}
	return r, nil
}

// limitMemory sets the limit, unless the template has a lower one, and lowers a request that exceeds it.
func limitMemory(r kubeapi.Resources, limit uint64) error {
	amount := kubeapi.Quantity(strconv.FormatUint((limit+mebibyte-1)/mebibyte, 10) + "Mi")
	if r.Limits["memory"] == "" {
		r.Limits["memory"] = amount
	}
	for _, amounts := range []map[string]kubeapi.Quantity{r.Limits, r.Requests} {
		if amounts["memory"] == "" {
			continue
		}
		size, err := ParseSize(string(amounts["memory"]))
		if err != nil {
			return err
		}
		if size > limit {
			amounts["memory"] = amount
		}
	}
	return nil
}

// sizeForm leaves out the suffix m, which means thousandths of a byte to Kubernetes.
var sizeForm = lazy.Regexp(`^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$`)

// ParseSize returns the bytes in an amount as Kubernetes writes it, such as 2Gi.
func ParseSize(amount string) (uint64, error) {
	size, err := humanize.ParseBytes(amount)
	if err != nil || size == 0 || !sizeForm().MatchString(amount) {
		err = fmt.Errorf("cannot use %.40q as a size", strings.ToValidUTF8(amount, "?"))
		return 0, hint.With(err, "write it as Kubernetes does, such as 512Mi or 4Gi")
	}
	return size, nil
}
