// Package admincmd has the commands that set belay up, check it, and connect it to other programs.
package admincmd
