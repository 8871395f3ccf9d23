version: "2"
run:
  build-tags: [soak]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    lll:
      line-length: 140
      tab-width: 4
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tables of test objects read better without a prefix on every builder.
      - path: _test\.go
        source: '\. ".*/fixtures/testobjects"'
        linters: [revive, staticcheck]
      # A marker for the generators cannot be wrapped.
      - source: '^\s*// \+'
        linters: [lll]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
