package inspect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const (
	capitals  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	base62    = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	hexDigits = "0123456789abcdef"
)

var everything = Options{Kinds: AllKinds, Links: true}

func pick(r *rand.Rand, alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(out)
}

// random makes secrets at run time, so that the source holds none.
func random(alphabet string, n int) string { return pick(rand.New(rand.NewPCG(1, 2)), alphabet, n) }

func quoted(text string) string {
	out, err := json.Marshal(text)
	if err != nil {
		panic(err)
	}
	return string(out)
}

// envelopes returns text as a REST result, an MCP result and a Gmail message would hold it.
func envelopes(text string) []string {
	rest := `{"n":1,"items":[{"anything":` + quoted(text) + `}]}`
	return []string{
		rest,
		`{"content":[{"type":"text","text":` + quoted(rest) + `}]}`,
		`{"body":{"data":"` + base64.URLEncoding.EncodeToString([]byte(text)) + `"}}`,
	}
}

// A sample's value takes the place of § in its text.
type sample struct {
	kind        Kinds
	text, value string
}

var samples = []sample{
	{Secret, "here: §.", "ak_" + random(base62, 20)},
	{Secret, "§", "ck_" + random(base62, 20)},
	{Secret, "id=§&x", "AKIA" + random(capitals, 16)},
	{Secret, "`§`", "ghp_" + random(base62, 36)},
	{Secret, "use § now", "xoxb-" + "1234567890-1234567890123-" + random(base62, 24)},
	{Secret, "use §.", "sk-" + "proj-" + random(base62, 80)},
	{Secret, "use §.", "SG." + random(base62, 22) + "." + random(base62, 43)},
	{Secret, "use §.", "ya29." + random(base62, 90)},
	{Secret, "jwt §.", "eyJ" + random(base62, 30) + ".eyJ" + random(base62, 40) + "." + random(base62, 43)},
	{Secret, "-----BEGIN RSA PRIVATE" + " KEY-----\n§\n-----END RSA", random(base62, 64) + "\n" + random(base62, 9)},
	{Secret, "Authorization: Bearer §", random(base62, 32)},
	{Secret, "My password is §.", "hunter" + "22"},
	{Secret, "The password for the staging server is §", "Tr0ub4" + "dor&3"},
	{Secret, "<td>Password:</td><td><b>§</b></td>", "Winter" + "2026!"},
	{Secret, "DB_PASSWORD='§'", "correct" + "horse"},
	{Secret, "Your API key: §", random(hexDigits, 32)},
	{Secret, "aws_secret_access_key = §", random(base62, 20) + "/" + random(base62, 19)},
	{Secret, "postgres://app:§@db.example.com/x", "s3cr" + "etive"},
	{Secret, `<a href="https://example.com/reset?u=1&amp;token=§">Reset</a>`, random(hexDigits, 40)},
	{Secret, "https://example.com/password_reset/§", random(base62, 30)},
	{Secret, "https://r.example/?u=https%3A%2F%2Fexample.com%2Flogin%3Fcode%3D§", random(base62, 30)},
	{OneTimeCode, "Your security code is §", "463820"},
	{OneTimeCode, "§ is your verification code", "463820"},
	{OneTimeCode, "G-§ is your Google verification code.", "463820"},
	{OneTimeCode, "Use § as your login code", "463 820"},
	{OneTimeCode, "Enter § to verify your account", "4638"},
	{OneTimeCode, "Enter this code to sign in. It expires in 10 minutes.\n\n  §\n\nThanks", "463820"},
	{OneTimeCode, "<p>Your sign-in code:</p><div style=\"color:#333333\">§</div>", "X7K-2PQ"},
	{OneTimeCode, "Your&nbsp;code&#58; <b>§</b>", "&#52;63<i>82</i>0"},
	{OneTimeCode, "Hi Mark, the code you asked for is §.", "463820"},
	{OneTimeCode, "Facebook code: §", "463820"},
	{OneTimeCode, "Your Acme code is §. Never share it.", "4638"},
	{OneTimeCode, "§ is your 6-digit 2FA code", "463820"},
	{OneTimeCode, "code is §", "463820"},
	{OneTimeCode, "OTP §", "4 6 3 8 2 0"},
	{OneTimeCode, "Your one-time password is §, valid for 5 minutes", "463820"},
	{OneTimeCode, "Tu código de verificación es §", "463820"},
	{OneTimeCode, "Ihr Bestätigungscode lautet §", "463820"},
	{OneTimeCode, "[Acme] Your PIN is §", "46\u200b38"},
	{CardNumber, "Card § exp 12/29", "4242 4242 " + "4242 4242"},
	{CardNumber, "pay with §.", "55555555" + "55554444"},
	{CardNumber, "[§]", "3782 822463" + " 10005"},
	{IBAN, "to § please", "DE89 3704 0044 " + "0532 0130 00"},
	{IBAN, "IBAN:§", "GB29NWBK" + "60161331926819"},
}

func TestFindsAndMasksThroughEveryEnvelope(t *testing.T) {
	t.Parallel()
	for _, s := range samples {
		text := strings.Replace(s.text, "§", s.value, 1)
		want := envelopes(strings.Replace(s.text, "§", "[redacted "+s.kind.Names()[0]+"]", 1))
		for i, data := range envelopes(text) {
			if got := JSON([]byte(data), everything).Kinds; got != s.kind {
				t.Errorf("%s: found %v, want %v", data, got.Names(), s.kind.Names())
				break
			}
			if got := Mask([]byte(data), s.kind); string(got) != want[i] {
				t.Errorf("masked as %s\nwant %s", got, want[i])
			}
			if string(Mask([]byte(data), AllKinds&^s.kind)) != data {
				t.Errorf("%s: masked a kind that was not asked for", data)
			}
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"Fixed in commit " + random(hexDigits, 40),
		"https://github.com/acme/login/commit/" + random(hexDigits, 40),
		"https://example.com/login?client_id=" + random(hexDigits, 20) + "&state=" + random(base62, 30),
		"Order 112-4638201-4638201 has shipped", "Order number 42424242" + "42424242",
		"If you did not ask for this security code, call +1 415 555 0132 or 415-555-0132.",
		"The verification code was sent on 2026-03-14 at 10:42:07.\n© 2026 Acme",
		"ts 1712345678.463820", "42424242-4242-4242-4242-424242424242",
		"Zip code: 94107", "StatusCode: 4638", "It closes with the code 1008.",
		"error code 463820", "Use promo code SAVE2026", "The code freeze is 2026-05-01",
		"The code is in PR 463820", "Please verify invoice 463820", "The password is incorrect.",
		"password = request.password2", "password: ${DB_PASSWORD}", "API_KEY=ak_your_api_key_here_123",
		"task-management-and-planning-2026", "sk-learn-is-a-library-for-python",
		"nextPageToken=" + random(base62, 30), "DE89 3704 0044 0532 0130 01",
	} {
		for _, data := range envelopes(text) {
			input := []byte(data)
			if got := Mask(input, AllKinds); &got[0] != &input[0] {
				t.Errorf("%s became %s", data, got)
				break
			}
		}
	}
}

func TestKeysAndNumbers(t *testing.T) {
	t.Parallel()
	card, token := "42424242"+"42424242", random(base62, 36)
	for _, c := range []struct {
		data, masked string
		kinds        Kinds
	}{
		{`{"x":` + card + `}`, `{"x":"[redacted card_number]"}`, CardNumber},
		{`{"otp":463820}`, `{"otp":"[redacted one_time_code]"}`, OneTimeCode},
		{`["{\"otp\": 463820 }"]`, `["{\"otp\": \"[redacted one_time_code]\" }"]`, OneTimeCode},
		{`["[\"{\\\"otp\\\":463820}\"]"]`, `["[\"{\\\"otp\\\":\\\"[redacted one_time_code]\\\"}\"]"]`, OneTimeCode},
		{`{"order_id":"` + card + `"}`, "", CardNumber},
		{`{"code":404,"next_page_token":"` + token + `"}`, "", 0},
		{`{"subject":"Your security code","size":"463820"}`, "", 0},
		{`{"access_token": "` + token + `"}`, `{"access_token": "[redacted secret]"}`, Secret},
		{`{"p\u0061ssword":"a\"b\\c12"}`, `{"p\u0061ssword":"[redacted secret]"}`, Secret},
		{`"\ud83d\ude00 \u006ftp \u003463820\n"`, `"\ud83d\ude00 \u006ftp [redacted one_time_code]\n"`, OneTimeCode},
		{`{"ghp_` + token + `":1,"gho_` + token + `":2}`, `{"[redacted secret 1]":1,"[redacted secret 2]":2}`, Secret},
	} {
		if got := JSON([]byte(c.data), everything).Kinds; got != c.kinds {
			t.Errorf("%s: found %v, want %v", c.data, got.Names(), c.kinds.Names())
		}
		if c.masked == "" {
			c.masked = c.data
		}
		if got := Mask([]byte(c.data), AllKinds); string(got) != c.masked {
			t.Errorf("%s became %s", c.data, got)
		}
	}
}

func TestTextThatIsNotJSON(t *testing.T) {
	t.Parallel()
	text := []byte(`{"a":"Your code is 463820`)
	if got := Mask(text, AllKinds); string(got) != `{"a":"Your code is [redacted one_time_code]` {
		t.Errorf("Mask gave %s", got)
	}
}

func TestLinkHosts(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"See https://Docs.Example.com:8443/a.b/c.io?x=1, then reply.": "docs.example.com",
		"(at https://example.com).":                                   "example.com",
		"www.example.com and example.org/path and example.net.":       "example.net example.org www.example.com",
		"[a](https://a.example/x) <https://b.example|b> [c](//c.sh)":  "a.example b.example c.sh",
		`<a href="&#104;ttps://a.sh/?x">here</a><img src=//b.sh>`:     "a.sh b.sh",
		`<a href="/help">x</a> <a href="mailto:a@example.com">y</a>`:  "",
		"report.pdf main.py README.md v1.2.3 e.g. first.name@a.com":   "",
		"get.sh/install www.get.sh":                                   "get.sh www.get.sh",
		"https://bücher.example/ 请访问example.com了解":                    "example.com xn--bcher-kva.example",
		"https://a.example/r?u=https%3A%2F%2Fb.example":               "a.example b.example",
		"exam<b></b>ple.com":                                          "example.com ple.com",
		"http://192.0.2.1/x http://[2001:db8::1]:80/":                 "192.0.2.1 2001:db8::1",
		"https://a.example@b.example":                                 "unknown",
		`https://a.example\@b.example`:                                "unknown",
		"https://a.example)@b.example":                                "unknown",
		"http://3221225985/":                                          "unknown",
		"https://faß.example":                                         "unknown",
		"https:/b.sh":                                                 "unknown",
		"<a href='https://a.example\n.b.sh'>":                         "a.example a.example.b.sh",
		`<a href="javascript:go()">`:                                  "unknown",
	} {
		for _, data := range envelopes(text) {
			if got := strings.Join(JSON([]byte(data), everything).LinkHosts, " "); got != want {
				t.Errorf("%s: got %q, want %q", data, got, want)
				break
			}
		}
	}
}

func TestTooManyHostsAreUnknown(t *testing.T) {
	t.Parallel()
	var text []byte
	for i := range 2 * MaxListed {
		text = fmt.Appendf(text, "https://h%d.example.com ", i)
	}
	if got := JSON(text, everything).LinkHosts; len(got) != MaxListed+1 || !slices.Contains(got, action.Unknown) {
		t.Errorf("got %d hosts", len(got))
	}
}

func TestParseKinds(t *testing.T) {
	t.Parallel()
	if got, err := ParseKinds("iban", "secret"); got != IBAN|Secret || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseKinds("secrets"); err == nil {
		t.Error("an unknown kind was accepted")
	}
}

// checkMask checks that masking keeps JSON valid, at both levels of an MCP result.
func checkMask(t *testing.T, text string) {
	JSON([]byte(text), everything)
	Mask([]byte(text), AllKinds)
	keyed := `{` + quoted(text) + `:1,"password":` + quoted(text) + `}`
	for _, inner := range append(envelopes(text), keyed) {
		data := []byte(quoted(inner))
		masked := Mask(data, AllKinds)
		var got string
		if json.Unmarshal(masked, &got) != nil || !json.Valid([]byte(got)) {
			t.Fatalf("%s became %s", data, masked)
		}
		if !bytes.Equal(data, masked) && JSON(data, everything).Kinds == 0 {
			t.Fatalf("%s became %s, though nothing is found in it", data, masked)
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, s := range samples {
		f.Add(strings.Replace(s.text, "§", s.value, 1))
	}
	f.Fuzz(checkMask)
}

func TestMaskSplicedSamples(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(3, 4))
	rounds := 3000
	if os.Getenv("FIRMA_TEST_LONG") == "1" {
		rounds = 300_000
	}
	for range rounds {
		var text string
		for range 1 + r.IntN(5) {
			s := samples[r.IntN(len(samples))]
			piece := strings.Replace(s.text, "§", s.value, 1)
			cut := r.IntN(len(piece))
			pieces := []string{piece, piece[:cut], piece[cut:], hostileUnits[r.IntN(len(hostileUnits))]}
			text += pieces[r.IntN(len(pieces))]
		}
		mutated := []byte(text + " ")
		for range r.IntN(4) {
			mutated[r.IntN(len(mutated))] = pick(r, " \n\"\\:.-@/<>[]=1aK%&", 1)[0]
		}
		checkMask(t, string(mutated))
	}
}
