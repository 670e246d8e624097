package rank

import (
	"fmt"
	"math"
	"testing"
)

func TestTerms(t *testing.T) {
	for text, want := range map[string]string{
		"Deploying the CAFÉS":      "[deploy the cafe]",
		"cafe\u0301 ｆｕｌｌ\u00a0x_y": "[cafe full x y]",
		`a:b "OR" c* -(d)`:         "[a b or c d]",
		"東京abc 🚀":                  "[東 京 abc 🚀]",
		"\x00\xff?":                "[\ufffd]",
	} {
		if got := fmt.Sprint(Terms(text)); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
	if got := fmt.Sprint(Query("When do we deploy, and who deploys?"), Query("the who")); got != "[{deploy deploy}] [{the the} {who who}]" {
		t.Errorf("the queries are %s", got)
	}
}

func TestScoresFollowTheFormula(t *testing.T) {
	got := Scores([][]string{{"x", "x", "y"}, {"y"}}, Query("x"), []float64{Weight(1, 2)})
	if want := math.Ln2 * 2 * 2.2 / (2 + 1.2*(0.25+0.75*1.5)); math.Abs(got[0]-want) > 1e-12 || got[1] != 0 {
		t.Errorf("got %v, want %v and 0", got, want)
	}
}
