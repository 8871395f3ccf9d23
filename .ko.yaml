# It has CA certificates and no shell, and its user is 65532.
defaultBaseImage: gcr.io/distroless/static-debian12:nonroot
defaultPlatforms: [linux/amd64, linux/arm64]
builds:
  - id: controller
    main: ./cmd/controller
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w
      - -X github.com/fleetwright/fleetwright/pkg/internal/version.stamped={{index .Env "VERSION"}}
