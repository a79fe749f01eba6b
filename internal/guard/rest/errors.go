package rest

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// Error is the protocol's error. Engines go by its code: after a 409 they load
// the table and try again, after another 4xx they give up and clean up, and
// after a 5xx they take the outcome for unknown.
type Error struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

func (e *Error) Error() string { return e.Message }

// BadRequest says that a request could not be carried out, and changed nothing.
func BadRequest(format string, args ...any) *Error {
	return &Error{fmt.Sprintf(format, args...), "BadRequestException", http.StatusBadRequest}
}

// Forbidden says that a request is not allowed, and changed nothing.
func Forbidden(format string, args ...any) *Error {
	return &Error{fmt.Sprintf(format, args...), "ForbiddenException", http.StatusForbidden}
}

// Unsupported says that the catalog has no such endpoint.
func Unsupported(what string) *Error {
	return &Error{"this catalog does not serve " + what, "UnsupportedOperationException", http.StatusNotAcceptable}
}

// StateUnknown says that a commit may have landed, so that the engine keeps its files.
func StateUnknown(format string, args ...any) *Error {
	return &Error{fmt.Sprintf(format, args...), "CommitStateUnknownException", http.StatusInternalServerError}
}

// IsRefusal reports an error after which an engine takes it that nothing changed.
func IsRefusal(err error) bool {
	return err != nil && ErrorOf(err).Code < http.StatusInternalServerError
}

// IsNotFound reports an error that says that there is no such table, view or namespace.
func IsNotFound(err error) bool { return err != nil && ErrorOf(err).Code == http.StatusNotFound }

// ErrorOf spells an error for the protocol. One that it does not know is a 500.
func ErrorOf(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	for _, kind := range []struct {
		err  error
		name string
		code int
	}{
		{catalog.ErrTableAlreadyExists, "AlreadyExistsException", http.StatusConflict},
		{table.ErrCommitFailed, "CommitFailedException", http.StatusConflict},
		{catalog.ErrNoSuchTable, "NoSuchTableException", http.StatusNotFound},
		{catalog.ErrNoSuchNamespace, "NoSuchNamespaceException", http.StatusNotFound},
		{catalog.ErrViewAlreadyExists, "AlreadyExistsException", http.StatusConflict},
		{catalog.ErrNamespaceAlreadyExists, "AlreadyExistsException", http.StatusConflict},
		{catalog.ErrNamespaceNotEmpty, "NamespaceNotEmptyException", http.StatusConflict},
		{catalog.ErrInvalidIdentifier, "BadRequestException", http.StatusBadRequest},
		{catalog.ErrEmptyCommitList, "BadRequestException", http.StatusBadRequest},
		{catalogs.ErrRejected, "BadRequestException", http.StatusBadRequest},
		{iceberg.ErrInvalidArgument, "BadRequestException", http.StatusBadRequest},
		{errors.ErrUnsupported, "UnsupportedOperationException", http.StatusNotAcceptable},
	} {
		if errors.Is(err, kind.err) {
			return &Error{err.Error(), kind.name, kind.code}
		}
	}
	return &Error{err.Error(), "InternalServerError", http.StatusInternalServerError}
}
