package suite

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// broker is a real `duemq up` with a fresh store.
type broker struct {
	host      string
	port      int
	directory string
	log       *os.File
	up        *exec.Cmd
	exited    chan error
}

var brokersMade atomic.Int32

// ownHost derives an address from the pid, so that no two running suites share one.
func ownHost() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 64+pid>>16, pid>>8&255, pid&255)
}

// newBroker takes lines of broker.conf.
func newBroker(name string, settings ...string) (*broker, error) {
	log, err := os.Create(filepath.Join(logs, name+"-broker.log"))
	if err != nil {
		return nil, err
	}
	directory, err := os.MkdirTemp("", "duemq-go-")
	if err != nil {
		return nil, err
	}
	b := &broker{host: ownHost(), port: 20_000 + 10*int(brokersMade.Add(1)), directory: directory, log: log}
	settings = append(settings, "bindAddress="+b.host, "storePathRootDir="+b.file("store"), "consoleAddress=off",
		"gatewayAddress=off", fmt.Sprint("listenPort=", b.port), fmt.Sprint("namesrvListenPort=", b.namePort()))
	if err = os.WriteFile(b.file("broker.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o644); err == nil {
		err = b.start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(directory))
	}
	return b, nil
}

// ownBroker is for a test that disturbs its broker, or needs other settings.
func ownBroker(t *testing.T, settings ...string) *broker {
	t.Helper()
	b, err := newBroker(t.Name(), settings...)
	must(t, err)
	t.Cleanup(func() { must(t, b.remove()) })
	return b
}

func (b *broker) namePort() int { return b.port + 5 }

func (b *broker) nameServer() string { return fmt.Sprint(b.host, ":", b.namePort()) }

func (b *broker) address() string { return fmt.Sprint(b.host, ":", b.port) }

func (b *broker) file(name string) string { return filepath.Join(b.directory, name) }

func (b *broker) command(arguments ...string) *exec.Cmd {
	duemq := filepath.Join(os.Getenv("DUEMQ_BIN"), "duemq")
	return exec.Command(duemq, append([]string{"--json", "-c", b.file("broker.conf")}, arguments...)...)
}

// run returns what a command of duemq prints. The command has to succeed.
func (b *broker) run(t *testing.T, arguments ...string) []byte {
	t.Helper()
	command := b.command(arguments...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("duemq %q: %v: %s", arguments, err, &stderr)
	}
	return output
}

// freeze stops one of the broker's processes, and returns the function that lets it go on.
func (b *broker) freeze(t *testing.T, name string) (thaw func()) {
	t.Helper()
	var status struct {
		Processes []struct {
			Name string
			Pid  int
		}
	}
	must(t, json.Unmarshal(b.run(t, "status"), &status))
	for _, process := range status.Processes {
		if process.Name == name && process.Pid > 0 {
			must(t, syscall.Kill(process.Pid, syscall.SIGSTOP))
			return func() { must(t, syscall.Kill(process.Pid, syscall.SIGCONT)) }
		}
	}
	t.Fatalf("the broker has no process %q", name)
	return nil
}

func (b *broker) start() error {
	output, err := os.Create(b.file("up.json"))
	if err != nil {
		return err
	}
	defer output.Close()
	up := b.command("up")
	up.Stdout, up.Stderr = output, b.log
	// A panic in one of the client's goroutines skips every cleanup.
	up.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := up.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- up.Wait() }()
	b.up, b.exited = up, exited

	ready := func() bool {
		printed, _ := os.ReadFile(output.Name())
		return bytes.Contains(printed, []byte(`"ready"`))
	}
	if !eventually(generous, func() bool { return ready() || len(exited) > 0 }) || !ready() {
		return errors.Join(fmt.Errorf("the broker did not start; see %s", b.log.Name()), b.stop())
	}
	return nil
}

func (b *broker) stop() error {
	up := b.up
	if up == nil {
		return nil
	}
	b.up = nil
	// This fails only if the process has ended, which its exit status reports.
	_ = up.Process.Signal(syscall.SIGTERM)
	killer := time.AfterFunc(generous, func() { _ = up.Process.Kill() })
	defer killer.Stop()
	if err := <-b.exited; err != nil {
		return fmt.Errorf("the broker did not stop cleanly (%w); see %s", err, b.log.Name())
	}
	return nil
}

func (b *broker) remove() error {
	return errors.Join(b.stop(), b.log.Close(), os.RemoveAll(b.directory))
}
