// Package hubbudget keeps an identity's budget ledger on disk, in its participant
// home, where all its runs share it. Package policies makes the decisions.
package hubbudget
