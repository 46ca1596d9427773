Collections:
  - Name: GeoSemba
    License: Apache License 2.0
    Metadata:
      Training Data: [BUSI]
      Architecture: [Selective scan, Semantic-guided State Refiner, Cross-dimensional Affinity Refiner]
    Paper:
      Title: GeoSemba (Sun, Li, Liu, Ren, CVPR 2026)
    README: docs/geosemba.md

# Results holds only what this code has measured. The authors' figures, from their own code and split, are in Metadata.
Models:
  - Name: geosemba-base_1xb8-120e_busi-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 82.1
        IoU: 73.7
  - Name: geosemba-tiny_cpu_busi-96x96
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-tiny_cpu_busi-96x96.py
    Metadata:
      Training Data: BUSI
      Training Resources: 2 CPU cores
      Epochs: 120
      Batch Size: 8
    Results:
      - Task: Semantic Segmentation
        Dataset: BUSI (reduced copy, test cases with a lesion)
        Metrics:
          Dice: 75.7
          IoU: 65.2
