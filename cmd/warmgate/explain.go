package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/routing"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain REQUEST_ID",
		Short: "Show why a recent request went where it did",
		Long:  "Show why a recent request went where it did. The id is its X-Warmgate-Request-Id, or the client's own X-Request-Id.",
		Args:  adminOperand,
	}
	newClient := adminFlag(cmd)
	var asJSON bool
	bindJSON(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := newClient()
		if err != nil {
			return err
		}
		explanation, err := client.Explain(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(explanation)
		}
		return printExplanation(cmd.OutOrStdout(), explanation)
	}
	return cmd
}

func printExplanation(w io.Writer, e routing.Explanation) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "Request %s: %s for %s, at %s\n", cell(e.ID), cell(e.Route), cell(e.Model), e.Arrived.Format("2006-01-02 15:04:05.000 MST"))
	if e.Tenant != "" {
		fmt.Fprintf(out, "Its tenant is %s.\n", cell(e.Tenant))
	}
	if e.NeededTokens > 0 {
		fmt.Fprintf(out, "It was held back, since no cache had room for %d of its %d tokens beside the live sessions.\n", e.NeededTokens, e.PredictedTokens)
	}
	for _, a := range e.Attempts {
		fmt.Fprintf(out, "At %g ms: to %s, by %s", a.AtMS, cell(cmp.Or(a.Prefill, a.Replica)), cell(a.Policy))
		if a.Prefill != "" {
			fmt.Fprintf(out, ", for the decoder %s", cell(a.Replica))
		}
		if a.Cause != "" {
			fmt.Fprintf(out, "; failed: %s", cell(a.Cause))
		}
		fmt.Fprintln(out)
	}
	for _, m := range e.Moves {
		where := "moved from " + cell(m.From) + " to " + cell(m.To)
		if m.To == "" {
			where = "ended by the router in place of " + cell(m.From)
		}
		fmt.Fprintf(out, "At %g ms: %s, after a gap of %g ms; cause: %s\n", m.AtMS, where, m.GapMS, cell(m.Cause))
	}
	fmt.Fprintln(out, outcome(e))
	if e.Unprotected {
		fmt.Fprintln(out, "It was not protected against the loss of its replica, since the memory for that had run out (--max-buffered).")
	}
	if e.NotResumed != "" {
		fmt.Fprintf(out, "It was not resumed: %s.\n", cell(e.NotResumed))
	}
	if u := e.Usage; u != nil && e.Tenant != "" {
		fmt.Fprintf(out, "It counts as %d prompt tokens, %d of them cached, and %d output tokens (estimated: %s).\n", u.Prompt, u.Cached, u.Completion, cell(u.Estimated))
	}
	for _, a := range e.Avoided {
		fmt.Fprintf(out, "%s was avoided, because %s.\n", cell(a.Replica), cell(a.Reason))
	}
	if len(e.Candidates) == 0 {
		return out.Flush()
	}
	fmt.Fprintf(out, "\nThe winner and its closest rivals, of %d candidates:\n", e.Offered)
	fmt.Fprintln(out, "REPLICA\tCOST\tLOAD\tWEIGHT\tMATCH\tCACHED\tUNCACHED\tQUEUED\tACTIVE")
	var estimated, tiered bool
	for _, c := range e.Candidates {
		estimated = estimated || c.Match == routing.ByPrefix
		if c.Rank != nil {
			c.Replica += fmt.Sprint(" rank ", *c.Rank)
		}
		fmt.Fprintf(out, "%s\t%.6g\t%d\t%.3g\t", cell(withRole(c.Replica, c.Role)), c.Cost, c.Load, c.Weight)
		if c.Fallback != "" {
			c.Match += " (" + c.Fallback + ")"
		}
		cached := fmt.Sprint(c.Cached - c.LowerTier)
		if c.LowerTier > 0 {
			cached += fmt.Sprint("+", c.LowerTier)
			tiered = true
		}
		if c.Match == "" {
			fmt.Fprintln(out, "-\t-\t-\t-\t-")
		} else {
			fmt.Fprintf(out, "%s\t%s\t%d\t%d\t%d\n", cell(c.Match), cached, c.Uncached, c.Queued, c.Active)
		}
	}
	if hot := slices.MaxFunc(e.Candidates, func(a, b routing.ExplainedCandidate) int { return a.Hot - b.Hot }).Hot; hot > 0 {
		fmt.Fprintf(out, "Up to %d uncached tokens are a hot prefix, which costs less to copy.\n", hot)
	}
	if tiered {
		fmt.Fprintln(out, "Tokens after a + are in a lower tier. UNCACHED includes the time to load them, in tokens of prefill.")
	}
	if estimated {
		fmt.Fprintln(out, "Where the match is by prefix, the token counts are estimates from the prompt's text.")
	}
	return out.Flush()
}

func outcome(e routing.Explanation) string {
	if e.Held {
		return "It is still held."
	}
	if !e.Ended {
		return "It has not ended yet."
	}
	facts := []string{strings.TrimSpace(fmt.Sprintf("At %g ms: ended with %d %s", e.DurationMS, e.Status, human.Printable(e.Cause)))}
	if e.HoldMS != nil {
		facts = append(facts, fmt.Sprintf("held for %g ms", *e.HoldMS))
	}
	if e.QueueMS > 0 {
		facts = append(facts, fmt.Sprintf("queued for %g ms", e.QueueMS))
	}
	if e.LocalPrefill != "" {
		facts = append(facts, "the decoder did the prefill ("+human.Printable(e.LocalPrefill)+")")
	}
	if e.PrefillMS != nil {
		facts = append(facts, fmt.Sprintf("the prefill leg took %g ms", *e.PrefillMS))
	}
	if e.HandoffMS != nil {
		facts = append(facts, fmt.Sprintf("the handoff took %g ms", *e.HandoffMS))
	}
	if e.TTFTMS != nil {
		facts = append(facts, fmt.Sprintf("first token at %g ms", *e.TTFTMS))
	}
	if e.PromptTokens != nil {
		facts = append(facts, fmt.Sprintf("the engine counted %d prompt tokens", *e.PromptTokens))
	}
	if e.CachedTokens != nil {
		facts = append(facts, fmt.Sprintf("%d were cached", *e.CachedTokens))
	}
	return strings.Join(facts, "; ")
}
