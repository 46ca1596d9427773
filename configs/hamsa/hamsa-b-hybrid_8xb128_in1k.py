_base_ = ['hamsa-s-hybrid_8xb128_in1k.py']

model = dict(backbone=dict(arch='b'), head=dict(in_channels=512))
