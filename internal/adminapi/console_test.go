package adminapi

import "testing"

func TestConsoleURL(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:8081":        "http://127.0.0.1:8081/#token=t",
		":8081":                 "http://127.0.0.1:8081/#token=t",
		"[::]:8081-8082":        "http://127.0.0.1:8081/#token=t",
		"tcp6/[::1]:8081":       "http://[::1]:8081/#token=t",
		"unix//run/firma:1":     "",
		"unix//run/firma/admin": "",
	} {
		hostPort, ok := Reachable("unix//run/other", address)
		if got := ConsoleURL(hostPort, "t"); ok != (want != "") || ok && got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
