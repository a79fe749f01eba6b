version: "2"

linters:
  default: standard
  exclusions:
    # Closing what was only read, and printing, have no failure worth handling.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
