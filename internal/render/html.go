package render

import (
	"io"

	"github.com/wapgate/wapgate/internal/page"
	"github.com/wapgate/wapgate/internal/report"
)

// writeHTML writes the review page as one file, without its controls.
func writeHTML(w io.Writer, r *report.Report, _ Options) error { return page.File(w, r) }
