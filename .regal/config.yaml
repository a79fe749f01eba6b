rules:
  idiomatic:
    # A gate is one file in a flat folder, as `wapgate policy new` writes it.
    directory-package-mismatch:
      level: ignore
    # wapgate finds its entry points by name: deny, warn and approve.
    no-defined-entrypoint:
      level: ignore
  imports:
    # The change_freeze example reads a data file.
    unresolved-reference:
      level: error
      except-paths:
        - data.freeze.windows
  performance:
    # Tests share helpers that set the input.
    with-outside-test-context:
      level: error
      ignore:
        files: ["*_test.rego"]
