package dispatch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// maxNamed is how many of a batch's refused children a message names.
const maxNamed = 5

// describe writes a refusal for whoever reads the client's error, often a model:
// what was refused, why, and the way forward.
func describe(x *exchange.Exchange, first *action.Refusal) string {
	steps := x.Call.Steps
	if len(steps) == 1 {
		return "firma refused " + nameOf(&steps[0]) + ": " + explain(first)
	}
	if !slices.ContainsFunc(steps, func(step action.Step) bool { return step.Refusal != first }) {
		return "firma refused the request: " + explain(first)
	}

	text := fmt.Sprintf("firma refused the whole request, so none of its %d actions ran.", len(steps))
	refused := 0
	for i := range steps {
		refusal := steps[i].Refusal
		if refusal == nil {
			continue
		}
		if refused++; refused <= maxNamed {
			text += fmt.Sprintf(" Child %d of %d, %s: %s.", i+1, len(steps), nameOf(&steps[i]), explain(refusal))
		}
	}
	if refused > maxNamed {
		text += fmt.Sprintf(" So were %d more.", refused-maxNamed)
	}
	if refused < len(steps) {
		text += " The others would be allowed if sent without these."
	}
	return text
}

func nameOf(step *action.Step) string {
	switch {
	case step.Class == "": // not from a catalog, so the client's own text
		return strconv.Quote(step.Slug)
	case step.IsComposio():
		return step.Slug
	}
	host, _, _ := strings.Cut(step.Resource, "/")
	return string(step.Class) + " on " + host
}

func explain(refusal *action.Refusal) string {
	return refusal.Why + "; " + refusal.Fix + " [" + string(refusal.Code) + "]"
}
