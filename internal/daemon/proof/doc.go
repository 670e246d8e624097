// Package proof decides whether an agent's work may land, and signs and checks the statement of a landing.
//
// A landing calls, in this order: [Describe] for the facts about the author, [Admit] for what its policy requires,
// and [Attach] to put the signed statement in the repository's notes. Then it moves the branch.
// Only Describe needs the state directory, so the facts can also come from another machine.
//
// An [Offer] and a [Reviewer] serve an agent that reviews the work. [Verify] needs only a clone and a public key.
package proof
