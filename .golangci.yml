version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - forbidigo
    - lll
    - misspell
    - nilerr
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^log\.(Print|Fatal|Panic)(f|ln)?$
          pkg: ^log$
          msg: use log/slog
    lll:
      line-length: 120
      tab-width: 1
  exclusions:
    rules:
      - path: _test\.go$
        linters: [forbidigo, lll]
    presets:
      - std-error-handling
