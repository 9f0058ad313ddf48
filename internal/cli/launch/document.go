package launch

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// object is part of a Caddy config. It is untyped because it holds any module's options, which must survive an edit.
type object map[string]any

func parseObject(text []byte) (o object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return o, decoder.Decode(&o)
}

// child returns the object at a path, making it if need be.
func (o object) child(path ...string) object {
	for _, name := range path {
		next, ok := o[name].(map[string]any)
		if !ok {
			next = map[string]any{}
			o[name] = next
		}
		o = next
	}
	return o
}

func (o object) list(name string) (objects []object) {
	items, _ := o[name].([]any)
	for _, item := range items {
		if member, ok := item.(map[string]any); ok {
			objects = append(objects, member)
		}
	}
	return objects
}

// servers returns a config's HTTP servers in the order in which package project searches them.
func (o object) servers() (servers []object) {
	byName := o.child("apps", "http", "servers")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		servers = append(servers, byName.child(name))
	}
	return servers
}

// proxy returns a config's first firma_proxy and its server.
func (o object) proxy() (handler, server object) {
	for _, server := range o.servers() {
		if handler := server.routedProxy(); handler != nil {
			return handler, server
		}
	}
	return nil, nil
}

func (o object) routedProxy() object {
	for _, route := range o.list("routes") {
		for _, handler := range route.list("handle") {
			if handler["handler"] == "firma_proxy" {
				return handler
			}
			if nested := handler.routedProxy(); nested != nil {
				return nested
			}
		}
	}
	return nil
}

// stage returns a handler of the proxy's stack, which package project has found complete.
func (o object) stage(name string) object {
	handler, _ := o.proxy()
	stack := handler.list("stack")
	return stack[slices.IndexFunc(stack, func(stage object) bool { return stage["handler"] == name })]
}

// listeners returns the config's own lists of addresses, which can be changed in place.
func (o object) listeners() (lists [][]any) {
	for _, server := range o.servers() {
		listen, _ := server["listen"].([]any)
		lists = append(lists, listen)
	}
	return lists
}
