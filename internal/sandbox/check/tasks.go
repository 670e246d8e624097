package check

// RunsTasks reports whether a program takes what it does from a file of the project, as make does.
func RunsTasks(program string) bool { return taskFiles[program] != nil }
