version: "2"

run:
  build-tags: [e2e]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, gofumpt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  exclusions:
    presets:
      - std-error-handling # Close, Flush, printing and the like
    rules:
      - path: _test\.go$
        linters: [unparam] # A test helper's arguments say what the test is about, even if they never vary.

  settings:
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true

    # A package imports only from the floors below its own. Each rule bars one floor to all code that
    # is not above it, tests apart. A package that no rule names (config, openai, socket, upstream,
    # metrics and so on) is a leaf on floor 1, and may import other leaves only.
    depguard:
      rules:
        floor-2:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e,proxy}/**"
            - "!${config-path}/internal/{admin,app,attest,cluster,demo,discovery,dispatch,fleet,kvcache,prompt,sim,testkit}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/routing, desc: it is on floor 2 }
            - { pkg: github.com/warmgate/warmgate/pd, desc: it is on floor 2 }
            - { pkg: github.com/warmgate/warmgate/internal/engine, desc: it is on floor 2 }
        floor-3:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e,proxy}/**"
            - "!${config-path}/internal/{admin,app,attest,cluster,demo,discovery,dispatch,sim,testkit}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/internal/fleet, desc: it is on floor 3 }
            - { pkg: github.com/warmgate/warmgate/internal/kvcache, desc: it is on floor 3 }
            - { pkg: github.com/warmgate/warmgate/internal/prompt, desc: it is on floor 3 }
            - { pkg: github.com/warmgate/warmgate/internal/sim, desc: it is on floor 3 }
        floor-4:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e,proxy}/**"
            - "!${config-path}/internal/{admin,app,attest,cluster,demo,discovery,dispatch,testkit}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/internal/dispatch, desc: it is on floor 4 }
        floor-5:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e}/**"
            - "!${config-path}/internal/{app,demo,testkit}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/proxy, desc: it is on floor 5 }
            - { pkg: github.com/warmgate/warmgate/internal/admin, desc: it is on floor 5 }
            - { pkg: github.com/warmgate/warmgate/internal/attest, desc: it is on floor 5 }
            - { pkg: github.com/warmgate/warmgate/internal/cluster, desc: it is on floor 5 }
            - { pkg: github.com/warmgate/warmgate/internal/discovery, desc: it is on floor 5 }
        floor-6:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e}/**"
            - "!${config-path}/internal/{app,demo,testkit}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/internal/app, desc: it is on floor 6 }
        floor-7:
          files:
            - "!$test"
            - "!${config-path}/{probes,cmd,bench,e2e}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/probes, desc: it is on floor 7 }
            - { pkg: github.com/warmgate/warmgate/internal/demo, desc: it is on floor 7 }
        floor-8:
          files:
            - "!$test"
            - "!${config-path}/{cmd,bench,e2e}/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/cmd, desc: it is on floor 8 }
            - { pkg: github.com/warmgate/warmgate/bench, desc: it is on floor 8 }
            - { pkg: github.com/warmgate/warmgate/e2e, desc: it is on floor 8 }
        simulator:
          files:
            - "!$test"
            - "${config-path}/internal/sim/**"
          deny:
            - { pkg: github.com/warmgate/warmgate, desc: the simulator must be able to prove the router wrong }
        testkit:
          files:
            - "!$test"
            - "!${config-path}/internal/testkit/**"
          deny:
            - { pkg: github.com/warmgate/warmgate/internal/testkit, desc: it is for tests only }
