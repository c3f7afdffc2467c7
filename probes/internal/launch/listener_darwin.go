package launch

// servesAt sees nothing: macOS has neither /proc nor NVML.
func servesAt(string) func(pid int) bool { return func(int) bool { return false } }
