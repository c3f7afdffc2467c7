package launch

// servesAt matches no process, since macOS has neither /proc nor NVML.
func servesAt(string) func(pid int) bool { return func(int) bool { return false } }
