package local

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/internal/store/statedir"
)

// Events calls each for the events in the traces, oldest first, and returns the first error of each.
func (s *Service) Events(ctx context.Context, q api.EventQuery, each func(api.Event) error) error {
	var reader feed.Feed
	unwanted := func(a statedir.Agent) bool { return len(q.Names) > 0 && !slices.Contains(q.Names, a.Name()) }
	catchUp := func() error {
		agents, err := s.dir.Agents()
		if err != nil {
			return err
		}
		return reader.Next(slices.DeleteFunc(agents, unwanted), func(e api.Event) error {
			if e.Time.Before(q.Since) {
				return nil
			}
			return each(e)
		})
	}
	if q.Follow {
		for _, err := range s.Changes(ctx) {
			if err != nil {
				return err
			}
			if err := catchUp(); err != nil {
				return err
			}
		}
	}
	return catchUp()
}
