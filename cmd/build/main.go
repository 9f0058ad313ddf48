// Command build makes binaries. Run it from the top of the checkout.
//
//	go run ./cmd/build            ./caddy, with the plugins in xcaddy.json
//	go run ./cmd/build release    archives of cmd/caddy and SHA256SUMS, in dist/
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "build:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if len(args) > 0 && args[0] != "release" {
		return errors.New("usage: go run ./cmd/build [release [-version V] [-targets OS/ARCH,...]]")
	}
	if _, err := os.Stat(xcaddyFile); err != nil {
		return fmt.Errorf("run this from the top of the checkout: %w", err)
	}
	if len(args) > 0 {
		return release(ctx, args[1:])
	}
	builder, err := readBuilder(xcaddyFile)
	if err != nil {
		return err
	}
	return builder.Build(ctx, "caddy")
}
