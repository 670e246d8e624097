package keyboard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/term/escape"
)

// The flags of the kitty protocol that belay acts on.
const (
	disambiguate = 1
	allKeys      = 8
	everyFlag    = 31

	stackDepth = 16
)

// Reset turns both protocols off, on the screen that is showing.
const Reset = "\x1b[<99u\x1b[>4m"

// Modes are what a program has asked of its keyboard. The zero value means legacy keys.
type Modes struct {
	// Kitty has the flags of the kitty protocol, and OtherKeys the level of modifyOtherKeys.
	Kitty, OtherKeys int
}

// Request returns what asks a terminal for the modes, after a Reset.
func (m Modes) Request() string {
	var request string
	if m.Kitty != 0 {
		request = fmt.Sprintf("\x1b[>%du", m.Kitty)
	}
	if m != (Modes{}) {
		request += m.OtherKeysRequest()
	}
	return request
}

// OtherKeysRequest returns what sets modifyOtherKeys. That stands in for the kitty protocol, which xterm and tmux lack.
func (m Modes) OtherKeysRequest() string {
	switch {
	case m.OtherKeys != 0:
		return fmt.Sprintf("\x1b[>4;%dm", m.OtherKeys)
	case m.Kitty != 0:
		return "\x1b[>4;2m"
	}
	return "\x1b[>4m"
}

// wantsKittyKeys reports whether the program asked for the kitty protocol's form of ambiguous keys.
func (m Modes) wantsKittyKeys() bool { return m.Kitty&(disambiguate|allKeys) != 0 }

// Escape returns the bytes of the Escape key. The legacy byte also begins every sequence, so a busy program reads it
// and the next input as one other key. The kitty protocol has a form that stands alone.
func (m Modes) Escape() string {
	if m.wantsKittyKeys() {
		return "\x1b[27u"
	}
	return "\x1b"
}

// State follows the keyboard modes in a program's output.
type State struct {
	// stacks hold the kitty flags of the main screen and of the alternate screen.
	stacks    [2][]int
	screen    int
	otherKeys int
	lexer     escape.Lexer[[]byte]
}

// Modes returns the modes in force.
func (s *State) Modes() Modes {
	m := Modes{OtherKeys: s.otherKeys}
	if stack := s.stacks[s.screen]; len(stack) > 0 {
		m.Kitty = stack[len(stack)-1]
	}
	return m
}

// InSequence reports whether the output so far ends inside an escape sequence.
func (s *State) InSequence() bool { return s.lexer.InSequence() }

// Feed reads more output. It returns the answers to the program's queries about the modes,
// and whether the program has set any mode, even to the value that it had.
func (s *State) Feed(p []byte) (answers string, set bool) {
	before := s.Modes()
	s.lexer.Feed(p, func([]byte) {}, func(seq []byte) {
		if seq[1] == 'c' {
			s.stacks, s.screen, s.otherKeys = [2][]int{}, 0, 0
		} else if len(seq) > 3 && seq[1] == '[' && seq[2] >= '<' && seq[2] <= '?' {
			answer, changed := s.control(seq[2], strings.Split(string(seq[3:len(seq)-1]), ";"), seq[len(seq)-1])
			answers += answer
			set = set || changed
		}
	})
	return answers, set || s.Modes() != before
}

// control applies a control sequence with a private prefix.
func (s *State) control(prefix byte, params []string, final byte) (answer string, set bool) {
	first, _ := strconv.Atoi(params[0])
	second := 0
	if len(params) > 1 {
		second, _ = strconv.Atoi(params[1])
	}
	stack := &s.stacks[s.screen]
	switch kind := string([]byte{prefix, final}); {
	case kind == "?u" && params[0] == "":
		return fmt.Sprintf("\x1b[?%du", s.Modes().Kitty), false
	case kind == "?m" && first == 4:
		return fmt.Sprintf("\x1b[>4;%dm", s.otherKeys), false
	case kind == ">m" && first == 4 && len(params) > 1 && params[1] == "?": // as gemini asks
		return fmt.Sprintf("\x1b[>4;%dm", s.otherKeys), true
	case kind == ">m" && (first == 4 || params[0] == ""), kind == ">n" && first == 4:
		s.otherKeys = min(max(second, 0), 2)
	case kind == ">u":
		*stack = append((*stack)[max(0, len(*stack)+1-stackDepth):], first&everyFlag)
	case kind == "<u":
		*stack = (*stack)[:max(0, len(*stack)-max(first, 1))]
	case kind == "=u":
		*stack = append((*stack)[:max(0, len(*stack)-1)], combine(s.Modes().Kitty, first&everyFlag, second))
	case kind == "?h" || kind == "?l":
		s.switchScreen(params, final == 'h')
		return "", false
	default:
		return "", false
	}
	return "", true
}

// combine applies new flags in one of the protocol's three ways.
func combine(old, flags, how int) int {
	const add, remove = 2, 3
	switch how {
	case add:
		return old | flags
	case remove:
		return old &^ flags
	}
	return flags
}

func (s *State) switchScreen(modes []string, alternate bool) {
	switch {
	case !slices.ContainsFunc(modes, func(m string) bool { return m == "1049" || m == "1047" || m == "47" }):
	case !alternate:
		s.screen = 0
	case s.screen == 0:
		s.screen = 1
		s.stacks[1] = nil
	}
}
