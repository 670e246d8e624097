package command

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/supervisor"
)

// addCapFlags adds --max-cost and --max-tokens. They refuse 0, which a person may mean as "spend nothing".
func addCapFlags(cmd *cobra.Command, s *supervisor.Spec) {
	cmd.Flags().Func("max-cost", "end the run once its model calls have cost this many `USD`", func(text string) error {
		usd, err := ParseDollars(text)
		s.MaxCost = usd
		return err
	})
	cmd.Flags().Func("max-tokens", "end the run once its model calls have used `N` tokens", func(text string) error {
		n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 64)
		if err != nil || n <= 0 {
			return errors.New("write a whole number above 0, such as 2000000")
		}
		s.MaxTokens = n
		return nil
	})
}

// ParseDollars reads the value of a cap.
func ParseDollars(text string) (float64, error) {
	usd, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(text), "$"), 64)
	if err != nil || !(usd > 0 && usd < 1e9) {
		return 0, errors.New("write a number of dollars above 0, such as 5 or 0.50")
	}
	return usd, nil
}
