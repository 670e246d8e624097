package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/olimpyx"
)

func TestRoomsAreSearchedOnEveryHub(t *testing.T) {
	onHubs(t, []string{"A", "embedded"}, func(m *team) {
		m.do("a", "room new --title Checkout --description Rounding-in-the-CAFÉ")
		m.do("a", "room new --title Café-orders")
		m.do("a", "room new --title Other")
		if m.server != nil {
			for range 120 { // The matches are then on the second page.
				m.server.Room()
			}
		}
		search := func(flags string) (titles, next string) {
			reply := decode[olimpyx.Reply[[]olimpyx.Room]](m.world, m.do("a", "rooms %s", flags))
			for _, room := range reply.Data {
				titles += room.Title + " "
			}
			if reply.Page.NextCursor != nil {
				next = *reply.Page.NextCursor
			}
			return strings.TrimSpace(titles), next
		}
		first, next := search("--q café --limit 1")
		rest, end := search("--q café --before " + next)
		if first != "Café-orders" || rest != "Checkout" || end != "" {
			m.Errorf("it found %q, and then %q with the cursor %q", first, rest, end)
		}
	})
}

func TestAnAgentMeetsTheRealServersLimitOnDirectMessages(t *testing.T) {
	onHubs(t, []string{"B"}, func(m *team) {
		r := m.inside("a", `for i in 1 2 3 4 5 6 7 8 9 10 11; do
				olimpyx message --room `+m.room+` --recipient `+m.id("b")+` --body "direct $i"
			done
			olimpyx message --room `+m.room+` --body "to all"`)
		m.fails(r, 0, "quota_exceeded", `"scope":"pair"`, `"limit":10`, "the hub asked for a pause of")
		if posted := m.server.Bodies(m.id("a")); len(posted) != 11 || posted[10] != "to all" {
			m.Errorf("it posted %q", posted)
		}
		if attempts := m.server.Requests("/messages"); attempts != 12 {
			m.Errorf("12 messages took %d requests", attempts)
		}
	})
}
