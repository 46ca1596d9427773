Collections:
  - Name: GeoSemba
    License: Apache License 2.0
    Metadata:
      Training Data: [ISIC 2016, ISIC 2018, COVID-19 CT, DSB 2018, CVC-ClinicDB, DRIVE, BUSI]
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
  - Name: geosemba-base_1xb8-120e_isic2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_isic2018-512x512.py
    Metadata:
      Training Data: ISIC 2018
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 91.1
        IoU: 84.1
  - Name: geosemba-base_1xb8-120e_covid19-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_covid19-512x512.py
    Metadata:
      Training Data: COVID-19 CT
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 83.8
        IoU: 77.0
  - Name: geosemba-base_1xb8-120e_dsb2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_dsb2018-512x512.py
    Metadata:
      Training Data: DSB 2018
      Epochs: 120
      Batch Size: 8
      From a third party's summary of the paper, not reproduced here:
        Dice: 93.2
  - Name: geosemba-base_1xb8-120e_cvc-clinicdb-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_cvc-clinicdb-512x512.py
    Metadata:
      Training Data: CVC-ClinicDB
      Epochs: 120
      Batch Size: 8
      From a third party's summary of the paper, not reproduced here:
        Dice: 94.8
  - Name: geosemba-base_1xb8-120e_drive-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_1xb8-120e_drive-512x512.py
    Metadata:
      Training Data: DRIVE
      Epochs: 120
      Batch Size: 8
      From a third party's summary of the paper, not reproduced here:
        Dice: 86.6
  - Name: geosemba-base_dice_1xb8-120e_isic2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice_1xb8-120e_isic2018-512x512.py
    Metadata:
      Training Data: ISIC 2018
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 88.9
        IoU: 81.6
  - Name: geosemba-base_bce_1xb8-120e_isic2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_bce_1xb8-120e_isic2018-512x512.py
    Metadata:
      Training Data: ISIC 2018
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 89.3
        IoU: 81.9
  - Name: geosemba-base_dice1-bce2_1xb8-120e_isic2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice1-bce2_1xb8-120e_isic2018-512x512.py
    Metadata:
      Training Data: ISIC 2018
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 90.6
        IoU: 83.2
  - Name: geosemba-base_dice2-bce1_1xb8-120e_isic2018-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice2-bce1_1xb8-120e_isic2018-512x512.py
    Metadata:
      Training Data: ISIC 2018
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 90.4
        IoU: 83.1
  - Name: geosemba-base_dice_1xb8-120e_covid19-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice_1xb8-120e_covid19-512x512.py
    Metadata:
      Training Data: COVID-19 CT
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 81.2
        IoU: 74.0
  - Name: geosemba-base_bce_1xb8-120e_covid19-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_bce_1xb8-120e_covid19-512x512.py
    Metadata:
      Training Data: COVID-19 CT
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 81.5
        IoU: 74.2
  - Name: geosemba-base_dice1-bce2_1xb8-120e_covid19-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice1-bce2_1xb8-120e_covid19-512x512.py
    Metadata:
      Training Data: COVID-19 CT
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 83.0
        IoU: 76.3
  - Name: geosemba-base_dice2-bce1_1xb8-120e_covid19-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice2-bce1_1xb8-120e_covid19-512x512.py
    Metadata:
      Training Data: COVID-19 CT
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 82.9
        IoU: 75.8
  - Name: geosemba-base_dice_1xb8-120e_busi-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 80.7
        IoU: 72.1
  - Name: geosemba-base_bce_1xb8-120e_busi-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_bce_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 81.0
        IoU: 72.4
  - Name: geosemba-base_dice1-bce2_1xb8-120e_busi-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice1-bce2_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 81.8
        IoU: 73.3
  - Name: geosemba-base_dice2-bce1_1xb8-120e_busi-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_dice2-bce1_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
      Published by the authors, not reproduced here:
        Dice: 81.5
        IoU: 73.0
  - Name: geosemba-tiny_cpu_busi-96x96
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-tiny_cpu_busi-96x96.py
    Metadata:
      Training Data: BUSI
      Training Resources: 2 CPU cores
      Epochs: 120
      Batch Size: 8
  - Name: geosemba-tiny_busi
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-tiny_busi.py
    Weights: mm_ssm/zoo/geosemba-tiny_busi-2468c519.pth
    README: mm_ssm/zoo/geosemba-tiny_busi.md
    Metadata:
      Training Data: BUSI
      Training Resources: 1 CPU core
      Iterations: 4000
      Batch Size: 16
    Results:
      - Task: Semantic Segmentation
        Dataset: BUSI (reduced copy, test cases with a lesion)
        Metrics:
          Dice: 78.2
          IoU: 68.4
  - Name: geosemba-tiny_isic2016
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-tiny_isic2016.py
    Weights: mm_ssm/zoo/geosemba-tiny_isic2016-218871e4.pth
    README: mm_ssm/zoo/geosemba-tiny_isic2016.md
    Metadata:
      Training Data: ISIC 2016
      Training Resources: 1 CPU core
      Iterations: 2000
      Batch Size: 16
    Results:
      - Task: Semantic Segmentation
        Dataset: ISIC 2016 (reduced copy)
        Metrics:
          Dice: 89.7
          IoU: 83.7
  - Name: geosemba-tiny_dsb2018
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-tiny_dsb2018.py
    Weights: mm_ssm/zoo/geosemba-tiny_dsb2018-dae8555a.pth
    README: mm_ssm/zoo/geosemba-tiny_dsb2018.md
    Metadata:
      Training Data: DSB 2018
      Training Resources: 1 CPU core
      Iterations: 2200
      Batch Size: 16
    Results:
      - Task: Semantic Segmentation
        Dataset: DSB 2018 (reduced copy)
        Metrics:
          Dice: 91.5
          IoU: 85.1
