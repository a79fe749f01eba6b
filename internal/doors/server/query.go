package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// queryNumber reads a parameter that may be given once.
func queryNumber(r *http.Request, name string, fallback, least, most int) (int, *problem) {
	values := r.URL.Query()[name]
	if len(values) == 0 {
		return fallback, nil
	}
	n, err := strconv.Atoi(values[0])
	if err != nil || len(values) > 1 || n < least || n > most {
		return 0, badRequest("%s must be one whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// queryText reads a parameter that may be given once, and has at most so many characters.
func queryText(r *http.Request, name string, most int) (string, *problem) {
	text := r.URL.Query().Get(name)
	if len(r.URL.Query()[name]) > 1 || !utf8.ValidString(text) || utf8.RuneCountInString(text) > most {
		return "", badRequest("%s must be one text of at most %d characters", name, most)
	}
	return strings.TrimSpace(text), nil
}

// pageOf returns one page of a list, and how many it has. Past the end it returns the last, and a problem.
func pageOf[T any](list []T, number, size int) (items []T, pages int, p *problem) {
	pages = max((len(list)+size-1)/size, 1)
	if number > pages {
		number, p = pages, &problem{http.StatusNotFound, "no_such_page", fmt.Sprintf("there is no page %d; the last is page %d", number, pages)}
	}
	return list[(number-1)*size : min(number*size, len(list))], pages, p
}

// addressWith returns a request's address with another value for one parameter, or with none if that is empty.
func addressWith(r *http.Request, name, value string) string {
	query := url.Values{}
	for key, values := range r.URL.Query() {
		if key != name && values[0] != "" {
			query.Set(key, values[0])
		}
	}
	if value != "" {
		query.Set(name, value)
	}
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()
}

// nextAddress is empty if there is no next page.
func nextAddress(r *http.Request, name string, number int64) string {
	if number == 0 {
		return ""
	}
	return addressWith(r, name, strconv.FormatInt(number, 10))
}

// newestAddress is empty on the newest page itself.
func newestAddress(r *http.Request) string {
	if !r.URL.Query().Has("before") {
		return ""
	}
	return addressWith(r, "before", "")
}
