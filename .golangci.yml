version: "2"
run:
  build-tags: [soak]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    depguard:
      rules:
        pure:
          files:
            - "**/pkg/apis/**"
            - "**/pkg/catalog/**"
            - "**/pkg/cluster/**"
            - "**/pkg/scheduling/**"
            - "**/pkg/disruption/**"
            - "**/pkg/cloud/*.go"
            - "**/internal/machines/**"
            - "**/internal/userdata/**"
          deny:
            - {pkg: github.com/aws, desc: deciding is pure}
            - {pkg: k8s.io/client-go, desc: deciding is pure}
            - {pkg: sigs.k8s.io/controller-runtime, desc: deciding is pure}
            - {pkg: github.com/fleetwright/fleetwright/pkg/cloud, desc: deciding is pure}
            - {pkg: github.com/fleetwright/fleetwright/pkg/controllers, desc: deciding is pure}
            - {pkg: net/http, desc: deciding is pure}
        product:
          files:
            - "**/cmd/controller/**"
            - "**/pkg/**"
            - "**/internal/**"
            - "!**/pkg/sandbox/**"
            - "!**/internal/cli/**"
            - "!**/test/**"
            - "!$test"
          deny:
            - {pkg: github.com/fleetwright/fleetwright/pkg/sandbox, desc: the product never knows of the sandbox}
        controllers:
          files:
            - "**/pkg/controllers/**"
            - "!$test"
          deny:
            - {pkg: github.com/aws, desc: controllers reach AWS through pkg/cloud}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tables of test objects read better without a prefix on every builder.
      - path: _test\.go
        source: '\. ".*/fixtures/testobjects"'
        linters: [revive, staticcheck]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
