package inspect

import (
	"strings"
	"testing"
)

const mail = "Hi Ann,\n\nThanks for the notes from Tuesday. I have moved the planning meeting to 14:30 on 12 March, " +
	"since half of the team is away in the morning. Could you bring the figures for the last quarter, and a short " +
	"list of what is still open? We should also settle who speaks to the supplier about the late delivery.\n\n" +
	"The draft is in the usual folder. Tell me if anything is unclear.\n\nBest wishes,\nBo"

// hostileUnits are repeated to make input that keeps one rule as busy as it can be.
var hostileUnits = []string{
	"a", "4", "4242 ", "code ", "security code 1 ", "code: 463820 ", "the code a a a a a a a a a a a a a a a ",
	"password=", "password to ", "token:", "key ", "DE89 ", "a.", "a.com ", "é.é ", "a@", "a@a.com ",
	"://", "http://a",
	"://a/reset/", "href=", "href=\"", "](//", "<", "<a>", "<style>", "&amp;", "&#", "%25", `\`, `\u005c`, `"`, `["`,
	"eyJaaaaaaaaaaaaaa.", "ya29.aaaaaaaaaaaaaa.", "-----BEGIN PRIVATE" + " KEY-----", "&amp;amp;<b>otp 1 ", "\u200b",
	"pwd:a1", "&lt;", "http://a.b/", "the pin 1234 ", "ak_aaaaaaaaaaaaaaaaaaa ", `"a",`, "x@x.", "]:  ",
}

func benchmark(b *testing.B, name, text string, run func([]byte)) {
	b.Run(name, func(b *testing.B) {
		data := []byte(text)
		b.SetBytes(int64(len(data)))
		b.ReportAllocs()
		for b.Loop() {
			run(data)
		}
	})
}

func BenchmarkSend(b *testing.B) {
	for name, body := range map[string]string{"plain": mail, "link": mail + "\nhttps://docs.example.com/plan"} {
		data := `{"recipient_email":"ann@example.com","subject":"Planning","body":` + quoted(body) + `}`
		benchmark(b, name, data, func(data []byte) { JSON(data, Options{Kinds: AllKinds, Links: true}) })
	}
}

func BenchmarkMaskResult(b *testing.B) {
	message := `{"messageId":"18f2a7c94be01d35","sender":"Bo <bo@example.com>","labelIds":["INBOX","UNREAD"],` +
		`"messageTimestamp":"2026-03-10T09:14:07Z","subject":"Planning","messageText":` + quoted(mail) + `}`
	rest := `{"messages":[` + strings.Repeat(message+",", 50_000/len(message)) + message + `]}`
	for name, data := range map[string]string{
		"prose": quoted(strings.Repeat(mail, 50_000/len(mail))),
		"rest":  rest,
		"mcp":   `{"content":[{"type":"text","text":` + quoted(rest) + `}]}`,
	} {
		benchmark(b, name, data, func(data []byte) { Mask(data, Secret|OneTimeCode) })
	}
}

func BenchmarkHostile(b *testing.B) {
	for _, unit := range hostileUnits {
		text := strings.Repeat(unit, 1<<20/len(unit))
		benchmark(b, "find/"+unit, text, func(data []byte) { JSON(data, everything) })
		benchmark(b, "mask/"+unit, text, func(data []byte) { Mask(data, AllKinds) })
	}
}
