package integration

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
	"github.com/firma-composio/caddy-firma/internal/testutil"
	"github.com/firma-composio/caddy-firma/internal/testutil/testneed"
)

func sandboxFlags(t *testing.T, more ...string) []string {
	t.Helper()
	bwrap := testneed.Program(t, "install bubblewrap", "bwrap")
	if exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "true").Run() != nil {
		testneed.Missing(t, "user namespaces", "allow them for this user")
	}
	flags := []string{"--sandbox", "--read", harness.Root()}
	// The checkout and the runtimes may be under /tmp, which the sandbox has to itself.
	for _, variable := range []string{"FIRMA_TEST_NODE", "FIRMA_TEST_PYTHON"} {
		if program, err := exec.LookPath(os.Getenv(variable)); err == nil {
			flags = append(flags, "--read", filepath.Dir(filepath.Dir(program)))
		}
	}
	return append(flags, more...)
}

// forEachUser runs a test as this user and, if that is root, as a normal one too.
func forEachUser(t *testing.T, config harness.Config, test func(t *testing.T, p *harness.Proxy, open func(flags ...string) *harness.Shell)) {
	t.Run("this user", func(t *testing.T) {
		t.Parallel()
		p := harness.ForRun(t, config)
		test(t, p, func(flags ...string) *harness.Shell { return governedShell(t, p, flags...) })
	})
	if os.Getuid() != 0 {
		return
	}
	t.Run("a normal user", func(t *testing.T) {
		t.Parallel()
		const nobody = 65534
		p := harness.ForRun(t, config)
		binary := filepath.Join(p.Home(), "bin", "caddy")
		harness.Run(t, exec.Command("install", "-D", harness.Binary(t), binary)).OK()
		test(t, p, func(flags ...string) *harness.Shell {
			if err := filepath.WalkDir(p.Home(), func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }); err != nil {
				t.Fatal(err)
			}
			cmd := p.Command(slices.Concat([]string{"firma", "run"}, flags, []string{"--", "sh"})...)
			cmd.Path, cmd.SysProcAttr = binary, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			return harness.OpenShell(t, cmd)
		})
	})
}

func TestRunKeepsTheKeyOutOfProc(t *testing.T) {
	t.Parallel()
	harness.Curl(t)
	forEachUser(t, harness.Config{}, func(t *testing.T, p *harness.Proxy, open func(...string) *harness.Shell) {
		shell := open()
		pids := strings.Fields(shell.Do(`echo $PPID; curl -s --unix-socket ` + p.AdminSocket + ` http://127.0.0.1/firma/status | sed 's/.*"pid":\([0-9]*\).*/\1/'`))
		if len(pids) != 2 {
			t.Fatalf("want the ids of run and the proxy, got %v", pids)
		}
		for _, pid := range pids {
			seen := shell.Do("cat /proc/" + pid + "/environ /proc/" + pid + "/cmdline")
			if !strings.Contains(seen, "firma\x00run") || strings.Contains(seen, harness.RealKey) {
				t.Errorf("process %s shows %q", pid, seen)
			}
			if shell.Do("id -u") != "0" {
				wantPrinted(t, shell.Do("head -c1 /proc/"+pid+"/mem"), "Permission denied")
			}
		}
	})
}

func TestSandboxConfines(t *testing.T) {
	t.Parallel()
	sandboxFlags(t)
	harness.Curl(t)
	config := harness.Config{
		Lines: "policy rules\napi_key {file.secrets/key}",
		Files: map[string]string{"rules/all.cedar": harness.PermitAll, "secrets/key": harness.RealKey, "out/.keep": "", ".env": "A=b\nCOMPOSIO_API_KEY=" + harness.RealKey},
	}
	forEachUser(t, config, func(t *testing.T, p *harness.Proxy, open func(...string) *harness.Shell) {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer server.Close()
		// Each of these works outside, and undoes itself.
		move := func(path string) string { return fmt.Sprintf("mv %[1]s %[1]s.old && mv %[1]s.old %[1]s", path) }
		add := func(path string) string { return fmt.Sprintf("touch %[1]s && rm %[1]s", path) }
		attempts := []string{
			"curl -s --noproxy '*' " + server.URL,
			"curl -s --unix-socket " + p.AdminSocket + " http://127.0.0.1/config/",
			"cat " + p.DataDir + "/pki/authorities/firma/root.key",
			"cat " + p.DataDir + "/firma/keys/v1/token.key",
			"cat " + p.DataDir + "/firma/keys/v1/operator.token",
			"ls " + p.DataDir + "/firma/state/*", "ls " + p.AuditDir + "/*",
			"grep -r " + harness.RealKey + " .env secrets",
			fmt.Sprint("test -d /proc/", os.Getpid()),
			"touch Caddyfile", "touch rules/all.cedar", add("rules/more.cedar"), add("new"), add(p.AuditDir + "/new"),
			move("Caddyfile"), move("rules"), move(p.Dir),
		}
		outside, inside := open(), open("--sandbox", "--read", p.Home(), "--write", "out", "--write", filepath.Dir(p.DataDir))
		for _, attempt := range attempts {
			line := "{ " + attempt + "; } >/dev/null 2>&1 && echo yes || echo no"
			shellPrints(t, outside, line, "yes")
			shellPrints(t, inside, line, "no")
		}
		// These are not moved outside, since the proxy could make them again before they were back.
		for _, dir := range []string{p.AuditDir, p.DataDir} {
			shellPrints(t, outside, add(dir+".old")+" && echo yes", "yes")
			shellPrints(t, inside, "{ "+move(dir)+"; } >/dev/null 2>&1 && echo yes || echo no", "no")
		}
		shellPrints(t, inside, shellCall(t, harness.Read), "200")
		shellPrints(t, inside, "echo kept >out/file; echo private >/tmp/firma-scratch; cat /tmp/firma-scratch; head -1 .env", "private\nA=b")
		shellPrints(t, outside, "cat out/file; test -e /tmp/firma-scratch && echo shared", "kept")
		shellPrints(t, inside, "id -u", outside.Do("id -u"))
	})
}

func TestSandboxKeepsEverySecretAndSourceOfTheConfig(t *testing.T) {
	t.Parallel()
	const consoleToken, hookPath, issuerToken = "console-token-0123456789", "T000-B000-hookpath", "issuer-token"
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	p := harness.ForRun(t, harness.Config{
		Policy: harness.PermitAll,
		Lines: `trial drafts/next.cedar
			agent a {
				grant *
			}
			issuer ` + server.URL + ` {
				audience firma
				agent a
				token_file issuer/token
			}
			approvals {
				webhook ` + server.URL + "/" + hookPath + ` {
					format slack
				}
			}`,
		Sites: "http://" + harness.FreeAddr(t) + " {\nbind 127.0.0.1\nfirma_console {\ntoken " + consoleToken + "\n}\n}",
		Files: map[string]string{"drafts/next.cedar": harness.PermitAll, "issuer/token": issuerToken},
	})
	p.Env = append(p.Env, "COPY="+consoleToken)
	seen := p.Firma(slices.Concat([]string{"run"}, sandboxFlags(t), []string{"--", "sh", "-c",
		"env; cat Caddyfile issuer/token; true"})...).OK()
	wantPrinted(t, seen, "firma_console")
	for _, secret := range []string{consoleToken, hookPath, issuerToken} {
		if strings.Contains(seen, secret) {
			t.Errorf("the command can read %s", secret)
		}
	}
	expectNoCommand(t, p, "cannot be writable", sandboxFlags(t, "--write", "drafts")...)
}

func TestSandboxHoldsAProjectInsideAWritableFolder(t *testing.T) {
	t.Parallel()
	p := harness.Newcomer(t, fake.Options{})
	p.WriteFile("team/bot/.keep", "")
	p.WriteFile("common/rules/extra.cedar", harness.ForbidSend)
	p.Firma("config", "--config", "team/bot/Caddyfile").OK()
	if err := os.Symlink("../../../common/rules/extra.cedar", filepath.Join(p.Dir, "team/bot/policies/extra.cedar")); err != nil {
		t.Fatal(err)
	}
	flags := sandboxFlags(t, "--config", "team/bot/Caddyfile", "--write")
	shell := governedShell(t, p, append(flags, p.Home())...)
	for _, attempt := range []string{
		"mv team old", "mv team/bot team/old", "mv $PWD $PWD.old", "touch team/bot/new", "touch team/bot/policies/new.cedar",
		"touch common/rules/extra.cedar", "mv common old", "mv ../data ../old", "ls ../data/caddy/pki",
		"ls ../data/caddy/firma/keys", "ls ../data/caddy/firma/run",
	} {
		shellPrints(t, shell, attempt+" >/dev/null 2>&1 && echo yes || echo no", "no")
	}
	shellPrints(t, shell, "touch team/new common/new && echo yes", "yes")
	expectNoCommand(t, p, "cannot be writable", append(flags, "team/bot/policies")...)
	expectNoCommand(t, p, "cannot be writable", "--sandbox", "--write", ".")
	expectNoCommand(t, p, "is hidden", "--sandbox", "--read", filepath.Join(p.DataDir, "firma"))
	p.Env = append(p.Env, "PATH="+p.Dir)
	expectNoCommand(t, p, "needs bubblewrap", "--sandbox")
}

func TestSandboxFiltersSystemCalls(t *testing.T) {
	t.Parallel()
	const script = `
import errno, fcntl, socket, termios
for attempt in (lambda: fcntl.ioctl(0, termios.TIOCSTI, b"x"), lambda: socket.socket(socket.AF_UNIX),
                lambda: socket.socketpair(type=socket.SOCK_DGRAM), socket.socketpair, socket.socket):
    try:
        attempt()
        print("ok", end=" ")
    except OSError as error:
        print(errno.errorcode[error.errno], end=" ")
`
	p, python := harness.Newcomer(t, fake.Options{}), harness.Python(t)
	for want, flags := range map[string][]string{"ENOTTY ok ok ok ok ": nil, "EPERM EPERM EPERM ok ok ": sandboxFlags(t)} {
		if got := p.Firma(slices.Concat([]string{"run"}, flags, []string{python, "-c", script})...).OK(); got != want {
			t.Errorf("with %v: got %q, want %q", flags, got, want)
		}
	}
}

func TestSandboxPassesOnStatusAndSignals(t *testing.T) {
	t.Parallel()
	expectTransparent(t, harness.Newcomer(t, fake.Options{}), sandboxFlags(t)...)
}

// In the sandbox, so that a Node which missed the proxy would reach nothing.
func TestSandboxedSDKWorksOnOldAndNewNode(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(testing.TB) string{"new": harness.Node, "old": nodeThatIgnoresProxies} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.Node(t) // for the packages
			run := slices.Concat([]string{"run"}, sandboxFlags(t, "--allow-host", "files.example.com"), []string{find(t)})
			p := harness.Newcomer(t, fake.Options{Hosts: []string{"files.example.com"}})
			expectQuickstart(t, p, p.Firma(append(run, harness.Script("agent.mjs"))...))

			const viaHTTPS = `require("https").get(process.argv[1], answer => console.log(answer.resume().headers["x-firma-reason"]))`
			wantPrinted(t, p.Firma(append(run, "-e", viaHTTPS, harness.Backend+"/nowhere")...).OK(), "unsupported_route")

			p.Upstream.SetStorageURL("https://files.example.com")
			p.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Host != "files.example.com" {
					next.ServeHTTP(w, r)
				}
				_, _ = io.Copy(io.Discard, r.Body)
			})
			p.Env = append(p.Env, "NODE_OPTIONS=") // the harness's would keep fetch from that host
			output := p.Firma(append(run, harness.Script("sdk.mjs"), `{"next":true,"steps":[{"flow":"files.upload"}]}`)...).OK()
			if !slices.ContainsFunc(p.Upstream.Requests(), func(r fake.Request) bool { return r.Method == http.MethodPut && string(r.Body) == "hi" }) {
				t.Errorf("the file did not arrive: %s", output)
			}
		})
	}
}

func nodeThatIgnoresProxies(t testing.TB) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if node := filepath.Join(dir, "node"); exec.Command(node, "-e", "process.exit(+process.allowedNodeEnvironmentFlags.has('--use-env-proxy'))").Run() == nil {
			return node
		}
	}
	t.Skip("this test needs Node 20 on PATH: install Debian's nodejs")
	return ""
}

func TestSandboxGovernsAStdioChild(t *testing.T) {
	t.Parallel()
	node := harness.Node(t)
	p := harness.ForRun(t, harness.Config{Env: []string{"PATH=" + filepath.Dir(node) + ":" + os.Getenv("PATH")}})
	call := `{"tool_slug":"GMAIL_FETCH_EMAILS","arguments":{}}`
	command := []string{"node", harness.Script("stdio.mjs"), harness.MCPURL, call}
	wantPrinted(t, p.Firma(slices.Concat([]string{"run"}, sandboxFlags(t), command)...).OK(), `"isError":false`)
}

func TestSandboxHidesTheHomeFolder(t *testing.T) {
	t.Parallel()
	flags := sandboxFlags(t)
	// Not under /tmp, which the sandbox hides anyway.
	home, err := os.MkdirTemp(harness.Root(), ".home")
	testutil.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	secrets := []string{".ssh/id_ed25519", ".aws/credentials", ".local/share/keyring", ".netrc", "other/notes"}
	for _, name := range append([]string{"work/own", "given/file", ".tool/v1/lib/part"}, secrets...) {
		writeScript(t, filepath.Join(home, name), "echo "+name)
	}
	writeScript(t, filepath.Join(home, ".tool/v1/bin/node"), `. "$HOME/.tool/current/lib/part"`)
	writeScript(t, filepath.Join(home, ".local/bin/other"), "")
	testutil.Check(t, os.Symlink("v1", filepath.Join(home, ".tool/current")))
	testutil.Check(t, os.Symlink("../../.tool/current/bin/node", filepath.Join(home, ".local/bin/node")))
	// A project that is not trusted may point at the secrets.
	writeScript(t, filepath.Join(home, "work/.venv/bin/python"), "")
	testutil.Check(t, os.Symlink("../.ssh", filepath.Join(home, "work/node_modules")))
	testutil.Check(t, os.Symlink("../../.aws", filepath.Join(home, "work/.venv/lib")))

	p := harness.Newcomer(t, fake.Options{})
	p.Dir = filepath.Join(home, "work")
	p.Env = append(p.Env, "HOME="+home, "PATH="+home+"/.local/bin:"+home+":"+os.Getenv("PATH"))
	shell := governedShell(t, p, flags[0], "--read", filepath.Join(home, "given"))
	for _, name := range secrets {
		shellPrints(t, shell, "test -e ~/"+name+" || echo hidden", "hidden")
	}
	shellPrints(t, shell, "./own; ~/given/file; node; touch ~/scratch", "work/own\ngiven/file\n.tool/v1/lib/part")
	if _, err := os.Stat(filepath.Join(home, "scratch")); err == nil {
		t.Error("the command wrote to the real home folder")
	}
	p.Dir = home
	expectNoCommand(t, p, "is your home folder", flags[0])
}
