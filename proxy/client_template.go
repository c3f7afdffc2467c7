package proxy

// dropTemplates takes a client's own chat template out of the body, unless every engine of the attempt guards it.
func (f *forwarder) dropTemplates() {
	for _, l := range [...]*leg{&f.target, &f.prefill} {
		if l.slot == nil {
			continue
		}
		if dropped := f.request.view.DropTemplates(l.slot.Engine.Kind); dropped > 0 {
			f.server.trace.FieldsDropped(dropped)
		}
	}
}
