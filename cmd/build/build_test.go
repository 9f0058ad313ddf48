package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestArchive(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.CopyFS(".", fstest.MapFS{"built": {Data: []byte("binary")}, "packaging/unit": {Data: []byte("text")}}))
	must(t, writeArchive("v1.tar.gz", "built", []string{"packaging/unit"}))
	first := read(t, "v1.tar.gz")

	unzipped, err := gzip.NewReader(bytes.NewReader(first))
	must(t, err)
	var got []string
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		got = append(got, fmt.Sprintf("%s %o %s", header.Name, header.Mode, content))
	}
	if want := []string{"v1/caddy 755 binary", "v1/packaging/unit 644 text"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	must(t, os.Chtimes("built", time.Time{}, time.Now().Add(time.Hour)))
	must(t, writeArchive("v1.tar.gz", "built", []string{"packaging/unit"}))
	if !bytes.Equal(first, read(t, "v1.tar.gz")) {
		t.Error("a file's time changed the archive")
	}
	if err := writeArchive("v1.tar.gz", "built", []string{"missing"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestShippedPagesLinkOnlyToWhatIsShipped(t *testing.T) {
	t.Chdir("../..")
	files, err := shippedFiles()
	must(t, err)
	relativeLink := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	for _, page := range files {
		if filepath.Ext(page) != ".md" {
			continue
		}
		for _, link := range relativeLink.FindAllSubmatch(read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), string(link[1]))
			if !slices.ContainsFunc(files, func(file string) bool { return file == target || filepath.Dir(file) == target }) {
				t.Errorf("%s links to %s, which an archive lacks", page, target)
			}
		}
	}
}

func TestChecksums(t *testing.T) {
	dir := t.TempDir()
	file, sums := filepath.Join(dir, "a.tar.gz"), filepath.Join(dir, "SHA256SUMS")
	must(t, os.WriteFile(file, []byte("abc"), 0o600))
	must(t, writeChecksums(sums, []string{file}))
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  a.tar.gz\n"
	if got := string(read(t, sums)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestXcaddyFileBuildsThisCheckoutOnItsCaddy(t *testing.T) {
	root, err := filepath.Abs("../..")
	must(t, err)
	builder, err := readBuilder(filepath.Join("../..", xcaddyFile))
	must(t, err)
	if got := string(builder.Replacements[0].New); got != root {
		t.Errorf("the module is taken from %s, want %s", got, root)
	}
	if !bytes.Contains(read(t, "../../go.mod"), []byte("caddyserver/caddy/v2 "+builder.CaddyVersion+"\n")) {
		t.Errorf("go.mod does not require Caddy %s", builder.CaddyVersion)
	}
}

func TestBadArguments(t *testing.T) {
	t.Chdir("../..")
	for args, want := range map[string]string{
		"publish":                       "usage",
		"release v1":                    "-version",
		"release -version ../v1":        "not like v1.2.3",
		"release -targets linux/mips64": "not one of linux/amd64",
	} {
		if err := run(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", args, err, want)
		}
	}
}
