// Package rank turns text into terms, and scores documents by BM25. It serves
// searches whose statistics must come from a subset: the memories that one agent
// may read, or the rows that pass a filter.
package rank
