package audit

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Limits on what an event holds, whoever wrote the text.
const (
	maxText = 512
	maxList = 64
)

const (
	timeMark   = `,"time":`
	detailMark = `,"detail":`
)

// appendDecision appends the JSON members that are known before dispatch.
func appendDecision(dst []byte, e *Event) []byte {
	dst = appendString(append(dst, `"id":`...), e.ID)
	dst = appendTime(append(dst, timeMark...), e.Time)
	dst = appendText(dst, `,"kind":`, e.Kind)
	dst = appendText(dst, `,"request_id":`, e.RequestID)
	dst = appendText(dst, `,"trace_id":`, e.TraceID)
	dst = appendText(dst, `,"agent":`, e.Agent)
	dst = appendText(dst, `,"by":`, e.By)
	dst = appendText(dst, `,"class":`, e.Class)
	dst = appendList(dst, `,"also":`, e.Also)
	dst = appendText(dst, `,"resource":`, e.Resource)
	dst = appendList(dst, `,"findings":`, e.Findings)
	dst = appendText(dst, `,"edit":`, e.Edit)
	dst = appendText(dst, `,"decision":`, e.Decision)
	dst = appendText(dst, `,"reason":`, e.Reason)
	dst = appendList(dst, `,"policies":`, e.Policies)
	dst = appendText(dst, `,"policy_digest":`, e.PolicyDigest)
	dst = appendText(dst, `,"catalog_digest":`, e.CatalogDigest)
	if e.Kind == "" {
		dst = strconv.AppendInt(append(dst, `,"batch_index":`...), int64(e.BatchIndex), 10)
		dst = strconv.AppendInt(append(dst, `,"batch_size":`...), int64(e.BatchSize), 10)
	}
	dst = appendText(dst, `,"parent":`, e.Parent)
	if e.Approval != nil {
		dst = appendString(append(dst, `,"approval":{"by":`...), e.Approval.By)
		dst = append(appendTime(append(dst, `,"at":`...), e.Approval.At), '}')
	}
	dst = appendText(dst, `,"approval_id":`, e.ApprovalID)
	dst = appendText(dst, `,"token_id":`, e.TokenID)
	dst = appendText(dst, `,"account":`, e.Account)
	dst = appendText(dst, `,"user":`, e.User)
	dst = appendText(dst, `,"session":`, e.Session)
	dst = appendTrial(dst, e.Trial)
	dst = appendNumber(dst, `,"count":`, e.Count)
	dst = appendNumber(dst, `,"through":`, int64(e.Through))
	return appendText(dst, detailMark, e.Detail)
}

func appendTrial(dst []byte, t *action.Trial) []byte {
	if t == nil {
		return dst
	}
	dst = appendString(append(dst, `,"trial":{"digest":`...), t.Digest)
	dst = appendText(appendText(dst, `,"was":`, t.Was), `,"would":`, t.Would)
	return append(appendList(dst, `,"rules":`, t.Rules), '}')
}

func appendOutcome(dst []byte, o Outcome) []byte {
	dst = appendText(dst, `,"outcome":`, o.Result)
	dst = appendNumber(dst, `,"status":`, int64(o.Status))
	dst = appendNumber(dst, `,"duration_us":`, o.Duration.Microseconds())
	dst = appendNumber(dst, `,"size":`, o.Size)
	return appendText(dst, `,"log_id":`, o.LogID)
}

// identity returns the id member, with which every event's members begin.
func identity(members []byte) string {
	id, _, _ := bytes.Cut(members, []byte(timeMark))
	return string(id)
}

func appendTime(dst []byte, t time.Time) []byte {
	return append(t.UTC().Truncate(time.Microsecond).AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func appendNumber(dst []byte, name string, n int64) []byte {
	if n == 0 {
		return dst
	}
	return strconv.AppendInt(append(dst, name...), n, 10)
}

func appendText[S ~string](dst []byte, name string, s S) []byte {
	if s == "" {
		return dst
	}
	return appendString(append(dst, name...), string(s))
}

func appendList[S ~string](dst []byte, name string, list []S) []byte {
	if len(list) == 0 {
		return dst
	}
	dst = append(append(dst, name...), '[')
	for _, s := range list[:min(len(list), maxList)] {
		dst = append(appendString(dst, string(s)), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

// bounded cuts s to maxText bytes at a character, and marks the cut.
func bounded(s string) string {
	if len(s) <= maxText {
		return s
	}
	end := maxText - len("…")
	for end > maxText-2*utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}

var plain = func() (table [256]bool) {
	for c := byte(' '); c <= '~'; c++ {
		table[c] = c != '"' && c != '\\' && c != '<' && c != '>'
	}
	return table
}()

// appendString writes printable ASCII only, so a line is safe on a terminal and in a page.
func appendString(dst []byte, s string) []byte {
	s = bounded(s)
	i := 0
	for i < len(s) && plain[s[i]] {
		i++
	}
	dst = append(append(dst, '"'), s[:i]...)
	for _, r := range s[i:] {
		if r < utf8.RuneSelf && plain[r] {
			dst = append(dst, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return append(dst, '"')
}
