# An example for a crate whose test target `shaders` calls `shadecheck::main("cases")`.
# Copy it to .github/workflows/, and keep one of the two ways to shard.
name: shaders

on:
  push:
    branches: [main]

permissions:
  contents: read

env:
  SHADECHECK_NO_SKIPS: "1"

jobs:
  shards:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    # These machines need Rust, a GPU's driver and your shaders' compilers.
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked --test shaders
        env:
          SHADECHECK_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          SHADECHECK_JSON: results/shard-${{ matrix.shard }}.json
          SHADECHECK_HTML: results/shard-${{ matrix.shard }}.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.shard }}
          path: results/

  partitions:
    strategy:
      fail-fast: false
      matrix:
        partition: [1, 2, 3, 4]
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cargo nextest run --locked --test shaders --no-fail-fast --partition "hash:$PARTITION"
        env:
          PARTITION: ${{ matrix.partition }}/${{ strategy.job-total }}
