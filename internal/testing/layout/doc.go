// Package layout has tests of the whole tree, such as the one that keeps imports pointing down the list of groups.
package layout
