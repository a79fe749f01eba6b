package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/wapgate/wapgate/internal/support/panics"
	"github.com/wapgate/wapgate/internal/trust"
)

// password returns a key's password. For a new key, a person types it twice.
func (a *app) password(ctx context.Context, key string, isNew bool) ([]byte, error) {
	if password, set := os.LookupEnv(trust.PasswordVariable); set {
		return []byte(password), nil
	}
	terminal, ok := a.stdin.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		return nil, errors.New("there is no terminal to ask for the key's password: set " + trust.PasswordVariable)
	}
	fd := int(terminal.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	// An interrupt abandons the read, which would leave the echo off.
	defer func() { _ = term.Restore(fd, state) }()
	hidden := func() ([]byte, error) {
		typed, err := term.ReadPassword(fd)
		a.remark("")
		return typed, err
	}
	password, err := a.ask(ctx, fmt.Sprintf("Password for %s: ", key), hidden)
	if err != nil || !isNew {
		return password, err
	}
	again, err := a.ask(ctx, "The same again: ", hidden)
	if err == nil && !bytes.Equal(password, again) {
		return nil, errors.New("the passwords differ, so no key was written")
	}
	return password, err
}

// confirmSigning returns nil only if the answer is yes.
func (a *app) confirmSigning(ctx context.Context, question string) error {
	line, err := a.ask(ctx, question+" [y/N] ", func() ([]byte, error) { return bufio.NewReader(a.stdin).ReadBytes('\n') })
	switch answer := strings.ToLower(strings.TrimSpace(string(line))); {
	case answer == "y" || answer == "yes":
		return nil
	case errors.Is(err, io.EOF) && answer == "":
		a.remark("")
		return errors.New("nothing was signed, since no answer came; pass --yes to sign without being asked")
	}
	return errors.New("nothing was signed")
}

// ask waits for an answer, or for an interrupt.
func (a *app) ask(ctx context.Context, prompt string, read func() ([]byte, error)) ([]byte, error) {
	a.progress.Stop()
	if _, err := fmt.Fprint(a.stderr, prompt); err != nil {
		return nil, err
	}
	answer, err := panics.Until(ctx, read)
	if err != nil && ctx.Err() != nil {
		a.remark("")
		return nil, errors.New("interrupted")
	}
	return answer, err
}
