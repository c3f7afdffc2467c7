package traffic

import (
	"fmt"
	"iter"
	"os"

	"github.com/warmgate/warmgate/probes/workload"
)

// entry is a line of the user's file: a request, or the shape of one.
type entry struct {
	body  workload.Body
	shape workload.Request
}

func (o Options) entries() iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		file, err := openRegular(o.Workload.File)
		if err != nil {
			yield(entry{}, err)
			return
		}
		defer file.Close()
		pass := func(e entry, err error) bool {
			if err != nil {
				err = fmt.Errorf("%s: %w", o.Workload.File, err)
			}
			return yield(e, err)
		}
		if o.Workload.Kind == File {
			workload.ReadBodies(file, chosenAPI(o.Workload))(func(body workload.Body, err error) bool { return pass(entry{body: body}, err) })
			return
		}
		read := workload.ReadMooncake
		if o.Pace.Arrivals == Trace {
			read = workload.ReplayMooncake
		}
		read(file)(func(shape workload.Request, err error) bool { return pass(entry{shape: shape}, err) })
	}
}

// openRegular checks the file's type before it opens it, since opening a pipe may wait for ever.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file, which it must be to be checked and then sent", path)
	}
	return os.Open(path)
}
