# The classifiers, which mmpretrain.get_model builds by name. The dense models are in ../metafile-dense.yml.
Collections:
  - Name: HAMSA
    License: Apache License 2.0
    Metadata:
      Architecture: [SpectralPulseNet, Spectral Adaptive Gating Unit, FFT convolution]
    Paper:
      Title: 'HAMSA: Scanning-Free Vision State Space Models via SpectralPulseNet (Patro, Agneeswaran, CVPR 2026 Findings)'
      URL: https://arxiv.org/abs/2604.14724
    README: docs/hamsa.md

# Results holds only what this code has measured. The authors' figures, from their own code, are in Metadata.
Models:
  - Name: hamsa-s_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 83.0
  - Name: hamsa-b_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-b_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 83.5
  - Name: hamsa-l_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-l_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 84.7
  - Name: hamsa-s_8xb128-token-labeling_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_8xb128-token-labeling_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 84.1
  - Name: hamsa-b_8xb128-token-labeling_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-b_8xb128-token-labeling_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 84.9
  - Name: hamsa-l_8xb128-token-labeling_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-l_8xb128-token-labeling_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 85.7
  - Name: hamsa-s-hybrid_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s-hybrid_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: hamsa-b-hybrid_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-b-hybrid_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: hamsa-l-hybrid_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-l-hybrid_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: hamsa-s_in1k-pre_8xb32_in1k-384px
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_in1k-pre_8xb32_in1k-384px.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 30
      Batch Size: 256
  - Name: hamsa-b_in1k-pre_8xb32_in1k-384px
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-b_in1k-pre_8xb32_in1k-384px.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 30
      Batch Size: 256
  - Name: hamsa-l_in1k-pre_8xb32_in1k-384px
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-l_in1k-pre_8xb32_in1k-384px.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 30
      Batch Size: 256
  - Name: plain-hamsa-ti_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/plain-hamsa-ti_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: plain-hamsa-xs_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/plain-hamsa-xs_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: plain-hamsa-s_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/plain-hamsa-s_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: plain-hamsa-b_8xb128_in1k
    In Collection: HAMSA
    Config: configs/hamsa/plain-hamsa-b_8xb128_in1k.py
    Metadata:
      Training Data: ImageNet-1k
      Epochs: 300
      Batch Size: 1024
  - Name: hamsa-s_in1k-pre_1xb64_cifar10
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_in1k-pre_1xb64_cifar10.py
    Metadata:
      Training Data: [ImageNet-1k, CIFAR-10]
      Epochs: 1000
      Batch Size: 64
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 98.5
  - Name: hamsa-s_in1k-pre_1xb64_cifar100
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_in1k-pre_1xb64_cifar100.py
    Metadata:
      Training Data: [ImageNet-1k, CIFAR-100]
      Epochs: 1000
      Batch Size: 64
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 89.2
  - Name: hamsa-s_in1k-pre_1xb64_flowers102
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_in1k-pre_1xb64_flowers102.py
    Metadata:
      Training Data: [ImageNet-1k, Oxford 102 Flowers]
      Epochs: 1000
      Batch Size: 64
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 97.8
  - Name: hamsa-s_in1k-pre_1xb64_stanford-cars
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-s_in1k-pre_1xb64_stanford-cars.py
    Metadata:
      Training Data: [ImageNet-1k, Stanford Cars]
      Epochs: 1000
      Batch Size: 64
      Published by the authors, not reproduced here:
        Top 1 Accuracy: 93.4
  - Name: hamsa-micro_cpu_cifar10
    In Collection: HAMSA
    Config: configs/hamsa/hamsa-micro_cpu_cifar10.py
    Metadata:
      Training Data: CIFAR-10
      Training Resources: 2 CPU cores
