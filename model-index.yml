Import:
  - configs/geosemba/metafile.yml
  - configs/hamsa/metafile.yml
  - configs/metafile-dense.yml
  - configs/distillation/metafile.yml
