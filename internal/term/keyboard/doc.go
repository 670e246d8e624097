// Package keyboard carries modified keys, such as Shift+Enter, from a person's terminal to an agent.
//
// A terminal tells such keys apart only once a program has asked, by the kitty keyboard protocol or by xterm's
// modifyOtherKeys. Terminals know one, both or neither, and tmux passes on neither faithfully. So the keeper follows
// what the agent has asked for in a [State], and rewrites each key to suit with a [Translator].
// [Shield] gets keys through tmux.
package keyboard
