package resolve

import "fmt"

func (c *capture) takeActions() error {
	for name, a := range c.spec.Actions {
		if err := a.Check(name); err != nil {
			return fmt.Errorf("cannot declare the action %.40q: %w", name, err)
		}
	}
	c.Actions = c.spec.Actions
	return nil
}
