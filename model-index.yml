Import:
  - configs/geosemba/metafile.yml
