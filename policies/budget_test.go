package policies

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseBudget(t *testing.T) {
	none := []string{}
	for text, want := range map[string]Budget{
		`{}`: {Help: "on", Contacts: none},
		"\ufeff{\"help\":\"contacts\",\"contacts\":[\"agt_1\"],\"messages_per_hour\":20,\"session_minutes\":120}\r\n": {"contacts", []string{"agt_1"}, 20, 120, 0, 0},
		`{"help":" Off","contacts":["",3," a "],"messages_per_hour":"2.5","session_minutes":"0.5","other":1}`:         {"off", []string{"a"}, 3, 0.5, 0, 0},
		`{"help":"maybe","contacts":"a","messages_per_hour":-1,"session_minutes":"Infinity"}`:                         {Help: "on", Contacts: none},
		`{"help":null,"messages_per_hour":1e300,"session_minutes":"NaN"}`:                                             {"on", none, 1e8 - 1, 0, 0, 0},
	} {
		if got, err := ParseBudget("b", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "{", "[]", "help = 'on'", strings.Repeat(" ", MaxSize) + "{}"} {
		if _, err := ParseBudget("home/budget.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "home/budget.json") {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}

func TestTighter(t *testing.T) {
	for _, c := range [][3]Budget{
		{{}, {Help: "on"}, {"on", []string{}, 0, 0, 0, 0}},
		{{"on", []string{"x"}, 5, 0, 0, 0}, {"contacts", []string{"a"}, 0, 2, 0, 0}, {"contacts", []string{"a"}, 5, 2, 0, 0}},
		{{"off", []string{"a", "b"}, 5, 1, 0, 0}, {"contacts", []string{"b", "c"}, 3, 2, 0, 0}, {"off", []string{"b"}, 3, 1, 0, 0}},
	} {
		if got, back := c[0].Tighter(c[1]), c[1].Tighter(c[0]); !reflect.DeepEqual(got, c[2]) || !reflect.DeepEqual(back, c[2]) {
			t.Errorf("%+v and %+v: got %+v and %+v", c[0], c[1], got, back)
		}
	}
}
