package resolve

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// PricesPath returns the path of the user's prices, which need not exist. It returns "" for a user with no home.
func PricesPath() string {
	if policy := DefaultPolicyPath(); policy != "" {
		return filepath.Join(filepath.Dir(policy), "prices.toml")
	}
	return ""
}

// ReadPrices returns the user's own prices. With no file, both results are nil.
func ReadPrices(ledger trust.Ledger) (price.List, *spec.Source, error) {
	return readPrices(ledger, PricesPath())
}

func readPrices(ledger trust.Ledger, file string) (price.List, *spec.Source, error) {
	_, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil, nil
	}
	data, source, err := ledger.Read(file, spec.OpaqueSource)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the prices %s: %w", file, err)
	}
	list, err := parsePrices(file, data)
	return list, &source, err
}

const pricesAdvice = `write a table for each model, such as ["gpt-5.4"], with input, output, cache_read and ` +
	"cache_write in dollars a million tokens"

// bareHeader matches a table's header that has a model's name without quotes, which TOML would split at its dots
// or refuse.
var bareHeader = lazy.Regexp(`(?m)^(\x{feff}?[ \t]*\[)[ \t]*([^\s"'\[\]#\\]+)[ \t]*(\][ \t]*(?:#.*)?\r?)$`)

func parsePrices(name string, data []byte) (price.List, error) {
	file, err := conf.New(name, "price list", bareHeader().ReplaceAll(data, []byte(`$1"$2"$3`)))
	var tables map[string]struct {
		Input          *float64 `toml:"input"`
		Output         *float64 `toml:"output"`
		CacheRead      *float64 `toml:"cache_read"`
		CacheWrite     *float64 `toml:"cache_write"`
		CacheWriteHour *float64 `toml:"cache_write_1h"`
	}
	if err == nil {
		err = file.Decode(&tables)
	}
	if err != nil {
		if hint.Of(err) == "" {
			err = hint.With(err, pricesAdvice)
		}
		return nil, err
	}
	list := price.List{}
	seen := map[string]string{}
	for _, model := range slices.Sorted(maps.Keys(tables)) {
		r := price.Rates(tables[model])
		refuse := func(format string, args ...any) error {
			return hint.With(fmt.Errorf("%s: %.200q %s", name, model, fmt.Sprintf(format, args...)), pricesAdvice)
		}
		isWrong := func(rate *float64) bool { return rate != nil && !(*rate >= 0 && *rate <= 1e6) }
		other, repeated := seen[price.Key(model)]
		switch {
		case repeated:
			return nil, refuse("is the same model as %.200q", other)
		case r.Input == nil || r.Output == nil:
			return nil, refuse("needs a price for both input and output")
		case slices.ContainsFunc([]*float64{r.Input, r.Output, r.CacheRead, r.CacheWrite, r.CacheWriteHour}, isWrong):
			return nil, refuse("has a price that is not from 0 to a million")
		}
		seen[price.Key(model)] = model
		list[model] = r
	}
	return list, nil
}

// takePrices fixes the user's prices for the run. What an agent could have changed in them needs consent.
func (c *capture) takePrices() error {
	list, source, err := ReadPrices(c.ledger)
	if err != nil {
		return err
	}
	c.Prices, c.Sources.Prices = list, PricesPath()
	if source != nil && (source.Agents != nil || c.agentsCanWrite(source.Path)) {
		c.claim(claim{kind: fileClaim, file: source.Path, sources: []spec.Source{*source}, grants: spec.Grants{Prices: list}})
	}
	return c.checkPriced()
}

// RetakePrices gives the next run the user's prices as they are now, at an operator's restart.
func RetakePrices(r spec.Resolved, dir statedir.Dir, accept spec.Acceptance) (spec.Resolved, error) {
	return retakePrices(r, PricesPath(), dir, accept)
}

// RereadPrices is RetakePrices for the supervisor, which has no home and cannot ask: it reads the run's own file.
func RereadPrices(r spec.Resolved, dir statedir.Dir) (spec.Resolved, error) {
	next, err := retakePrices(r, r.Sources.Prices, dir, "")
	if len(next.Prices) == 0 { // nothing shows who deleted a file
		return r, err
	}
	return next, err
}

func retakePrices(r spec.Resolved, file string, dir statedir.Dir, accept spec.Acceptance) (spec.Resolved, error) {
	list, source, err := readPrices(trust.Of(dir), file)
	if err != nil {
		return r, err
	}
	changed := spec.ChangedPrices(r.Prices, list)
	if source != nil && source.Agents != nil && !accept.Covers(changed) {
		return r, spec.ErrWider(r.Name, changed)
	}
	r.Prices, r.Sources.Prices = list, file
	return r, nil
}

// fullModelName tells a model's own name from an alias or a pattern, which only its CLI can resolve.
var fullModelName = lazy.Regexp(`\b(claude|gpt|gemini)-.*\d`)

// checkPriced refuses a budget of dollars if the launch names a model with no price. The gateway checks each call.
func (c *capture) checkPriced() error {
	model := c.namedModel()
	if c.Policy.Budget.USD == 0 || !fullModelName().MatchString(model) {
		return nil
	}
	// A CLI may put its name for the provider in front, and a level of reasoning behind.
	_, afterProvider, _ := strings.Cut(model, "/")
	beforeLevel, _, _ := strings.Cut(path.Base(model), ":")
	for _, name := range []string{model, afterProvider, beforeLevel} {
		for _, provider := range []string{price.OpenRouter, price.Bedrock} { // the first falls back on the makers
			if price.List(c.Prices).Known(provider, name, time.Now()) {
				return nil
			}
		}
	}
	return price.ErrUnknown(model, c.Sources.Prices)
}

// namedModel returns the model that an agent CLI's arguments choose, or "".
func (c *capture) namedModel() (model string) {
	if c.Harness.Generic {
		return ""
	}
	for i, arg := range c.Command {
		if name, ok := strings.CutPrefix(arg, "--model="); ok {
			model = name
		} else if (arg == "--model" || arg == "-m") && i+1 < len(c.Command) {
			model = c.Command[i+1]
		}
	}
	return model
}
