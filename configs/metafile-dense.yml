# The UperNets and detectors. None has been trained in full with this code, so none has Results or Weights.
Models:
  - Name: hamsa-s_upernet_8xb2-160k_ade20k-512x512
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_upernet_8xb2-160k_ade20k-512x512.py
    Metadata:
      Training Data: ADE20K
      Iterations: 160000
      Batch Size: 16
      Published by the authors, not reproduced here:
        mIoU: 49.2
        mIoU, multi-scale: 50.8
        Parameters (M): 60
        GMAC at 512 x 2048: 912
  - Name: hamsa-b_upernet_8xb2-160k_ade20k-512x512
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-b_upernet_8xb2-160k_ade20k-512x512.py
    Metadata:
      Training Data: ADE20K
      Iterations: 160000
      Batch Size: 16
  - Name: hamsa-l_upernet_8xb2-160k_ade20k-512x512
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-l_upernet_8xb2-160k_ade20k-512x512.py
    Metadata:
      Training Data: ADE20K
      Iterations: 160000
      Batch Size: 16
  - Name: plain-hamsa-s_upernet_8xb2-160k_ade20k-512x512
    In Collection: HAMSA
    Config: configs/hamsa/plain-hamsa-s_upernet_8xb2-160k_ade20k-512x512.py
    Metadata:
      Training Data: ADE20K
      Iterations: 160000
      Batch Size: 16
  - Name: geosemba-base_upernet_8xb2-160k_ade20k-512x512
    In Collection: GeoSemba
    Config: configs/geosemba/geosemba-base_upernet_8xb2-160k_ade20k-512x512.py
    Metadata:
      Training Data: ADE20K
      Iterations: 160000
      Batch Size: 16
  - Name: retinanet_hamsa-s_fpn_1x_coco
    In Collection: HAMSA
    Config: configs/hamsa/retinanet_hamsa-s_fpn_1x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 12
      Batch Size: 16
  - Name: retinanet_hamsa-b_fpn_1x_coco
    In Collection: HAMSA
    Config: configs/hamsa/retinanet_hamsa-b_fpn_1x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 12
      Batch Size: 16
  - Name: mask-rcnn_hamsa-s_fpn_1x_coco
    In Collection: HAMSA
    Config: configs/hamsa/mask-rcnn_hamsa-s_fpn_1x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 12
      Batch Size: 16
      Published by the authors, not reproduced here:
        box AP: 47.9
        mask AP: 43.0
        Parameters (M): 52
        GMAC: 292
  - Name: mask-rcnn_hamsa-b_fpn_1x_coco
    In Collection: HAMSA
    Config: configs/hamsa/mask-rcnn_hamsa-b_fpn_1x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 12
      Batch Size: 16
  - Name: gfl_hamsa-s_fpn_ms-3x_coco
    In Collection: HAMSA
    Config: configs/hamsa/gfl_hamsa-s_fpn_ms-3x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 36
      Batch Size: 16
  - Name: gfl_hamsa-b_fpn_ms-3x_coco
    In Collection: HAMSA
    Config: configs/hamsa/gfl_hamsa-b_fpn_ms-3x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 36
      Batch Size: 16
  - Name: cascade-mask-rcnn_hamsa-s_fpn_ms-3x_coco
    In Collection: HAMSA
    Config: configs/hamsa/cascade-mask-rcnn_hamsa-s_fpn_ms-3x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 36
      Batch Size: 16
  - Name: cascade-mask-rcnn_hamsa-b_fpn_ms-3x_coco
    In Collection: HAMSA
    Config: configs/hamsa/cascade-mask-rcnn_hamsa-b_fpn_ms-3x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 36
      Batch Size: 16
  - Name: mask-rcnn_geosemba-base_fpn_1x_coco
    In Collection: GeoSemba
    Config: configs/geosemba/mask-rcnn_geosemba-base_fpn_1x_coco.py
    Metadata:
      Training Data: COCO
      Epochs: 12
      Batch Size: 16
  - Name: hamsa-s_upernet_1xb8-120e_busi-512x512
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_upernet_1xb8-120e_busi-512x512.py
    Metadata:
      Training Data: BUSI
      Epochs: 120
      Batch Size: 8
