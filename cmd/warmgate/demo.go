package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/app/demo"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/config/setting"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show the gains of exact routing and of holding sessions on simulated replicas, then keep serving",
		Args:  cobra.NoArgs,
	}
	cfg := config.Default()
	var once bool
	define(cmd, []flag{
		{"listen", config.Address(&cfg.Listen), cfg.Listen + ", or a free port", "address that serves clients"},
		{"admin-listen", config.Address(&cfg.AdminListen), cfg.AdminListen + ", or a free port", "address that serves metrics and the admin API"},
		{"once", setting.Switch(&once), "", "exit after the comparisons"},
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		out := cmd.OutOrStdout()
		anyPort := !cmd.Flags().Changed("listen") && !cmd.Flags().Changed("admin-listen")
		fleet, err := demo.Start(ctx, cfg, routerOptions(cmd), anyPort)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, shutDown(fleet.Router), fleet.Close()) }()

		fmt.Fprintf(out, "%d chats of %d turns on three simulated replicas. All figures are simulated.\n\n", demo.Chats, demo.Turns)
		results, err := fleet.Compare(ctx, routerOptions(cmd))
		if err != nil {
			return err
		}
		printResults(out, results)

		fmt.Fprintf(out, "\n%d coding-agent sessions, more than the caches hold. This takes about %s, scaled down; the figures are at full size.\n\n",
			demo.Sessions, demo.SessionsFor)
		sessions, err := demo.CompareHolding(ctx, routerOptions(cmd))
		if err != nil {
			return err
		}
		printSessions(out, sessions)
		if !once {
			printNextSteps(out, fleet)
			<-ctx.Done()
		}
		return nil
	}
	return cmd
}

func printResults(out io.Writer, results []demo.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROUTING\tCACHE HITS\tMEAN LATENCY\tTHE FIRST CHAT'S TURNS (CACHED TOKENS)")
	for _, r := range results {
		var turns []string
		for _, turn := range r.FirstChat {
			turns = append(turns, fmt.Sprintf("%s (%d)", turn.Replica, turn.CachedTokens))
		}
		fmt.Fprintf(table, "%s\t%.0f%%\t%s\t%s\n", r.Routing, 100*r.HitRate, r.MeanLatency.Round(time.Millisecond), strings.Join(turns, ", "))
	}
	_ = table.Flush() // A closed terminal is no reason to stop serving.
}

func printSessions(out io.Writer, results []demo.SessionsResult) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOLDING\tTURNS A MINUTE\tCACHE HITS\tMEAN TTFT\tLONGEST TTFT")
	for _, r := range results {
		holding := "off"
		if r.MaxHold > 0 {
			holding = fmt.Sprintf("up to %gm", r.MaxHold.Minutes())
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.0f%%\t%.0fs\t%.0fs\n", holding, r.TurnsPerMinute, 100*r.HitRate, r.MeanTTFT.Seconds(), r.LongestTTFT.Seconds())
	}
	_ = table.Flush() // A closed terminal is no reason to stop serving.
}

func printNextSteps(out io.Writer, fleet *demo.Fleet) {
	fmt.Fprintf(out, `
Serving with exact routing until Ctrl-C. In another terminal, try:

  curl -N http://%s/v1/chat/completions -H 'Content-Type: application/json' \
    -d '{"model":"%s","stream":true,"messages":[{"role":"user","content":"Hello"}]}'

  %s status --admin %s
  curl http://%[4]s/metrics
`, fleet.Router.Addr(), demo.Model, os.Args[0], fleet.Router.AdminAddr())
}
