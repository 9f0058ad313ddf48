package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestHistoriesThatNoRuleReadsRefuseNobody(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		lines := newStore() + "\ntables {\nhistories 3\n}"
		proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: lines})
		read := func(fields string) harness.Response {
			return proxy.Client(proxy.Operator().Issue("backend", fields)).Direct(harness.Read)
		}
		for range 6 {
			expectVerdict(t, "a token's only read", read(`"ttl_seconds":5`), wasSent)
		}

		// They end with their tokens, and so leave room for those that a rule does read.
		counted := harness.PermitAll + `forbid (principal, action, resource) when { context.action_count > 9 };`
		proxy.Configure(harness.Config{Policy: counted, Lines: lines})
		proxy.Reload().OK()
		for range 3 {
			harness.Await(t, "room for a history", func() bool { return read("").Reason == "" })
		}
		expectVerdict(t, "a history too many", read(""), "state_unavailable")
	})
}

func TestTheStatusWarnsBeforeATableIsFull(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		store := newStore()
		withBound := func(bound string) harness.Config {
			return harness.Config{Policy: harness.PermitAll, Lines: store + "\ntables {\nsessions " + bound + "\n}"}
		}
		proxy := harness.Start(t, withBound("5"))
		for n := 1; n <= 4; n++ {
			proxy.Client(harness.Caller{}).NewSession(`{"user_id":"ann"}`)
			status := statusOf(proxy)
			if warns := strings.Contains(status, "agent local in sessions is 80% full (4 of 5)"); warns != (n == 4) {
				t.Errorf("with %d sessions, the status is %s", n, status)
			}
			if got := inUse(proxy, "sessions"); got != n {
				t.Errorf("with %d sessions, the gauge says %d", n, got)
			}
		}
		proxy.Configure(withBound("50 100"))
		proxy.Reload().OK()
		if status := statusOf(proxy); strings.Contains(status, "% full") {
			t.Errorf("with a higher bound, the status is %s", status)
		}
	})
}

func TestWhatIsLearnedHasABoundAGaugeAndAWarning(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		proxy := harness.Start(t, harness.Config{Lines: assistantLines + newStore() + "\ntables {\nlearned 1\n}"})
		proxy.Upstream.Intercept(jsonResponse(restResult(kimsContact)).serve)
		client := proxy.Client(harness.Caller{})
		expectVerdict(t, "a search", client.Direct(findKim), wasSent)
		if status := statusOf(proxy); !strings.Contains(status, "agent local in learned is 100% full (1 of 1)") {
			t.Errorf("the status is %s", status)
		}
		if got := inUse(proxy, "learned"); got != 1 {
			t.Errorf("the gauge says %d", got)
		}
	})
}

func TestWatchingApprovalsIsNoCauseForAWarning(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		proxy := harness.Start(t, harness.Config{Lines: newStore()})
		proxy.Operator().Pending()
		if status := statusOf(proxy); strings.Contains(status, "% full") {
			t.Errorf("the status is %s", status)
		}
	})
}

func TestMaxPendingRaisesTheTablesThatItNeeds(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: "approvals {\nhold 1ms\nmax_pending 600\n}"})
	client := proxy.Client(harness.Caller{})
	client.Direct(harness.Read)
	got := verdictsAtOnce(601, func(n int) harness.Response { return client.Direct(numberedSend(n)) })
	if got[awaitsApproval] != 600 || got["too_many_pending"] != 1 {
		t.Errorf("the sends ended in %v", got)
	}
}

func TestOneAgentsSessionsCastNoDoubtOnAnothers(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, newStore func() string) {
		proxy := harness.Start(t, harness.Config{
			Lines: agentBlock("greedy") + agentBlock("modest") + newStore() + "\ntables {\nsessions 2\n}",
			Policy: harness.PermitAll + `forbid (principal, action, resource)
				when { context has composio_session_creator && context.composio_session_creator == "greedy" };`,
		})
		greedy, modest := proxy.Client(blockCaller("greedy")), proxy.Client(blockCaller("modest"))
		own, dropped := modest.NewSession(`{"user_id":"ann"}`), greedy.NewSession(`{"user_id":"bob"}`)
		for range 30 {
			greedy.NewSession(`{"user_id":"bob"}`)
		}
		expectVerdict(t, "its own session", modest.Session(own, harness.Read), wasSent)
		expectVerdict(t, "one made elsewhere", modest.Session(harness.SessionID, harness.Read), wasSent)
		expectVerdict(t, "one that was dropped", modest.Session(dropped, harness.Read), "state_unavailable")
	})
}

// writeAuthority writes a CA's certificate and key as NAME.crt and NAME.key. Without a parent it is a root.
func writeAuthority(
	t *testing.T, path string, expires time.Time, parent *x509.Certificate, parentKey *ecdsa.PrivateKey,
) (*x509.Certificate, *ecdsa.PrivateKey) {
	key := testutil.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: expires.Add(-72 * time.Hour), NotAfter: expires,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	if template.Subject.CommonName = filepath.Base(path); parent == nil {
		parent, parentKey = template, key
	}
	der := testutil.Must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey))
	for suffix, block := range map[string]*pem.Block{
		".crt": {Type: "CERTIFICATE", Bytes: der},
		".key": {Type: "EC PRIVATE KEY", Bytes: testutil.Must(x509.MarshalECPrivateKey(key))},
	} {
		testutil.Check(t, os.WriteFile(path+suffix, pem.EncodeToMemory(block), 0o600))
	}
	return testutil.Must(x509.ParseCertificate(der)), key
}

func TestAnExpiredCAFailsTheStatusAndReadiness(t *testing.T) {
	t.Parallel()
	for _, expired := range []string{"root", "intermediate"} {
		t.Run(expired, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			expiry := func(name string) time.Time {
				if name == expired {
					return time.Now().Add(-time.Minute)
				}
				return time.Now().Add(71 * time.Hour)
			}
			root, key := writeAuthority(t, dir+"/root", expiry("root"), nil, nil)
			writeAuthority(t, dir+"/intermediate", expiry("intermediate"), root, key)
			proxy := harness.Start(t, harness.Config{Site: "firma_health", Global: fmt.Sprintf(`pki {
				ca firma {
					intermediate_lifetime 1h
					root {
						cert %[1]s/root.crt
						key %[1]s/root.key
					}
					intermediate {
						cert %[1]s/intermediate.crt
						key %[1]s/intermediate.key
					}
				}
			}`, dir)})
			awaitProbe(t, proxy.Addr, "/readyz", "503 not ready: ca")
			if status := proxy.Firma("status"); status.Code == 0 || !strings.Contains(status.Stdout, expired+" expired") {
				t.Errorf("status exited with %d and said %s", status.Code, status.Stdout)
			}
		})
	}
}
