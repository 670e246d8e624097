// Package delivery types prompts at an agent and proves that they went in.
//
// A [Queue] delivers in order and at most once. It types only when the agent is
// idle with an empty box, never pastes twice, and repeats Enter only while the
// screen shows the text still in the box. It leaves nothing typed ahead, which
// would answer a later dialog. It works on an [Agent], and does no I/O of its own.
package delivery
