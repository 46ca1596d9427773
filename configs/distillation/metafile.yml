# Backbones distilled on the user's own images, so none has Results or Weights.
Models:
  - Name: geosemba-tiny_resnet18_cpu_images-128x128
    In Collection: GeoSemba
    Config: configs/distillation/geosemba-tiny_resnet18_cpu_images-128x128.py
    Metadata:
      Teacher: resnet18.a1_in1k
      Iterations: 1200
      Batch Size: 8
  - Name: geosemba-base_convnext-tiny_8xb64-100k_images-224x224
    In Collection: GeoSemba
    Config: configs/distillation/geosemba-base_convnext-tiny_8xb64-100k_images-224x224.py
    Metadata:
      Teacher: convnext_tiny.fb_in1k
      Iterations: 100000
      Batch Size: 512
  - Name: hamsa-s_convnext-tiny_8xb64-100k_images-224x224
    In Collection: HAMSA
    Config: configs/distillation/hamsa-s_convnext-tiny_8xb64-100k_images-224x224.py
    Metadata:
      Teacher: convnext_tiny.fb_in1k
      Iterations: 100000
      Batch Size: 512
