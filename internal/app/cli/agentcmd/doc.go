// Package agentcmd has the commands that start, stop, prompt and watch agents, and that manage their policies.
package agentcmd
