package price

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/model/run"
)

// The providers whose prices differ from those of a model's maker. Any other name stands for the makers.
const (
	Bedrock    = "aws"
	OpenRouter = "openrouter"
)

//go:embed list.json
var listJSON []byte

// A Source credits the built-in list.
type Source struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Licence string `json:"licence"`
	Date    string `json:"date"`
}

func (s Source) String() string {
	return fmt.Sprintf("%s %s (%s) of %s", s.Name, s.Version, s.Licence, s.Date)
}

// BuiltIn says where the built-in list is from.
func BuiltIn() Source { return builtIn().source }

// A table holds listings by the Key of their model.
type table map[string][]listing

type catalog struct {
	source                      Source
	makers, bedrock, openRouter table
}

var builtIn = sync.OnceValue(func() catalog {
	var file struct {
		Source Source
		Models []struct {
			Provider string
			Names    []string
			Prices   []listing
		}
	}
	if err := json.Unmarshal(listJSON, &file); err != nil {
		panic(fmt.Sprintf("cannot read the built-in price list: %v", err))
	}
	c := catalog{source: file.Source, makers: table{}, bedrock: table{}, openRouter: table{}}
	for _, model := range file.Models {
		into := c.makers
		switch model.Provider {
		case Bedrock:
			into = c.bedrock
		case OpenRouter:
			into = c.openRouter
		}
		for _, name := range model.Names {
			if into[Key(name)] == nil {
				into[Key(name)] = model.Prices
			}
		}
	}
	return c
})

func (t table) first(keys []string) []listing {
	for _, key := range keys {
		if found := t[key]; found != nil {
			return found
		}
	}
	return nil
}

// find returns the listing for a charge's model and tier that was in force at a time.
func (c catalog) find(charge run.Charge, at time.Time) (found listing, ok bool) {
	day := at.UTC().Format(time.DateOnly)
	for _, l := range c.listings(charge.Provider, charge.Model) {
		if l.Tier == charge.Tier && l.From <= day && l.From >= found.From {
			found, ok = l, true
		}
	}
	return found, ok
}

func (c catalog) listings(provider, model string) []listing {
	// Bedrock charges more than the makers in a region, so their prices do not stand in for its own.
	if provider == Bedrock {
		return c.bedrock.first(strip(model, revision, date, folder, region))
	}
	names := strip(model, revision, date, folder)
	if found := c.openRouter.first(names); found != nil && provider == OpenRouter {
		return found
	}
	return c.makers.first(names)
}
