package sim

// The routes in this file are vLLM's for putting an engine to sleep. A sleeping engine passes its health checks, takes
// requests, and leaves them waiting until it wakes.

func (x *exchange) sleepRoute() error {
	x.changeFaults(func(f *Faults) { f.Asleep = true })
	return x.reply(object{"status": "sleeping"})
}

func (x *exchange) wakeUp() error {
	x.changeFaults(func(f *Faults) { f.Asleep = false })
	return x.reply(object{"status": "awake"})
}

// isSleeping is answered by the engine's core, and so not by one that is hung.
func (x *exchange) isSleeping() error {
	faults, err := awaitFaults(x.context(), &x.faults, func(f Faults) bool { return f.Hang })
	if err != nil {
		return err
	}
	return x.reply(object{"is_sleeping": faults.Asleep})
}

func (e *Engine) changeFaults(change func(*Faults)) {
	faults := e.faults.Load().Faults
	change(&faults)
	e.SetFaults(faults)
}
