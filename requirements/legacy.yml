# The compiled part of the legacy set; legacy.txt has the rest.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.10
  - pip
  - numpy=1.26
  - pytorch=2.1.2=cpu*
  - torchvision=0.16.1=cpu*
  - mmcv=2.1.0=cpu*
  - mmengine=0.10.7
