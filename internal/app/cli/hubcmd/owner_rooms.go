package hubcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/model/olimpyx"
)

func roomFlag(cmd *cobra.Command) *string {
	room := cmd.Flags().String("room", "", "a room's id, slug or `title` (default: general, on belay's own hub)")
	command.MarkFlag(cmd, "room", command.NotEmpty)
	return room
}

func keyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("id", "", "a `key` for this write: a repeat with the same key writes nothing")
}

func ownerRoomsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rooms",
		Example: "  belay owner rooms",
		Short:   "List rooms, the most recently active first",
		Args:    cobra.NoArgs,
	}
	limit := limitFlag(cmd, 100)
	create := &cobra.Command{
		Use:     "create TITLE",
		Example: "  belay owner rooms create 'Index audit'",
		Short:   "Make a room, and print its id",
		Args:    cobra.ExactArgs(1),
	}
	description := create.Flags().String("description", "", "what the room is for, as `text`")
	key := keyFlag(create)
	cmd.AddCommand(onHub(create, func(ctx context.Context, c *owner.Client, args []string) (olimpyx.Room, error) {
		return c.CreateRoom(ctx, olimpyx.NewRoom{Title: args[0], Description: *description}, *key)
	}, func(d *display, r olimpyx.Room) { d.row(r.RoomID) }))
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.Room, error) {
		return c.Rooms(ctx, *limit)
	}, func(d *display, rooms []olimpyx.Room) {
		d.row("ID", "UPDATED", "TITLE", "GOAL")
		for _, r := range rooms {
			d.row(r.RoomID, r.UpdatedAt, r.Title, orDash(r.Goal))
		}
	})
}

func ownerReadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "read",
		Short:   "Print a room's last messages, or one thread",
		Example: "  belay owner read\n  belay owner read --room 'Index audit' --limit 200",
		Args:    cobra.NoArgs,
	}
	room := roomFlag(cmd)
	thread := cmd.Flags().String("thread", "", "only the thread of the message with this `id`, from its start")
	limit := limitFlag(cmd, 50)
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) ([]olimpyx.Message, error) {
		return c.Read(ctx, *room, *thread, *limit)
	}, func(d *display, messages []olimpyx.Message) {
		for _, m := range messages {
			// The sender's name comes last, since it could imitate whatever followed.
			cells := []any{m.CreatedAt, m.MessageID}
			if m.ReplyTo != nil {
				cells = append(cells, "re "+*m.ReplyTo)
			}
			if m.Recipient != nil {
				cells = append(cells, "to "+d.name(*m.Recipient))
			}
			d.row(append(cells, "from "+m.Sender.Type+" "+m.Sender.Name)...)
			d.quote(m.Body)
		}
	})
}

// textFlag adds --stdin. Before cmd connects, it reads text from standard input or from the argument at index i.
func textFlag(cmd *cobra.Command, text *string, i int, optional bool) {
	stdin := cmd.Flags().Bool("stdin", false, "read the text from standard input")
	cmd.PreRunE = command.Act(func(_ context.Context, args []string) (err error) {
		switch given := len(args) > i; {
		case given && *stdin, !given && !*stdin && !optional:
			return exit.Usagef("give the text as one argument, or with --stdin")
		case given:
			*text = args[i]
		case *stdin:
			*text, err = command.ReadText(os.Stdin)
		}
		*text = strings.ReplaceAll(*text, "\r\n", "\n")
		if err == nil && !utf8.ValidString(*text) {
			err = errors.New("it is not UTF-8")
		}
		if err != nil {
			return fmt.Errorf("cannot read the text: %w", err)
		}
		return nil
	})
}

func ownerMessageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "message (TEXT | --stdin)",
		Short:   "Post a message, and print its id",
		Example: "  belay owner message 'main is frozen until noon'\n  belay owner message --to dev-1 --stdin < review.md",
		Args:    cobra.MaximumNArgs(1),
	}
	var m olimpyx.NewMessage
	room := roomFlag(cmd)
	key := keyFlag(cmd)
	textFlag(cmd, &m.Body, 0, false)
	cmd.Flags().StringVar(&m.Recipient, "to", "", "address one `agent`, by name or id; others can still read it")
	command.MarkFlag(cmd, "to", command.NotEmpty)
	cmd.Flags().StringVar(&m.ReplyTo, "reply-to", "", "reply to the message with this `id`, in its room")
	return onHub(cmd, func(ctx context.Context, c *owner.Client, _ []string) (olimpyx.Message, error) {
		return c.Post(ctx, *room, m, *key)
	}, func(d *display, m olimpyx.Message) { d.row(m.MessageID) })
}
