package learn

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// Audience returns whom an action reaches and who of them is outside, when nothing has been learned.
func (h Home) Audience(reach action.Reach) *action.Audience {
	audience := &action.Audience{Reach: reach}
	h.findOutsiders(audience)
	return audience
}

func (h Home) findOutsiders(a *action.Audience) {
	for _, recipient := range a.Recipients {
		// A chat user who is also among the channels is reached by a direct message, and is judged as a channel.
		if _, isChannel := slices.BinarySearch(a.Channels, recipient); !isChannel && !h.Has(recipient) {
			a.Outside = append(a.Outside, recipient)
		}
	}
	for _, channel := range a.Channels {
		if channel == action.Unknown || isAddress(channel) && !h.Has(channel) {
			a.Outside = append(a.Outside, channel)
		}
	}
	slices.Sort(a.Outside)
}

// Recall sets the audience of each tool call. It needs their findings and link hosts, and adds those of a draft.
func (m *Memory) Recall(x *exchange.Exchange) {
	m.recallStored(x)
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		m.recallVisits(x, step)
		if !step.IsComposio() {
			continue
		}
		if step.Audience == nil {
			step.Audience = &action.Audience{Reach: step.Reach()}
		}
		m.Home.findOutsiders(step.Audience)
		if len(step.Audience.Outside) > 0 {
			m.dropVouched(x, step)
		}
		if len(step.Audience.Channels) > 0 {
			m.recallChannels(x, step)
		}
	}
}

func vouchedKey(user scope, recipient string) string { return user.key("vouched", recipient) }

func (m *Memory) dropVouched(x *exchange.Exchange, step *action.Step) {
	user, audience := m.userOf(x, step), step.Audience
	keys := make([]string, len(audience.Outside))
	for i, recipient := range audience.Outside {
		keys[i] = vouchedKey(user, recipient)
	}
	vouched, _ := m.get(x.Context, facts, keys...)
	audience.Outside = slices.DeleteFunc(audience.Outside, func(recipient string) bool {
		_, found := vouched[vouchedKey(user, recipient)]
		return found
	})
}

func sharedKey(user scope, channel string) string { return user.key("shared", chatName(channel)) }

func spellingKey(user scope, account, channel string) string {
	return user.key("spelling", account, channel)
}

// chatName is a channel or user as the facts about it spell it.
func chatName(name string) string { return strings.ToLower(strings.TrimLeft(name, "#@")) }

// recallChannels adds the channels that are shared outside to the outsiders, and respells those that the policy names.
func (m *Memory) recallChannels(x *exchange.Exchange, step *action.Step) {
	user, audience := m.userOf(x, step), step.Audience
	renamed := m.sessionOf(x).key(changed, string(arguments.FactChannel))
	keys := []string{renamed}
	for _, channel := range audience.Channels {
		keys = append(keys, sharedKey(user, channel))
	}
	marked, ok := m.get(x.Context, marks, keys...)
	if !ok {
		audience.Outside = action.Union(audience.Outside, []string{action.Unknown})
		return
	}
	for i, channel := range audience.Channels {
		if _, isShared := marked[keys[i+1]]; isShared {
			audience.Outside = append(audience.Outside, channel)
		}
	}
	if _, isStale := marked[renamed]; !isStale && len(m.Channels) > 0 {
		audience.Channels = m.respell(x, step, user)
	}
	audience.Outside = action.Union(audience.Outside)
}

// respell gives each channel those of its spellings that the policy names, so that
// a list of allowed channels and a list of forbidden ones both work with either.
// A channel that is shared outside is so in each spelling.
func (m *Memory) respell(x *exchange.Exchange, step *action.Step, user scope) (channels []string) {
	var keys []string
	for _, channel := range step.Audience.Channels {
		keys = append(keys, spellingKey(user, step.Account, channel))
	}
	spellings, _ := m.get(x.Context, facts, keys...)
	for i, written := range step.Audience.Channels {
		other := string(spellings[keys[i]].Value)
		namesOther := other != "" && slices.Contains(m.Channels, other)
		if namesOther {
			channels = append(channels, other)
			if slices.Contains(step.Audience.Outside, written) {
				step.Audience.Outside = append(step.Audience.Outside, other)
			}
		}
		if !namesOther || slices.Contains(m.Channels, written) {
			channels = append(channels, written)
		}
	}
	return action.Union(channels)
}
