# What `./build.sh wheel` needs besides environment.yml. Its wheel serves Python 3.12 and later.
name: nodegauge-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - nanobind
  - pip
  - scikit-build-core
