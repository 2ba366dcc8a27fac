# For a tag vX.Y.Z: publishes the image for two architectures, the chart, and the plain manifests.
# It needs the variables REGISTRY (HOST/PATH) and REGISTRY_USER, and the secret REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}

jobs:
  prepare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The tag is the code's version, and that version has its fixtures
        run: |
          : "${REGISTRY:?set the variable REGISTRY}"
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          ls "tests/fixtures/$version"/{data.tar.gz,objects.json}

  checks:
    needs: prepare
    uses: ./.github/workflows/checks.yaml

  # On each architecture's own runner, since an emulated build takes hours.
  image:
    needs: checks
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, try and push
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          image=$REGISTRY/klamm:${GITHUB_REF_NAME#v}-$ARCHITECTURE
          docker build --tag "$image" .
          docker run --rm "$image" /klamm-broker --version
          docker run --rm "$image" /klamm-operator --version
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$PASSWORD"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Join the images, and publish the chart and the manifests
        env:
          GH_TOKEN: ${{ github.token }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=$REGISTRY/klamm:$version
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$PASSWORD"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"

          sed -i "s|^  repository: klamm$|  repository: $REGISTRY/klamm|" charts/klamm/values.yaml
          helm package charts/klamm
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$PASSWORD"
          helm push "klamm-$version.tgz" "oci://$REGISTRY/charts"

          { sed -s '1i ---' crds/*.yaml && echo --- && install/render; } >klamm.yaml
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "klamm-$version.tgz" klamm.yaml
