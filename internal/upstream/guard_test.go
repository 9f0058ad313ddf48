package upstream

import (
	"net/netip"
	"strings"
	"testing"
)

func TestGuard(t *testing.T) {
	const everything = "0.0.0.0/0 ::/0"
	for _, c := range []struct{ allow, reached, refused string }{
		{reached: "8.8.8.8:443 172.32.0.1:80 100.128.0.1:80 [2606:4700::1]:443 [64:ff9b::808:808]:443 [::ffff:8.8.8.8]:443"},
		{refused: "127.0.0.1:80 127.9.9.9:80 [::1]:80 0.0.0.0:80 0.1.2.3:80 [::]:80"},
		{refused: "10.0.0.1:80 172.16.0.1:80 192.168.1.1:80 100.100.100.200:80 [fd00:ec2::254]:80 [fec0::1]:80 192.0.0.192:80"},
		{refused: "169.254.169.254:80 [fe80::1]:80 [fe80::1%eth0]:80 224.0.0.1:80 [ff02::1]:80 255.255.255.255:80 240.0.0.1:80"},
		// The same again, carried inside IPv6.
		{refused: "[::ffff:127.0.0.1]:80 [::ffff:10.0.0.1]:80 [::10.0.0.1]:80 [64:ff9b::a9fe:a9fe]:80 [2002:a00:1::]:80 [2001::1]:80"},
		{"10.1.0.0/16", "10.1.2.3:1 [::ffff:10.1.2.3]:1", "10.2.0.1:1"},
		{"127.0.0.1:9000 [::1]:9000", "127.0.0.1:9000 [::1]:9000", "127.0.0.1:9001 127.0.0.2:9000 [::1]:9001"},
		{"::ffff:192.168.1.1", "192.168.1.1:1", "192.168.1.2:1"},
		{everything + " 127.0.0.1:2019", "127.0.0.1:2020 8.8.8.8:2019", "127.0.0.1:2019 127.0.0.2:2019 [::1]:2019 0.0.0.0:2019 [::]:2019 [::ffff:127.0.0.1]:2019"},
	} {
		guard, err := NewGuard(strings.Fields(c.allow), func() []uint16 { return []uint16{2019} })
		if err != nil {
			t.Fatal(err)
		}
		for isReached, addresses := range map[bool]string{true: c.reached, false: c.refused} {
			for address := range strings.FieldsSeq(addresses) {
				if err := guard.Check(netip.MustParseAddrPort(address)); (err == nil) != isReached {
					t.Errorf("allowing %q, %s gave %v", c.allow, address, err)
				}
			}
		}
	}
}

func TestGuardTakesOnlyAddresses(t *testing.T) {
	for _, text := range []string{"localhost", "localhost:80", "10.0.0.0/33", "10.0.0.1:0", "10.1", ""} {
		if _, err := NewGuard([]string{text}, nil); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestABadParentIsRefusedWithoutItsPassword(t *testing.T) {
	for _, text := range []string{"socks5://u:hunter2@h:1", "http://u:hunter2@h", "http://u:hunter2%zz@h:1", "u:hunter2@h:1"} {
		if _, err := ParseParent(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
