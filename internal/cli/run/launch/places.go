package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/internal/storage/disk"
)

// choosePlaces keeps what the config says where that is free, and takes the slot's own otherwise.
func (w *plan) choosePlaces(slot instance.Slot) (places instance.Places, err error) {
	p := w.Project
	audit, err1 := p.Audit.Folder()
	state, err2 := p.Gate.State.Folder()
	if err := cmp.Or(err1, err2); err != nil {
		return places, err
	}
	if places.Audit, err = w.chooseFolder("audit", audit, p.Audit.Dir != "", slot); err != nil {
		return places, err
	}
	if p.Gate.UsesFolder() {
		if places.State, err = w.chooseFolder("state", state, p.Gate.State.Dir != "", slot); err != nil {
			return places, err
		}
	}
	if places.Admin, err = w.chooseAdmin(slot); err != nil {
		return places, err
	}
	places.Listen, err = w.choosePorts()
	return places, err
}

func (w *plan) chooseFolder(option, dir string, isNamed bool, slot instance.Slot) (string, error) {
	if w.Project.Path == "" {
		return slot.Path(option), nil
	}
	for _, other := range instance.All() {
		if record, err := other.Read(); err == nil && (record.Audit == dir || record.State == dir) {
			if _, err := other.Stop(); err != nil {
				return "", err
			}
		}
	}
	switch {
	case !disk.IsLocked(dir):
		return dir, nil
	case isNamed:
		return "", fmt.Errorf("the %s folder %s is in use by a proxy with another key, profile, program or addresses: "+
			"let its commands end or stop it, or name another folder in %s", option, dir, w.Project.Path)
	}
	w.notes = append(w.notes,
		fmt.Sprintf("another proxy has the default %s folder, so this one uses %s", option, slot.Path(option)))
	return slot.Path(option), nil
}

// chooseAdmin never takes a TCP address, where the command could read the key.
func (w *plan) chooseAdmin(slot instance.Slot) (string, error) {
	admin, err := w.Project.AdminAddress()
	if err == nil && w.Project.Path != "" && admin.IsUnixNetwork() && filepath.IsAbs(admin.Host) &&
		!isListening(admin) && os.MkdirAll(filepath.Dir(admin.Host), 0o700) == nil {
		return adminListen(w.Project), nil
	}
	socket, err := slot.Socket()
	return "unix/" + socket, err
}

func adminListen(p *project.Project) string {
	return cmp.Or(cmp.Or(p.Config.Admin, &caddy.AdminConfig{}).Listen, caddy.DefaultAdminListen)
}

func isListening(address caddy.NetworkAddress) bool {
	conn, err := net.DialTimeout(address.Network, address.JoinHostPort(0), time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// choosePorts tries each port itself, since Caddy would quietly share one with another Caddy.
func (w *plan) choosePorts() (map[string]string, error) {
	chosen := map[string]string{}
	for _, item := range slices.Concat(w.config.Listeners()...) {
		written := fmt.Sprint(item)
		address, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceKnown(written, ""))
		if err != nil || address.IsUnixNetwork() || address.IsFdNetwork() || address.PortRangeSize() != 1 {
			continue
		}
		if w.Project.Path == "" {
			address.StartPort = 0
		}
		listener, err := net.Listen(address.Network, address.JoinHostPort(0))
		if err != nil {
			if listener, err = net.Listen(address.Network, net.JoinHostPort(address.Host, "0")); err != nil {
				return nil, err
			}
			w.notes = append(w.notes, fmt.Sprintf("%s is taken, so %s is used in its place", written, listener.Addr()))
		}
		defer listener.Close() // only once all are chosen, so that they differ
		if port := uint(listener.Addr().(*net.TCPAddr).Port); port != address.StartPort {
			address.StartPort, address.EndPort = port, port
			chosen[written] = address.String()
		}
	}
	return chosen, nil
}

// placed returns the project as it is served in these places.
func (w *plan) placed(places instance.Places) (*project.Project, error) {
	admin := w.config.Child("admin")
	admin["listen"] = places.Admin
	delete(admin, "disabled")
	delete(admin, "origins")
	delete(admin, "enforce_origin")
	w.config.Stage("firma_audit")["dir"] = places.Audit
	if places.State != "" {
		w.config.Stage("firma_gate").Child("state")["dir"] = places.State
	}
	for _, listen := range w.config.Listeners() {
		for i, written := range listen {
			listen[i] = cmp.Or(places.Listen[fmt.Sprint(written)], fmt.Sprint(written))
		}
	}
	text, err := json.Marshal(w.config)
	if err != nil {
		return nil, err
	}
	return project.Parse("served.json", text)
}
