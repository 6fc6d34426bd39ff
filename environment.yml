# conda env create -f environment.yml && conda activate warpwise && warpwise lab
# Only Python comes from conda: its own torch and numba-cuda builds are not the ones that we need.
name: warpwise
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - -e .[test]
