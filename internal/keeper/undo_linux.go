package keeper

// hooked takes an event that the harness reports. It returns what belay has to tell the agent, if the hook can carry
// that. So the agent hears of an undo even if a person types its next prompt.
func (k *keeper) hooked(event string, payload []byte) string {
	e := k.harness.Hook(event, payload)
	k.turns.Hooked(e, k.observer.Hooked)
	if !e.Context {
		return ""
	}
	notice, told := k.notices.Take()
	told(true)
	return notice
}
