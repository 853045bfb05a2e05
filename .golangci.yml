version: "2"

run:
  build-tags: [compose, soak]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # These can report no error: they write to memory.
        - (*github.com/cespare/xxhash/v2.Digest).Write
        - (*github.com/cespare/xxhash/v2.Digest).WriteString
    gocritic:
      disabled-checks: [appendAssign, ifElseChain, singleCaseSwitch]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks:
        - all
        - -ST1005 # Error texts are DynamoDB's, capitals and full stops included.
        - -QF* # Refactorings that an editor offers, not faults.
  exclusions:
    presets: [std-error-handling] # Unchecked Close, Remove and Print.

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
