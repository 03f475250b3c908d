package suite

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// broker is a real `duemq up` with a fresh store.
type broker struct {
	host      string
	directory string
	log       *os.File
	up        *exec.Cmd
	exited    chan error
}

var brokersMade atomic.Int32

// nextHost derives an address from the pid, so that all running suites can have the default ports.
// A pid has 22 bits, which leaves room for three brokers in each process.
func nextHost() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", int(brokersMade.Add(1))%4*64+pid>>16, pid>>8&255, pid&255)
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
	b := &broker{host: nextHost(), directory: directory, log: log}
	settings = append(settings, "bindAddress="+b.host, "storePathRootDir="+b.file("store"))
	if err = os.WriteFile(b.file("broker.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o644); err == nil {
		err = b.start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(directory))
	}
	return b, nil
}

func (b *broker) nameServer() string { return b.host + ":9876" }

func (b *broker) address() string { return b.host + ":10911" }

func (b *broker) file(name string) string { return filepath.Join(b.directory, name) }

func (b *broker) start() error {
	output, err := os.Create(b.file("up.json"))
	if err != nil {
		return err
	}
	defer output.Close()
	up := exec.Command(filepath.Join(os.Getenv("DUEMQ_BIN"), "duemq"), "--json", "-c", b.file("broker.conf"), "up")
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
