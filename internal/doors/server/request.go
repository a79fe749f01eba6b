package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	maxBodyBytes   = 1 << 20
	maxBranchBytes = 255
	// transferTime bounds reading one body or writing one reply, so that a slow peer holds nothing for long.
	transferTime = 30 * time.Second
)

// request is a body that can say what is wrong with it.
type request interface{ check() *problem }

// withBody gives next the request's body, once that is found sound.
func withBody[Body request](next func(*http.Request, caller, Body) reply) endpoint {
	return func(r *http.Request, c caller) reply {
		var body Body
		if p := decode(r, &body); p != nil {
			return p.reply()
		}
		return next(r, c, body)
	}
}

// decode reads one JSON object. An unknown field is an error: a misspelt
// `digest` must not publish whatever is there.
func decode[Body request](r *http.Request, into *Body) *problem {
	// A form can't send this type, which is a second lock against other sites.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return &problem{http.StatusUnsupportedMediaType, "not_json", "send the header `Content-Type: application/json`"}
	}
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return &problem{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over the limit of %d bytes", maxBodyBytes)}
	} else if err != nil {
		return badRequest("the body was cut short")
	}
	if !utf8.Valid(body) || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return badRequest(`the body must be a JSON object in UTF-8, such as {"branch": "etl/today"}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("%s must be %s, not a JSON %s", wrong.Field, kindName(wrong.Type), wrong.Value)
	} else if err != nil {
		return badRequest("the body is malformed: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); err != io.EOF {
		return badRequest("the body holds more than one JSON value")
	}
	return (*into).check()
}

func kindName(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int64:
		return "a whole number"
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return "a list"
	}
	return "a string"
}

func badRequest(format string, args ...any) *problem {
	return &problem{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func checkBranch(name string) *problem {
	switch {
	case name == "":
		return badRequest("branch is required")
	case len(name) > maxBranchBytes:
		return badRequest("branch is over the limit of %d bytes", maxBranchBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return badRequest("branch holds a control character, or is not UTF-8")
	}
	return nil
}

var digestText = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func checkDigest(digest string) *problem {
	if !digestText.MatchString(digest) {
		return badRequest("digest must be a report's: sha256: and 64 hex digits")
	}
	return nil
}

// bounded limits a request's body in size and in time. The server as a whole
// has no such deadline, since an audit may take minutes to answer.
func bounded(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body != http.NoBody {
			control := http.NewResponseController(w)
			_ = control.SetReadDeadline(time.Now().Add(transferTime)) // Only a test's recorder has no deadlines.
			r.Body = &timedBody{http.MaxBytesReader(w, r.Body, maxBodyBytes), control}
		}
		next.ServeHTTP(w, r)
	})
}

// timedBody lifts the deadline once it is read. Left in place, it would cancel the request.
type timedBody struct {
	io.ReadCloser
	control *http.ResponseController
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		_ = b.control.SetReadDeadline(time.Time{})
	}
	return n, err
}
