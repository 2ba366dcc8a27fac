# The same checks as on a developer's machine. Hosted runners have no cgroup v1, so kind stands in for the lab.
name: checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 21
      - uses: actions/setup-go@v5
        with:
          go-version-file: tests/compatibility/go/go.mod
          cache-dependency-path: tests/compatibility/go/go.sum
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Prepare the runner
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
          sudo apt-get update -q
          sudo apt-get install -y -q promtool
          # Four nodes, each with many watchers of files.
          sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run --kind

  # The README's command, which also builds the Dockerfile whole. The runner has Docker, kind and kubectl.
  quick-start:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - run: install/kind-up
      - run: kubectl apply -f manifests/topic.yaml -f manifests/consumer-group.yaml
      - run: kubectl wait --for=condition=Ready topic/orders consumergroup/billing
