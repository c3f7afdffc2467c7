package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/demo"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the router in front of three simulated replicas",
		Args:  cobra.NoArgs,
	}
	cfg := config.Default()
	cmd.Flags().StringVar(&cfg.Listen, "listen", cfg.Listen, "`ADDR` of the front door; by default another port if this one is taken")
	cmd.Flags().StringVar(&cfg.AdminListen, "admin-listen", cfg.AdminListen, "`ADDR` of the admin listener")
	once := cmd.Flags().Bool("once", false, "exit after the sample requests")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		anyPort := !cmd.Flags().Changed("listen") && !cmd.Flags().Changed("admin-listen")
		fleet, err := demo.Start(ctx, cfg, routerOptions(cmd), anyPort)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, shutDown(fleet.Router), fleet.Close()) }()

		answers, err := fleet.Ask(ctx)
		if err != nil {
			return err
		}
		printAnswers(out, answers)
		if !*once {
			printInvitation(out, fleet)
			<-ctx.Done()
		}
		return nil
	}
	return cmd
}

func printAnswers(out io.Writer, answers []demo.Answer) {
	fmt.Fprint(out, "Three simulated replicas behind the router. Their text and timings are simulated.\n\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "QUESTION\tREPLICA\tTOKENS IN\tCACHED\tOUT\tTIME\tANSWER")
	for _, a := range answers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%s\t%.32s\n", a.Question, a.Replica, a.PromptTokens, a.CachedTokens, a.CompletionTokens, a.Took.Round(time.Millisecond), printable(a.Text))
	}
	_ = table.Flush() // A closed terminal is no reason to stop serving.
}

func printInvitation(out io.Writer, fleet *demo.Fleet) {
	fmt.Fprintf(out, `
Serving until Ctrl-C. In another terminal, try:

  curl -N http://%s/v1/chat/completions -H 'Content-Type: application/json' \
    -d '{"model":"%s","stream":true,"messages":[{"role":"user","content":"Hello"}]}'

  curl http://%s/metrics
`, fleet.Router.Addr(), demo.Model, fleet.Router.AdminAddr())
}
