// Command devices prints this host's GPUs, or the reason that there are none.
package main

import (
	"fmt"

	"github.com/warmgate/warmgate/metrics/gpu"
)

func main() {
	devices, err := gpu.Local().Devices()
	if err != nil {
		fmt.Println(err)
	}
	for _, device := range devices {
		fmt.Println(device.Label())
	}
}
