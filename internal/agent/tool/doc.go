// Package tool keeps the recipes that the operator has made into MCP tools.
//
// A [spec.Tool] only refers to its recipe. The recipe is read again for each listing and each call, so an edit
// takes effect at once, unless it would allow the agent more.
package tool
