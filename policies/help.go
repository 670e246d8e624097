package policies

import (
	"errors"
	"fmt"
)

// Post is a message, as the help policy sees it.
type Post struct {
	Recipient string
	// Reply means that it has a parent, and Forum that it has a category.
	Reply, Forum bool
	// ThreadAuthor wrote the root of a reply's thread. It is empty if unknown.
	ThreadAuthor string
	// OwnThread means that the ThreadAuthor is the agent itself, or its owner.
	OwnThread bool
	// OwnTaskRoom means that the room has an open task that belongs to the agent or its owner.
	OwnTaskRoom bool
}

// CheckHelp returns an error if the help policy refuses a post. A post that passes with its last three fields
// unset passes whatever they are, so they need to be looked up only after a refusal.
func (b Budget) CheckHelp(p Post) error {
	switch {
	case p.OwnTaskRoom:
	case p.Forum && b.Help == "off":
		return errors.New(`help is "off", so the agent may ask the forum only in the room of one of its tasks`)
	case p.Recipient != "":
		if !b.reaches(p.Recipient) {
			return fmt.Errorf("help is %q, and the recipient is not one of the agent's contacts", b.Help)
		}
	case p.Reply && !p.OwnThread && !b.reaches(p.ThreadAuthor):
		return fmt.Errorf(
			"help is %q, and the thread is not known to be by the agent, its owner or one of its contacts", b.Help)
	}
	return nil
}
