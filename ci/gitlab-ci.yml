# An example for a crate whose test target `shaders` calls `shadecheck::main("cases")`.
# Copy it to .gitlab-ci.yml, and keep one of the two ways to shard.
.gpu:
  # These machines need Rust, a GPU's driver and your shaders' compilers.
  tags: [gpu]
  parallel: 4
  timeout: 30m
  variables:
    SHADECHECK_NO_SKIPS: "1"

shards:
  extends: .gpu
  script:
    - export SHADECHECK_SHARD="$CI_NODE_INDEX/$CI_NODE_TOTAL"
    - export SHADECHECK_JSON="results/shard-$CI_NODE_INDEX.json"
    - export SHADECHECK_HTML="results/shard-$CI_NODE_INDEX.html"
    - export SHADECHECK_JUNIT="results/shard-$CI_NODE_INDEX.xml"
    - cargo test --locked --test shaders
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/*.xml

partitions:
  extends: .gpu
  script:
    - cargo nextest run --locked --test shaders --no-fail-fast --partition "hash:$CI_NODE_INDEX/$CI_NODE_TOTAL"
