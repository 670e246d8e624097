// Package work brings an agent's work from its clone to the operator's repository, and throws it away.
//
// [Bring] has two halves. In a fresh sandbox, [WrapUp] commits whatever is uncommitted and writes a pack. That half
// runs git under the agent's own config, so all that it says is the agent's word. Outside, [git.Repo.Admit] checks the
// pack, and [Publish] moves the agent's branch and no other ref. No git runs on the clone outside a sandbox.
//
// [Start] merges the work that an agent needs before its clone is made. [Discard] deletes the branch and keeps the
// agent's folder for [KeptFor], and [Restore] undoes that. [CheckSaved] says whether a clone may be deleted.
package work
