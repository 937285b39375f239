# The checkers that .ci/run uses. They are not in environment.yml, which every user downloads.
name: nodegauge-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Older releases cannot parse GCC 14's headers, and each release formats a little differently.
  - clang-tools=22.1
  - clang-22  # the compiler's own headers, which clang-tidy needs
  - mypy
  - ruff
  - shellcheck
