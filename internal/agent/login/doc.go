// Package login keeps one login for all agents of a harness. The harness makes it, and refreshes it where it lies.
//
// belay never opens the file. It moves it into a [Store] once, and gives agents that folder, because a refresh
// token that is used from two copies logs both out.
package login
