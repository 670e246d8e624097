// Package why explains what an agent's sandbox refused or left out, and how to allow it.
//
// It works from a run's saved settings and its trace, so it answers after the run has ended too. [ForOperator] knows
// all of that. [ForAgent] tells an agent only what it could find out by trying, and looks at no file of the host.
// [News] gives the line that mentions each thing once.
package why
