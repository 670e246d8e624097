// Package report writes the report on a set of runs, as Markdown or as a signed page.
//
// A [Report] holds the evidence, which may come from several hosts and exports. [ReadWork] adds a run's turns, diff
// and cost to its evidence. [VerifyPage] checks a page, as the page's own script does in a browser.
package report
