package audit

import (
	"fmt"
	"os"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestAFileThatShrankCostsNoPieceItsText(t *testing.T) {
	dir := t.TempDir()
	for i, text := range []string{"one\n", "two\n", "six\n"} {
		testutil.Check(t, os.WriteFile(filePath(dir, i+1), []byte(text), 0o600))
	}
	files := testutil.Must(listFiles(dir))
	testutil.Check(t, os.Truncate(files[1].path, 0))
	var texts [][]byte
	for piece, err := range forwards(files, 0, 2) {
		testutil.Check(t, err)
		texts = append(texts, piece.text)
	}
	if got := fmt.Sprintf("%s", texts); got != "[one\n six\n]" {
		t.Errorf("got %q", got)
	}
}
